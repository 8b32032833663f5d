"""How a table is declared."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class Field:
    name: str
    type: str
    about: str
    required: bool = False
    """At ingest, a row without it is quarantined."""
    counts: bool = False
    """It counts patients or events, so export hides a small value."""


@dataclass(frozen=True)
class Table:
    name: str
    about: str
    fields: tuple[Field, ...]
    public: bool
    """Whether it is exported."""
    adds_up_by: tuple[str, ...] | None
    """Rows that share these columns add up to a total that is published elsewhere."""

    @property
    def names(self) -> list[str]:
        return [field.name for field in self.fields]

    def joined(self, parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
        """The parts' rows in this table's columns. There may be no parts."""
        filled = [part.dropna(axis=1, how="all") for part in parts if len(part)]
        return (pd.concat(filled, ignore_index=True) if filled else pd.DataFrame(dtype=object)).reindex(
            columns=self.names
        )

    @property
    def schema(self) -> str:
        return ", ".join(f"`{field.name}` {field.type}" for field in self.fields)


ALL: dict[str, Table] = {}


def table(
    name: str, about: str, *fields: Field, public: bool = False, adds_up_by: tuple[str, ...] | None = None
) -> Table:
    return ALL.setdefault(name, Table(name, about, fields, public, adds_up_by))


def count(name: str, about: str) -> Field:
    return Field(name, "bigint", about, counts=True)


def estimate(name: str, about: str, prefixed: bool = False) -> tuple[Field, Field, Field]:
    """A figure and its interval: `lower` and `upper`, with its name before them if `prefixed`."""
    prefix = f"{name}_" * prefixed
    return (
        Field(name, "double", about),
        Field(f"{prefix}lower", "double", "The start of its 95% interval"),
        Field(f"{prefix}upper", "double", "The end of its 95% interval"),
    )


PERSON_ID = Field("person_id", "string", "The source's id, as text", required=True)
DAY = Field("date", "date", "The day of service", required=True)
STRATUM = Field("stratum", "string", "The stratum")
TREATMENT = Field("treatment", "string", "The regimen: its classes joined by `+`")
