"""The `ite` job."""

import pandas as pd
from pyspark.sql import functions as F

from rwe_spark import tables
from rwe_spark.ite.job import choose_pair, fit_effects, score_effects
from rwe_spark.lake.store import Lake
from rwe_spark.progress import stage
from rwe_spark.settings import Settings
from rwe_spark.stats.saved import dumped


def run_ite(lake: Lake, settings: Settings) -> None:
    snapshots = lake.read(tables.SNAPSHOTS)
    if not (pair := choose_pair(snapshots, settings.study.ite)):
        lake.write_small(tables.ITE_SUMMARY, pd.DataFrame())
        return
    with stage(f"Individual effects of {pair[0]} against {pair[1]}"):
        snapshots = snapshots.where(F.col("treatment").isin(*pair))
        model, found = fit_effects(snapshots, pair[0], settings.study)
        lake.write(tables.ITE_EFFECTS, score_effects(snapshots, model).select(*tables.ITE_EFFECTS.names))
        lake.write_small(tables.ITE_FILES, pd.DataFrame({"name": ["ite.model"], "content": [dumped("ite", model)]}))
        lake.write_results(found | {"ite_summary": found["ite_summary"].assign(treatment=pair[0], comparator=pair[1])})
