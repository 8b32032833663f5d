"""Every Spark job, and `rwe run`."""

from collections.abc import Sequence

from pyspark.sql import SparkSession

from rwe_spark import tables
from rwe_spark.codes.sets import load_codes
from rwe_spark.errors import RweError
from rwe_spark.lake.session import spark_session, without_row_values
from rwe_spark.lake.store import Lake
from rwe_spark.pipeline import benefit_risk, effects, hypoglycemia, ingest, ranking
from rwe_spark.pipeline.plan import Job, plan
from rwe_spark.pipeline.runs import Run, latest_manifest, output_folder, publish, recorded
from rwe_spark.progress import stage
from rwe_spark.quality.profile import absences
from rwe_spark.settings import Settings
from rwe_spark.sources.layout import load_layout
from rwe_spark.tracking import track

JOBS = {
    "ingest": Job(
        ingest.run_ingest,
        needs="",
        writes="person enrollment encounter diagnosis procedure drug lab note cost area code quarantine profile",
        reads="site.input site.layout site.ndc_table site.area_tables site.intake study.codes",
    ),
    "snapshots": Job(
        ranking.run_snapshots,
        needs="ingest",
        writes="snapshots attrition characteristics",
        reads="study.seed study.as_of study.cohort study.strata",
    ),
    "compare": Job(
        ranking.run_compare,
        needs="snapshots",
        writes="arms weights comparisons balance controls network",
        reads="study.ranking.method study.ranking.reference study.ranking.min_snapshots study.ranking.epochs "
        "study.ranking.learning_rate study.ranking.nu study.ranking.ridge study.ranking.max_smd "
        "study.ranking.min_ess study.ranking.folds study.ranking.bootstraps study.ranking.min_equipoise "
        "study.ranking.max_detectable study.ranking.max_bias",
    ),
    "rank": Job(
        ranking.run_rank,
        needs="compare",
        writes="rankings rank_probabilities league unranked diagnostics",
        reads="study.ranking.better study.ranking.max_unsupported study.ranking.pool_from study.ranking.draws",
    ),
    "validate": Job(ranking.run_validate, needs="rank", writes="validation concordance placebo", reads=""),
    "designs": Job(
        ranking.run_designs,
        needs="rank",
        writes="design_rankings switch_effects design_shifts",
        reads="study.ranking.checks",
    ),
    "events": Job(
        hypoglycemia.run_events,
        needs="ingest",
        writes="mentions mention_counts events event_sources",
        reads="study.hypoglycemia.events",
    ),
    "episodes": Job(
        hypoglycemia.run_episodes,
        needs="events",
        writes="episodes code_clusters episode_characteristics episode_attrition",
        reads="study.as_of study.cohort study.hypoglycemia.episodes",
    ),
    "rates": Job(
        hypoglycemia.run_rates,
        needs="episodes",
        writes="insulin_rates insulin_predictors insulin_comparisons insulin_subgroups insulin_savings",
        reads="study.seed study.hypoglycemia.rates",
    ),
    "ite": Job(
        effects.run_ite,
        needs="snapshots",
        writes="ite_effects ite_files ite_learners ite_targeting ite_quintiles ite_characteristics ite_importances "
        "ite_dependence ite_summary",
        reads="study.ite study.ranking.better",
    ),
    "benefit-risk": Job(
        benefit_risk.run_benefit_risk,
        needs="rank events",
        writes=" ".join(["benefit_risk_criteria", *benefit_risk.WRITES]),
        reads="study.benefit_risk",
    ),
}
MAIN_STUDY = ["ingest", "snapshots", "compare", "rank", "validate", "designs"]
GROUPS = {"hypoglycemia": ["events", "episodes", "rates"], "all": list(JOBS), "report": []}


def _named(names: Sequence[str]) -> list[str]:
    if unknown := set(names) - {*JOBS, *GROUPS}:
        raise RweError(f"There is no job {', '.join(sorted(unknown))}. Choose from {', '.join([*JOBS, *GROUPS])}.")
    return [job for name in names or MAIN_STUDY for job in GROUPS.get(name, [name])]


def run_jobs(settings: Settings, jobs: Sequence[str] = (), spark: SparkSession | None = None) -> Run:
    """Runs the named jobs, or the main study, then exports, publishes and tracks the results."""
    named = _named(jobs)
    with output_folder(settings.site.out) as out:
        planned = plan(JOBS, named, settings, latest_manifest(out))
        if not planned.chosen and not planned.versions:
            raise RweError(f"{out} has no tables to report on. Run a job first.")
        settings = planned.settings
        load_codes(settings.study.codes).check(settings.study.cohort)
        if "ingest" in planned.chosen:
            load_layout(settings.site.layout)  # a mistake in it is reported before Spark starts
        lake = Lake(spark or spark_session(settings.site.spark), out / "tables", planned.versions)
        for job in planned.chosen:
            with without_row_values(job):
                JOBS[job].run(lake, settings)
        with without_row_values("report"):
            private = {name: lake.read_small(tables.ALL[name]) for name in lake.versions if tables.ALL[name].public}
            files = [lake.read_small(tables.ALL[name]) for name in lake.versions if name.endswith("_files")]
        manifest = {
            "jobs": planned.chosen,
            "settings": recorded(settings),
            "tables_read": lake.read_versions,
            "tables": lake.versions,
        }
        run = publish(
            out,
            manifest,
            private,
            absences(lake.versions),
            {name: content for one in files for name, content in one.to_numpy()},
        )
        with stage("MLflow"):
            track(settings.site, out, run.folder, run.manifest, run.results)
        return run
