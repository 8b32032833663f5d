"""`validate`: each ranked stratum's tiers, concordance and placebo, in a task of its own."""

from collections.abc import Sequence

import pandas as pd
import torch
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from rwe_spark import tables
from rwe_spark.ranking import tasks
from rwe_spark.ranking.compare import by_stratum
from rwe_spark.settings import Study
from rwe_spark.stats.validation import validate_stratum, with_overall


def validate(
    snapshots: DataFrame, rankings: pd.DataFrame, covariates: Sequence[str], study: Study
) -> dict[str, pd.DataFrame]:
    ranks = {name: part.set_index("treatment")["rank"].to_dict() for name, part in rankings.groupby("stratum")}

    def check(rows: pd.DataFrame) -> pd.DataFrame:
        torch.set_num_threads(1)
        name = rows["stratum"].iloc[0]
        found = validate_stratum(rows, ranks[name], covariates, study)
        return tasks.packed_tables({key: frame.assign(stratum=name) for key, frame in found.items()})

    results = []
    if ranks:
        rows = snapshots.where(F.col("stratum").isin(list(ranks))).select(
            *("stratum", "split", "treatment", "prior_treatment", "outcome", tables.WEIGHT),
            F.col("person_id").alias("patient"),
            *(F.col(name).cast("double") for name in covariates),
        )
        results = tasks.collect_tables(by_stratum(rows, rankings).applyInPandas(check, tasks.RESULTS_SCHEMA))
    found = {
        name: tables.ALL[name].joined([one[name] for one in results])
        for name in ("validation", "concordance", "placebo")
    }
    found = {name: rows.sort_values("stratum", kind="stable") for name, rows in found.items()}
    return found | {"validation": with_overall(found["validation"], study.ranking.better)}
