"""Published trials from a flat file of contrasts or of arms, as one contrast for each pair of a trial's arms."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rwe_spark.errors import RweError
from rwe_spark.sources.flat import FlatFile
from rwe_spark.sources.roles import labels

NAMES = {
    "study": ["study", "studlab", "trial", "study_id"],
    "treat1": ["treat1"],
    "treat2": ["treat2"],
    "TE": ["TE"],
    "seTE": ["seTE"],
    "treatment": ["treatment", "treat", "arm"],
    "mean": ["mean"],
    "sd": ["sd"],
    "events": ["events", "event", "responders"],
    "n": ["n", "total", "sample_size"],
}
COLUMNS = [name for names in NAMES.values() for name in names]
MAX_TREATMENTS, MAX_ROWS = 300, 50_000
MEASURES = {"OR": "log odds ratio", "RR": "log risk ratio", "RD": "risk difference"}


@dataclass(frozen=True)
class Trials:
    contrasts: pd.DataFrame
    """`study, first, second, effect, variance`, with the names of each pair in order."""
    measure: str
    sizes: pd.Series
    """Participants by treatment, where arms were given."""
    notices: list[str]


def _refuse(file: FlatFile, lines: pd.Series, fault: str) -> None:
    if lines.any():
        raise RweError(f"{file.name}, line {lines.idxmax()}: {fault}.")


def _read(file: FlatFile, texts: list[str], numbers: list[str]) -> pd.DataFrame:
    columns = {}
    for name in [*texts, *numbers]:
        found = file.find(*NAMES[name]) or file.column(name)
        if (values := file.text(found) if name in texts else file.numbers(found)) is None:
            raise RweError(f"{file.name}: {found} must hold numbers.")
        _refuse(file, values.isna(), f"{found} is empty")
        columns[name] = values
    return pd.DataFrame(columns).assign(study=labels(columns["study"]))


def read_trials(file: FlatFile, measure: str) -> Trials:
    if not 0 < len(file.rows) <= MAX_ROWS:
        raise RweError(f"{file.name} must have from 1 to {MAX_ROWS:,} rows.")
    if file.find("treat1", "TE"):
        trials = Trials(_from_contrasts(file), "difference", pd.Series(dtype=float), [])
    elif file.find(*NAMES["treatment"]):
        trials = _from_arms(file, measure)
    else:
        raise RweError(
            f"{file.name} needs the columns study, treat1, treat2, TE and seTE; "
            "or study, treatment and n, with either mean and sd, or events."
        )
    return trials


def _check_count(file: FlatFile, names: pd.Series) -> None:
    if names.nunique() > MAX_TREATMENTS:
        raise RweError(f"{file.name} has over {MAX_TREATMENTS} treatments, which is the limit.")


def _from_contrasts(file: FlatFile) -> pd.DataFrame:
    rows = _read(file, ["study", "treat1", "treat2"], ["TE", "seTE"])
    names = labels(pd.concat([rows["treat1"], rows["treat2"]], keys=[0, 1]))
    _check_count(file, names)
    one, other, turned = names[0], names[1], names[0] > names[1]
    _refuse(file, one == other, "treat1 and treat2 are the same")
    _refuse(file, rows["seTE"] <= 0, "seTE must be above 0")
    rows = rows.assign(first=one.mask(turned, other), second=other.mask(turned, one))
    _refuse(
        file,
        rows.duplicated(["study", "first", "second"]),
        "this study has this pair twice; give each trial its own name",
    )
    return rows.assign(effect=rows["TE"].mask(turned, -rows["TE"]), variance=rows["seTE"] ** 2)


def _from_arms(file: FlatFile, measure: str) -> Trials:
    counted, notices = not file.find("mean"), []
    rows = _read(file, ["study", "treatment"], ["n", *(["events"] if counted else ["mean", "sd"])])
    rows["treatment"] = labels(rows["treatment"])
    _check_count(file, rows["treatment"])
    _refuse(file, rows["n"] < 1, "n must be 1 or more")
    _refuse(
        file,
        rows.duplicated(["study", "treatment"]),
        "this study has this treatment twice; merge the arms or rename one",
    )
    _refuse(file, rows.groupby("study")["n"].transform("size") < 2, "this study has only one arm")
    if counted:
        _refuse(
            file,
            ~rows["events"].between(0, rows["n"]) | (rows["events"] % 1 > 0),
            "events must be a whole number from 0 to n",
        )
        has_zero = ((rows["events"] == 0) | (rows["events"] == rows["n"])).groupby(rows["study"]).transform("any")
        notices += ["In trials with an empty cell, 0.5 was added to every cell."] * bool(has_zero.any())
        yes, no = rows["events"] + 0.5 * has_zero, rows["n"] - rows["events"] + 0.5 * has_zero
        value, variance = {
            "OR": (np.log(yes / no), 1 / yes + 1 / no),
            "RR": (np.log(yes / (yes + no)), 1 / yes - 1 / (yes + no)),
            "RD": (rows["events"] / rows["n"], yes * no / (yes + no) ** 3),
        }[measure]
    else:
        _refuse(file, rows["sd"] <= 0, "sd must be above 0")
        value, variance = rows["mean"], rows["sd"] ** 2 / rows["n"]
    arms = rows[["study", "treatment"]].assign(value=value, variance=variance)
    pairs = arms.merge(arms, on="study").query("treatment_x < treatment_y")
    pairs = pairs.rename(columns={"treatment_x": "first", "treatment_y": "second"})
    pairs = pairs.assign(effect=pairs["value_x"] - pairs["value_y"], variance=pairs["variance_x"] + pairs["variance_y"])
    return Trials(
        pairs, MEASURES[measure] if counted else "mean difference", rows.groupby("treatment")["n"].sum(), notices
    )
