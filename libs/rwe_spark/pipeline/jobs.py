"""Every Spark job, and `rwe run`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pyspark.sql import SparkSession

from rwe_spark import tables
from rwe_spark.codes.sets import load_codes
from rwe_spark.errors import SYNTHETIC_FILE, RweError
from rwe_spark.lake.session import spark_session, without_row_values
from rwe_spark.lake.store import Lake
from rwe_spark.pipeline import benefit_risk, effects, hypoglycemia, ingest, phenotype, ranking
from rwe_spark.pipeline.plan import Job, Journal, Stamp, above, inherited, inputs_digest
from rwe_spark.pipeline.runs import (
    Run,
    code_version,
    latest_manifest,
    output_folder,
    publish,
    recorded,
    replayed_manifest,
)
from rwe_spark.progress import console, stage
from rwe_spark.quality.profile import absences
from rwe_spark.settings import Settings, changed
from rwe_spark.sources.files import Input
from rwe_spark.sources.layout import load_layout
from rwe_spark.tracking import track

JOBS = {
    "ingest": Job(
        ingest.run_ingest,
        needs="",
        writes="person enrollment encounter diagnosis procedure drug lab note cost area code quarantine profile",
        reads="site.input site.layout site.ndc_table site.area_tables site.synthetic site.intake study.codes",
    ),
    "medicines": Job(phenotype.run_medicines, needs="ingest", writes="medicine", reads=""),
    "phenotype": Job(
        phenotype.run_phenotype,
        needs="medicines",
        writes=" ".join(["phenotype_scores phenotype_files", *phenotype.RESULTS]),
        reads="study.seed study.phenotype study.cohort.max_gap_days",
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
SOURCE_JOBS = ["ingest", "medicines"]
MAIN_STUDY = ["ingest", "snapshots", "compare", "rank", "validate", "designs"]
GROUPS = {"hypoglycemia": ["events", "episodes", "rates"], "all": list(JOBS), "report": []}


def _named(names: Sequence[str]) -> list[str]:
    if unknown := set(names) - {*JOBS, *GROUPS}:
        raise RweError(f"There is no job {', '.join(sorted(unknown))}. Choose from {', '.join([*JOBS, *GROUPS])}.")
    return [job for name in names or MAIN_STUDY for job in GROUPS.get(name, [name])]


def _graph(settings: Settings) -> dict[str, Job]:
    """Snapshots whose cohort a phenotype model decides need that model."""
    decided = settings.study.cohort.phenotype
    return JOBS | {"snapshots": replace(JOBS["snapshots"], needs="phenotype")} if decided else JOBS


def _bring_up_to_date(
    lake: Lake, settings: Settings, named: Sequence[str], known: Sequence[Mapping[str, Stamp]], source: str | None
) -> tuple[dict[str, Stamp], list[str]]:
    """Runs what is stale of the named jobs and those they need. Gives every current job's stamp, and those that ran.

    A change in the code makes only the named jobs stale. `source` is the input's stamp, where it is to be checked.
    """
    jobs, code, journal = _graph(settings), code_version()["digest"], Journal(lake.root)
    needed, stamps, ran = {*named}.union(*(above(jobs, name) for name in named)), dict[str, Stamp](), []
    for name, job in jobs.items():
        wanted = {"inputs": inputs_digest(job, settings, stamps)}
        wanted |= ({"code": code} if name in named else {}) | (
            {"source": source} if source and name == "ingest" else {}
        )
        stamp = next((one[name] for one in known if name in one and wanted.items() <= one[name].items()), None)
        if stamp and name in named:
            console.print(f"{name}: up to date", style="dim")
        elif not stamp and name in needed:
            with without_row_values(name):
                job.run(lake, settings)
            written = {table: lake.versions[table] for table in job.writes.split() if table in lake.versions}
            journal.add(name, stamp := wanted | {"code": code, "tables": written})
            ran.append(name)
        if stamp:
            stamps[name] = stamp
            lake.versions |= stamp["tables"]
    return stamps, ran


def run_jobs(
    settings: Settings, jobs: Sequence[str] = (), spark: SparkSession | None = None, replay: str | None = None
) -> Run:
    """Brings the named jobs, or the main study, up to date; then exports, publishes and tracks the results.

    With `replay`, an earlier run's id, its jobs run again with its settings, from its versions of the canonical tables.
    """
    named, given = _named(jobs), settings.site.input
    with output_folder(settings.site.out) as out:
        earlier = replayed_manifest(out, replay) if replay else latest_manifest(out)
        if earlier and "stamps" not in earlier:
            raise RweError(f"{out} holds the output of a flat-file command. Choose another --out.")
        done = earlier.get("stamps", {})
        if not named and not done:
            raise RweError(f"{out} has no tables to report on. Run a job first.")
        if not given and "ingest" in done and "ingest" not in jobs:  # a group of jobs goes on from the stored tables
            named = [name for name in named if name != "ingest"]
        known = [done, Journal(out / "tables").stamps]
        if replay:
            known, named = (
                [{name: done[name] for name in SOURCE_JOBS if name in done}],
                [name for name in done if name not in SOURCE_JOBS],
            )
        settings = inherited(
            settings, earlier.get("settings", {}), [JOBS[name] for name in done if replay or name not in named]
        )
        load_codes(settings.study.codes).check(settings.study.cohort)
        if reads_source := bool(given) and not replay:
            load_layout(settings.site.layout)  # a mistake in it is reported before Spark starts
            marked = Path(given or "", SYNTHETIC_FILE).is_file() or None
            settings = changed(settings, {"site.synthetic": marked})
        lake = Lake(spark or spark_session(settings.site.spark), out / "tables")
        with without_row_values("ingest"):
            source = Input(lake.spark, given or "").stamp() if reads_source else None
        stamps, ran = _bring_up_to_date(lake, settings, named, known, source)
        dropped = [name for name in done if name not in stamps]
        with without_row_values("report"):
            private = lake.read_results(
                [name for name in tables.ALL if name in lake.versions and tables.ALL[name].public]
            )
            files = [lake.read_small(tables.ALL[name]) for name in lake.versions if name.endswith("_files")]
        manifest = {
            "jobs": ran,
            "settings": recorded(settings),
            "source": stamps.get("ingest", {}).get("source"),
            "tables_read": lake.read_versions,
            "tables": lake.versions,
            "stamps": stamps,
        }
        notices = [f"The results of `{name}` are left out, since its inputs have changed." for name in dropped]
        run = publish(
            out,
            manifest,
            private,
            notices + absences(lake.versions),
            dict(pair for one in files for pair in one.to_numpy()),
        )
        with stage("MLflow"):
            track(settings.site, out, run.folder, run.manifest, run.results)
        return run
