"""`rwe score FILE`: a saved model's predictions for new patients."""

from pathlib import Path

import pandas as pd

from rwe_spark.errors import RweError
from rwe_spark.pipeline.flat.output import Source, opened, row_numbers
from rwe_spark.sources.covariates import encoded
from rwe_spark.stats.saved import load_model


def score_file(file: Source, *, model: str | Path, explain: bool = False) -> pd.DataFrame:
    """A line per row: its `effect` with an interval and perhaps SHAP values, or its `probability` of being a case."""
    loaded = load_model(model)
    if "encoding" not in loaded:
        raise RweError(f"{model} reads claims, not a file. Score them with rwe_spark.phenotype.features.score_people.")
    table = opened(file, loaded["encoding"])
    if loaded["study"] == "phenotype":
        from rwe_spark.sources.sparse import feature_matrix
        from rwe_spark.stats.phenotype.families import probabilities
        from rwe_spark.stats.phenotype.labelled import tamed

        chance = probabilities(
            loaded["estimator"], tamed(feature_matrix(table, loaded["encoding"], loaded["medians"])[0])
        )
        scores = pd.DataFrame(
            {"probability": chance, "positive": (chance >= loaded["cut"]).astype(int)}, table.rows.index
        )
        return row_numbers(table, scores)
    from rwe_spark.stats.ite.analysis import score

    features = encoded(table, loaded["encoding"])
    effects, parts = score(loaded, features, range(len(features) * explain))
    return row_numbers(table, effects.join(parts, rsuffix=" (covariate)"))
