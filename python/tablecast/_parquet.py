"""Reads and writes frames as Parquet, in the store's column types."""

from collections.abc import Mapping, Sequence
from typing import IO

import polars as pl
from polars._typing import PolarsDataType

from tablecast._column_types import stored_type
from tablecast._errors import FunctionError

# Fixed, because otherwise a file's bytes depend on how its rows happened to be chunked.
ROW_GROUP_ROWS = 122_880


def scan_files(paths: Sequence[str], schema: Mapping[str, pl.DataType]) -> pl.LazyFrame:
    if not paths or not schema:
        return pl.LazyFrame(schema=schema)
    return pl.scan_parquet(
        list(paths),
        schema=schema,
        extra_columns="ignore",
        glob=False,
        hive_partitioning=False,
        credential_provider=None,
    )


def write_parquet(frame: pl.LazyFrame, target: str | IO[bytes]) -> None:
    # Streaming is as quick as collecting even for 100 rows, and it is safe when a small input explodes in a join.
    in_stored_types(frame).sink_parquet(target, row_group_size=ROW_GROUP_ROWS, credential_provider=None)


def in_stored_types(frame: pl.LazyFrame) -> pl.LazyFrame:
    casts = []
    for index, (name, dtype) in enumerate(frame.collect_schema().items()):
        try:
            stored = stored_type(dtype)
        except TypeError as error:
            raise FunctionError(f"Column '{name}': {error}. Cast or drop the column") from None
        if stored != dtype:
            # By position, since Polars takes some names for patterns.
            casts.append(pl.nth(index).cast(_with_stored_leaves(dtype), strict=True).cast(stored, strict=True))
    return frame.with_columns(casts) if casts else frame


def _with_stored_leaves(dtype: PolarsDataType) -> pl.DataType:
    """Arrays stay arrays. Cast to a list of strings in one step, an array of categories gives their numbers."""
    match dtype:
        case pl.Array():
            return pl.Array(_with_stored_leaves(dtype.inner), dtype.size)
        case pl.List():
            return pl.List(_with_stored_leaves(dtype.inner))
        case pl.Struct():
            return pl.Struct({field.name: _with_stored_leaves(field.dtype) for field in dtype.fields})
    return stored_type(dtype)
