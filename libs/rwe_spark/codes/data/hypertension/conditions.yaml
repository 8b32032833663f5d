# Model-compiled, not clinician-reviewed. These add to the shipped sets.

hypertension:
  label: Hypertension
  source: Model-compiled from the code titles
  codes:
    ICD9CM: ["401", "402", "403", "404"]
    ICD10CM: ["I10", "I11", "I12", "I13"]
    SNOMED: ["38341003", "59621000"]

secondary_hypertension:
  label: Secondary hypertension
  source: Model-compiled from the code titles
  codes:
    ICD9CM: ["405"]
    ICD10CM: ["I15"]

hypertension_in_pregnancy:
  label: Hypertension in pregnancy
  source: Model-compiled from the code titles
  codes:
    ICD9CM: ["642"]
    ICD10CM: ["O10", "O11", "O13", "O14", "O15", "O16"]

atrial_fibrillation:
  label: Atrial fibrillation or flutter
  source: Model-compiled from the code titles
  codes:
    ICD9CM: ["4273"]
    ICD10CM: ["I48"]

gout:
  label: Gout
  source: Model-compiled from the code titles
  codes:
    ICD9CM: ["274"]
    ICD10CM: ["M10", "M1A"]
