"""explorer.json: what the patient explorer needs of the exported results."""

import json
from collections.abc import Mapping
from typing import Any

import pandas as pd

from rwe_spark.codes.contraindications import load_contraindications
from rwe_spark.report.blocks import Results, part_of
from rwe_spark.report.ranking import describe_stratum, lab_label
from rwe_spark.stats.verdicts import FAILED

SDS = 3.3  # an age this many SDs from the study's mean is outside its population


def _league(rows: pd.DataFrame | None, stratum: str) -> dict[str, Any]:
    if rows is None or (rows := rows[rows["stratum"] == stratum]).empty:
        return {"names": [], "cells": []}
    # A stored table has no order, but a regimen has a row for each one below it.
    names = [*rows["treatment"].value_counts().index, *set(rows["comparator"]) - set(rows["treatment"])]
    rows = rows.sort_values(["treatment", "comparator"], key=lambda column: column.map(names.index))
    return {"names": names, "cells": rows[["effect", "lower", "upper"]].to_numpy(float).round(2).tolist()}


def _stratum(public: Results, name: str, rules: Mapping[str, Any], harms: list[str], new_users: bool) -> dict[str, Any]:
    part = part_of(public, "stratum", name)
    options = part["rankings"].sort_values("rank").set_index("treatment")
    scores = part.get("benefit_risk", pd.DataFrame(columns=["treatment", "score", "lower", "upper"])).set_index(
        "treatment"
    )
    scores = (
        scores.rename(columns={"score": "effect"})[["effect", "lower", "upper"]].astype(float).round(1).to_dict("index")
    )
    rates = (
        part["benefit_risk_parts"].set_index(["treatment", "criterion"])["mean"].dropna().round(3).to_dict()
        if harms
        else {}
    )
    failures = [f"Stratum {name} failed a check for hidden bias."] * bool((options["hidden_bias"] == FAILED).any())
    return {
        "name": name,
        "rules": rules,
        "about": describe_stratum(rules),
        "failures": failures,
        "options": [
            {
                "treatment": treatment,
                "rank": row["rank"],
                "patients": row["patients"],
                "extrapolated": bool(row["extrapolated"]),
                "harms": {harm: rates.get((treatment, harm)) for harm in harms},
                "score": scores.get(treatment),
            }
            for treatment, row in options.iterrows()
        ],
        "league": _league(public["league"], name),
        "switching": _league(public.get("league" if new_users else "switch_effects"), name),
    }


def explorer_data(public: Results, manifest: Mapping[str, Any]) -> dict[str, Any] | None:
    """None without a ranking of snapshots: a flat file's strata say nothing of who is in them."""
    study = manifest["settings"]["study"]
    if "strata" not in study or not len(public.get("rankings", [])):
        return None
    cohort = study["cohort"]
    classes = [*cohort["classes"], *cohort["unranked_classes"]]
    rules = [one for one in load_contraindications(study["codes"]) if set(one.classes) & set(classes)]
    excluded = [*["type_1_diabetes"] * (cohort["type_1_share"] is not None), *cohort["exclusions"]]
    decisive = [name for bounds in study["strata"].values() for name in bounds if name in cohort["conditions"]]
    asked = list(dict.fromkeys([*(one.condition for one in rules if one.condition), *decisive, *excluded]))
    harms = [
        name for name in public.get("benefit_risk_criteria", {}).get("criterion", []) if "hypoglyc" in name.lower()
    ]
    ranges = {"age": [cohort["min_age"], 120]}
    for row in (
        public["characteristics"].query("covariate == 'age' and split == 'train'").dropna(subset="sd").itertuples()
    ):
        ranges["age"] = [max(cohort["min_age"], round(row.mean - SDS * row.sd)), round(row.mean + SDS * row.sd)]
    data = {
        "format": manifest["format"],
        "synthetic": manifest["settings"]["site"]["synthetic"],
        "reference": study["ranking"]["reference"],
        "baseline": {
            "column": f"baseline_{cohort['test']}",
            "label": lab_label(cohort["test"]),
            "min": cohort["min_baseline"],
        },
        "classes": classes,
        "asked": asked,
        "conditions": list(dict.fromkeys([*asked, *cohort["conditions"]])),
        "excluded": excluded,
        "ranges": ranges,
        "harms": harms,
        "contraindications": [one.model_dump() for one in rules],
        "strata": [
            _stratum(public, name, bounds, harms, cohort["design"] == "new_users")
            for name, bounds in study["strata"].items()
        ],
    }
    return json.loads(json.dumps(data, default=lambda number: number.item()))
