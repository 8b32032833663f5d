"""Two treatments' rows as arrays, split by patient in a way that does not depend on the rows' order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from rwe_spark.errors import SMALLEST_COUNT, RweError

MIN_ARM = 25
GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Sample:
    kind: Literal["continuous", "binary", "count"]
    x: np.ndarray
    """May hold NaN until it has been imputed.  # rows, covariates"""
    treated: np.ndarray
    outcome: np.ndarray
    """For counts, per unit of exposure."""
    exposure: np.ndarray
    patient: np.ndarray
    place: np.ndarray
    """From 0 to 1, the same for a patient's rows. Any range of it is a sample stratified by arm, outcome and time."""

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: np.ndarray) -> Self:
        return replace(self, **{name: values[rows] for name, values in vars(self).items() if name != "kind"})

    def folds(self, count: int) -> np.ndarray:
        """Patients take turns, in the order of their strata."""
        return np.unique(self.patient, return_inverse=True)[1] % count

    def people(self, rows: np.ndarray | slice = slice(None)) -> int:
        return len(np.unique(self.patient[rows]))


def build_sample(rows: pd.DataFrame, covariates: Sequence[str], seed: int) -> tuple[Sample, np.ndarray]:
    """From `patient, treated, outcome`, perhaps `exposure`, and covariates. Also gives the rows' new order."""
    counts = "exposure" in rows
    exposure = rows["exposure"].to_numpy(float) if counts else np.ones(len(rows))
    outcome, treated = rows["outcome"].to_numpy(float) / exposure, rows["treated"].to_numpy(int)
    patient, ids = pd.factorize(rows["patient"], sort=True)
    if min(len(np.unique(patient[treated == arm])) for arm in (0, 1)) < MIN_ARM:
        raise RweError(f"Individual effects need at least {MIN_ARM} patients on each treatment.")
    kind = "count" if counts else "binary" if np.isin(outcome, [0, 1]).all() else "continuous"
    if (
        min(len(np.unique(patient[(outcome > 0) == has])) for has in ([True], [True, False])[kind == "binary"])
        < SMALLEST_COUNT
        and kind != "continuous"
    ):
        raise RweError(f"Fewer than {SMALLEST_COUNT} patients have the outcome, or lack it.")

    means = pd.DataFrame({"time": exposure, "outcome": outcome, "treated": treated}).groupby(patient).mean().round(9)
    rng = np.random.default_rng(seed)
    number = np.lexsort((rng.random(len(ids)), *(4 * means.rank(pct=True)).astype(int).to_numpy().T)).argsort()[patient]
    x = rows[list(covariates)].to_numpy(np.float32)
    order = np.lexsort((pd.util.hash_pandas_object(pd.DataFrame(x), index=False), outcome, number))
    place = (rng.random() + GOLDEN * number) % 1
    return Sample(kind, x, treated, outcome, exposure, number, place)[order], order  # type: ignore[arg-type]


def standard_error(influence: np.ndarray, patient: np.ndarray) -> float:
    """Of a sum of the rows' influences, added up by patient first."""
    return float(np.linalg.norm(np.bincount(patient, influence)))
