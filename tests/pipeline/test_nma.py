"""`rwe nma` against netmeta 3.2-0."""

import json

import numpy as np
import pandas as pd
import pytest

from rwe_spark.errors import RweError
from rwe_spark.pipeline.flat import nma_file
from rwe_spark.sources.roles import labels
from rwe_spark.stats.intervals import Z

NETWORKS = {"senn2013": 0.02, "smoking": 0.02, "franchini2012": 0.06}


@pytest.fixture
def fit(tmp_path, monkeypatch):
    monkeypatch.setattr("rwe_spark.pipeline.runs.render", lambda *_: "")
    return lambda file, reference="A", better="lower", **more: (
        nma_file(file, reference=reference, better=better, out=tmp_path, **more).results
    )


def network(data, name):
    folder = data / f"reference/nma_{name}"
    expected = json.loads((folder / "expected.json").read_text())
    return folder, expected, (expected["reference"], "lower" if expected["small_values"] == "desirable" else "higher")


def looked_up(league, matrix):
    return np.array([matrix[row.treatment][row.comparator] for row in league.itertuples()])


@pytest.mark.parametrize("name", NETWORKS)
def test_common_effects_q_and_splits_match(data, fit, name):
    folder, expected, options = network(data, name)
    for file in sorted(folder.glob("*.csv")):  # contrasts, and arms where there are any
        found = fit(file, *options, effects="common")
        league, tests = found["league"], found["heterogeneity"]
        assert league["effect"].to_numpy() == pytest.approx(looked_up(league, expected["common"]["TE"]), abs=5e-4)
        errors = (league["upper"] - league["lower"]).to_numpy() / (2 * Z)
        assert errors == pytest.approx(looked_up(league, expected["common"]["seTE"]), abs=5e-4)
        parts = [expected["Q"][part] for part in ("total", "within_designs", "between_designs")]
        assert tests[["q", "df"]].to_numpy() == pytest.approx(
            np.array([[one["Q"], one["df"]] for one in parts]), abs=2e-3
        )
        assert tests["p_random"].iloc[2] == pytest.approx(expected["Q"]["between_designs_random"][0]["pval"], abs=1e-3)
        splits = {frozenset(one["comparison"].split(":")): one["p"] or np.nan for one in expected["common"]["netsplit"]}
        ours = {frozenset(row[1:3]): row.p for row in found["direct_indirect"].itertuples()}
        assert ours == pytest.approx(splits, abs=1e-3, nan_ok=True)


@pytest.mark.parametrize(("name", "tolerance"), NETWORKS.items())
def test_random_effects_and_sucra_are_close(data, fit, name, tolerance):
    folder, expected, options = network(data, name)
    found, expected = fit(folder / "contrasts.csv", *options), expected["random"]
    league = found["league"]
    assert (
        np.abs((league["effect"] - looked_up(league, expected["TE"])) / looked_up(league, expected["seTE"])).max()
        < 0.15
    )
    assert found["rankings"].set_index("treatment")["sucra"].to_dict() == pytest.approx(
        expected["p_score"], abs=tolerance
    )
    assert found["rank_probabilities"].groupby("rank")["probability"].sum().to_numpy() == pytest.approx(1)


@pytest.mark.parametrize(("effects", "tolerance"), [("common", 5e-4), ("random", 2e-3)])
def test_69_treatments_match(data, fit, effects, tolerance):
    folder = data / "reference/nma_synthetic69"
    expected = json.loads((folder / "expected.json").read_text())[effects]
    found = fit(folder / "contrasts.csv", "T01", effects=effects)["rankings"].set_index("treatment").drop("T01")
    assert found["effect"].to_dict() == pytest.approx(expected["TE_vs_T01"], abs=tolerance)
    assert ((found["upper"] - found["lower"]) / (2 * Z)).to_dict() == pytest.approx(expected["seTE_vs_T01"], rel=0.04)


