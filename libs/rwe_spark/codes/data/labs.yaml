# Laboratory tests: model-compiled, not clinician-reviewed. docs/codes.md gives the sources.
# value * scale + offset is in `unit`, as is `plausible`. Spellings are lower case, without spaces.
# "" reads a result without a unit; it is listed only where the other units' values are implausible in this one.

hba1c:
  label: HbA1c
  source: OHDSI Phenotype Library (codes); NGSP-IFCC master equation
  unit: "%"
  plausible: [3, 25]
  codes:
    LOINC: ["4548-4", "4549-2", "17855-8", "17856-6", "55454-3", "59261-8", "96595-4"]
    SNOMED: ["43396009", "313835008"]
    OMOP: ["3004410", "3003309", "3007263", "3005673", "40758583", "40762352", "4184637", "4197971"]
  units:
    - spellings: ["", "%", "percent", "pct", "perc", "percentage", "%hb", "%hgb", "%a1c", "%hba1c",
        "%{hba1c}", "%{hb}", "%{tot}", "%{of'hgb}", "%ofhgb", "%oftotalhgb", "%oftotalhb",
        "%totalhgb", "%oftotal", "%ngsp", "%(ngsp)", "%dcct", "%(dcct)", "percenthemoglobin",
        "percenthemoglobina1c", "omop:8554", "omop:8632", "omop:8737", "omop:9225"]
      scale: 1
      offset: 0
    - spellings: ["mmol/mol", "mmol/molhb", "mmol/mol{hb}", "mmol/mol(ifcc)", "mmolmol", "mm/mol",
        "millimolepermole", "omop:9579"]
      scale: 0.09148
      offset: 2.152

creatinine:
  label: Creatinine in serum, plasma or blood
  source: OHDSI LEGEND-T2DM and LOINC (codes); 1 mg/dL = 88.4 umol/L
  unit: "mg/dL"
  plausible: [0.1, 30]
  codes:
    LOINC: ["2160-0", "38483-4", "14682-9", "59826-8", "21232-4", "77140-2"]
    OMOP: ["3016723", "3051825", "3020564"]
  units:
    - spellings: ["", "mg/dl", "mg/100ml", "mg%", "mg/dl.", "mgdl", "mg_dl", "mg/dl{calc}",
        "mg/dl(calc)", "milligramperdeciliter", "milligramsperdeciliter", "milligram/deciliter",
        "omop:8840", "omop:9028"]
      scale: 1
      offset: 0
    - spellings: ["umol/l", "µmol/l", "μmol/l", "micromol/l", "mcmol/l", "umoll", "micromole/liter",
        "micromoleperliter", "micromoleperlitre", "omop:8749"]
      scale: 0.011312
      offset: 0
    - spellings: ["mmol/l", "mmoll", "mmol/liter", "mmol/litre", "millimole/liter",
        "millimoleperliter", "millimoleperlitre", "omop:8753"]
      scale: 11.312
      offset: 0
    - spellings: ["mg/l", "milligramperliter", "omop:8751"]
      scale: 0.1
      offset: 0

egfr:
  label: Estimated glomerular filtration rate
  source: LOINC (creatinine-based equations)
  unit: "mL/min/1.73m2"
  plausible: [1, 250]
  codes:
    LOINC: ["33914-3", "48642-3", "48643-1", "62238-1", "77147-7", "88293-6", "88294-4", "98979-8",
      "69405-9", "50044-7"]
    OMOP: ["3030354", "3049187", "3053283", "40764999", "46236952", "36306178", "36303797",
      "1619025"]
  units:
    - spellings: ["", "ml/min/1.73m2", "ml/min/1.73m^2", "ml/min/1.73m²", "ml/min/1.73m*2",
        "ml/min/1.73m**2", "ml/min/1.73sqm", "ml/min/1.73sq.m", "ml/min/1.73sq.m.", "ml/min/1.73m",
        "ml/min/1.73", "ml/min/1.73_m2", "ml/min/{1.73_m2}", "ml/min/{1.73m2}", "ml/min/(1.73m2)",
        "ml/min/1.73.m2", "ml/min/{1.73}m2", "ml/min/{1.73}m", "ml/min/1,73m2", "ml/min/1,73m²",
        "ml/min/(173.10*-2.m2)", "ml/min1.73m2", "ml/minper1.73m2", "ml/mn/1.73m2", "ml/m/1.73m2",
        "ml/minute/1.73m2", "milliliterperminuteper1.73squaremeter", "ml/min", "omop:720870",
        "omop:9117", "omop:9062", "omop:8795"]
      scale: 1
      offset: 0
    - spellings: ["ml/s/1.73m2", "ml/s/1.73m²", "ml/sec/1.73m2", "ml/s/{1.73_m2}",
        "ml/s/(173.10*-2.m2)", "omop:720869"]
      scale: 60
      offset: 0

