"""Definitions of the conditions whose cases the phenotype study finds."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from rwe_spark.codes.sets import load_codes, read_data, require
from rwe_spark.settings import Strict

Group = Annotated[str, Field(pattern=r"^[A-Z0-9]\d[A-Z0-9]$")]  # three characters, as the features have


class Result(Strict):
    test: str
    codes: list[str] = []
    """Only results with one of these codes count; by default all do."""
    min: float = -float("inf")
    under: float = float("inf")


class Finding(Strict):
    years: Literal[1, 2]
    any: list[Result] = Field(min_length=1)


class Definition(Strict):
    diagnoses: dict[Literal["ICD10CM", "ICD9CM"], list[Group]]
    medicines: list[Group]
    needs: list[Result] = []
    gold: list[Annotated[list[Finding], Field(min_length=1)]] = []

    @property
    def tests(self) -> set[str]:
        return {
            one.test for one in [*self.needs, *(one for way in self.gold for finding in way for one in finding.any)]
        }

    @property
    def rules(self) -> dict[str, list[str]]:
        """The features behind each simple rule."""
        coded = [f"{system}:{code}" for system, codes in self.diagnoses.items() for code in codes]
        return {"diagnosis": coded, "medication": [f"ATC:{code}" for code in self.medicines]}


def load_definitions(names: Sequence[str], folder: str | None) -> dict[str, Definition]:
    definitions = read_data("phenotypes.yaml", dict[str, Definition], folder)
    require(names, definitions, "phenotypes.yaml")
    require((test for name in names for test in definitions[name].tests), load_codes(folder).labs, "labs.yaml")
    return {name: definitions[name] for name in names}
