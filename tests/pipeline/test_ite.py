import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.effects import ihdp, trial
from rwe_spark.errors import RweError
from rwe_spark.ite.job import score_effects
from rwe_spark.pipeline.flat import ite_file, score_file
from rwe_spark.stats.ite.regressions import convex_weights
from rwe_spark.stats.ite.sample import build_sample
from rwe_spark.stats.ite.testing import q_score
from rwe_spark.stats.saved import load_model


def summary(run):
    return run.results["ite_summary"].set_index("measure")


def test_the_q_score_equals_its_definition_written_out():
    rng = np.random.default_rng(0)
    predicted = np.sort(rng.normal(size=2520))
    scores = predicted + rng.normal(size=2520)
    model = average = 0
    for count in range(2, 11):
        observed = scores.reshape(count, -1).mean(1)
        model += np.mean((observed - predicted.reshape(count, -1).mean(1)) ** 2)
        average += np.mean((observed - 0.1) ** 2)
    found = q_score(predicted, scores, 0.1, np.arange(2520), seed=0)
    assert found["estimate"] == pytest.approx(1 - model / average)
    assert 0.9 < found["lower"] < found["upper"] <= 1


@settings(max_examples=20)
@given(st.integers(0, 10**6))
def test_the_split_is_stratified_keeps_patients_whole_and_ignores_order(seed):
    rng = np.random.default_rng(seed)
    patient = rng.integers(900, size=1500)
    rows = pd.DataFrame(
        {"patient": patient, "treated": patient % 3 == 0, "outcome": patient % 7 == 0, "x": rng.random(1500)}
    )
    sample, _ = build_sample(rows, ["x"], seed)
    again, _ = build_sample(rows[::-1], ["x"], seed)
    assert np.array_equal(sample.x[sample.place < 0.7], again.x[again.place < 0.7])
    people = (
        pd.DataFrame({"test": sample.place >= 0.7, "arm": sample.treated, "y": sample.outcome})
        .groupby(sample.patient)
        .mean()
    )
    assert set(people["test"]) == {0, 1}
    assert people.groupby(["arm", "y"])["test"].mean().between(0.22, 0.38).all()


@given(st.integers(0, 1000))
def test_no_mixture_beats_the_convex_weights(seed):
    rng = np.random.default_rng(seed)
    errors = rng.normal(size=(4, 30)) + 2 * rng.normal(size=30)
    others = rng.dirichlet(np.full(4, 0.5), 200)
    assert ((convex_weights(errors @ errors.T) @ errors) ** 2).sum() <= ((others @ errors) ** 2).sum(1).min() + 1e-9


def test_ihdp_beats_the_forests(data):
    assert np.median([ihdp(data / "reference/ihdp", replication)["root PEHE"] for replication in (1, 2, 3)]) < 0.8


def test_a_count_trial_finds_its_modifier():
    found = trial(seed=1, planted=True)
    assert found["modifier first"] and found["top quintile best"] and found["heterogeneity claimed"]


def test_actg175_has_its_average_effect_and_no_heterogeneity(data, rwe, tmp_path):
    folder = data / "reference/actg175"
    expected = json.loads((folder / "expected.json").read_text())["cd420_arm1_vs_arm0"]
    command = ["ite", folder / "actg175.csv", "--treatment", "arms", "--outcome", "cd420", "--better", "higher"]
    command += ["--covariates", ",".join(expected["covariates"]), "--out", tmp_path]
    assert "name them with --treated and --reference" in rwe(*command, status=1)
    assert rwe(*command, "--treated", "1").startswith("Held-out patients show no evidence")
    found = pd.read_csv(tmp_path / "results/ite_summary.csv", index_col=0).loc["average effect"]
    assert found["estimate"] == pytest.approx(expected["ancova"]["estimate"], abs=expected["ancova"]["se_hc0"] / 2)
    assert (found["upper"] - found["lower"]) / 3.92 == pytest.approx(expected["ancova"]["se_hc0"], rel=0.1)
    assert len(pd.read_csv(tmp_path / "rows/effects.csv")) == expected["n"]


def test_cgd_has_its_rate_ratio(data, tmp_path):
    folder = data / "reference/cgd"
    expected = json.loads((folder / "expected.json").read_text())["unadjusted"]["negative_binomial"]
    roles = {
        "treatment": "treat",
        "outcome": "infections",
        "exposure": "futime",
        "covariates": ["age", "sex", "inherit"],
    }
    found = summary(ite_file(folder / "cgd.csv", **roles, better="lower", out=tmp_path)).loc["rate ratio"]
    assert np.log(found["estimate"]) == pytest.approx(expected["coef"]["treat"], abs=0.05)
    assert np.log(found["upper"] / found["lower"]) / 3.92 == pytest.approx(expected["se"]["treat"], rel=0.1)


def test_a_saved_model_scores_alike_from_a_file_and_from_spark(spark, rwe, tmp_path):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"site": rng.choice(["North", "South", "East"], 2000), "age": rng.normal(60, 9, 2000)})
    rows = rows.assign(arm=rng.choice(["drug", "Placebo"], 2000), sparse=rows["age"].where(rng.random(2000) < 0.5))
    rows["cured"] = rng.random(2000) < 0.2 + 0.6 * (rows["arm"] == "drug") * (rows["site"] == "North")
    rows.loc[:50, "age"] = None
    run = ite_file(rows, treatment="arm", outcome="cured", covariates="all", better="higher", out=tmp_path / "out")
    assert "Dropped, as too often missing: sparse." in run.manifest["notices"]
    assert (run.out / run.manifest["models"]["ite.model"]).is_file()
    assert not list((run.out / "mlflow").rglob("*.model"))
    effects = pd.read_csv(run.out / "rows/effects.csv")
    assert effects.groupby(rows["site"])["effect"].mean().to_dict() == pytest.approx(
        {"North": 0.6, "South": 0, "East": 0}, abs=0.1
    )

    new = rows.loc[40:60, ["age", "site"]]
    new.rename(columns=str.upper).to_csv(tmp_path / "new.csv", sep=";", index=False)
    rwe("score", tmp_path / "new.csv", "--model", run.out, "--to", tmp_path / "scores.csv", "--explain")
    from_file = pd.read_csv(tmp_path / "scores.csv")
    from_spark = score_effects(spark.createDataFrame(new), load_model(run.out)).toPandas()
    for found in (from_file, from_spark):
        np.testing.assert_allclose(found[["effect", "lower"]], effects.loc[40:60, ["effect", "lower"]], atol=1e-5)
    np.testing.assert_allclose(from_file.iloc[:, 4:].sum(axis=1), from_file["effect"], atol=1e-4)
    with pytest.raises(RweError, match="line 1: site must be one of: east, north, south"):
        score_file(new.assign(site="West"), model=run.out)