glucose:
  label: Glucose in serum, plasma or blood
  source: LOINC (codes); 1 mmol/L = 18.016 mg/dL
  unit: "mg/dL"
  plausible: [10, 2000]
  codes:
    LOINC: ["2345-7", "2339-0", "1558-6", "14771-0", "14749-6", "15074-8", "2340-8", "41653-7",
      "32016-8", "14743-9", "41652-9", "41651-1", "74774-1", "77135-2", "2341-6", "72516-8",
      "51596-5", "39480-9", "39481-7", "104597-0", "104598-8", "1556-0", "1557-8", "14770-2",
      "41604-0", "76629-5", "77145-1", "101476-0"]
    SNOMED: ["33747003"]
    OMOP: ["3004501", "3000483", "3037110"]
  units:
    - spellings: ["mg/dl", "mg/100ml", "mg%", "mg/dl.", "mgdl", "mg_dl", "mg/dl{calc}",
        "mg/dl(calc)", "milligramperdeciliter", "milligramsperdeciliter", "milligram/deciliter",
        "omop:8840", "omop:9028"]
      scale: 1
      offset: 0
    - spellings: ["mmol/l", "mmoll", "mmol/liter", "mmol/litre", "millimole/liter",
        "millimoleperliter", "millimoleperlitre", "omop:8753"]
      scale: 18.016
      offset: 0
    - spellings: ["g/l", "gramperliter", "omop:8636"]
      scale: 100
      offset: 0

fructosamine:
  label: Fructosamine
  source: LOINC
  unit: "umol/L"
  codes:
    LOINC: ["15069-8"]
    OMOP: ["3019839"]

# Routine screening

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

ldl:
  label: LDL cholesterol
  source: LOINC (codes); 1 mmol/L = 38.67 mg/dL
  unit: mg/dL
  plausible: [5, 1000]
  codes: {LOINC: ["13457-7", "18262-6", "2089-1", "22748-8", "39469-2"]}
  units: &cholesterol
    - &milligrams {spellings: ["mg/dl", "mg/100ml", "mg/dl{calc}", "mg/dl(calc)", "omop:8840", "omop:9028"], scale: 1}
    - {spellings: ["mmol/l", "omop:8753"], scale: 38.67}

hdl:
  label: HDL cholesterol
  source: LOINC (codes); 1 mmol/L = 38.67 mg/dL
  unit: mg/dL
  plausible: [3, 300]
  codes: {LOINC: ["2085-9", "14646-4"]}
  units: *cholesterol

triglycerides:
  label: Triglycerides
  source: LOINC (codes); 1 mmol/L = 88.57 mg/dL
  unit: mg/dL
  plausible: [10, 15000]
  codes: {LOINC: ["2571-8", "14927-8", "3043-7"]}
  units: [*milligrams, {spellings: ["mmol/l", "omop:8753"], scale: 88.57}]

# A screening's questions, answered 0 or 1. They have no standard codes, so a layout maps a site's own to these.

reported_antihypertensive:
  label: Reported use of blood pressure drugs
  source: This project's own code
  unit: "0 or 1"
  plausible: [0, 1]
  codes: {LOCAL: [REPORTED-BP]}
  units: [{spellings: [""], scale: 1}]

reported_antihyperglycemic:
  label: Reported use of glucose-lowering drugs
  source: This project's own code
  unit: "0 or 1"
  plausible: [0, 1]
  codes: {LOCAL: [REPORTED-GLUCOSE]}
  units: [{spellings: [""], scale: 1}]

reported_lipid_lowering:
  label: Reported use of lipid-lowering drugs
  source: This project's own code
  unit: "0 or 1"
  plausible: [0, 1]
  codes: {LOCAL: [REPORTED-LIPIDS]}
  units: [{spellings: [""], scale: 1}]
