"""The hypoglycemia jobs: `events`, `episodes` and `rates`."""

from rwe_spark import tables
from rwe_spark.codes.sets import load_codes
from rwe_spark.cohort.characteristics import characteristics
from rwe_spark.cohort.history import Records
from rwe_spark.hypoglycemia.clusters import with_clusters
from rwe_spark.hypoglycemia.episodes import build_episodes
from rwe_spark.hypoglycemia.events import build_events, count_sources
from rwe_spark.hypoglycemia.mentions import count_mentions, find_mentions
from rwe_spark.hypoglycemia.rates import estimate_rates
from rwe_spark.lake.store import Lake, released
from rwe_spark.notes.triggers import load_triggers
from rwe_spark.pipeline.ingest import read_history
from rwe_spark.progress import stage
from rwe_spark.quality.gates import check_drugs_identified
from rwe_spark.settings import Settings


def run_events(lake: Lake, settings: Settings) -> None:
    study, records = settings.study, read_history(lake, Records, settings.study)
    rules = study.hypoglycemia.events
    with stage("Reading notes"):
        lake.write(tables.MENTIONS, find_mentions(records.note, load_triggers(study.codes), rules))
        mentions = lake.read(tables.MENTIONS)
        lake.write_small(tables.MENTION_COUNTS, count_mentions(mentions))
    with stage("Hypoglycemic events"):
        lake.write(tables.EVENTS, build_events(records, mentions, load_codes(study.codes), rules))
        lake.write_small(tables.EVENT_SOURCES, count_sources(lake.read(tables.EVENTS)))


def run_episodes(lake: Lake, settings: Settings) -> None:
    study = settings.study
    with stage("Episodes on a basal insulin"):
        check_drugs_identified(lake.read_small(tables.PROFILE), settings.site.intake)
        records = read_history(lake, Records, study)
        built = build_episodes(records, lake.read(tables.EVENTS), load_codes(study.codes), study)
        with released(built.cached):
            clinical = [name for name in built.rows.columns if name not in (*tables.EPISODES.names, "codes")]
            rows, clusters = with_clusters(built.rows, study.hypoglycemia.episodes.clusters)
            lake.write(tables.EPISODES, rows)
            described = characteristics(built.rows, clinical, "insulin", "episodes")
            lake.write_results(
                {"code_clusters": clusters, "episode_characteristics": described, "episode_attrition": built.attrition}
            )


def run_rates(lake: Lake, settings: Settings) -> None:
    with stage(f"Rates by insulin, with {settings.study.hypoglycemia.rates.bootstraps:,} resamples"):
        lake.write_results(estimate_rates(lake.read(tables.EPISODES), settings.study))