def trials(effects, pairs, seed=0, each=4):
    rng = np.random.default_rng(seed)
    rows = [(one, other, effects[one] - effects[other] + rng.normal(0, 0.12), 0.1) for one, other in pairs * each]
    return pd.DataFrame(rows, columns=["treat1", "treat2", "TE", "seTE"]).reset_index(names="study")


def test_a_planted_inconsistent_loop_is_found_and_a_consistent_one_is_not(fit):
    rows = trials(dict(zip("ABCDE", [0, 0.2, 0.4, 0.1, 0.5], strict=True)), ["AB", "BC", "AC", "AD", "DE", "AE"])
    assert not fit(rows)["direct_indirect"]["inconsistent"].any()
    rows.loc[(rows["treat1"] == "B") & (rows["treat2"] == "C"), "TE"] += 0.6
    found = fit(rows)
    flagged = found["direct_indirect"].query("inconsistent")
    assert set(flagged["treatment"] + flagged["comparator"]) == {"AB", "BC", "AC"}
    assert found["heterogeneity"]["p_random"].iloc[2] < 0.01


def test_components_add_up_and_link_what_no_trial_does(fit):
    effects = {"Placebo": 0, "A": -0.5, "B": -1, "C": 0.3, "A+B": -1.5, "A+C": -0.2}
    rows = trials(effects, [("A", "Placebo"), ("B", "Placebo"), ("C", "A"), ("A+B", "A+C")], each=12)
    with pytest.raises(RweError, match=r"leads from Placebo to A\+B, A\+C"):
        fit(rows, "placebo")
    found = fit(rows, "placebo", components=True)
    assert found["rankings"].set_index("treatment")["effect"].to_dict() == pytest.approx(effects, abs=0.1)
    assert found["components"].set_index("component")["effect"].to_dict() == pytest.approx(
        {"A": -0.5, "B": -1, "C": 0.3}, abs=0.1
    )


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("s,A,B,1,0.1\ns,A,C,2,0.1", "s has 3 arms"),
        ("s,A,B,1,0.1\ns,A,C,2,0.1\ns,B,C,-1,0.1", "do not add up"),
        ("s,A,B,1,0.1\ns,A,C,2,0.1\ns,B,C,1,0.9", "cannot come from one trial"),
        ("s,A,B,1,0.1\nt,A,B,,0.1", "line 3: TE is empty"),
        ("s,A,B,1,0", "line 2: seTE must be above 0"),
        ("s,A,B,1,0.1\ns,B,a,-1,0.1", "line 3: this study has this pair twice"),
        ("s,C,B,1,0.1", "No trial has the treatment A"),
    ],
)
def test_a_bad_file_gets_a_message_that_names_the_cause(rwe, tmp_path, rows, message):
    (tmp_path / "in.csv").write_text(f"study,treat1,treat2,TE,seTE\n{rows}")
    assert message in rwe(
        "nma", tmp_path / "in.csv", "--reference", "A", "--better", "lower", "--out", tmp_path / "o", status=1
    )


def test_the_command_writes_its_report_and_names_stay_text(rwe, tmp_path):
    effects = {"A": 0, "<script>": 1, "=1+1": 2}
    trials(effects, [("A", "<script>"), ("A", "=1+1")]).to_csv(tmp_path / "in.csv", index=False)
    rwe("nma", tmp_path / "in.csv", "--reference", "A", "--better", "lower", "--out", tmp_path / "o")
    page = (tmp_path / "o/report.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    assert list(pd.read_csv(tmp_path / "o/results/rankings.csv")["treatment"]) == ["A", "<script>", "'=1+1"]


def test_spellings_of_one_treatment_are_one_node():
    typed = pd.Series(["usual care", "usual care", "Usual  care.", "\N{FULLWIDTH LATIN SMALL LETTER U}sual\tcare", "A"])
    assert list(labels(typed)) == ["usual care"] * 4 + ["A"]
