"""The main study's jobs. Steps are pure; reading, checking and writing their tables happens here."""

from dataclasses import fields

from rwe_spark import tables
from rwe_spark.codes.sets import load_codes
from rwe_spark.cohort.characteristics import characteristics, covariate_names
from rwe_spark.cohort.history import History
from rwe_spark.cohort.snapshots import build_snapshots
from rwe_spark.lake.store import Lake, released
from rwe_spark.pipeline.ingest import read_history
from rwe_spark.progress import stage
from rwe_spark.quality.gates import check_drugs_identified
from rwe_spark.ranking.compare import compared_rows, count_arms, estimate_effects, weigh_pairs
from rwe_spark.settings import Settings
from rwe_spark.stats.compare import Compared
from rwe_spark.stats.rank import compared_arms, rank_strata


def run_snapshots(lake: Lake, settings: Settings) -> None:
    with stage("Snapshots"):
        built = build_snapshots(read_history(lake, History), load_codes(settings.study.codes), settings.study)
        with released(built.cached):
            if built.candidates:
                check_drugs_identified(lake.read_small(tables.PROFILE), settings.site.intake)
            lake.write(tables.SNAPSHOTS, built.rows)
            lake.write_small(tables.ATTRITION, built.attrition)
            names = [*covariate_names(built.rows), "cci"]
            lake.write_small(tables.CHARACTERISTICS, characteristics(built.rows, names, "split", "snapshots"))


def run_compare(lake: Lake, settings: Settings) -> None:
    training = lake.read(tables.SNAPSHOTS).where("split = 'train'")
    covariates = covariate_names(training)
    if settings.study.ranking.published:  # the paper adjusts for neither
        covariates = [name for name in covariates if name != "female" and not name.startswith("prior_")]
    arms = count_arms(training)
    kept = compared_arms(arms, covariates, settings.study.ranking)
    rows = compared_rows(training, kept, covariates)
    sizes = kept.groupby("stratum").size()
    with stage(f"Training {(sizes * (sizes - 1) // 2).sum():,} pairwise networks"):
        lake.write(tables.WEIGHTS, weigh_pairs(rows, kept, covariates, settings))
    with stage("Pairwise effects"):
        compared = estimate_effects(rows, lake.read(tables.WEIGHTS), kept, covariates, settings.study)
        lake.write_results({"arms": arms, **vars(compared)})


def run_rank(lake: Lake, settings: Settings) -> None:
    compared = Compared(*(lake.read_small(tables.ALL[field.name]) for field in fields(Compared)))
    lake.write_results(rank_strata(lake.read_small(tables.ARMS), compared, settings.study))
