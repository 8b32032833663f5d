"""What can be said of each comparison before its estimate is seen."""

import numpy as np
import pandas as pd
from scipy import sparse

from rwe_spark.settings import Study
from rwe_spark.stats.overlap import preference_logits
from rwe_spark.stats.stratum import Stratum

EQUIPOISE = np.log(0.7 / 0.3)
POWER = 2.802  # standard errors that a two-sided 5% test needs for 80% power
ROWS_PER_ARM = 300


def diagnose(stratum: Stratum, pairs: pd.DataFrame, weights: sparse.csc_array, study: Study) -> dict[str, np.ndarray]:
    first, second = pairs["first"].to_numpy(), pairs["second"].to_numpy()
    # The pairs' own networks stop early, so their scores would all look like equipoise.
    logits = stratum.by_arm(preference_logits(stratum.covariates, stratum.arm, study.seed, ROWS_PER_ARM))
    either = np.array([(np.abs(rows - rows[:, [arm]]) <= EQUIPOISE).sum(0) for arm, rows in enumerate(logits)])
    detectable = POWER * np.sqrt((1 / pairs[["ess_first", "ess_second"]].to_numpy(float)).sum(1))
    means = abs(weights).T @ stratum.covariates / 2 - np.average(stratum.covariates, 0, stratum.weight)
    return {
        # Rounded, because with the arms' sizes an exact crude difference gives a rare covariate's count away.
        "max_smd_before": np.round(20 * np.stack(pairs["smd_before"].tolist()).astype(float).max(1, initial=0)) / 20,
        "equipoise": ((either + either.T)[first, second] / (stratum.sizes[first] + stratum.sizes[second])).round(2),
        "detectable": detectable * stratum.outcome.std(),
        "weak": detectable > study.ranking.max_detectable,
        "shift": np.abs(means).max(1, initial=0).round(2),
    }
