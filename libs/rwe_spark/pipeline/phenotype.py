"""The `medicines` and `phenotype` jobs."""

from collections.abc import Callable, Mapping
from functools import reduce

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from rwe_spark import tables
from rwe_spark.codes.phenotypes import Definition, load_definitions
from rwe_spark.codes.sets import load_codes
from rwe_spark.cohort.evidence import PAIR
from rwe_spark.cohort.history import History, Records, until
from rwe_spark.errors import RweError
from rwe_spark.lake.store import Lake, from_pandas, released
from rwe_spark.phenotype import features, gold
from rwe_spark.phenotype.job import fit_condition, population_tables, with_roles
from rwe_spark.pipeline.ingest import read_history
from rwe_spark.places import PRIVATE
from rwe_spark.progress import stage
from rwe_spark.settings import Settings, Study
from rwe_spark.sources.flat import read_flat
from rwe_spark.sources.medicines import read_medicines
from rwe_spark.sources.roles import flags
from rwe_spark.stats.phenotype.labelled import MIN_PEOPLE
from rwe_spark.stats.saved import dumped, loaded

RESULTS = ["phenotype_curves", "phenotype_codes", "phenotype_rules", "phenotype_prevalence", "phenotype"]
TOO_FEW = f"fewer than {MIN_PEOPLE} cases, or others, have a gold standard, so there is no model"
UNREPORTED = "nobody's medication was reported, so a case whom treatment controls counts as no case"


def run_medicines(lake: Lake, settings: Settings) -> None:
    with stage("Medicines by ATC group"):
        lake.write(tables.MEDICINE, read_medicines(lake.spark, settings.site, load_codes(settings.study.codes)))


def _read_medicines(lake: Lake, study: Study) -> DataFrame:
    return until(lake.read(tables.MEDICINE), study.as_of)


def _own_labels(lake: Lake, path: str, conditions: Mapping[str, Definition]) -> DataFrame:
    file = read_flat(path, ["person_id", *conditions])
    rows = pd.DataFrame(
        {"person_id": file.text(file.column("person_id"))}
        | {name: flags(file, file.column(name)) for name in conditions}
    )
    rows = rows.dropna(subset="person_id").drop_duplicates()
    file.refuse("person_id", rows["person_id"].duplicated(), "appears again with another label")
    return from_pandas(lake.spark, rows, ", ".join(["person_id string", *(f"`{name}` double" for name in conditions)]))


def run_phenotype(lake: Lake, settings: Settings) -> None:
    study, rules = settings.study, settings.study.phenotype
    records, medicine = read_history(lake, Records, study), _read_medicines(lake, study)
    definitions = load_definitions(rules.conditions, study.codes)
    if rules.labels and not rules.year:
        raise RweError("With study.phenotype.labels, set study.phenotype.year to the year that they describe.")
    with stage("Gold standards and features"):
        # Without two years of results nobody gets a label, and any year serves to say so.
        year = rules.year or gold.busiest_year(records.lab, definitions, rules.first_month) or 2000
        members = gold.members(records, year, study)
        if rules.labels:
            labels, members = (
                _own_labels(lake, rules.labels, definitions),
                members.withColumn("both_years", F.lit(True)),
            )
        else:
            labels = gold.gold_standards(records.lab, definitions, year, rules.first_month)
        long = features.build_features(members.persist(), records, medicine).persist()
        names = features.common_features(long)
        coded = {f"{name}_{rule}": codes for name, one in definitions.items() for rule, codes in one.rules.items()}
        labels = labels.withColumnsRenamed({name: f"{name}_label" for name in definitions})
        everyone = features.as_lists(long, names, coded).join(members, PAIR).join(labels, "person_id", "left").persist()
        measured = {row.test for row in records.lab.select("test").distinct().collect()}

    found: dict[str, list[pd.DataFrame]] = {name: [] for name in RESULTS}
    files, scores = {}, [from_pandas(lake.spark, pd.DataFrame(), tables.PHENOTYPE_SCORES.schema)]
    with released(cached := [members, long, everyone]):
        for name, definition in definitions.items():
            with stage(f"Algorithms for {name}"):
                people = with_roles(everyone, name, study.seed)
                if not (tested := fit_condition(people, names, study, f"{settings.site.out}/{PRIVATE}")):
                    found["phenotype_prevalence"].append(pd.DataFrame({"condition": [name], "remark": TOO_FEW}))
                    continue
                cached.append(scored := features.score_people(everyone, tested.model).persist())
                own = tested.tables | population_tables(people, scored, tested.model["family"])
            if not rules.labels and any(test.startswith("reported") for test in definition.tests - measured):
                remarks = own["phenotype_prevalence"]["remark"]
                own["phenotype_prevalence"]["remark"] = (remarks + "; also, ").fillna("") + UNREPORTED
            for key, rows in own.items():
                found[key].append(rows.assign(condition=name))
            files[f"{name}.model"] = dumped("phenotype", tested.model)
            scores.append(scored.withColumn("condition", F.lit(name)).select(*tables.PHENOTYPE_SCORES.names))
        lake.write(tables.PHENOTYPE_SCORES, reduce(DataFrame.union, scores))
    lake.write_small(tables.PHENOTYPE_FILES, pd.DataFrame(files.items(), columns=tables.PHENOTYPE_FILES.names))
    lake.write_results({name: tables.ALL[name].joined(parts) for name, parts in found.items()})


def case_finder(lake: Lake, study: Study) -> Callable[[DataFrame], DataFrame] | None:
    """Scores each pair of results on the year before its first, so that no later claim decides who is in the cohort."""
    if not (condition := study.cohort.phenotype):
        return None
    files = dict(lake.read_small(tables.PHENOTYPE_FILES).to_numpy())
    if f"{condition}.model" not in files:
        raise RweError(
            f"study.cohort.phenotype is {condition}, but `phenotype` has no model of it. phenotype_prevalence.csv "
            "says why."
        )
    model = loaded(files[f"{condition}.model"])
    history, medicine = read_history(lake, History, study), _read_medicines(lake, study)
    return lambda pairs: features.score_people(
        features.as_lists(features.build_features(pairs, history, medicine), model["names"]), model
    )
