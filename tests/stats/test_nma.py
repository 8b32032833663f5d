import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from rwe_spark.errors import RweError
from rwe_spark.stats import nma
from rwe_spark.stats.standings import standings


def test_the_69_treatment_network_matches_least_squares_in_r(data):
    folder = data / "reference" / "nma_synthetic69"
    trials, expected = (
        pd.read_csv(folder / "contrasts.csv"),
        json.loads((folder / "expected.json").read_text())["random"],
    )
    names = sorted({*trials["treat1"], *trials["treat2"]})
    first, second = (np.searchsorted(names, trials[end]) for end in ("treat1", "treat2"))
    evidence = nma.edge_evidence(
        np.eye(69)[first] - np.eye(69)[second], trials["TE"].to_numpy(), trials["seTE"].to_numpy() ** 2
    )
    posterior = nma.fit_network(evidence, nma.vague_prior(names), 500, 0)
    effects, errors = ([expected[key][name] for name in names[1:]] for key in ("TE_vs_T01", "seTE_vs_T01"))
    np.testing.assert_allclose(posterior.means[1:] - posterior.means[0], effects, atol=0.002)
    np.testing.assert_allclose((posterior.draws[:, 1:] - posterior.draws[:, :1]).std(0), errors, rtol=0.05)


OBSERVED = np.array([0.1, -0.3, -0.1, -0.5, -0.1, -0.9])
COVARIANCE = np.diag(np.linspace(0.01, 0.2, 6)) + 0.01
CONTRASTS = np.eye(7)[1:] - np.eye(7)[0]
EVIDENCE = nma.joint_evidence(CONTRASTS, OBSERVED, COVARIANCE)
PRIOR = nma.hierarchical_prior(["a", "b", "c", "a+b", "a+c", "b+c", "a+b+c"])


def test_the_collapsed_model_matches_importance_sampling_of_the_plain_one():
    scales = np.random.default_rng(0).gamma([1, 1, 2, 1], 1 / np.array([8, 8, 16, 1]), (10_000, 4))
    design = CONTRASTS @ PRIOR.terms
    likelihoods, means = [], []
    for scale in scales:
        signal = design @ np.diag((PRIOR.scale @ scale) ** 2) @ design.T
        likelihoods.append(stats.multivariate_normal.pdf(OBSERVED, cov=signal + COVARIANCE))
        means.append(signal @ np.linalg.solve(signal + COVARIANCE, OBSERVED))
    found = CONTRASTS @ nma.fit_network(EVIDENCE, PRIOR, 5000, 0).means
    np.testing.assert_allclose(found, np.average(means, 0, likelihoods), atol=0.012)


def test_a_fit_that_has_not_converged_is_an_error():
    with pytest.raises(RweError, match="did not converge"):
        nma.fit_network(EVIDENCE, PRIOR, draws=10, seed=0)


def summarise(*arguments):
    return standings(*arguments)["rankings"].sort_values("treatment")


def test_sucra_and_rank_intervals_follow_the_draws():
    draws = np.array([[0, -1, 1], [0, -1, 1], [0, 1, 2], [0, -2, -1.0]])
    lower = summarise(list("abc"), draws.mean(0), draws, "lower")
    assert list(lower["sucra"]) == [0.5, 0.875, 0.125]
    assert list(lower["rank"]) == [2, 1, 3]
    assert list(zip(lower["rank_lower"], lower["rank_upper"], strict=True)) == [(1, 3), (1, 2), (2, 3)]
    assert list(summarise(list("abc"), draws.mean(0), draws, "higher")["rank"]) == [2, 3, 1]
