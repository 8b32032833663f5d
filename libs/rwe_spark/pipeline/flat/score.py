"""`rwe score FILE`: a saved model's predictions for new patients."""

from pathlib import Path

import pandas as pd

from rwe_spark.pipeline.flat.output import Source, opened, row_numbers
from rwe_spark.sources.roles import encoded
from rwe_spark.stats.saved import load_model


def score_file(file: Source, *, model: str | Path, explain: bool = False) -> pd.DataFrame:
    """A line per row: its `effect` with an interval and, if asked, its SHAP values."""
    from rwe_spark.stats.ite.analysis import score

    loaded = load_model(model)
    table = opened(file, loaded["encoding"])
    features = encoded(table, loaded["encoding"])
    effects, parts = score(loaded, features, range(len(features) * explain))
    return row_numbers(table, effects.join(parts, rsuffix=" (covariate)"))
