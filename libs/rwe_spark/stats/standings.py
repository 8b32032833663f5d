"""What is said of treatments from draws of their effects.  # draws, treatments"""

import numpy as np
import pandas as pd

ENDS = [0.025, 0.975]
TOP = 3


def _places(draws: np.ndarray, better: str) -> np.ndarray:
    return (draws if better == "lower" else -draws).argsort(axis=1).argsort(axis=1) + 1


def standings(names: list[str], effects: np.ndarray, draws: np.ndarray, better: str) -> dict[str, pd.DataFrame]:
    """The tables `rankings`, `rank_probabilities` and `league`, each from the best treatment down."""
    places, count = _places(draws, better), len(names)
    lower, upper = np.quantile(draws, ENDS, axis=0)
    chances = np.array([np.bincount(one, minlength=count + 1)[1:] for one in places.T]) / len(draws)
    best, worst = ((chances.cumsum(1) < end).sum(1) + 1 for end in ENDS)
    sucra = (count - places.mean(0)) / (count - 1)
    order = np.argsort(-sucra, kind="stable")
    columns = {"treatment": names, "effect": effects, "lower": lower, "upper": upper, "sucra": sucra}
    columns |= {"rank": order.argsort() + 1, "rank_lower": best, "rank_upper": worst, "p_best": chances[:, 0]}
    ordered = np.array(names, object)[order]
    cells = pd.MultiIndex.from_product([ordered, range(1, count + 1)], names=["treatment", "rank"])
    return {
        "rankings": pd.DataFrame(columns).iloc[order].reset_index(drop=True),
        "rank_probabilities": pd.DataFrame({"probability": chances[order].ravel()}, cells).reset_index(),
        "league": _league(ordered, effects[order], draws.T[order].astype(np.float32)),
    }


def _league(names: np.ndarray, effects: np.ndarray, draws: np.ndarray) -> pd.DataFrame:
    """Each treatment against each one below it."""
    first, second = np.triu_indices(len(names), 1)
    ends = [round(end * (draws.shape[1] - 1)) for end in ENDS]
    lower, upper = np.vstack([np.sort(draws[one] - draws[one + 1 :])[:, ends] for one in range(len(names) - 1)]).T
    pairs = {"treatment": names[first], "comparator": names[second]}
    return pd.DataFrame(pairs | {"effect": effects[first] - effects[second], "lower": lower, "upper": upper})


def leads(draws: np.ndarray, better: str, unit: float) -> pd.DataFrame:
    """For the top treatments, whose draws come first: the lead over the rest's mean, and what would erase it.

    The E-value is VanderWeele and Ding's (2017), with their conversion of a difference in SDs (`unit`) to a risk ratio.
    """
    top = min(TOP, draws.shape[1] - 1)
    lead = (draws[:, :top] - draws[:, top:].mean(1, keepdims=True)) * (-1 if better == "lower" else 1)
    lower, upper = np.quantile(lead, ENDS, axis=0)
    ratio = np.exp(0.91 * np.array([lead.mean(0), lower]).clip(0) / unit)
    e_value, e_value_lower = ratio + np.sqrt(ratio * (ratio - 1))
    return pd.DataFrame(
        {
            "lead": lead.mean(0),
            "lead_lower": lower,
            "lead_upper": upper,
            "e_value": e_value,
            "e_value_lower": e_value_lower,
        }
    )
