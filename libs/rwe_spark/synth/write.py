"""`rwe synth`: generates chunks of people on Spark's executors and writes them as Parquet."""

import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from rwe_spark.errors import RweError
from rwe_spark.progress import stage
from rwe_spark.synth import catalogue, hypoglycemia, layouts
from rwe_spark.synth.histories import Histories, World

CHUNK = 10_000  # people; fixed, so that the data depends on the seed and not on the cluster
TRUTH = Path("truth", "effects.csv")
MAX_UNRELATED = 2_000


def synthesise(
    spark: SparkSession, out: Path, patients: int, seed: int = 0, layout: str = "omop", unrelated: int = 100
) -> None:
    """Writes a source that `rwe run --input OUT --layout LAYOUT` reads, and the truth in OUT/truth/."""
    if unrelated > MAX_UNRELATED:
        raise RweError(f"The limit is {MAX_UNRELATED:,} unrelated claims per person.")
    if out.exists() and any(out.iterdir()) and not (out / TRUTH).exists():
        raise RweError(f"{out} holds files that `rwe synth` did not write. Choose an empty folder.")
    world = World(seed)
    (out / TRUTH).parent.mkdir(parents=True, exist_ok=True)
    world.truth().to_csv(out / TRUTH, index=False)
    sample = Histories(world, 0, 1, CHUNK, 0)
    users = sample.people.iloc[sample.supplied.query("insulin")["person"]]
    hypoglycemia.truth(users).to_csv(out / TRUTH.with_name("hypoglycemia.csv"), index=False)
    world.areas.to_csv(out / "area.csv", index=False)
    pd.DataFrame({"ndc": catalogue.NDCS, "name": catalogue.DRUGS}).to_csv(out / "ndc.csv", index=False)
    reference = layouts.omop_reference(world.areas)
    for name in [*reference, *(name for tables in layouts.LAYOUTS.values() for name in tables)]:
        shutil.rmtree(out / name, ignore_errors=True)  # an earlier population, perhaps in the other layout

    frames = {
        name: _generated(spark, table, world, patients, unrelated) for name, table in layouts.LAYOUTS[layout].items()
    }
    if layout == "omop":
        frames |= {
            name: spark.createDataFrame(pa.Table.from_pandas(rows)).coalesce(1) for name, rows in reference.items()
        }
    with stage(f"Generating claims for {patients:,} people", len(frames)) as advance:
        for name, frame in frames.items():
            empty = [
                F.lit(None).cast(layouts.omop_type(one)).alias(one) for one in layouts.OMOP_EMPTY.get(name, "").split()
            ]
            frame.select("*", *empty).write.parquet(str(out.absolute() / name))
            advance(1)


def _generated(
    spark: SparkSession, table: Callable[[Histories], layouts.Columns], world: World, patients: int, unrelated: int
) -> DataFrame:
    def make(chunk: int, count: int) -> pa.Table:
        return layouts.as_arrow(table(Histories(world, chunk, chunk * CHUNK + 1, count, unrelated)))

    def generate(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for chunk in batch["id"].to_pylist():
                yield from make(chunk, min(CHUNK, patients - chunk * CHUNK)).to_batches(100_000)

    chunks = -(-patients // CHUNK)
    tasks = min(chunks, max(os.cpu_count() or 1, chunks // 20))
    return spark.range(chunks, numPartitions=tasks).mapInArrow(generate, from_arrow_schema(make(0, 50).schema))  # type: ignore[arg-type]
