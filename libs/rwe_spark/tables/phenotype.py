"""The tables of the phenotype study."""

from rwe_spark.tables.declare import PERSON_ID, Field, estimate, table
from rwe_spark.tables.effects import FILE_FIELDS

_CONDITION = Field("condition", "string", "The condition, or a file's label column")
_MODEL = Field("model", "string", "A model family, or `rule:` and a rule's name")
_SHARES = {
    "sensitivity": "The share of cases that it finds",
    "specificity": "The share of others that it clears",
    "ppv": "The share of its positives who are cases",
    "npv": "The share of its negatives who are not",
}
_VALUES, *_ENDS = zip(*(estimate(name, about, prefixed=True) for name, about in _SHARES.items()), strict=True)
_AUC = estimate("auc", "The area under the ROC curve, with DeLong's interval", prefixed=True)

MEDICINE = table(
    "medicine",
    "Each month in which a person filled any drug of an ATC group, reversals aside.",
    PERSON_ID,
    Field("date", "date", "The month's first such fill"),
    Field("atc", "string", "The group's three characters"),
)
PHENOTYPE_SCORES = table(
    "phenotype_scores",
    "Everyone who was covered throughout the year, by each condition's chosen model.",
    *(PERSON_ID, _CONDITION),
    Field("probability", "double", "Of being a case"),
    Field("positive", "boolean", "Whether that reaches the cut-point"),
)
PHENOTYPE_FILES = table("phenotype_files", "The saved models.", *FILE_FIELDS)
PHENOTYPE = table(
    "phenotype",
    "Each algorithm in the test part of the baseline population.",
    *(_MODEL, _AUC[0], *_VALUES, _CONDITION),
    Field("chosen", "boolean", "Whether it had the best validation AUC, and was saved"),
    *(*_AUC[1:], *(field for ends in zip(*_ENDS, strict=True) for field in ends)),
    Field("validation_auc", "double", "The AUC by which it was tuned"),
    Field("tuned", "double", "Its tuning parameter"),
    Field("cut", "double", "Its cut-point, from the validation part"),
    Field("matched_sensitivity", "double", "For a rule: the chosen model's sensitivity at the rule's specificity"),
    public=True,
)
PHENOTYPE_CURVES = table(
    "phenotype_curves",
    "ROC and calibration curves in the test part, in steps of 11 or more cases and others.",
    *(_CONDITION, _MODEL),
    Field("curve", "string", "`roc` or `calibration`"),
    Field("x", "double", "1 less the specificity, or the mean predicted probability"),
    Field("y", "double", "The sensitivity, or the share who are cases"),
    public=True,
)
PHENOTYPE_CODES = table(
    "phenotype_codes",
    "The features that matter to the chosen model.",
    _CONDITION,
    Field("feature", "string", "A system and a three-character code, or a column"),
    Field("auc_lost", "double", "The validation AUC lost when it is shuffled"),
    Field("higher_in", "string", "`cases` or `others`"),
    public=True,
)
PHENOTYPE_RULES = table(
    "phenotype_rules",
    "The rule-based algorithms in the test part of the paper's three populations.",
    _CONDITION,
    Field("population", "string", "`baseline`, `any visit` or `everyone`"),
    *(_MODEL, *_VALUES),
    public=True,
)
PHENOTYPE_PREVALENCE = table(
    "phenotype_prevalence",
    "Prevalence in everyone who was scored, labelled or not.",
    *(_CONDITION, _MODEL),
    Field("apparent", "double", "The share that the algorithm calls positive"),
    *estimate("prevalence", "The same, corrected for its sensitivity and specificity"),
    Field("remark", "string", "What limits the gold standard, or why there is no model"),
    public=True,
)
