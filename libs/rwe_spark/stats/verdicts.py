"""Each stratum's verdict on hidden bias, carried to every table that shows its ranking."""

from collections.abc import Mapping

import pandas as pd

PASSED, FAILED, UNCHECKED = "passed", "failed", "not checked"
ALL_CONTROLS = "all controls"
MARKED = ["rankings", "rank_probabilities", "league", "design_rankings", "switch_effects", "benefit_risk"]


def with_verdicts(results: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """Adds `hidden_bias`. Either check can fail a stratum, and only its controls can pass it."""
    if "controls" not in results:
        return dict(results)
    controls = results["controls"]
    verdicts = controls[controls["control"] == ALL_CONTROLS].set_index("stratum")["verdict"].to_dict()
    if "placebo" in results:
        verdicts |= dict.fromkeys(results["placebo"].loc[results["placebo"]["verdict"] == FAILED, "stratum"], FAILED)
    return {
        name: rows.assign(hidden_bias=[verdicts.get(one, UNCHECKED) for one in rows["stratum"]])
        if name in MARKED
        else rows
        for name, rows in results.items()
    }
