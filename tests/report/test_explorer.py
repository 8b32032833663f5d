import json
import os
import shutil
from itertools import product

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from rwe_spark import tables
from rwe_spark.errors import RweError
from rwe_spark.explorer.options import recommend
from rwe_spark.formats import FORMAT_VERSION
from rwe_spark.pipeline.changes import compare_runs
from rwe_spark.pipeline.runs import publish, recorded
from rwe_spark.settings import load_settings
from rwe_spark.stats.standings import standings

# In stratum A, with standard errors of 0.07 between any two.
EFFECTS = {
    "metformin+tzd+glp1": -1.0,
    "metformin+glp1+sglt2": -0.95,
    "glp1+sglt2": -0.9,
    "metformin+glp1": -0.5,
    "<script>+=1+1": -0.3,
    "metformin": 0,
    "sulfonylurea": 0.3,
}


def ranked(stratum, effects):
    draws = np.random.default_rng(0).normal(list(effects.values()), 0.05, (4000, len(effects)))
    found = standings(list(effects), np.array(list(effects.values())), draws, "lower")
    found["rankings"] = found["rankings"].assign(n=200, patients=150, extrapolated=False)
    return {name: rows.assign(stratum=stratum) for name, rows in found.items()}


def published(out, effects=EFFECTS, *assignments):
    """Strata A, D and F are ranked, and D has failed its controls."""
    strata = [
        ranked("A", effects),
        ranked("D", EFFECTS),
        ranked("F", {"metformin": 0, "insulin": 0.1, "metformin+insulin": -0.2}),
    ]
    private = {name: tables.ALL[name].joined([one[name] for one in strata]) for name in strata[0]}
    private |= {
        name: tables.ALL[name].joined([]).astype({"stratum": object})
        for name in ("unranked", "diagnostics", "balance", "comparisons")
    }
    private["comparisons"] = private["comparisons"].astype({"used": bool, "treatment": object, "comparator": object})
    private["controls"] = tables.CONTROLS.joined(
        [pd.DataFrame({"stratum": list("AD"), "control": "all controls", "verdict": ["passed", "failed"]})]
    )
    private["switch_effects"] = ranked("A", {"metformin+glp1": -0.7, "metformin": 0})["league"].sample(frac=1)
    private["league"] = private["league"].sample(frac=1, random_state=0)
    private["attrition"] = pd.DataFrame(
        {"position": [0, 1], "step": ["all", "training"], "people": [9000, 5000], "snapshots": [9000, 7000]}
    )
    age = {"position": 0, "split": "train", "covariate": "age", "snapshots": 7000, "missing": 0, "mean": 55, "sd": 10}
    private["characteristics"] = tables.CHARACTERISTICS.joined([pd.DataFrame([age])])
    settings = recorded(load_settings(assignments=["site.synthetic=true", *assignments]))
    return publish(
        out,
        {"jobs": [], "settings": settings, "tables_read": {}, "tables": {"snapshots": len(assignments)}},
        private,
        [],
    )


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return published(tmp_path_factory.mktemp("out")).out


def test_options_are_against_the_current_regimen_with_ties_and_three_views(out):
    answer = recommend(out, age=50, cci=1, current="Metformin", egfr=90)
    options = {one["treatment"]: one for one in answer["options"]}
    assert [one["place"] for one in answer["options"]] == [1, 1, 1, 4, 5, 6, 7]
    assert options["sulfonylurea"]["difference"] == pytest.approx(
        {"effect": 0.3, "lower": 0.16, "upper": 0.44}, abs=0.011
    )
    assert {name: one["switching"]["effect"] for name, one in options.items() if one["switching"]} == {
        "metformin+glp1": -0.7
    }
    assert answer["views"] == {
        "best": "metformin+tzd+glp1",
        "smallest_change": "metformin+glp1",
        "fewest_drugs": "glp1+sglt2",
    }


