"""Delta tables, read at the versions that one run has pinned."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructType

from rwe_spark.errors import RweError
from rwe_spark.tables import ALL, FORMAT_VERSION, Table

FORMAT = "rwe_format"  # in the metadata of a table's first column, so that each Delta version has its own
THREADS = 4  # a small table's time is mostly planning, which takes one core


def from_pandas(spark: SparkSession, rows: pd.DataFrame, schema: str) -> DataFrame:
    """A small table of the driver's. NaN becomes null."""
    struct = StructType.fromDDL(schema)
    assert isinstance(struct, StructType)
    rows = rows.reindex(columns=struct.names).astype(object)
    return spark.createDataFrame(pa.Table.from_pandas(rows, to_arrow_schema(struct), preserve_index=False), struct)


@contextmanager
def released(cached: Sequence[DataFrame]) -> Iterator[None]:
    try:
        yield
    finally:
        for frame in cached:
            frame.unpersist()


class Lake:
    def __init__(self, spark: SparkSession, root: Path, versions: Mapping[str, int] | None = None) -> None:
        self.spark, self.root = spark, root.absolute()
        self.versions = dict(versions or {})
        self.read_versions: dict[str, int] = {}
        self._small: dict[str, pd.DataFrame] = {}

    def read(self, table: Table) -> DataFrame:
        """A table that this output does not have reads as empty."""
        if table.name not in self.versions:
            return from_pandas(self.spark, pd.DataFrame(), table.schema)
        version = self.read_versions[table.name] = self.versions[table.name]
        frame = self.spark.read.format("delta").option("versionAsOf", version).load(str(self.root / table.name))
        if (found := frame.schema[0].metadata.get(FORMAT, FORMAT_VERSION)) > FORMAT_VERSION:
            raise RweError(
                f"The table {table.name} was written by a newer rwe-spark, in format {found}. Upgrade to open it."
            )
        return frame

    def write(self, table: Table, frame: DataFrame) -> None:
        frame = frame.withMetadata(frame.columns[0], {FORMAT: FORMAT_VERSION})
        writer = frame.write.format("delta").mode("overwrite").option("overwriteSchema", "true")
        writer.save(str(self.root / table.name))
        # This run holds the folder's lock, so the last commit is its own.
        commits = (self.root / table.name / "_delta_log").glob("[0-9]" * 20 + ".json")
        self.versions[table.name] = max(int(path.stem) for path in commits)
        self._small.pop(table.name, None)

    def read_small(self, table: Table) -> pd.DataFrame:
        """For aggregates only: the rows come to the driver."""
        if table.name not in self._small:
            self._small[table.name] = self.read(table).toArrow().to_pandas()
        self.read_versions[table.name] = self.versions[table.name]
        return self._small[table.name]

    def read_results(self, names: Sequence[str]) -> dict[str, pd.DataFrame]:
        with ThreadPoolExecutor(THREADS) as pool:
            return dict(zip(names, pool.map(self.read_small, [ALL[name] for name in names]), strict=True))

    def write_small(self, table: Table, rows: pd.DataFrame) -> None:
        self.write(table, from_pandas(self.spark, rows, table.schema).coalesce(1))
        self._small[table.name] = rows.reindex(columns=table.names)

    def write_results(self, named: Mapping[str, pd.DataFrame]) -> None:
        with ThreadPoolExecutor(THREADS) as pool:
            list(pool.map(self.write_small, [ALL[name] for name in named], named.values()))
