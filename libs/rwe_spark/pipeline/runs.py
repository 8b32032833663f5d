"""An output folder's runs. Each has its own folder, and is published by moving one link."""

import fcntl
import hashlib
import json
import re
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import pandas as pd

import rwe_spark
from rwe_spark.errors import SYNTHETIC, SYNTHETIC_FILE, RweError
from rwe_spark.explorer.options import FILE as EXPLORER
from rwe_spark.export import export, write_files
from rwe_spark.progress import stage
from rwe_spark.report.options import explorer_data
from rwe_spark.report.page import render
from rwe_spark.settings import Settings
from rwe_spark.stats.verdicts import with_verdicts
from rwe_spark.tables import FORMAT_VERSION

LINKS = ["results", "report.html"]
PACKAGES = ["pyspark", "torch", "pymc", "nutpie", "lightgbm", "scikit-learn", "econml", "numpy", "pandas"]


@dataclass(frozen=True)
class Run:
    out: Path
    folder: Path
    manifest: dict[str, Any]
    results: dict[str, pd.DataFrame]
    """The exported tables, as in results/."""


@contextmanager
def output_folder(out: str | Path | None) -> Iterator[Path]:
    """Held by one run at a time."""
    if not out or "://" in str(out):
        raise RweError("Give --out, a folder on a local or mounted file system.")
    folder = Path(out)
    for name in ["latest", "rows", *LINKS]:
        if (folder / name).exists() and not (folder / name).is_symlink():
            raise RweError(f"{folder / name} was not made by rwe, and would be replaced. Choose another --out.")
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / ".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise RweError(f"Another run is writing to {folder}. Wait for it, or choose another --out.") from None
        yield folder


def replayed_manifest(out: Path, run: str) -> dict[str, Any]:
    if not (manifest := latest_manifest(out, Path("runs", Path(run).name))):
        raise RweError(f"{out / 'runs'} has no finished run {run}.")
    return manifest


def latest_manifest(out: Path, run: str | Path = "latest") -> dict[str, Any]:
    path = out / run / "manifest.json"
    manifest = json.loads(path.read_text()) if path.exists() else {}
    if manifest.get("format", FORMAT_VERSION) > FORMAT_VERSION:
        raise RweError(f"{out} was written by a newer rwe-spark, in format {manifest['format']}. Upgrade to open it.")
    return manifest


def code_version() -> dict[str, str]:
    """The digest tells apart two builds with one version number, with or without git."""
    root = Path(rwe_spark.__file__).parent
    files = sorted(path for path in root.rglob("*") if path.suffix in (".py", ".yaml", ".j2", ".js"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:16]
    return {"version": rwe_spark.__version__, "digest": digest} | {name: metadata.version(name) for name in PACKAGES}


def recorded(settings: Settings) -> dict[str, Any]:
    """Settings without what may hold a password: Spark properties, the tracking URI and a URI's user part."""
    values = settings.model_dump(mode="json", exclude={"site": {"spark", "tracking_uri"}})
    if (source := settings.site.input) and ":" in source:
        values["site"]["input"] = re.sub(r"(?<=://)[^/]*:[^/]*@|\?.*", "", source)
    elif source:
        values["site"]["input"] = str(Path(source).resolve())
    return values


def publish(
    out: Path,
    manifest: Mapping[str, Any],
    private: Mapping[str, pd.DataFrame],
    notices: Sequence[str],
    rows: Mapping[str, pd.DataFrame | bytes] | None = None,
) -> Run:
    """`rows` are patient-level files. They stay outside the run's own folder, which is safe to pass on."""
    name = f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{secrets.token_hex(3)}"
    whole = {"format": FORMAT_VERSION, "id": name, "code": code_version(), "notices": list(notices), **manifest}
    whole["models"] = {one: f"private/{name}/{one}" for one in rows or () if one.endswith(".model")}
    folder = out / "runs" / name
    folder.mkdir(parents=True)
    public = with_verdicts(export(private))
    explorer, more = explorer_data(public, whole), dict[str, bytes]()
    if explorer:
        more[EXPLORER] = json.dumps(explorer, separators=(",", ":")).encode()
    if whole["settings"]["site"]["synthetic"]:
        more[SYNTHETIC_FILE] = f"{SYNTHETIC}\n".encode()
    write_files({**public, **more}, folder / "results")
    with stage("Report"):
        (folder / "report.html").write_text(render(public, whole, explorer), encoding="utf-8")
    (folder / "manifest.json").write_text(json.dumps(whole, indent=2))
    if rows:
        write_files(rows, out / "private" / name)
        _point(out / "rows", Path("private", name))
    else:
        (out / "rows").unlink(missing_ok=True)
    for link in LINKS:
        _point(out / link, Path("latest", link))
    _point(out / "latest", folder.relative_to(out))
    return Run(out, folder, whole, public)


def _point(link: Path, target: Path) -> None:
    """In one step, so that a reader never finds it missing."""
    new = link.with_name(f".{secrets.token_hex(8)}")
    new.symlink_to(target)
    new.replace(link)
