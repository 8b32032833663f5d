"""Every command and job at a tenth of, at, and at ten times its usual size: `python -m benchmarks.sweep [NAME ...]`.

The inputs have seeds and shapes that nothing was tuned on. Times are of whole commands, as a user waits for them.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.scale import watched
from benchmarks.workload import RWE, command_seconds
from rwe_spark.formats import read_record
from rwe_spark.places import JOURNAL

ROOT = Path(__file__).parents[1]
CLASSES = ["sulfonylurea", "dpp4", "glp1", "sglt2", "insulin"]
ROLES = "--covariates all --better lower --patient id"


def patients(count, rng):
    """With decimals, gaps and categories, as an analyst's file has."""
    rows = pd.DataFrame(rng.normal(50, 10, (count, 14)).round(2)).add_prefix("lab_")
    rows = rows.join(pd.DataFrame(rng.random((count, 10)) < 0.2).astype(int).add_prefix("has_"))
    rows["lab_9"] = rows["lab_9"].mask(rng.random(count) < 0.1)
    return rows.assign(
        region=rng.choice(list("nesw"), count), id=[f"P{one}" for one in rng.integers(count, size=count)]
    )


def treated(count, rng, classes):
    rows = patients(count, rng)
    taken = rng.logistic(size=(count, len(classes))) + (rows[["lab_0"]].to_numpy() - 60) / 15 > 0
    rows["arm"] = ["+".join(["metformin", *np.compress(one, classes)]) for one in taken]
    return rows.assign(y=(rng.normal(size=count) + rows["lab_0"] / 20 - taken.sum(1) * rows["has_0"] / 2).round(2))


def labelled(count, rng):
    rows = patients(count, rng).join(pd.DataFrame(rng.poisson(0.05, (count, 200))).add_prefix("code_"))
    return rows.assign(case=(rng.logistic(size=count) + rows["code_0"] * 3 + rows["lab_0"] / 10 > 6).astype(int))


def trials(count, rng):
    first, treatments = rng.integers(1, max(count // 4, 2), count), rng.normal(size=count)
    second = rng.integers(first)
    effect = treatments[first] - treatments[second] + rng.normal(0, 0.3, count)
    return pd.DataFrame({"study": range(count), "treat1": first, "treat2": second, "TE": effect, "seTE": 0.25})


def notes(count, rng):
    mentions = pd.read_csv(ROOT / "tests/notes/sentences_develop.csv")["text"].to_numpy()
    routine = "Seen for review of blood pressure. Lungs are clear, and there is no oedema. Continue as before.\n" * 10
    return pd.DataFrame({"note": [f"{routine}{one}\n{routine}" for one in rng.choice(mentions, count)]})


def trial(count, rng):
    rows = pd.read_csv(ROOT / "examples/rosiglitazone/simulated.csv").sample(count, replace=True, random_state=rng)
    return rows.assign(**{name: rows[name] + rng.normal(0, 0.3, count) for name in ("hba1c_change", "glucose_change")})


# The usual number of rows, what makes them, and the options.
COMMANDS = {
    "rank": (30_000, lambda count, rng: treated(count, rng, CLASSES), f"--treatment arm --outcome y {ROLES}"),
    "ite": (10_000, lambda count, rng: treated(count, rng, CLASSES[:1]), f"--treatment arm --outcome y {ROLES}"),
    "phenotype": (30_000, labelled, "--label case --patient id"),
    "nma": (120, trials, "--reference 0 --better lower"),
    "notes": (10_000, notes, "--text note"),
    "benefit-risk": (1_500, trial, "--treatment arm --criteria {root}/examples/rosiglitazone/criteria.yaml"),
}
PEOPLE = 30_000


def command(name, times, folder):
    usual, make, options = COMMANDS[name]
    make(count := int(usual * times), np.random.default_rng(count)).to_csv(file := folder / "rows.csv", index=False)
    options = [one.format(root=ROOT) for one in options.split()]
    print(f"{name}, {count:,} rows: {watched([RWE, name, file, *options, '--out', folder / 'out'])}", flush=True)
    if name in ("ite", "phenotype"):
        scoring = [RWE, "score", file, "--model", folder / "out", "--to", folder / "scores.csv"]
        print(f"  score: {watched(scoring)}", flush=True)


def jobs(times, folder):
    """One `rwe run all`, in which a job's time is the wait for its entry in the journal."""
    people, out = int(PEOPLE * times), folder / "out"
    made = watched([RWE, "synth", "--out", folder / "claims", "--patients", str(people), "--seed", "41"])
    print(f"synth, {people:,} people: {made}", flush=True)
    run, ended, last = [RWE, "run", "all", "--input", folder / "claims", "--out", out], {}, time.perf_counter()
    with subprocess.Popen(run, stdout=subprocess.DEVNULL) as driver:
        while driver.poll() is None:
            for job in read_record(out / JOURNAL).get("finished", {}).keys() - ended.keys():
                ended[job], last = time.perf_counter() - last, time.perf_counter()
            time.sleep(0.2)
    assert driver.returncode == 0
    ended["report"] = time.perf_counter() - last
    print("  " + ", ".join(f"{job} {seconds:.0f} s" for job, seconds in ended.items()))
    again = {
        "nothing stale": run[1:],
        "recommend": ["recommend", "--results", out, "--age", "58", "--cci", "2"],
        "diff": ["diff", out, out],
    }
    for name, one in again.items():
        print(f"  {name}: {command_seconds(*one):.1f} s", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*COMMANDS, "jobs"])
    parser.add_argument("--times", nargs="+", type=float, default=[0.1, 1, 10])
    asked = parser.parse_args()
    for name in asked.names:
        for times in asked.times:
            with tempfile.TemporaryDirectory() as folder:
                jobs(times, Path(folder)) if name == "jobs" else command(name, times, Path(folder))


if __name__ == "__main__":
    main()
