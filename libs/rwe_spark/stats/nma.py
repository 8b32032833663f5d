"""The Bayesian network meta-analysis, with its Gaussian levels integrated out.

    an independent edge ~ Normal(its contrast @ effects, its variance + tau^2)
    pooled estimates    ~ Normal(effects, their joint covariance)
    effects = terms @ coefficients,  coefficients ~ Normal(0, a fixed or a learned scale)

NUTS samples only the scales; the effects are then drawn exactly. All sizes are data, so one compilation
serves every network. Where tau is the only scale, a grid gives its posterior and nothing is sampled.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from scipy import linalg, special
from threadpoolctl import threadpool_limits

from rwe_spark.stats import sampling
from rwe_spark.stats.stratum import class_members

# Everything here is in units of the outcome's SD.
VAGUE = 100.0
CLASS, TREND, REMAINDER, TAU = range(4)
# Gamma priors of the scales. The remainder's vanishes at zero, where a small stratum would otherwise settle on
# classes that add up exactly, and be too sure of itself.
SHAPES, RATES = [1, 1, 2, 1], [8, 8, 16, 1]


@dataclass(frozen=True)
class Evidence:
    """What is known of the effects: a Gaussian in information form, and independent edges with random effects."""

    precision: np.ndarray
    information: np.ndarray
    """The precision times the estimates."""
    contrasts: np.ndarray
    """# edges, regimens"""
    observed: np.ndarray
    variances: np.ndarray

    def common(self) -> "Evidence":
        """The same without random effects."""
        weighted = self.contrasts.T / self.variances
        precision, information = self.precision + weighted @ self.contrasts, self.information + weighted @ self.observed
        return Evidence(precision, information, self.contrasts[:0], *np.empty((2, 0)))


def joint_evidence(contrasts: np.ndarray, estimates: np.ndarray, covariance: np.ndarray) -> Evidence:
    weighted = linalg.solve(covariance, contrasts, assume_a="pos").T
    return Evidence(weighted @ contrasts, weighted @ estimates, contrasts[:0], *np.empty((2, 0)))


def edge_evidence(contrasts: np.ndarray, observed: np.ndarray, variances: np.ndarray) -> Evidence:
    regimens = contrasts.shape[1]
    return Evidence(np.zeros((regimens, regimens)), np.zeros(regimens), contrasts, observed, variances)


@dataclass(frozen=True)
class Prior:
    terms: np.ndarray
    """# regimens, coefficients"""
    scale: np.ndarray
    """1 where a coefficient takes a learned scale; a row of zeros is vague.  # coefficients, 4"""


@dataclass(frozen=True)
class Posterior:
    means: np.ndarray
    draws: np.ndarray
    """# draws, regimens"""
    tau: np.ndarray
    diagnostics: dict[str, float] = field(default_factory=dict)


def vague_prior(treatments: list[str]) -> Prior:
    return Prior(np.eye(len(treatments)), np.zeros((len(treatments), 4)))


def hierarchical_prior(treatments: list[str]) -> Prior:
    """A term per class that regimens share, a trend in the number of classes, and a remainder per regimen."""
    _, members = class_members(treatments)
    extra = members.sum(1) - 1
    blocks = {
        CLASS: members[:, members.sum(0) > 1],
        TREND: np.column_stack([extra, extra**2 / 4]),
        REMAINDER: np.eye(len(treatments)),
    }
    scale = np.repeat(list(blocks), [block.shape[1] for block in blocks.values()])
    return Prior(np.hstack(list(blocks.values())), np.eye(4)[scale])


def _given_scales(scales: Any, data: Mapping[str, Any], xp: Any) -> tuple[Any, ...]:
    """The model's algebra, for PyTensor while sampling and for NumPy afterwards.

    Returns the scaled terms, the posterior precision and information of their coefficients, and the edges' weights.
    """
    member, weights = data["member"], 1 / (data["variances"] + scales[TAU] ** 2)
    weighted = data["contrasts"].T * weights
    precision = data["precision"] + weighted @ data["contrasts"]
    information = data["information"] + (weighted * data["observed"]).sum(axis=1)
    terms = data["terms"] * ((member * scales).sum(axis=1) + VAGUE * (1 - member.sum(axis=1)))
    posterior = terms.T @ precision @ terms + xp.eye(terms.shape[1])
    return terms, posterior, (terms.T * information).sum(axis=1), weights


