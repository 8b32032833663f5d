"""The Bayesian network meta-analysis, with its Gaussian levels integrated out.

    an independent edge ~ Normal(its contrast @ effects, its variance + tau^2)
    pooled estimates    ~ Normal(effects, their joint covariance)
    effects = terms @ coefficients,  coefficients ~ Normal(0, a fixed or a learned scale)

NUTS samples only the scales; the effects are then drawn exactly. All sizes are data, so one compilation
serves every network. Where tau is the only scale, a grid gives its posterior and nothing is sampled.
"""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from scipy import linalg, stats
from threadpoolctl import threadpool_limits

from rwe_spark.errors import RweError
from rwe_spark.stats.stratum import class_members

# Everything here is in units of the outcome's SD.
VAGUE = 100.0
CLASS, TREND, REMAINDER, TAU = range(4)
# Gamma priors of the scales. The remainder's vanishes at zero, where a small stratum would otherwise settle on
# classes that add up exactly, and be too sure of itself.
SHAPES, RATES = [1, 1, 2, 1], [8, 8, 16, 1]
MAX_RHAT, MIN_ESS, MAX_DIVERGENT = 1.05, 100, 0.02
CHAINS = 2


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
        logs = np.array(logs) + stats.gamma.logpdf(grid, SHAPES[TAU], scale=1 / RATES[TAU])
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
def _compile() -> Callable[..., Any]:
    """The log density of the scales' logarithms and its gradient, given the data by name."""
    with warnings.catch_warnings(action="ignore"):
        # Imported here because they take seconds, and a network without learned scales needs neither.
        import pymc as pm
        import pytensor
        import pytensor.tensor as pt

        example = _data(edge_evidence(np.empty((0, 0)), *np.empty((2, 0))), vague_prior([]))
        data = {name: pt.tensor(name, dtype=one.dtype, shape=(None,) * one.ndim) for name, one in example.items()}
        with pm.Model() as model:
            scales = pm.Gamma("scales", alpha=SHAPES, beta=RATES, shape=4)
            pm.Potential("marginal", _log_marginal(scales, data, pt, pt.linalg.solve_triangular))
        density, (logs,) = model.logp(), model.value_vars
        # PyTensor keeps this on disk, where nutpie's own compiler takes 8 seconds in every process.
        # ShapeOpt orders the graph differently each time, which would miss that cache.
        mode = pytensor.compile.get_mode("NUMBA").excluding("ShapeOpt")
        function = pm.compile([logs, *data.values()], [density, pytensor.grad(density, logs)], mode=mode)
        function.trust_input = True
        return function


def _sample_scales(data: Mapping[str, np.ndarray], draws: int, seed: int) -> tuple[np.ndarray, dict[str, float]]:
    function = _compile()
    import arviz
    import nutpie
    from nutpie.compiled_pyfunc import from_pyfunc

    def density(logs: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = function(logs, *data.values())
        return float(value), gradient

    model = from_pyfunc(
        4,
        lambda: density,
        lambda *_: lambda logs: {"scales": np.exp(logs)},
        [np.dtype(float)],
        [(4,)],
        ["scales"],
        make_initial_point_fn=lambda start: np.random.default_rng(start).uniform(-3, 0, 4),
    )
    for accept, tune in ((0.8, 200), (0.98, 1500)):
        # One core, because the chains share one compiled function and its buffers.
        options = {"chains": CHAINS, "cores": 1, "seed": seed + 1, "progress_bar": False, "save_warmup": False}
        trace = nutpie.sample(model, draws=draws, tune=tune, target_accept=accept, **options)
        scales = trace.posterior["scales"].to_numpy()  # chains, draws, 4
        by_scale = np.moveaxis(scales, -1, 0)
        found = {
            "r_hat": float(np.max([arviz.rhat(one) for one in by_scale])),
            "ess": float(np.min([arviz.ess(one) for one in by_scale])),
            "divergent": float(trace.sample_stats["diverging"].mean()),
        }
        if found["r_hat"] <= MAX_RHAT and found["ess"] >= MIN_ESS and found["divergent"] <= MAX_DIVERGENT:
            return scales.reshape(-1, 4), found
    raise RweError(
        f"The network meta-analysis did not converge (R-hat {found['r_hat']:.2f}, {found['ess']:.0f} effective "
        f"draws, {found['divergent']:.0%} divergent). Raise study.ranking.draws."
    )


def fit_network(evidence: Evidence, prior: Prior, draws: int, seed: int) -> Posterior:
    data, kept = _data(evidence, prior), np.zeros((1, 4))
    diagnostics: dict[str, float] = {}
    # These matrices are so small that BLAS's threads only get in the way.
    with threadpool_limits(1):
        if prior.scale.any():
            scales, diagnostics = _sample_scales(data, draws, seed)
            kept = scales[::2]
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
