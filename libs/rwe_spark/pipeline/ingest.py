"""The `ingest` job, and the tables that it leaves for every study."""

from dataclasses import fields
from typing import TypeVar

from rwe_spark import tables
from rwe_spark.codes.sets import load_codes
from rwe_spark.cohort.history import Flags, History, condition_days
from rwe_spark.lake.store import Lake, released
from rwe_spark.progress import stage
from rwe_spark.quality.gates import check_losses
from rwe_spark.quality.profile import profile
from rwe_spark.settings import Settings, Study
from rwe_spark.sources.ingest import ingest

H = TypeVar("H", bound=History)


def read_history(lake: Lake, kind: type[H], study: Study) -> H:
    """Cut at `study.as_of`."""
    return kind(*(lake.read(tables.ALL[field.name]) for field in fields(kind))).until(study.as_of)


def run_ingest(lake: Lake, settings: Settings) -> None:
    codes, rules = load_codes(settings.study.codes), settings.study.cohort
    with stage("Checking the source tables"):
        ingested = ingest(lake.spark, settings.site, codes)
    with released(ingested.cached):
        check_losses(ingested.census, [rules.test, *rules.labs], settings.site.intake)
        with stage("Writing the canonical tables", len(ingested.frames)) as advance:
            for name, frame in ingested.frames.items():
                lake.write(tables.ALL[name], frame)
                advance(1)
            history = read_history(lake, History, Study())  # the profile counts every service
            coded = condition_days(history, codes, Flags([rules.condition])).select("person_id").distinct()
            measure = f"people_with_{'t2dm' if rules.condition == 'type_2_diabetes' else rules.condition}_code"
            people = {measure: history.person.join(coded, "person_id", "semi").count()}
            lake.write_small(tables.PROFILE, profile(ingested.census, rules.test, ingested.derived_egfr, people))