def _log_marginal(scales: Any, data: Mapping[str, Any], xp: Any, solve_triangular: Callable[..., Any]) -> Any:
    _, posterior, information, weights = _given_scales(scales, data, xp)
    root = xp.linalg.cholesky(posterior)
    explained = solve_triangular(root, information, lower=True)
    edges = (xp.log(weights) - weights * data["observed"] ** 2).sum()
    return (edges + (explained**2).sum()) / 2 - xp.log(xp.diagonal(root)).sum()


def _tau_quantiles(data: Mapping[str, np.ndarray]) -> np.ndarray:
    """Scales whose tau steps evenly through its posterior. A coarse grid finds the mass, and a fine one maps it."""

    def log_density(grid: np.ndarray) -> np.ndarray:
        logs = [_log_marginal(np.eye(4)[TAU] * tau, data, np, linalg.solve_triangular) for tau in grid]
        logs = np.array(logs) + special.xlogy(SHAPES[TAU] - 1, grid) - RATES[TAU] * grid
        return logs - logs.max()

    coarse = np.r_[0, np.geomspace(1e-4, 50, 60)]
    mass = np.flatnonzero(log_density(coarse) > -15)
    edges = np.linspace(coarse[max(mass[0] - 1, 0)], coarse[min(mass[-1] + 1, len(coarse) - 1)], 201)
    below = np.r_[0, np.exp(log_density((edges[1:] + edges[:-1]) / 2)).cumsum()]
    return np.outer(np.interp((np.arange(200) + 0.5) / 200, below / below[-1], edges), np.eye(4)[TAU])


def _data(evidence: Evidence, prior: Prior) -> dict[str, np.ndarray]:
    data = vars(evidence) | {"terms": prior.terms, "member": prior.scale}
    return {name: np.ascontiguousarray(values) for name, values in data.items()}


@cache
def _compile() -> sampling.Density:
    # Imported here because they take seconds, and a network without learned scales needs neither.
    pm, pt = sampling.libraries()
    data = sampling.symbols(_data(edge_evidence(np.empty((0, 0)), *np.empty((2, 0))), vague_prior([])))
    with pm.Model() as model:
        scales = pm.Gamma("scales", alpha=SHAPES, beta=RATES, shape=4)
        pm.Potential("marginal", _log_marginal(scales, data, pt, pt.linalg.solve_triangular))
    return sampling.compiled(model, data)


def fit_network(evidence: Evidence, prior: Prior, draws: int, seed: int) -> Posterior:
    data, kept = _data(evidence, prior), np.zeros((1, 4))
    diagnostics: dict[str, float] = {}
    # These matrices are so small that BLAS's threads only get in the way.
    with threadpool_limits(1):
        if prior.scale.any():
            fit = "The network meta-analysis", "study.ranking.draws"
            logs, diagnostics = sampling.sample(_compile(), data, np.full(4, -1.5), 4, draws, seed, *fit)
            kept = np.exp(logs[::2])
        elif len(evidence.observed):
            kept = _tau_quantiles(data)
        rng = np.random.default_rng(seed)
        # Draws given the scales are cheap, and many mirrored pairs of them steady the ends of the intervals.
        means, samples = [], []
        for scale in kept:
            terms, posterior, information, _ = _given_scales(scale, data, np)
            root = linalg.cholesky(posterior, check_finite=False)
            mean = terms @ linalg.cho_solve((root, False), information, check_finite=False)
            noise = rng.normal(size=(len(root), 20 * draws // len(kept)))
            deviation = (terms @ linalg.solve_triangular(root, noise, check_finite=False)).T
            means.append(mean)
            samples += [mean + deviation, mean - deviation]
    return Posterior(np.mean(means, axis=0), np.vstack(samples), kept[:, TAU], diagnostics)
