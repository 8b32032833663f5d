"""From one stratum's comparisons to its ranking."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from rwe_spark import tables
from rwe_spark.errors import SMALLEST_COUNT, RweError
from rwe_spark.progress import stage
from rwe_spark.settings import Ranking, Study
from rwe_spark.stats import nma
from rwe_spark.stats.compare import Compared
from rwe_spark.stats.intervals import interval

KEY = ["stratum", "treatment"]
MAX_REGIMENS = 300
MAX_COVARIATES = 500
TINY = 1e-8  # keeps a variance of 0 invertible


@dataclass(frozen=True)
class Ranked:
    rankings: pd.DataFrame
    reasons: dict[str, str]
    """Why each of the other regimens has no rank."""
    diagnostics: dict[str, float]


def why_not_compared(arms: pd.DataFrame, rules: Ranking) -> pd.Series:
    """For rows of `stratum, treatment, n, people`: a reason, or empty where the regimen is compared."""
    common = (arms["n"] >= rules.min_snapshots) & (arms["people"] >= SMALLEST_COUNT)
    has_reference = (common & (arms["treatment"] == rules.reference)).groupby(arms["stratum"]).transform("any")
    reasons = {
        f"too rare: it needs {rules.min_snapshots} snapshots from {SMALLEST_COUNT} patients": ~common,
        f"the reference, {rules.reference}, is absent or too rare in this stratum": ~has_reference.astype(bool),
        "no other regimen is common enough to compare it with": common.groupby(arms["stratum"]).transform("sum") < 2,
    }
    return pd.Series(np.select(list(reasons.values()), list(reasons), ""), arms.index, dtype=object)


def compared_arms(arms: pd.DataFrame, covariates: Sequence[str], rules: Ranking) -> pd.DataFrame:
    """Work grows with the square of both counts, so far larger ones are refused before it starts."""
    arms = arms[why_not_compared(arms, rules) == ""]
    if (most := arms.groupby("stratum").size().max()) > MAX_REGIMENS:
        raise RweError(
            f"A stratum has {most:,} regimens to compare, and the limit is {MAX_REGIMENS}. "
            "Merge regimens, or raise study.ranking.min_snapshots."
        )
    if len(covariates) > MAX_COVARIATES:
        raise RweError(f"There are {len(covariates):,} covariate columns, and the limit is {MAX_COVARIATES}.")
    return arms


def rank(comparisons: pd.DataFrame, network: pd.DataFrame, study: Study) -> Ranked:
    """Ranks the regimens that usable comparisons link to the reference. `network` is in its covariance's order."""
    rules = study.ranking
    used = comparisons[comparisons["used"]].sort_values(["treatment", "comparator"])
    everyone = pd.Index(network["treatment"])
    first, second = (np.eye(len(everyone))[everyone.get_indexer(used[end])] for end in ("treatment", "comparator"))
    _, part = connected_components(first.T @ second, directed=False)
    linked = part == part[everyone.get_loc(rules.reference)]
    unit = network["outcome_sd"].iloc[0]
    if not unit > 0:
        return Ranked(pd.DataFrame(), dict.fromkeys(everyone, "the outcome is the same for everyone"), {})
    if linked.sum() < 2:
        reason = f"the reference, {rules.reference}, has no balanced comparison with enough overlap"
        return Ranked(pd.DataFrame(), dict.fromkeys(everyone, reason), {})
    reason = f"disconnected: no chain of balanced comparisons with enough overlap leads to {rules.reference}"

    names = list(everyone[linked])
    reference = names.index(rules.reference)
    against = np.eye(len(names)) - np.eye(len(names))[reference]  # each regimen less the reference
    diagnostics = {}
    if rules.published:
        ends = [pd.Index(names).get_indexer(used[end]) for end in ("treatment", "comparator")]
        inside = ends[0] >= 0
        observed, errors = (used[name].to_numpy(float)[inside] / unit for name in ("effect", "se"))
        evidence = nma.edge_evidence(len(names), ends[0][inside], ends[1][inside], observed, errors**2 + TINY)
    else:
        unpooled = against @ network["pooled"].to_numpy(float)[linked]
        covariance = against @ np.stack(network["covariance"].tolist())[np.ix_(linked, linked)] @ against.T
        others = np.arange(len(names)) != reference
        scaled = covariance[np.ix_(others, others)] / unit**2 + TINY * np.eye(others.sum())
        evidence = nma.joint_evidence(against[others], unpooled[others] / unit, scaled)
        diagnostics["disagreement"] = network["disagreement"].iloc[0]
    pools = not rules.published and len(names) >= rules.pool_from
    prior = nma.hierarchical_prior(names) if pools else nma.vague_prior(names)
    posterior = nma.fit_network(evidence, prior, rules.draws, study.seed)

    table = summarise(names, unit * against @ posterior.means, unit * posterior.draws @ against.T, rules.better)
    if not rules.published:
        table = table.assign(**interval("unpooled", unpooled, np.sqrt(covariance.diagonal()), prefixed=True))
    table["extrapolated"] = network["unsupported"].to_numpy()[linked] > rules.max_unsupported
    return Ranked(
        table.sort_values("rank", ignore_index=True),
        dict.fromkeys(everyone[~linked], reason),
        diagnostics | posterior.diagnostics,
    )


