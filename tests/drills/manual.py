"""Every `rwe` command and Python example in the manual, as written, on generated files: `make drills`.

`services` has those for S3.
"""

import os
import re
import shlex
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from rwe_spark.cli import main
from rwe_spark.lake.session import spark_session
from tests.drills.claims import ROOT

# A command may need the output of one on an earlier page.
FIRST = ["docs/own-data.md", "README.md", "docs/hypoglycemia.md"]


def write_files():
    rng, count = np.random.default_rng(0), 600
    rows = pd.DataFrame({"age": rng.integers(30, 80, count), "sex": rng.choice(["f", "m"], count)})
    rows = rows.assign(hba1c=rng.normal(8, 1, count).round(1), on_a10=rng.integers(2, size=count))
    arm, case = rng.choice(["metformin", "placebo"], count), (rng.normal(rows["hba1c"]) > 8).astype(int)
    ids, change = [f"P{one}" for one in range(count)], rng.normal(size=count)
    layout = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/own-data.md").read_text(), re.DOTALL)[1]
    Path("layout.yaml").write_text(layout)
    members = pd.DataFrame({"member_id": ids})
    claims = {"line_date": "1/2/2019", "claim_date": "1/2/2019", "claim_id": ids, "status": "P", "icd_version": 10}
    files = {
        "visits": rows.assign(regimen=arm, change=change, readmitted=case, id=ids, patient=ids),
        "trial": rows.assign(arm=arm, events=rng.poisson(1, count), years=1.5),
        "features": rows.assign(diabetes=case),
        "new": rows.head(),
        "notes": pd.DataFrame({"note": ["Had hypoglycemia.", "Denies hypoglycemia."]}),
        "trials": pd.DataFrame({"study": [1, 2], "treat1": ["a", "b"], "treat2": "placebo", "TE": -1, "seTE": 0.2}),
        "data/claims/members": members.assign(dob="3/4/1960", gender="F", zip_code="01001"),
        "data/claims/coverage": members.assign(eff_date="1/1/2018", term_date="1/1/2022", has_rx="true"),
        "data/claims/medical": members.assign(**claims, dx1="E11.9"),
        "data/claims/pharmacy": members.assign(fill_date="6/1/2020", days=30, ndc="00000000000", drug="metformin"),
        "data/claims/labs": members.assign(drawn="1/5/2020", loinc="4548-4", result=9.5, units="%"),
    }
    Path("data/claims").mkdir(parents=True)
    for name, frame in files.items():
        frame.to_csv(f"{name}.csv", index=False)


def blocks():
    for page in dict.fromkeys([*(ROOT / name for name in FIRST), *sorted(ROOT.glob("docs/*.md"))]):
        yield from re.findall(r"```(sh|python)\n(.*?)```", page.read_text(), re.DOTALL)


def commands(block):
    lines = block.replace("\\\n", " ").replace("/data/omop", "out/demo/claims").replace("/data/", "data/")
    return [line for line in lines.splitlines() if line.startswith("rwe ") and "s3" not in line]


def drill():
    write_files()
    for name in ("conf", "examples"):
        Path(name).symlink_to(ROOT / name)
    main(["synth", "--out", "out/demo/claims", "--patients", "4000", "--screened", "4000", "--unrelated", "5"])
    main(["run", "rank", "--input", "out/demo/claims", "--out", "out/demo"])
    for month in ("january", "february"):
        shutil.copytree("out/demo/latest", f"out/{month}")
    names = {"frame": pd.read_csv("visits.csv").drop(columns=["change", "id", "patient"])}
    for language, block in blocks():
        if language == "python":
            snapshots = spark_session().read.format("delta").load(str(Path("out/study/tables/snapshots").resolve()))
            names["snapshots"] = snapshots.localCheckpoint()  # later commands change the cohort
            exec(block, names)
            continue
        for line in commands(block):
            print(f"$ {line}", flush=True)
            Path("scores.csv").unlink(missing_ok=True)
            main(shlex.split(line, comments=True)[1:])  # it exits only on a failure
    assert len(names["run"].results["rankings"]) == 2
    assert names["scored"].where("effect IS NOT NULL").count() == names["snapshots"].count() > 0
    print("Every command and example ran.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        drill()
