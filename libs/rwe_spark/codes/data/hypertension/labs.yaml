# Model-compiled, not clinician-reviewed. These add to the shipped tests.

systolic_pressure:
  label: systolic pressure
  source: LOINC; OMOP vocabulary
  unit: mmHg
  plausible: [50, 300]
  codes: {LOINC: ["8480-6"], OMOP: ["3004249"]}
  units: &pressure
    - {spellings: ["", "mmhg", "mm[hg]", "mm/hg", "omop:8876"], scale: 1}
    - {spellings: ["kpa"], scale: 7.50062}

diastolic_pressure:
  label: diastolic pressure
  source: LOINC; OMOP vocabulary
  unit: mmHg
  plausible: [20, 200]
  codes: {LOINC: ["8462-4"], OMOP: ["3012888"]}
  units: *pressure
