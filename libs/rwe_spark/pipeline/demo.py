"""`rwe demo`: generated claims to a ranking, shown beside the effects that were planted."""

from pathlib import Path

import pandas as pd

from rwe_spark.lake.session import spark_session
from rwe_spark.pipeline.jobs import run_jobs
from rwe_spark.pipeline.runs import Run
from rwe_spark.settings import load_settings
from rwe_spark.synth.write import TRUTH, synthesise

QUICKER = {"study.hypoglycemia.rates.bootstraps": 100}


def demo(out: str | Path = "out/demo", patients: int = 60_000) -> tuple[Run, pd.DataFrame]:
    """The run, and its rankings with a column `truth`, which is read only after the analysis has ended."""
    claims = Path(out, "claims")
    synthesise(spark_session(), claims, patients)
    run = run_jobs(load_settings(values={"site.input": str(claims), "site.out": str(out), **QUICKER}), ["all"])
    truth = pd.read_csv(claims / TRUTH).rename(columns={"effect": "truth"})
    return run, run.results["rankings"].merge(truth, on=["stratum", "treatment"], how="left")
