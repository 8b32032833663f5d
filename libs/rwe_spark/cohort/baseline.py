"""A person as known on a given day, `first_date`: the covariates that snapshots and episodes share."""

from collections.abc import Callable, Sequence
from functools import reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from rwe_spark import tables
from rwe_spark.codes.sets import Codes
from rwe_spark.cohort import evidence
from rwe_spark.cohort.history import Flags, History, condition_days
from rwe_spark.lake.columns import age_on
from rwe_spark.settings import Cohort

TYPE_1 = "type_1_diabetes"
ORALS_BUT_METFORMIN = ["sulfonylurea", "meglitinide", "agi", "tzd", "dpp4", "sglt2"]


class Baseline:
    def __init__(
        self, history: History, codes: Codes, rules: Cohort, cases: Callable[[DataFrame], DataFrame] | None = None
    ) -> None:
        codes.check(rules)
        self.history, self.codes, self.rules, self.cases = history, codes, rules, cases
        self.counted = [] if rules.type_1_share is None else [TYPE_1, rules.condition]
        self.conditions = Flags(
            [rules.condition, *self.counted, *rules.exclusions, *rules.conditions, *rules.charlson, *rules.controls]
        )
        self.classes = Flags([*rules.classes, *rules.unranked_classes, *codes.drugs.classes])

    def described(self, pairs: DataFrame, more: Sequence[DataFrame]) -> DataFrame:
        """`pairs` with what the expressions below read, and with `more` evidence, which must bring the labs."""
        keys = pairs.select(*evidence.PAIR, "second_date")
        days = condition_days(self.history, self.codes, self.conditions)
        found = [
            evidence.conditions(keys, days, self.conditions, self.counted),
            evidence.drugs(keys, self.history.drug, self.classes, self.rules),
            *more,
            *([self.cases(keys)] if self.cases else []),
        ]
        return (
            reduce(lambda left, right: left.join(right, evidence.PAIR, "left"), found, pairs)
            .join(self.history.person, "person_id", "left")
            .join(self.history.area, "zip", "left")
        )

    def covariates(self) -> dict[str, Column]:
        rules = self.rules
        return {
            "age": age_on("first_date"),
            "female": F.col("sex") == "female",
            **{name: F.col(name) for name in [*rules.labs, *tables.AREA.names[1:]]},
            **{name: self.has(name) for name in rules.conditions},
            **{f"prior_{name}": self.classes.any("prior", name) for name in [*rules.classes, *rules.unranked_classes]},
        }

    def has(self, condition: str) -> Column:
        return self.conditions.any("conditions", condition)

    def charlson(self) -> Column:
        return F.bit_count(F.coalesce("conditions", F.lit(0)).bitwiseAND(self.conditions.of(*self.rules.charlson)))

    def not_type_1(self) -> dict[str, Column]:
        """A step, unless it is off. Klompas 2013: mostly type 1 codes, with glucagon or no oral drug but metformin."""
        if self.rules.type_1_share is None:
            return {}
        one, two = (F.coalesce(f"days_{name}", F.lit(0)) for name in self.counted)

        def ever(*names: str) -> Column:
            return self.classes.any("ever", *(name for name in names if name in self.classes.bit))

        mostly = one > (one + two) * F.lit(self.rules.type_1_share)
        return {"Not type 1 diabetes": ~(mostly & (ever("glucagon") | ~ever(*ORALS_BUT_METFORMIN)))}
