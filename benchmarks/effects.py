"""Individual effects against known truths and plain EconML: `python -m benchmarks.effects WHAT`."""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.scale import watched
from benchmarks.workload import RWE, timed
from rwe_spark.settings import Study
from rwe_spark.stats.ite.analysis import analyse, score
from rwe_spark.stats.spread import CORES, on_threads
from rwe_spark.synth.trials import MODIFIER, simulate_count_trial

ROLES = ["patient", "treated", "outcome", "exposure"]


def root_pehe(effects, truth):
    return np.sqrt(((effects - truth) ** 2).mean())


def fitted(rows, truth, study, threads=1):
    missing = rows.drop(columns=ROLES, errors="ignore").isna().mean()
    model, found = analyse(on_threads(rows, threads), missing, study, threads)
    effects, _ = score(model, rows)
    fifth = pd.qcut(effects["effect"].rank(method="first"), 5, labels=False).to_numpy()
    return found, {
        "truly best fifth first": pd.Series(np.asarray(truth)).groupby(fifth).mean().idxmin() == 0,
        "root PEHE": root_pehe(effects["effect"], truth),
        "coverage": ((effects["lower"] <= truth) & (truth <= effects["upper"])).mean(),
        "heterogeneity claimed": found["ite_summary"].set_index("measure").at["calibration slope", "lower"] > 0,
    }


def ihdp(folder, replication):
    rows = pd.read_csv(folder / "outcomes.csv").query(f"replication == {replication}")
    rows = rows.merge(pd.read_csv(folder / "covariates.csv"), on="unit")
    seen = rows.filter(regex=r"^x\d").assign(patient=rows["unit"], treated=rows["treatment"], outcome=rows["y_factual"])
    return fitted(seen, rows["mu1"] - rows["mu0"], Study())[1]


def trial(seed, planted):
    found, scores = fitted(*simulate_count_trial(seed, planted), Study(seed=seed))
    return scores | {
        "modifier first": found["ite_importances"]["covariate"].iloc[0] == MODIFIER,
        "top quintile best": found["ite_quintiles"]["effect"].idxmin() == 0,
    }


def confounded(count, seed=0):
    """30 covariates, with a bent outcome and an effect that depends on three of them."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(count, 30)).astype(np.float32)
    treated = rng.random(count) < 1 / (1 + np.exp(-0.5 * x[:, 0] + 0.3 * x[:, 3]))
    effect = 0.5 + 0.5 * (x[:, 0] > 0.5) + 0.4 * np.tanh(x[:, 1] * x[:, 2])
    outcome = x[:, :6].sum(1) / 2 + np.sin(2 * x[:, 3]) + effect * treated + rng.normal(size=count)
    return pd.DataFrame(x).add_prefix("x").assign(treated=treated, outcome=outcome, patient=range(count)), effect


def plain_grid_search(rows, study):
    """The same split, folds, grid and trees, with boosted nuisance models."""
    from econml.dml import CausalForestDML
    from lightgbm import LGBMClassifier, LGBMRegressor
    from sklearn.model_selection import KFold

    x, y, treated = rows.filter(like="x").to_numpy(), rows["outcome"].to_numpy(), rows["treated"].to_numpy()
    train = np.arange(int(0.7 * len(x)))

    def fit(part, share):
        nuisance = {"model_y": LGBMRegressor(verbose=-1), "model_t": LGBMClassifier(verbose=-1, num_leaves=6)}
        forest = CausalForestDML(
            **nuisance, discrete_treatment=True, n_estimators=study.ite.trees, min_samples_leaf=0.45 * share, cv=3
        )
        return forest.fit(y[part], treated[part], X=x[part])

    def loss(share):
        return sum(fit(part, share).score(y[held], treated[held], X=x[held]) for part, held in KFold(3).split(train))

    best = fit(train, min(study.ite.leaf_shares, key=loss))
    return best.effect(x), best.effect_interval(x)


def replications(folder, runs=50):
    with ProcessPoolExecutor() as pool:
        found = pd.DataFrame(pool.map(ihdp, [folder] * runs, range(1, runs + 1)))
    print(found.astype(float).agg(["median", "mean"]).round(3).to_string())


def trials():
    with ProcessPoolExecutor() as pool:
        for planted, runs in {True: 30, False: 60}.items():
            found = pd.DataFrame(pool.map(trial, 1000 + 500 * planted + np.arange(runs), [planted] * runs))
            print(f"{runs} runs, {'planted' if planted else 'constant'}:", found.mean().round(3).to_dict(), flush=True)


def speed():
    import econml.dml  # noqa: F401  (loaded before either clock starts)

    rows, truth = confounded(20_000)
    ours, (_, scores) = timed(lambda: fitted(rows, truth, Study(), CORES))
    theirs, (effects, _) = timed(lambda: plain_grid_search(rows, Study()))
    print(f"{ours:.0f} s, root PEHE {scores['root PEHE']:.3f}, coverage {scores['coverage']:.0%}; ", end="")
    print(f"EconML {theirs:.0f} s ({theirs / ours:.1f} times), root PEHE {root_pehe(effects, truth):.3f}")


def scale():
    with tempfile.TemporaryDirectory() as folder:
        rows, truth = confounded(500_000)
        rows.to_parquet(f"{folder}/rows.parquet")
        roles = "--treatment treated --outcome outcome --patient patient --covariates all --better higher"
        print(watched([RWE, "ite", f"{folder}/rows.parquet", *roles.split(), "--out", f"{folder}/out"]))
        effects = pd.read_csv(f"{folder}/out/rows/effects.csv")["effect"]
        print(f"root PEHE {root_pehe(effects, truth):.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    choices = parser.add_subparsers(required=True)
    for work in (trials, speed, scale):
        choices.add_parser(work.__name__).set_defaults(work=work)
    public = choices.add_parser("ihdp")
    public.add_argument("folder", type=Path, help="with covariates.csv and outcomes.csv")
    public.set_defaults(work=replications)
    options = vars(parser.parse_args())
    options.pop("work")(**options)


if __name__ == "__main__":
    main()
