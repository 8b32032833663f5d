"""A trial's benefit-risk tables: by the latent model, and by Wen, Zhang and Yang's (2014) two approximations."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from rwe_spark.errors import is_small
from rwe_spark.progress import stage
from rwe_spark.settings import Criteria, Study
from rwe_spark.stats.intervals import interval
from rwe_spark.stats.tradeoffs.latent import Outcomes, Posterior, fit_arm
from rwe_spark.stats.tradeoffs.scores import central_weights, score_tables, summary, values

CORRELATED, INDEPENDENT = "latent model, correlated", "latent model, independent"
MONTE_CARLO, DELTA = "normal approximation, Monte Carlo", "normal approximation, delta method"
DRAWS = 10_000


def moments(arm: Outcomes) -> tuple[np.ndarray, np.ndarray]:
    """The arm's mean outcomes and their covariance. An outcome with gaps borrows from those without, by regression."""
    whole = arm.values[:, ~np.isnan(arm.values).any(0)]
    x = np.column_stack([np.ones(len(whole)), whole])
    means, influences = [], []
    for y, time in zip(arm.values.T, arm.exposure.T, strict=True):
        seen = ~np.isnan(y)
        # Weights under which the patients with a value match everyone on the complete outcomes.
        inverse = np.linalg.pinv(x[seen].T @ x[seen], hermitian=True)
        weights = x[seen] @ inverse @ x.mean(0)
        means.append(weights @ y[seen] / (weights @ time[seen]))
        left = y[seen] - means[-1] * time[seen]
        predicted = x @ inverse @ (x[seen].T @ left)
        influence = predicted / len(x)
        influence[seen] += weights * (left - predicted[seen])
        influences.append(influence / (weights @ time[seen]))
    return np.array(means), np.inner(influences, influences) * len(x) / (len(x) - 1)


def delta_method(mean: np.ndarray, covariance: np.ndarray, criteria: Criteria) -> dict[str, float]:
    weights = central_weights(criteria)
    slopes = weights * (values(mean + 1, criteria) - values(mean, criteria))
    return interval("score", values(mean, criteria) @ weights, np.sqrt(slopes @ covariance @ slopes))


def analyse_trial(arms: Mapping[str, Outcomes], criteria: Criteria, study: Study) -> dict[str, pd.DataFrame]:
    names, rules, rng = list(arms), study.benefit_risk, np.random.default_rng(study.seed)
    normal = [moments(arm) for arm in arms.values()]
    draws = {MONTE_CARLO: np.stack([rng.multivariate_normal(*one, DRAWS) for one in normal], 1)}
    fits: dict[str, list[Posterior]] = {}
    if sum(len(arm.values) for arm in arms.values()) <= rules.max_latent_patients:
        with stage("Sampling the latent models"):
            for method in (INDEPENDENT, CORRELATED):
                fits[method] = [
                    fit_arm(arm, method == CORRELATED, rules.draws, study.seed + at)
                    for at, arm in enumerate(arms.values())
                ]
                # The arms are independent, so any pairing of their draws is a draw of them all.
                draws[method] = np.stack(
                    [one.means[rng.permutation(DRAWS) % len(one.means)] for one in fits[method]], 1
                )
    method = list(draws)[-1]
    found = score_tables(names, draws[method], criteria, study.seed)
    found["benefit_risk"]["method"] = method
    found["benefit_risk_parts"] = _without_small_counts(found["benefit_risk_parts"], arms, list(criteria.criteria))

    rows = []
    for name, drawn in reversed(draws.items()):
        scores = values(drawn, criteria) @ central_weights(criteria)
        row = {"method": name, "treatment": names, **summary("score", scores)}
        rows.append(pd.DataFrame(row | {"p_best": np.bincount(scores.argmax(1), minlength=len(names)) / DRAWS}))
    rows.append(pd.DataFrame([delta_method(*one, criteria) for one in normal]).assign(method=DELTA, treatment=names))
    found["benefit_risk_methods"] = pd.concat(rows)
    return found | (_fit_tables(names, fits, list(criteria.criteria)) if fits else {})


def _fit_tables(names: list[str], fits: Mapping[str, list[Posterior]], criteria: list[str]) -> dict[str, pd.DataFrame]:
    gains, correlations, (first, second) = [], [], np.triu_indices(len(criteria), 1)
    for name, correlated, independent in zip(names, fits[CORRELATED], fits[INDEPENDENT], strict=True):
        gain, drawn = correlated.fit - independent.fit, correlated.correlations[:, first, second]
        gains.append(
            {"treatment": name} | interval("gain", gain.sum(), gain.std() * np.sqrt(len(gain))) | correlated.diagnostics
        )
        pairs = {"treatment": name, "criterion": np.array(criteria)[first], "other": np.array(criteria)[second]}
        correlations.append(pd.DataFrame(pairs | summary("correlation", drawn)))
    return {"benefit_risk_fit": pd.DataFrame(gains), "benefit_risk_correlations": pd.concat(correlations)}


def _without_small_counts(parts: pd.DataFrame, arms: Mapping[str, Outcomes], criteria: list[str]) -> pd.DataFrame:
    """A rate times the arm's size is a count. One hidden part would be the score less the rest, so two are hidden."""
    parts = parts.set_index(["treatment", "criterion"])
    for name, arm in arms.items():
        fewest = np.minimum((arm.values > 0).sum(0), np.where(arm.kinds == "binary", (arm.values == 0).sum(0), np.inf))
        fewest[arm.kinds == "continuous"] = np.inf
        if small := sum(map(is_small, fewest)):
            for place in np.where(fewest > 0, fewest, np.inf).argsort()[: max(small, 2)]:
                parts.loc[(name, criteria[place]), ["mean", "lower", "upper", "part"]] = np.nan
    return parts.reset_index()