def summarise(names: list[str], effects: np.ndarray, draws: np.ndarray, better: str) -> pd.DataFrame:
    """Intervals, SUCRA and ranks from draws of each regimen's effect.  # draws, regimens"""
    places = (draws if better == "lower" else -draws).argsort(axis=1).argsort(axis=1) + 1
    lower, upper = np.quantile(draws, [0.025, 0.975], axis=0)
    best, worst = np.quantile(places, [0.025, 0.975], axis=0, method="nearest")
    sucra = pd.Series((len(names) - places.mean(0)) / (len(names) - 1))
    return pd.DataFrame(
        {
            "treatment": names,
            "effect": effects,
            "lower": lower,
            "upper": upper,
            "sucra": sucra,
            "rank": sucra.rank(ascending=False, method="first").astype(int),
            "rank_lower": best,
            "rank_upper": worst,
            "p_best": (places == 1).mean(0),
        }
    )


def rank_strata(arms: pd.DataFrame, compared: Compared, study: Study) -> dict[str, pd.DataFrame]:
    """The tables `rankings`, `unranked` and `diagnostics`. Every frame has a `stratum` column."""
    reasons = why_not_compared(arms, study.ranking).set_axis(pd.MultiIndex.from_frame(arms[KEY]))
    rankings, diagnostics = [], []
    with stage("Network meta-analysis", compared.network["stratum"].nunique()) as advance:
        for stratum, network in compared.network.sort_values(KEY).groupby("stratum"):
            comparisons = compared.comparisons[compared.comparisons["stratum"] == stratum]
            ranked = rank(comparisons, network, study)
            for treatment, reason in ranked.reasons.items():
                reasons[stratum, treatment] = reason
            if len(ranked.rankings):
                rankings.append(ranked.rankings.assign(stratum=stratum).merge(arms[[*KEY, "n"]], on=KEY))
            balanced = comparisons["max_smd"] <= study.ranking.max_smd
            counts = {"pairs": len(comparisons), "balanced": balanced.sum(), "used": comparisons["used"].sum()}
            diagnostics.append({"stratum": stratum, "ranked": len(ranked.rankings)} | counts | ranked.diagnostics)
            advance(1)
    return {
        "rankings": (pd.concat(rankings, ignore_index=True) if rankings else pd.DataFrame()).reindex(
            columns=tables.RANKINGS.names
        ),
        "unranked": reasons[reasons != ""].sort_index().rename("reason").reset_index(),
        "diagnostics": pd.DataFrame(diagnostics, columns=tables.DIAGNOSTICS.names),
    }
