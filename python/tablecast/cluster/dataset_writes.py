"""Writes a Ray Dataset in the attempt's staging folder, a file for each block, where the block is.

A task that Ray runs twice writes two files. Only the one in its accepted result is reported, and so committed.
"""

import pickle
from typing import Any

import polars as pl
import pyarrow as pa
import ray
from pyarrow import parquet

from tablecast._conversion import to_lazy
from tablecast._errors import FunctionError
from tablecast._parquet import write_parquet
from tablecast.cluster.bucket import Bucket
from tablecast.cluster.dataset_reads import arrow_table
from tablecast.cluster.node import scratch_folder
from tablecast.worker.channel import Message

Written = tuple[Message, Any]  # A part, and its Arrow schema.


def write_dataset(dataset: Any, bucket: Bucket) -> list[Message]:
    def write(block: pa.Table) -> pa.Table:
        return pa.table({"written": pa.array([pickle.dumps(_write(block, bucket))], pa.binary())})

    rows = dataset.map_batches(write, batch_size=None, batch_format="pyarrow").take_all()
    files = [pickle.loads(row["written"]) for row in rows]
    files = [(part, schema) for part, schema in files if schema.names]
    if not files:
        return _write_empty(dataset, bucket)
    schema = _common_schema([schema for _, schema in files])
    recast = ray.remote(_recast)
    redone = {part["file"]: recast.remote(part, schema, bucket) for part, own in files if own != schema}
    return [ray.get(redone[part["file"]]) if part["file"] in redone else part for part, _ in files]


def _write(block: pa.Table, bucket: Bucket) -> Written:
    with scratch_folder() as folder:
        write_parquet(to_lazy(block), str(file := folder / "block.parquet"))
        return bucket.upload(file), arrow_table(pl.DataFrame(schema=pl.read_parquet_schema(file))).schema


def _write_empty(dataset: Any, bucket: Bucket) -> list[Message]:
    schema = getattr(dataset.schema(), "base_schema", None)
    return [_write(schema.empty_table(), bucket)[0]] if isinstance(schema, pa.Schema) and schema.names else []


def _common_schema(schemas: list[Any]) -> Any:
    """Ray infers each block's types apart, so a column that is all null in one, or missing, has no type there."""
    try:
        return pa.unify_schemas(schemas, promote_options="default")
    except pa.ArrowException as error:
        raise FunctionError(f"The Dataset's blocks have different column types. {error}. Cast the column") from None


def _recast(part: Message, schema: Any, bucket: Bucket) -> Message:
    block = bucket.read(bucket.access["staging"] + part["file"], lambda source: parquet.ParquetFile(source).read())
    columns = [block[name] if name in block.column_names else pa.nulls(len(block)) for name in schema.names]
    return _write(pa.table(columns, names=schema.names).cast(schema), bucket)[0]
