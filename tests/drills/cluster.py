"""Every job from the wheel, on a standalone master and two workers without internet: `make drills`.

An executor is killed in `compare`, and the logs and outputs are searched for patients' ids and notes.
"""

import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import psutil
import pyspark

from tests.drills.claims import MARKER, ROOT, marked_claims

SPARK = Path(pyspark.__file__).parent
MASTER = "spark://127.0.0.1:17077"
JOBS = [
    "ingest",
    "snapshots",
    "compare",
    "rank",
    "validate",
    "designs",
    "hypoglycemia",
    "ite",
    "benefit_risk",
    "phenotype",
    "report",
]


def drill(folder, stack):
    claims = marked_claims(folder / "claims", screened=3000)
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", folder, ROOT], check=True)
    subprocess.run([*pip, "install", "--no-deps", "--target", folder / "site", *folder.glob("*.whl")], check=True)
    env = os.environ | {"PYTHONPATH": str(folder / "site"), "PYSPARK_PYTHON": sys.executable}
    env |= {"SPARK_HOME": str(SPARK), "SPARK_LOCAL_IP": "127.0.0.1", "SPARK_DAEMON_MEMORY": "256m"}
    found = subprocess.check_output([sys.executable, "-c", "import rwe_spark as r; print(r.__file__)"], env=env)
    assert found.decode().startswith(str(folder))
    log = stack.enter_context((folder / "log").open("w"))

    def daemon(name, *options):
        command = [SPARK / "bin/spark-class", f"org.apache.spark.deploy.{name}", "--host", "127.0.0.1", *options]
        started = stack.enter_context(psutil.Popen(command, env=env, stdout=log, stderr=log))
        stack.callback(started.terminate)
        return started

    daemon("master.Master", "--port", "17077")
    workers = [daemon("worker.Worker", "-c", "2", "-m", "4g", "-d", folder / f"work{n}", MASTER) for n in "12"]
    jars = ",".join(map(str, (one for one in Path.home().glob(".ivy2*/jars/*.jar") if "aws" not in one.name)))
    submit = [SPARK / "bin/spark-submit", "--master", MASTER, "--properties-file", ROOT / "conf/spark.properties"]
    submit += ["--conf", "spark.jars.packages=", "--jars", jars, "--conf", "spark.sql.shuffle.partitions=2"]
    options = ["--input", claims, "--out", folder / "out", "--set", "study.hypoglycemia.rates.bootstraps=20"]
    for job in JOBS:
        command, killed = [*submit, ROOT / f"jobs/{job}.py", *options], False
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with subprocess.Popen(command, env=env, cwd=folder, **pipes) as driver:
            said = ""
            for line in driver.stdout:
                said += line
                if job == "compare" and line.startswith("Training"):
                    workers[0].children()[0].kill()
                    killed = True
        log.write(said)
        assert (driver.returncode, killed) == (0, job == "compare"), said[-3000:]
        print(f"{job}: done", flush=True)

    log.flush()
    out = folder / "out"
    for name in ("rankings", "validation", "insulin_rates", "ite_summary", "benefit_risk", "phenotype"):
        assert len(pd.read_csv(out / f"results/{name}.csv")), name
    assert pd.read_parquet(next((out / "tables/note").glob("*.parquet")))["text"].str.contains(MARKER).all()
    shared = [folder / "log", out / "mlflow.db", *folder.glob("work*/*/*/std*"), *out.glob("runs/**/*")]
    shared = [path for path in [*shared, *out.glob("mlflow/**/*")] if path.is_file()]
    assert not [path for path in shared if MARKER.encode() in path.read_bytes()]
    print(f"No marker in {len(shared)} logs and outputs.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as running:
        drill(Path(scratch), running)
