"""`rwe recommend`. It loads no numeric library, so that it answers at once."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import dukpy

from rwe_spark.errors import RweError
from rwe_spark.formats import read_record
from rwe_spark.places import Place, latest_run, place

RULES = Path(__file__).with_name("recommend.js")
FILE = "explorer.json"


def recommend(
    results: str | Place,
    *,
    age: float,
    cci: int,
    current: str = "",
    egfr: float | None = None,
    conditions: Sequence[str] = (),
    baseline: float | None = None,
) -> dict[str, Any]:
    """The ranked options for one profile. `results` is a run's results/, its own folder, or the output folder."""
    folder = latest_run(place(results))
    if not (data := read_record(folder / FILE) or read_record(folder / "results" / FILE)):
        raise RweError(f"{results} has no {FILE}. It comes with a ranking by `rwe run`.")
    taken = [name for name in current.split("+") if name.strip().lower() not in ("", "none")]
    profile = {
        "age": age,
        "cci": cci,
        "egfr": egfr,
        "baseline": baseline,
        "current": taken,
        "conditions": list(conditions),
    }
    answer = dukpy.evaljs(f"{RULES.read_text()}\nrecommend(dukpy.data, dukpy.profile)", data=data, profile=profile)
    if "error" in answer:
        raise RweError(answer["error"])
    return answer
