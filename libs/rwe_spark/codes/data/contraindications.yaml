# When the explorer removes a regimen, or marks it. Model-compiled from quoted excerpts of US prescribing information,
# and not clinician-reviewed. A rule is applied to a whole class, although labels differ within one.
# The list is not complete: it knows nothing of allergies, pregnancy, doses or interactions.
#
# A rule holds when the patient has its `condition`, or an eGFR under `egfr_under`. With `only_starting` it spares a
# class that the patient already takes. With `removes: false` it marks the regimen and leaves it in.

metformin_kidney:
  label: Metformin is contraindicated at an eGFR under 30
  source: Metformin hydrochloride tablets, section 4
  classes: [metformin]
  egfr_under: 30
metformin_starting:
  label: Starting metformin is not recommended at an eGFR under 45
  source: Metformin hydrochloride tablets, section 2
  classes: [metformin]
  egfr_under: 45
  only_starting: true
metformin_continuing:
  label: Reassess metformin at an eGFR under 45
  source: Metformin hydrochloride tablets, section 2
  classes: [metformin]
  egfr_under: 45
  removes: false
sglt2_kidney:
  label: SGLT2 inhibitors are not recommended for glucose control at an eGFR under 30
  source: Jardiance, limitations of use
  classes: [sglt2]
  egfr_under: 30
sglt2_kidney_some:
  label: Dapagliflozin is not recommended for glucose control at an eGFR under 45
  source: Farxiga, limitations of use
  classes: [sglt2]
  egfr_under: 45
  removes: false
tzd_heart_failure:
  label: Thiazolidinediones are not recommended in symptomatic heart failure, and must not be started in class III or IV
  source: Pioglitazone, boxed warning
  classes: [tzd]
  condition: heart_failure
tzd_bladder_cancer:
  label: Pioglitazone should not be used in active bladder cancer
  source: Pioglitazone, warnings
  classes: [tzd]
  condition: bladder_cancer
incretin_gastroparesis:
  label: GLP-1 agonists and tirzepatide are not recommended in severe gastroparesis
  source: Mounjaro and Ozempic, warnings
  classes: [glp1, tirzepatide]
  condition: gastroparesis
incretin_thyroid:
  label: Most GLP-1 agonists, and tirzepatide, are contraindicated with medullary thyroid cancer in the patient or family, or MEN 2
  source: Trulicity and Ozempic, boxed warning
  classes: [glp1, tirzepatide]
  condition: medullary_thyroid_cancer_or_men2
agi_cirrhosis:
  label: Acarbose is contraindicated in cirrhosis
  source: Precose, contraindications
  classes: [agi]
  condition: cirrhosis
