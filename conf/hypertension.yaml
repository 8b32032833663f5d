# A second disease, made of settings and code sets alone: rwe run --conf conf/hypertension.yaml --input DIR --out DIR
study:
  codes: hypertension
  cohort:
    test: systolic_pressure
    min_baseline: 140
    min_window_days: 28
    max_window_days: 180
    early_days: 14
    condition: hypertension
    type_1_share: null
    exclusions: [secondary_hypertension, hypertension_in_pregnancy, end_stage_renal_disease, organ_transplant]
    conditions: [ascvd, atrial_fibrillation, cerebrovascular_disease, chronic_kidney_disease, chronic_pulmonary_disease,
      diabetes_complicated, diabetes_uncomplicated, gout, heart_failure, obesity, peripheral_vascular_disease]
    labs: [diastolic_pressure, egfr, hba1c]
    classes: [ace_inhibitor, arb, calcium_blocker, thiazide, beta_blocker, aldosterone_antagonist]
    unranked_classes: [other_antihypertensive]
  strata:
    kidney_disease: {chronic_kidney_disease: {min: 1}}
    diabetes: {diabetes_uncomplicated: {min: 1}}
    under_55: {age: {max: 54}}
    from_55: {age: {min: 55}}
  ranking:
    reference: ace_inhibitor