@pytest.mark.parametrize(
    ("profile", "left"),
    [
        ({"egfr": 29}, {"sulfonylurea"}),
        ({"egfr": 30}, {"glp1+sglt2", "sulfonylurea"}),
        ({"egfr": 30, "current": "metformin", "conditions": ["gastroparesis"]}, {"metformin", "sulfonylurea"}),
        ({"egfr": 45, "conditions": ["Heart failure"]}, set(EFFECTS) - {"metformin+tzd+glp1", "<script>+=1+1"}),
    ],
)
def test_contraindicated_options_are_removed_with_their_reasons(out, profile, left):
    answer = recommend(out, age=50, cci=1, **profile)
    assert {one["treatment"] for one in answer["options"]} == left | {"<script>+=1+1"}
    assert len(answer["removed"]) == len(EFFECTS) - len(left) - 1
    assert all(one["reasons"] for one in answer["removed"])


@pytest.mark.parametrize(
    ("profile", "doubt"),
    [
        ({"age": 70}, "failed a check"),
        ({"age": 16}, "age from about 22 to 88"),
        ({"cci": 3}, "Stratum B has no ranking"),
        ({"baseline": 7.5}, "at 9 or more"),
        ({"conditions": ["type 1 diabetes"]}, "left out people with type 1 diabetes"),
    ],
)
def test_no_confident_recommendation_outside_the_evidence(out, profile, doubt):
    answer = recommend(out, **{"age": 50, "cci": 1} | profile)
    assert (answer["confident"], answer["views"]) == (False, {})
    assert doubt in answer["doubts"][0]


def test_a_mistyped_condition_is_an_error_and_not_ignored(out):
    with pytest.raises(RweError, match="hart_failure is not one of"):
        recommend(out, age=50, cci=1, conditions=["hart failure"])


def test_the_page_answers_as_the_command_does_offline_and_by_keyboard(out, rwe):
    if not (browser := shutil.which("chromium") or shutil.which("google-chrome")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed.")
    with sync_playwright() as playwright:
        page, faults = playwright.chromium.launch(executable_path=browser).new_page(offline=True), []
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url))
        page.goto((out / "report.html").as_uri())
        for age, egfr, current, failing in product(
            (17, 64, 65), (25, 40, 90), ("metformin", "metformin+insulin"), (False, True)
        ):
            page.fill("[name=age]", str(age))
            page.fill("[name=egfr]", str(egfr))
            for box, wanted in (("insulin", "insulin" in current), ("heart_failure", failing)):
                if page.is_checked(f"[value={box}]") != wanted:
                    page.press(f"[value={box}]", "Space")
            options = [
                "--age",
                age,
                "--cci",
                1,
                "--egfr",
                egfr,
                "--current",
                current,
                *["--condition", "heart_failure"] * failing,
            ]
            text = json.loads(rwe("recommend", "--results", out, *options, "--json"))["text"]
            assert page.locator("#answer p").all_text_contents() == [
                line for part in ("warnings", "picks", "lines", "cautions", "removed") for line in text[part]
            ]
            assert page.locator("#answer td").all_text_contents() == [cell for row in text["rows"] for cell in row]
        assert page.locator("script").count() == 2
        assert "<script>+=1+1" in page.inner_text("main")
        assert page.locator(".synthetic").is_visible()
        assert not faults


def test_two_runs_are_compared(out, rwe, tmp_path):
    published(tmp_path, EFFECTS | {"sulfonylurea": -0.1}, "study.seed=4")
    changes = compare_runs(out, tmp_path)
    assert changes.ranks[["treatment", "rank_before", "rank_after"]].to_numpy().tolist() == [
        ["sulfonylurea", 7, 6],
        ["metformin", 6, 7],
    ]
    assert changes.inputs.to_numpy().tolist() == [["settings.study.seed", 0, 4], ["tables.snapshots", 0, 1]]
    assert "No rank moved." in rwe("diff", out, out)
    assert rwe("recommend", "--results", out / "results", "--age", 50, "--cci", 1).startswith("SYNTHETIC")


def test_results_in_a_newer_format_are_refused(out, rwe, tmp_path, monkeypatch):
    monkeypatch.setattr("rwe_spark.pipeline.runs.FORMAT_VERSION", FORMAT_VERSION + 1)
    published(tmp_path)
    assert "newer rwe-spark" in rwe("diff", out, tmp_path, status=1)
    assert "newer rwe-spark" in rwe("recommend", "--results", tmp_path / "results", "--age", 50, "--cci", 1, status=1)
