"""Eligibility as ordered steps, and who is lost at each."""

from collections.abc import Mapping, Sequence
from datetime import date

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

EARLIEST = date(1900, 1, 1)


def passed(steps: Mapping[str, Column]) -> Column:
    """How many of the steps a row passes before it first fails one."""
    failures = (F.when(~F.coalesce(holds, F.lit(False)), place) for place, holds in enumerate(steps.values()))
    return F.coalesce(*failures, F.lit(len(steps)))


def remaining(reached: DataFrame, steps: Sequence[str]) -> list[tuple[str, int, int | None]]:
    """People and rows after each step. `reached` says how many each row `passed`; the first step keeps them all."""
    furthest = F.max("passed").over(Window.partitionBy("person_id"))
    first = F.row_number().over(Window.partitionBy("person_id").orderBy("passed")) == 1
    counts = (
        reached.select("passed", F.when(first, furthest).alias("furthest"))
        .groupBy("passed", "furthest")
        .count()
        .toArrow()
        .to_pandas()
    )

    def at_least(column: str, count: int) -> int:
        return int(counts.loc[counts[column] >= count, "count"].sum())

    return [(step, at_least("furthest", place), at_least("passed", place)) for place, step in enumerate(steps)]


def data_end(rows: DataFrame, day: str) -> date:
    """The day by which 99.9% of the rows are in. The very last may be a mistyped year."""
    by_day = rows.groupBy(day).count().toArrow().to_pandas().set_index(day)["count"].sort_index()
    return (1000 * by_day.cumsum() >= 999 * by_day.sum()).idxmax() if len(by_day) else EARLIEST
