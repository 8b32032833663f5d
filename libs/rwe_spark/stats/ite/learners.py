"""The learners of the effect. Each minimises the R-loss (Nie and Wager 2021), or subtracts two outcome models.

All but the forest are fitted once without each fold. Their mean is the prediction, and their spread its jackknife.
"""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.ensemble import BaseEnsemble
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.linear_model import Lasso, LassoCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from rwe_spark.stats.ite import nuisance, regressions
from rwe_spark.stats.ite.nuisance import Expected
from rwe_spark.stats.ite.regressions import predict
from rwe_spark.stats.ite.sample import Sample

Learners = dict[str, Any]
BY_FOLD = ["average", "by_risk", "linear", "boosted", "outcome_models"]
TREE_ROWS = 20_000  # a tree's sample stops growing here, which bounds the forest's time and memory
IMPUTER_ROWS = 20_000
CHUNK = 50_000


def completed(learners: Learners, x: np.ndarray) -> np.ndarray:
    """Imputed and standardised as the training rows were."""
    return learners["prepare"].transform(x).astype(np.float32)


def fit_learners(
    sample: Sample, leaf_shares: Sequence[float], trees: int, seed: int, threads: int
) -> tuple[Learners, Expected]:
    # Without gaps in training, a new patient's gap takes the mean.
    imputer = IterativeImputer(
        max_iter=5 * np.isnan(sample.x).any(), skip_complete=True, keep_empty_features=True, random_state=seed
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        learners = {
            "prepare": make_pipeline(StandardScaler(), imputer).fit(sample.x[:: -(-len(sample) // IMPUTER_ROWS)])
        }
        sample = replace(sample, x=completed(learners, sample.x))
        fold = sample.folds(5 if len(sample) < 3000 else 3)
        learners["nuisance"], expected = nuisance.fit_nuisance(sample, fold)
        residual, surprise = sample.outcome - expected.overall, sample.treated - expected.propensity
        x, target, weight = sample.x, residual / surprise, sample.exposure * surprise**2
        risk = expected.outcomes.mean(0)[:, None]
        parts = [(np.flatnonzero(fold != held), np.flatnonzero(fold == held)) for held in range(fold.max() + 1)]
        lasso = LassoCV(alphas=20, eps=0.01, cv=parts, precompute=True).fit(x.astype(float), target, weight)
        learners["folds"] = []
        for rows, _ in parts:
            slope, intercept = np.polynomial.Polynomial.fit(
                risk[rows, 0], target[rows], 1, w=np.sqrt(weight[rows]), domain=[]
            ).coef[::-1]
            one = Lasso(lasso.alpha_, precompute=True).fit(x[rows].astype(float), target[rows], weight[rows])
            learners["folds"].append(
                {
                    "average": regressions.constant(x[rows], target[rows], weight[rows]),
                    "by_risk": (intercept, slope),
                    "linear": {"kind": "continuous", "slopes": one.coef_, "intercept": one.intercept_},
                    "boosted": regressions.boosted(x, target, weight, "continuous", fold == len(learners["folds"]), 4),
                }
            )
    learners["forests"] = [_forest(sample, residual, surprise, share, trees, seed, threads) for share in leaf_shares]
    return learners, expected


def _forest(
    sample: Sample, residual: np.ndarray, surprise: np.ndarray, share: float, trees: int, seed: int, threads: int
) -> BaseEnsemble:
    from econml.grf import CausalForest  # takes seconds

    rows = min(int(0.45 * len(sample)), TREE_ROWS)
    features = min(sample.x.shape[1], int(np.sqrt(sample.x.shape[1])) + 10)
    forest = CausalForest(
        trees,
        max_samples=rows,
        min_samples_leaf=max(5, round(share * rows)),
        max_features=features,
        n_jobs=threads,
        random_state=seed,
    )
    return forest.fit(sample.x, surprise, residual, sample_weight=sample.exposure / sample.exposure.mean())


def by_fold(learners: Learners, x: np.ndarray) -> np.ndarray:
    """The predictions of `BY_FOLD`, for completed rows.  # folds, learners, rows"""
    found = []
    for fold, fits in enumerate(learners["folds"]):
        outcomes, (intercept, slope) = nuisance.outcomes(learners["nuisance"], fold, x), fits["by_risk"]
        own = {"by_risk": intercept + slope * outcomes.mean(0), "outcome_models": outcomes[1] - outcomes[0]}
        found.append([own[name] if name in own else predict(fits[name], x) for name in BY_FOLD])
    return np.array(found)


def effects(model: Learners, x: np.ndarray, errors: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """A final model's effects and standard errors, for rows that may have gaps.

    The error adds the learners' own sampling error to the doubt about how to weight them.
    """
    weights, found = model["weights"], [np.empty((2, 0))]
    for start in range(0, len(x), CHUNK):
        rows = completed(model, x[start : start + CHUNK])
        folds, trees = by_fold(model, rows), model["forests"][0]
        forest, variance = trees.predict_and_var(rows) if errors else (trees.predict(rows), np.full((1, 1, 1), np.nan))
        each = np.vstack([folds.mean(0), forest.T])
        # So few folds give a rough variance, so half of it is the mean over the training rows.
        own = np.sqrt((jackknife(weights, folds) + model["mean_jackknife"]) / 2) + weights[-1] * np.sqrt(
            variance[:, 0, 0]
        )
        doubt = ((model["weight_covariance"] @ each) * each).sum(0)
        found.append(np.array([weights @ each, np.sqrt(own**2 + doubt.clip(0))]))
    effect, error = np.hstack(found)
    return effect, error


def jackknife(weights: np.ndarray, folds: np.ndarray) -> np.ndarray:
    return (len(folds) - 1) * (weights[:-1] @ folds).var(0)
