"""Each arm's expected outcome and the propensity, cross-fitted by patient. Each is a stack of learners."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rwe_spark.stats.ite import regressions
from rwe_spark.stats.ite.regressions import Fit, predict
from rwe_spark.stats.ite.sample import Sample

MIN_PROPENSITY = 0.02
ARM_SCALE = 10  # so that a ridge barely shrinks the treatment's own term
Fits = dict[str, Any]


@dataclass(frozen=True)
class Expected:
    outcomes: np.ndarray
    """# arms, rows"""
    propensity: np.ndarray

    @property
    def overall(self) -> np.ndarray:
        return self.outcomes[0] + self.propensity * (self.outcomes[1] - self.outcomes[0])

    def scores(self, sample: Sample) -> np.ndarray:
        """Doubly robust: their mean over any group, chosen by covariates, is the group's effect."""
        treated = sample.treated == 1
        time = np.where(treated, sample.exposure[treated].mean(), sample.exposure[~treated].mean())
        residual = (sample.outcome - np.where(treated, *self.outcomes[::-1])) * sample.exposure / time
        return self.outcomes[1] - self.outcomes[0] + residual / np.where(treated, self.propensity, self.propensity - 1)


def _with_arm(x: np.ndarray, arm: np.ndarray | int) -> np.ndarray:
    return np.column_stack([x, np.broadcast_to(ARM_SCALE * np.asarray(arm, x.dtype), len(x))])


def _fit_fold(sample: Sample, held: np.ndarray) -> Fits:
    x, y, time, kind = _with_arm(sample.x, sample.treated), sample.outcome, sample.exposure, sample.kind
    pooled = [
        regressions.linear(x[~held], y[~held], time[~held], kind),
        regressions.boosted(x, y, time, kind, held, 12),
    ]
    arms = []
    for rows in (~held & (sample.treated == arm) for arm in (0, 1)):
        own = [regressions.linear(x[rows], y[rows], time[rows], kind)]
        arms.append(
            pooled
            + own
            + (
                [regressions.curved(x[rows] * np.r_[np.ones(x.shape[1] - 1), 0], y[rows], own[0])]
                if kind == "continuous"
                else []
            )
        )
    x, treated, ones = sample.x, sample.treated, np.ones(len(sample))
    propensity = [
        regressions.constant(x[~held], treated[~held], ones[~held]),
        regressions.linear(x[~held], treated[~held], ones[~held], "binary"),
        regressions.boosted(x, treated, ones, "binary", held, 6),
    ]
    return {"arms": arms, "propensity": propensity}


def _mixed(fits: list[Fit], weights: np.ndarray, x: np.ndarray) -> np.ndarray:
    return np.sum([weight * predict(fit, x) for fit, weight in zip(fits, weights, strict=True) if weight], axis=0)


def outcomes(fits: Fits, fold: int, x: np.ndarray) -> np.ndarray:
    """By the models that left out one fold.  # arms, rows"""
    return np.array([_mixed(fits["folds"][fold]["arms"][arm], fits["arms"][arm], _with_arm(x, arm)) for arm in (0, 1)])


def _propensity(fits: Fits, fold: int, x: np.ndarray) -> np.ndarray:
    return _mixed(fits["folds"][fold]["propensity"], fits["propensity"], x).clip(MIN_PROPENSITY, 1 - MIN_PROPENSITY)


def fit_nuisance(sample: Sample, fold: np.ndarray) -> tuple[Fits, Expected]:
    """The models, and what they expect of each row out of its fold."""
    parts = [np.flatnonzero(fold == held) for held in range(fold.max() + 1)]
    folds = [_fit_fold(sample, fold == held) for held in range(len(parts))]
    back = np.concatenate(parts).argsort()

    def out_of_fold(chosen: list[list[Fit]], x: np.ndarray) -> np.ndarray:
        return np.hstack([[predict(fit, x[rows]) for fit in fits] for fits, rows in zip(chosen, parts, strict=True)])[
            :, back
        ]

    by_arm = [out_of_fold([one["arms"][arm] for one in folds], _with_arm(sample.x, arm)) for arm in (0, 1)]
    arms = [
        regressions.stacked(by_arm[arm], sample.outcome, sample.exposure * (sample.treated == arm)) for arm in (0, 1)
    ]
    chances = out_of_fold([one["propensity"] for one in folds], sample.x)
    propensity = regressions.stacked(chances, sample.treated, np.ones(len(sample)))
    expected = Expected(
        np.array([arms[arm] @ by_arm[arm] for arm in (0, 1)]),
        (propensity @ chances).clip(MIN_PROPENSITY, 1 - MIN_PROPENSITY),
    )
    return {"folds": folds, "arms": arms, "propensity": propensity}, expected


def expect(fits: Fits, x: np.ndarray) -> Expected:
    """Of new patients."""
    folds = range(len(fits["folds"]))
    return Expected(*(np.mean([part(fits, fold, x) for fold in folds], axis=0) for part in (outcomes, _propensity)))
