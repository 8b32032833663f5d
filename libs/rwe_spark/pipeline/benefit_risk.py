"""The `benefit-risk` job."""

import pandas as pd
from pyspark.sql import functions as F

from rwe_spark import tables
from rwe_spark.benefit_risk.spells import build_spells, harm_days
from rwe_spark.codes.sets import load_codes, load_criteria
from rwe_spark.cohort.characteristics import covariate_names
from rwe_spark.cohort.evidence import PAIR
from rwe_spark.cohort.history import History
from rwe_spark.errors import RweError
from rwe_spark.lake.store import Lake
from rwe_spark.pipeline.ingest import read_history
from rwe_spark.progress import stage
from rwe_spark.ranking.compare import per_stratum
from rwe_spark.settings import Settings
from rwe_spark.stats.tradeoffs.claims import weigh_stratum
from rwe_spark.stats.tradeoffs.scores import described

WRITES = [f"benefit_risk{part}" for part in ("_densities", "_parts", "_pairs", "_acceptability", "_flips", "")]


def run_benefit_risk(lake: Lake, settings: Settings) -> None:
    study, snapshots = settings.study, lake.read(tables.SNAPSHOTS)
    history = read_history(lake, History, study)
    criteria, rankings, league = (
        load_criteria(study.benefit_risk.criteria),
        lake.read_small(tables.RANKINGS),
        lake.read_small(tables.LEAGUE),
    )
    columns = {one.column or name: one for name, one in criteria.criteria.items()}
    if wrong := [name for name, one in columns.items() if one.type != ("continuous" if name == "outcome" else "count")]:
        raise RweError(f"In the job's criteria, `outcome` is continuous and every harm is a count. Correct {wrong[0]}.")
    harms = [name for name in columns if name != "outcome"]
    # A harm may share its name with a covariate.
    covariates = {f"known_{name}": F.col(name).cast("double") for name in covariate_names(snapshots)}

    def weigh(rows: pd.DataFrame, name: str) -> dict[str, pd.DataFrame]:
        return weigh_stratum(
            rows, names, rankings[rankings["stratum"] == name], league[league["stratum"] == name], criteria, study.seed
        )

    with stage("Benefit and risk"):
        days = harm_days(
            history, lake.read(tables.EVENTS), harms, load_codes(study.codes), study.benefit_risk.washout_days
        )
        names = list(covariates)
        known = snapshots.withColumns(covariates).select(*PAIR, "stratum", "split", "treatment", "outcome", *names)
        rows = (
            build_spells(snapshots, history.drug, days, harms, study)
            .join(known, PAIR)
            .withColumnRenamed("person_id", "patient")
        )
        lake.write_results(per_stratum(rows, rankings, weigh, WRITES) | {"benefit_risk_criteria": described(criteria)})
