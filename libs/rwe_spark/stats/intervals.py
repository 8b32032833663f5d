"""95% intervals, and many tests at once."""

from typing import Any

import numpy as np

Z = 1.959964


def interval(name: str, value: Any, error: Any, prefixed: bool = False, log: bool = False) -> dict[str, Any]:
    """The columns that `tables.estimate` declares. With `log`, `value` and `error` are of the logarithm."""
    prefix = f"{name}_" * prefixed
    figures = {name: value, f"{prefix}lower": value - Z * error, f"{prefix}upper": value + Z * error}
    return {key: np.exp(figure) for key, figure in figures.items()} if log else figures


def holm(p: np.ndarray) -> np.ndarray:
    """Holm's adjusted p-values. NaN is no test."""
    order = np.argsort(p)
    adjusted = np.empty_like(p, float)
    adjusted[order] = np.maximum.accumulate(p[order] * (np.isfinite(p).sum() - np.arange(len(p))))
    return adjusted.clip(max=1)
