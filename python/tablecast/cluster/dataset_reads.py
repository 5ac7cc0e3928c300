"""A stored frame as a Ray Dataset. Its tasks read a few row groups each, straight from the bucket."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import polars as pl
import pyarrow as pa
import ray.data
from pyarrow import parquet
from ray.data.block import BlockMetadata

from tablecast._column_types import schema_from_json
from tablecast.cluster.bucket import Bucket
from tablecast.cluster.faults import MEBIBYTE
from tablecast.worker.channel import Message
from tablecast.worker.scans import deleted_rows

TASK_BYTES = 32 * MEBIBYTE  # Decompressed, but still encoded.
FOOTERS_AT_ONCE = 8


def arrow_table(frame: pl.DataFrame) -> pa.Table:
    """Without the view types, which Ray Data cannot sort or join."""
    return frame.to_arrow(compat_level=pl.CompatLevel.oldest())


def open_dataset(scan: Message, bucket: Bucket) -> Any:
    empty = arrow_table(pl.DataFrame(schema=schema_from_json(scan["schema"])))
    if not scan["rows"] or not scan["schema"]:
        return ray.data.from_arrow(empty)
    layers = scan["layers"]
    files = [(uri, layers[index + 1 :]) for index, layer in enumerate(layers) for uri in layer["added"]]
    with ThreadPoolExecutor(FOOTERS_AT_ONCE) as threads:
        footers = list(threads.map(lambda file: bucket.read(file[0], parquet.read_metadata), files))
    tasks = []
    places, first = deleted_rows(scan), 0
    for (uri, later), footer in zip(files, footers, strict=True):
        deletions = [(layer["keys"], deleted) for layer in later for deleted in layer["deleted"]]
        for groups in _shares(footer):
            rows = sum(footer.row_group(group).num_rows for group in groups)
            size = sum(footer.row_group(group).total_byte_size for group in groups)
            gone = places.filter(places.is_between(first, first + rows, closed="left")) - first
            first += rows
            facts = BlockMetadata(num_rows=None if deletions else rows - len(gone), size_bytes=size, exec_stats=None)
            read = _reader(bucket, uri, groups, deletions, gone, empty.schema)
            tasks.append(ray.data.ReadTask(read, facts, empty.schema))
    return ray.data.read_datasource(Table(tasks), override_num_blocks=len(tasks))


class Table(ray.data.Datasource):  # type: ignore[misc]
    def __init__(self, tasks: list[Any]) -> None:
        super().__init__()
        self._tasks = tasks

    def estimate_inmemory_data_size(self) -> int:
        return sum(task.metadata.size_bytes for task in self._tasks)

    def get_read_tasks(self, parallelism: int, *_: Any, **__: Any) -> list[Any]:
        return self._tasks


def _shares(footer: Any) -> Iterator[list[int]]:
    groups, size = [], 0
    for group in range(footer.num_row_groups):
        groups.append(group)
        size += footer.row_group(group).total_byte_size
        if size >= TASK_BYTES or group == footer.num_row_groups - 1:
            yield groups
            groups, size = [], 0


def _reader(
    bucket: Bucket, uri: str, groups: list[int], deletions: list[tuple[list[str], str]], places: pl.Series, schema: Any
) -> Any:
    def read() -> Iterator[pa.Table]:
        deleted = [(keys, _keys(_read(bucket, file, schema, keys), keys)) for keys, file in deletions]
        first = 0
        for group in groups:
            rows = _read(bucket, uri, schema, schema.names, group)
            own_places = pl.int_range(first, first + rows.num_rows, eager=True)
            first += rows.num_rows
            if len(places):
                rows = rows.filter((~own_places.is_in(places.implode())).to_arrow())
            for keys, gone in deleted:
                numbered = _keys(rows, keys).with_row_index("row")
                kept = numbered.join(gone, on=gone.columns, how="anti", nulls_equal=True, maintain_order="left")
                rows = rows.take(kept["row"].to_arrow())
            yield rows

    return read


def _read(bucket: Bucket, uri: str, schema: Any, names: Sequence[str], group: int | None = None) -> pa.Table:
    def decode(source: Any) -> pa.Table:
        file = parquet.ParquetFile(source, pre_buffer=True)
        return file.read(names) if group is None else file.read_row_group(group, names)

    return bucket.read(uri, decode).select(names).cast(pa.schema(map(schema.field, names)))


def _keys(rows: pa.Table, keys: Sequence[str]) -> pl.DataFrame:
    """Under plain names, since Polars takes some for patterns."""
    return pl.DataFrame({f"c{index}": pl.Series(rows[key]) for index, key in enumerate(keys)})
