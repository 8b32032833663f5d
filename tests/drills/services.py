"""The main study on an S3 server and an MLflow server, and the bundle through Spark Connect: `make drills`.

Needs SeaweedFS's `weed` on the path. Both ways must give the ranking of a plain local run.
"""

import io
import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import psutil
import pyspark
import yaml
from pyarrow import fs
from pyspark.sql import SparkSession

from rwe_spark.places import latest_run, place
from tests.drills.claims import MARKER, ROOT, RWE, marked_claims

S3, MLFLOW, CONNECT = 18333, 15000, 15002
ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": "drill",
    "AWS_SECRET_ACCESS_KEY": "drill-secret",
    "AWS_REGION": "us-east-1",
    "AWS_ENDPOINT_URL": f"http://127.0.0.1:{S3}",
    "AWS_EC2_METADATA_DISABLED": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_TRACKING_URI": f"http://127.0.0.1:{MLFLOW}",
    "PYSPARK_PYTHON": sys.executable,
    "SPARK_LOCAL_IP": "127.0.0.1",
}
# What Databricks does with a wheel's task, for which any exit is a failure.
CALL_ENTRY_POINT = """
import importlib.metadata, sys
package, entry, *sys.argv[1:] = sys.argv[1:]
try:
    importlib.metadata.distribution(package).entry_points[entry].load()()
except SystemExit:
    sys.exit(1)
"""


def serve(stack, folder, port, *command):
    log = stack.enter_context((folder / f"{port}.log").open("w"))
    server = stack.enter_context(psutil.Popen(list(map(str, command)), cwd=folder, stdout=log, stderr=log))
    stack.callback(lambda: [one.kill() for one in [*server.children(recursive=True), server]])
    for _ in range(180):
        with socket.socket() as probe:
            if not probe.connect_ex(("127.0.0.1", port)):
                return
        time.sleep(1)
    raise TimeoutError(Path(log.name).read_text()[-2000:])


def said(*command, **variables):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=os.environ | variables)
    assert done.returncode == 0, done.stderr[-3000:]
    assert MARKER not in done.stdout + done.stderr
    return done.stdout + done.stderr


def rankings(out):
    written = (latest_run(place(str(out))) / "results/rankings.csv").read_bytes()
    return pd.read_csv(io.BytesIO(written)).drop(columns="hidden_bias")  # which `validate` adds to


