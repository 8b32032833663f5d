"""Negative-control outcomes: under the ranking's own weights, no regimen should seem to change them.

Each control gets a score test of all the regimens' effects at once. Its variance is the one that holds if there is
no bias, since a rare outcome's own residuals say little in a small arm.
"""

import numpy as np
import pandas as pd
from scipy import linalg, sparse, special

from rwe_spark.stats.outcome import curved_terms
from rwe_spark.stats.stratum import Stratum
from rwe_spark.stats.verdicts import ALL_CONTROLS, FAILED, PASSED, UNCHECKED

MIN_PATIENTS, MIN_CONTROLS = 20, 5
MEAN_GAP = 2 / np.sqrt(np.pi)  # the mean absolute difference of two standard normals


def _p(statistic: np.ndarray, mean: np.ndarray | float, variance: np.ndarray | float) -> np.ndarray:
    """By the scaled chi-square with these moments (Satterthwaite)."""
    return special.gammaincc(mean**2 / variance, statistic * mean / variance)


def check_controls(stratum: Stratum, loadings: np.ndarray, max_bias: float) -> pd.DataFrame:
    controls = stratum.controls.fillna(stratum.controls.median())
    varied = [
        len(np.unique(stratum.patient[(one != one.median()) & one.notna()])) >= MIN_PATIENTS
        for _, one in controls.items()
    ]
    controls = controls.loc[:, varied]
    if not (count := controls.shape[1]):
        return pd.DataFrame({"control": [ALL_CONTROLS], "verdict": [UNCHECKED]})
    x = stratum.covariates.astype(float)
    x = np.hstack([np.ones((len(x), 1)), x, *curved_terms(x)])
    both = np.hstack([controls, loadings])
    both -= x @ (linalg.pinvh(x.T @ x, rtol=1e-9) @ (x.T @ both))  # each control's outcome model
    outcomes, loadings = both[:, :count] / both[:, :count].std(0).clip(1e-12), both[:, count:]
    # One confounder, such as seeking care, moves all controls the same way, and shows best in their sum.
    summed = outcomes.sum(1)
    outcomes = np.column_stack([outcomes, summed / summed.std()])

    variances, directions = linalg.eigh(loadings.T @ loadings)
    kept = variances > 1e-9 * variances.max()
    basis, freedom = loadings @ directions[:, kept] / np.sqrt(variances[kept]), kept.sum()
    by_patient = sparse.csr_array((np.ones(len(x)), (stratum.patient, np.arange(len(x)))))
    repeats = max((by_patient.sum(1) ** 2).sum() - len(x), 1)
    shared = ((((by_patient @ outcomes) ** 2).sum(0) - len(x)) / repeats).clip(0, 1)
    clustering, turn = linalg.eigh((by_patient @ basis).T @ (by_patient @ basis))
    squares = ((turn.T @ (basis.T @ outcomes)) ** 2 / (1 + np.outer(clustering - 1, shared))).sum(0)

    # Rare outcomes in small arms give the statistic heavier tails than a chi-square's.
    heavier = ((outcomes**4).mean(0) - 3).clip(0) * ((basis**2).sum(1) ** 2).sum()
    p = _p(squares, freedom, 2 * freedom + heavier)
    together = 2 * freedom * ((outcomes[:, :-1].T @ outcomes[:, :-1] / len(x)) ** 2).sum() + heavier[:-1].sum()
    # Bonferroni over the two tests, with most of the level spent on the sum.
    overall = min(_p(squares[:-1].sum(), count * freedom, together) / 0.2, p[-1] / 0.8, 1)
    excess = (squares - freedom) / (1 / variances[kept]).sum()  # the variance of the regimens' biases
    bias = MEAN_GAP * np.sqrt(max(excess[:-1].mean(), excess[-1] * summed.var() / count**2, 0))
    verdict = FAILED if overall < 0.05 and bias > max_bias else PASSED if count >= MIN_CONTROLS else UNCHECKED
    return pd.DataFrame(
        {
            "control": [*controls.columns, ALL_CONTROLS],
            "bias": [*MEAN_GAP * np.sqrt(excess[:-1].clip(0)), bias],
            "p": [*p[:-1], overall],
            "verdict": [None] * count + [verdict],
        }
    )
