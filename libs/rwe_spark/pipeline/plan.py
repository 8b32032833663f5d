"""Which jobs a command runs, and which earlier tables it keeps."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

from rwe_spark.errors import RweError
from rwe_spark.lake.store import Lake
from rwe_spark.pipeline.runs import recorded
from rwe_spark.settings import Settings, validated


@dataclass(frozen=True)
class Job:
    run: Callable[[Lake, Settings], None]
    needs: str
    """The jobs whose tables it reads."""
    writes: str
    reads: str
    """The settings that decide what it writes. Its tables are never shown beside other values of them."""


@dataclass(frozen=True)
class Plan:
    chosen: list[str]
    versions: dict[str, int]
    """Of the tables that are kept."""
    settings: Settings


def _above(jobs: Mapping[str, Job], name: str) -> set[str]:
    return {one for need in jobs[name].needs.split() for one in (need, *_above(jobs, need))}


def _holder(values: dict[str, Any], key: str) -> tuple[dict[str, Any], str]:
    *path, name = key.split(".")
    return reduce(lambda part, step: part.get(step, {}), path, values), name


def _changed(job: Job, settings: Settings, earlier: dict[str, Any]) -> list[str]:
    """The job's settings that were given now, with another value than its tables were made with."""
    given, shown = settings.model_dump(mode="json", exclude_unset=True), recorded(settings)

    def differs(asked: Any, now: Any, before: Any) -> bool:
        if isinstance(asked, dict) and isinstance(before, dict) and asked.keys() <= before.keys():
            return any(differs(asked[name], now[name], before[name]) for name in asked)
        return bool(now != before)

    found = []
    for key in job.reads.split():
        (asked, name), (now, _), (before, _) = (_holder(values, key) for values in (given, shown, earlier))
        whole = name == "strata" and name in asked and now[name] != before[name]
        if whole or (name in asked and differs(asked[name], now[name], before[name])):
            found.append(key)
    return found


def plan(jobs: Mapping[str, Job], named: Sequence[str], settings: Settings, manifest: Mapping[str, Any]) -> Plan:
    """Runs the named jobs, those between them, and any before them that never ran. `jobs` is in running order."""
    have, earlier = manifest.get("tables", {}), manifest.get("settings", {})
    done = {name for name, job in jobs.items() if job.writes.split()[-1] in have}
    needed = set().union(*(_above(jobs, name) for name in named)) if named else done
    chosen: list[str] = []
    kept: list[str] = []
    for name, job in jobs.items():
        intact = name in done and set(job.needs.split()) <= set(kept)
        if name in named or (name in needed and not intact):
            chosen.append(name)
        elif intact and not (changed := _changed(job, settings, earlier)):
            kept.append(name)
        elif intact and name in needed:
            raise RweError(f"{changed[0]} has changed since `{name}` ran. Run `{name}` again, with the jobs after it.")
    values = settings.model_dump(mode="json")
    for key in (key for name in kept for key in jobs[name].reads.split()):
        (now, name), (before, _) = _holder(values, key), _holder(earlier, key)
        now[name] = before[name]
    versions = {table: have[table] for name in kept for table in jobs[name].writes.split() if table in have}
    return Plan(chosen, versions, validated(Settings, values, "Settings"))
