# Gold standards from routine measurements in two consecutive years, and the codes of the rule-based algorithms.
# After the dissertation that docs/phenotypes.md cites; the ICD-9 codes are model-compiled.
#
# A person is a case when any one entry of `gold` holds, which it does when all its findings hold. A finding holds
# when any of its results is seen in at least that many `years`. Only people with every test in `needs` in both years
# get a label. `medicines` are ATC groups.

hypertension:
  diagnoses: {ICD10CM: [I10, I11, I12, I13, I14, I15], ICD9CM: ["401", "402", "403", "404", "405"]}
  medicines: [C08, C09]
  needs: [{test: systolic_pressure}, {test: diastolic_pressure}]
  gold:
    - [{years: 1, any: [{test: reported_antihypertensive, min: 1}]}]
    - [{years: 2, any: [{test: systolic_pressure, min: 140}, {test: diastolic_pressure, min: 90}]}]

diabetes:
  diagnoses: {ICD10CM: [E10, E11, E12, E13, E14], ICD9CM: ["250"]}
  medicines: [A10]
  needs:
    - &fasting {test: glucose, codes: ["1558-6", "14771-0", "1556-0", "1557-8", "14770-2", "76629-5", "3037110"]}
    - {test: hba1c}
  gold:
    - [{years: 1, any: [{test: reported_antihyperglycemic, min: 1}]}]
    - [{years: 2, any: [{<<: *fasting, min: 126}]}]
    - [{years: 1, any: [{<<: *fasting, min: 126}]}, {years: 1, any: [{test: hba1c, min: 6.5}]}]

dyslipidemia:
  diagnoses: {ICD10CM: [E78], ICD9CM: ["272"]}
  medicines: [C10]
  needs: [{test: ldl}, {test: hdl}, {test: triglycerides}]
  gold:
    - [{years: 1, any: [{test: reported_lipid_lowering, min: 1}]}]
    - [{years: 2, any: [{test: ldl, min: 140}, {test: hdl, under: 40}, {test: triglycerides, min: 150}]}]
