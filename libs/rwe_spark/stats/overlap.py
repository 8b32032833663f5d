"""How far the users of different treatments resemble each other. Nothing here sees an outcome."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

ROWS_PER_ARM = 20_000


def preference_logits(x: np.ndarray, arm: np.ndarray, seed: int, rows_per_arm: int = ROWS_PER_ARM) -> np.ndarray:
    """A multinomial propensity model's logits, as if all arms were equally common.  # rows, arms

    A row whose arm is -1 is scored but not learned from. Sampling within arms changes only the intercepts.
    """
    arms = arm.max() + 1
    if arms < 2 or not x.shape[1]:
        return np.zeros((len(x), arms))
    rng = np.random.default_rng(seed)
    rows = np.concatenate([rng.permutation(np.flatnonzero(arm == one))[:rows_per_arm] for one in range(arms)])
    weights = 1 / np.bincount(arm[rows])[arm[rows]]
    # Weights that sum to the effective size, so that the ridge holds a small arm as firmly as its size asks.
    weights *= weights.sum() / (weights**2).sum()
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = LogisticRegression(C=0.1, tol=1e-3).fit(x[rows], arm[rows], weights)
    logits = model.decision_function(x).astype(float)
    return logits if arms > 2 else np.column_stack([np.zeros(len(x)), logits])
