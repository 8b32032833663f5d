"""What held-out patients say of the predicted effects, through their doubly robust scores."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from rwe_spark.errors import SMALLEST_COUNT
from rwe_spark.stats.intervals import interval
from rwe_spark.stats.ite.sample import Sample, standard_error
from rwe_spark.stats.standings import ENDS

Row = dict[str, Any]
MAX_GROUPS, RESAMPLES, BLOCKS = 10, 400, 1000


def mean_effect(name: str, scores: np.ndarray, patient: np.ndarray) -> Row:
    return interval(name, scores.mean(), standard_error((scores - scores.mean()) / len(scores), patient))


def quantile_groups(values: np.ndarray, count: int) -> np.ndarray:
    return values.argsort(kind="stable").argsort() * count // len(values)


def q_score(predicted: np.ndarray, scores: np.ndarray, average: float, patient: np.ndarray, seed: int) -> Row:
    """1 - L(model) / L(average), over 2 to 10 quantile groups, with an interval from resampled patients."""
    block = np.unique(patient, return_inverse=True)[1] % BLOCKS
    weights = np.random.default_rng(seed).exponential(size=(RESAMPLES + 1, block.max() + 1))
    weights[0], losses = 1, np.zeros((2, RESAMPLES + 1))
    for count in range(2, min(max(len(scores) // 20, 2), MAX_GROUPS) + 1):
        cells = block, quantile_groups(predicted, count)
        size, *gaps = (
            weights @ sparse.csr_array((values, cells))
            for values in (np.ones(len(scores)), scores - predicted, scores - average)
        )
        losses += ((np.array(gaps) / size) ** 2).mean(-1)
    q = 1 - losses[0] / losses[1]
    return dict(zip(("estimate", "lower", "upper"), [q[0], *np.quantile(q[1:], ENDS)], strict=True))


def _slope(along: np.ndarray, scores: np.ndarray, patient: np.ndarray, scale: float) -> Row:
    """The covariance of the scores with `along`, over `scale`, and the one-sided p for its being above zero."""
    if not along.std() > 1e-9 * scores.std():
        return {}
    along = along - along.mean()
    products = along * (scores - scores.mean())
    left = products - along**2 * products.mean() / along.var()
    value, error = products.mean() / scale, standard_error(left / len(scores), patient) / scale
    return interval("estimate", value, error) | {"p": special.ndtr(-value / error)}


def calibration(predicted: np.ndarray, scores: np.ndarray, patient: np.ndarray) -> Row:
    """The slope of observed on predicted effects: 1 where they are right, and 0 where they are noise."""
    return _slope(predicted, scores, patient, predicted.var())


def autoc(benefit: np.ndarray, gains: np.ndarray, patient: np.ndarray) -> Row:
    """The area under the targeting curve (Yadlowsky et al. 2021). Higher is better in both arguments."""
    return _slope(-np.log(pd.Series(-benefit).rank().to_numpy() / (len(benefit) + 1)), gains, patient, 1)


def targeting(benefit: np.ndarray, gains: np.ndarray, patient: np.ndarray) -> list[Row]:
    """The gain in the share that is predicted to benefit most, beyond everyone's."""
    group, rows = quantile_groups(-benefit, 20), []
    for last in range(20):
        within = group <= last
        if len(np.unique(patient[within])) >= 2 * SMALLEST_COUNT:
            influence = within * (gains - gains[within].mean()) / within.sum() - (gains - gains.mean()) / len(gains)
            gain = interval("gain", gains[within].mean() - gains.mean(), standard_error(influence, patient))
            rows.append({"share": (last + 1) / 20} | gain)
    return rows


def rate_ratio(sample: Sample, propensity: np.ndarray, name: str, prefixed: bool) -> Row:
    """By negative binomial regression with an offset, weighted for confounding, with errors by patient."""
    import statsmodels.api as sm

    events = (sample.outcome * sample.exposure).round(9)
    if min(sample.people((sample.treated == arm) & (events > 0)) for arm in (0, 1)) < SMALLEST_COUNT:
        return {}
    design = np.column_stack([np.ones(len(sample)), sample.treated])
    with warnings.catch_warnings(action="ignore"):  # counts that are not over-dispersed put the dispersion on its bound
        dispersion = sm.NegativeBinomial(events, design, exposure=sample.exposure).fit(disp=0).params[-1]
        family = sm.families.NegativeBinomial(alpha=np.clip(np.nan_to_num(dispersion), 1e-6, 100))
        weights = 1 / np.where(sample.treated, propensity, 1 - propensity)
        fitted = sm.GLM(events, design, family, exposure=sample.exposure, var_weights=weights).fit(
            cov_type="cluster", cov_kwds={"groups": sample.patient}
        )
    return interval(name, fitted.params[1], fitted.bse[1], prefixed, log=True)


def quintiles(
    test: Sample,
    benefit: np.ndarray,
    predicted: np.ndarray,
    scores: np.ndarray,
    propensity: np.ndarray,
    names: list[str],
) -> dict[str, pd.DataFrame]:
    """From the most predicted benefit down; fewer groups where a fifth would be too small to show."""
    count = max(min(5, test.people() // (2 * SMALLEST_COUNT)), 1)
    group, effects, described = quantile_groups(-benefit, count), [], []
    binary = (np.isin(test.x, [0, 1]) | np.isnan(test.x)).all(0)
    for place in range(count):
        rows = group == place
        part, row = test[rows], {"quintile": place + 1, "predicted": predicted[rows].mean()}
        row |= mean_effect("effect", scores[rows], part.patient)
        if test.kind == "count":
            row |= rate_ratio(part, propensity[rows], "ratio", prefixed=True)
            for arm, name in enumerate(("time_comparator", "time_treated")):
                if part.people(part.treated == arm) >= SMALLEST_COUNT:
                    row[name] = part.exposure[part.treated == arm].mean()
        effects.append(row)
        values = pd.DataFrame(part.x.astype(float), columns=names)
        fewest = np.where(binary, np.minimum(values.sum(), (1 - values).sum()), values.count())
        means = values.mean().where((values.count() >= SMALLEST_COUNT) & ((fewest == 0) | (fewest >= SMALLEST_COUNT)))
        described.append(means.rename_axis("covariate").reset_index(name="mean").assign(quintile=place + 1))
    return {"ite_quintiles": pd.DataFrame(effects), "ite_characteristics": pd.concat(described)}
