"""Runs a function of one whole table many times over Spark, without the table visiting the driver."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from threadpoolctl import threadpool_limits

Part = TypeVar("Part")
Result = TypeVar("Result")


def fan_out(rows: DataFrame, work: Callable[[pd.DataFrame, Part], Result], parts: Sequence[Part]) -> list[Result]:
    """`work(all the rows, part)` in one single-threaded task per part; nothing where there are no rows.

    The rows arrive in no fixed order. Results reach the driver, so they must be aggregates or models.
    """

    def pack(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:  # one value per batch is far cheaper to copy and shuffle than its rows
            sink = pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, batch.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as stream:
                stream.write(batch)
            yield pa.record_batch({"chunk": [sink.getvalue().to_pybytes()]})

    def run(chunks: pa.Table) -> pa.Table:
        place = chunks["place"][0].as_py()
        whole = pa.concat_tables(pa.ipc.open_stream(chunk.as_buffer()).read_all() for chunk in chunks["chunk"])
        with threadpool_limits(1):
            return pa.table({"place": [place], "result": [pickle.dumps(work(whole.to_pandas(), parts[place]))]})

    done = (
        rows.mapInArrow(pack, "chunk binary")  # type: ignore[arg-type]
        .withColumn("place", F.explode(F.sequence(F.lit(0), F.lit(len(parts) - 1))))
        .repartitionById(len(parts), "place")
        .groupBy("place")
        .applyInArrow(run, "place bigint, result binary")
        .collect()
    )
    return [pickle.loads(row.result) for row in sorted(done)]
