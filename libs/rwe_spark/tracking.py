"""Records a run in MLflow. It is given exported tables only."""

import logging
import os
import re
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from rwe_spark.errors import RweError
from rwe_spark.settings import Site

# The tables whose figures become metrics, and the columns that name a row.
METRICS = {
    "diagnostics": ["stratum"],
    "validation": ["stratum", "split", "contrast"],
    "benefit_risk": ["stratum", "treatment"],
    "phenotype": ["condition", "model"],
    "ite_summary": ["measure"],
    "event_sources": ["source"],
    "insulin_rates": ["insulin", "outcome"],
}


def _flattened(values: Any, prefix: str) -> Iterator[tuple[str, str]]:
    if isinstance(values, dict):
        for key, value in values.items():
            yield from _flattened(value, f"{prefix}.{key}")
    elif values is not None:
        yield _key(prefix), str(values)[:6000]


def _key(name: str) -> str:
    return re.sub(r"[^\w.\- ]|\.(?=\.|$)", "_", name)[:250]


def track(site: Site, out: Path, folder: Path, manifest: Mapping[str, Any], public: Mapping[str, pd.DataFrame]) -> None:
    """`folder` is the finished run, whose files become the artifacts."""
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "ERROR")
    from mlflow import MlflowClient  # takes seconds, and reads the variables above
    from mlflow.entities import Metric, Param
    from mlflow.exceptions import MlflowException
    from sqlalchemy.exc import SQLAlchemyError

    logging.getLogger("alembic").setLevel(logging.ERROR)
    given = site.tracking_uri or os.environ.get("MLFLOW_TRACKING_URI")
    uri = given or f"sqlite:///{out.absolute()}/mlflow.db"
    artifacts = (out.absolute() / "mlflow").as_uri() if uri.startswith("sqlite") else None
    params = [
        Param(*one) for key in ("settings", "tables_read", "tables", "models") for one in _flattened(manifest[key], key)
    ]
    now = int(time.time() * 1000)
    metrics = [
        Metric(_key(".".join([*map(str, row[keys]), str(name)])), float(value), now, 0)
        for table, keys in METRICS.items()
        for _, row in public.get(table, pd.DataFrame()).iterrows()
        for name, value in row.drop(keys).dropna().items()
        if not isinstance(value, str)
    ]
    try:
        client = MlflowClient(uri)
        experiment = client.get_experiment_by_name(site.experiment)
        experiment_id = experiment.experiment_id if experiment else client.create_experiment(site.experiment, artifacts)
        tags = dict(_flattened(manifest["code"], "code")) | {"jobs": " ".join(manifest["jobs"])}
        run = client.create_run(experiment_id, tags=tags, run_name=manifest["id"]).info.run_id
        client.log_batch(run, metrics, params)
        client.log_artifacts(run, str(folder))
        client.set_terminated(run)
    except (MlflowException, SQLAlchemyError, OSError) as error:
        raise RweError(
            f"The results are in {out}, but MLflow did not record them ({type(error).__name__}). "
            "Check site.tracking_uri, then `rwe run report` records them without recomputing."
        ) from error