def in_s3(folder, claims, expected):
    with ExitStack() as stack:
        (folder / "s3").mkdir()
        weed = ["weed", "server", "-s3", f"-s3.port={S3}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-dir={folder}/s3"]
        serve(stack, folder, S3, *weed, "-master.telemetry=false")
        store = fs.S3FileSystem(endpoint_override=ENVIRONMENT["AWS_ENDPOINT_URL"], allow_bucket_creation=True)
        store.create_dir("lake")
        fs.copy_files(str(claims), "lake/omop", destination_filesystem=store)
        command = [RWE, "run", "--conf", ROOT / "conf/site-s3.yaml"]
        command += ["--set", f"site.tracking_uri={ENVIRONMENT['MLFLOW_TRACKING_URI']}"]
        command += ["--set", f"site.spark.spark.hadoop.fs.s3a.endpoint={ENVIRONMENT['AWS_ENDPOINT_URL']}"]
        command += ["--set", "site.spark.spark.hadoop.fs.s3a.path.style.access=true"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as killed:
            assert any(line.startswith("Starting Spark") for line in killed.stderr)
            assert "Another run is writing" in subprocess.run(command, capture_output=True, text=True).stderr
            assert any(line.startswith("Snapshots") for line in killed.stderr)
            os.killpg(killed.pid, signal.SIGKILL)
        resumed = said(*command)
        assert all(words in resumed for words in ("Waiting up to", "ingest: up to date", "SYNTHETIC"))
        assert said(*command).count("up to date") == 6
        pd.testing.assert_frame_equal(rankings("s3a://lake/study"), expected)
        assert "metformin" in said(RWE, "recommend", "--results", "s3a://lake/study", "--age", 50, "--cci", 1)
        assert "No rank moved" in said(RWE, "diff", folder / "local", "s3a://lake/study")
    print("S3: the same ranking, after a kill.", flush=True)


def as_a_bundle(folder, claims, expected, stack):
    home = Path(pyspark.__file__).parent
    submit = [home / "bin/spark-submit", "--properties-file", ROOT / "conf/spark.properties"]
    submit += ["--conf", "spark.sql.shuffle.partitions=2", "--conf", f"spark.connect.grpc.binding.port={CONNECT}"]
    serve(stack, folder, CONNECT, *submit, "--class", "org.apache.spark.sql.connect.service.SparkConnectServer")
    spark = SparkSession.builder.remote(remote := f"sc://127.0.0.1:{CONNECT}").getOrCreate()
    stack.callback(spark.stop)
    spark.sql("CREATE SCHEMA omop")
    for table in {path.parent for path in claims.glob("*/*.parquet")}:
        spark.read.parquet(str(table)).write.saveAsTable(f"omop.{table.name}", "delta")

    settings = yaml.safe_load((ROOT / "conf/study.yaml").read_text())
    settings["study"]["hypoglycemia"] = {"rates": {"bootstraps": 20}}
    settings["site"] = {"ndc_table": str(claims / "ndc.csv"), "area_tables": [str(claims / "area.csv")]}
    (folder / "conf").mkdir()
    (folder / "conf/study.yaml").write_text(json.dumps(settings))
    out = folder / "volume"
    values = {"input": "catalog:omop", "layout": "omop", "out": out.as_uri(), "tables": "catalog:private"}
    values |= {"results": "shown", "file_path": str(folder), "userName": "drill"}
    # What this machine lacks.
    swapped = {"=gpu": "=cpu", "=databricks": f"={ENVIRONMENT['MLFLOW_TRACKING_URI']}"}
    for task in yaml.safe_load((ROOT / "conf/databricks.yml").read_text())["resources"]["jobs"]["monthly"]["tasks"]:
        wheel = task["python_wheel_task"]
        parameters = [re.sub(r"\$\{[\w.]*\.(\w+)}", lambda one: values[one[1]], one) for one in wheel["parameters"]]
        parameters = [re.sub(r"=\w+$", lambda one: swapped.get(one[0], one[0]), one) for one in parameters]
        assert not (out / "latest.txt").exists()
        entry = wheel["package_name"], wheel["entry_point"]
        said(sys.executable, "-c", CALL_ENTRY_POINT, *entry, *parameters, SPARK_REMOTE=remote)
        print(f"{task['task_key']}: done", flush=True)
    said(RWE, "run", "phenotype", "--out", out.as_uri(), "--set", "site.results_schema=shown", SPARK_REMOTE=remote)

    pd.testing.assert_frame_equal(rankings(out), expected)
    for path in (latest_run(out) / "results").glob("*.csv"):
        shown, written = spark.table(f"shown.{path.stem}").drop("run"), pd.read_csv(path)
        assert (shown.columns, shown.count()) == (list(written), len(written)), path.name
    assert all(spark.table(f"shown.{name}").count() for name in ("insulin_rates", "benefit_risk", "phenotype"))
    print("The bundle's tasks, through Spark Connect and a catalog: the same ranking.", flush=True)


def drill(folder, stack):
    os.environ |= ENVIRONMENT
    claims = marked_claims(folder / "claims", screened=3000)
    server = ["server", "--host", "127.0.0.1", "--port", MLFLOW, "--workers", 1, "--artifacts-destination", "artifacts"]
    serve(stack, folder, MLFLOW, RWE.with_name("mlflow"), *server, "--backend-store-uri", "sqlite:///mlflow.db")
    said(RWE, "run", "rank", "--input", claims, "--out", folder / "local")
    expected = rankings(folder / "local")
    assert len(expected)
    in_s3(folder, claims, expected)
    as_a_bundle(folder, claims, expected, stack)
    assert len(list(folder.glob("artifacts/*/*/artifacts/results/rankings.csv"))) == 5
    kept = [path for path in [*folder.glob("*.log"), *folder.glob("artifacts/**/*")] if path.is_file()]
    assert not [path for path in [*kept, folder / "mlflow.db"] if MARKER.encode() in path.read_bytes()]
    print("MLflow's server has all five runs, and no marker.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as running:
        drill(Path(scratch), running)
