"""Turns any kind of table into a Polars frame. Imports pandas and Arrow only if the caller already has."""

import sys
from typing import Any

import polars as pl

from tablecast._errors import kind_of

TABLE_KINDS = "a TableFrame or a Polars, pandas or Arrow table"


def is_table_class(kind: type) -> bool:
    return issubclass(kind, (pl.LazyFrame, pl.DataFrame, *_foreign_classes()))


def is_foreign_table(value: object) -> bool:
    return isinstance(value, _foreign_classes())


def to_lazy(table: Any) -> pl.LazyFrame:
    if isinstance(table, pl.LazyFrame | pl.DataFrame):
        return table.lazy()
    if not is_foreign_table(table):
        raise TypeError(f"Expected {TABLE_KINDS}, not {kind_of(table)}")
    from tablecast._arrow import from_foreign_table

    return from_foreign_table(table).lazy()


def _foreign_classes() -> tuple[type, ...]:
    classes = []
    if pandas := sys.modules.get("pandas"):
        classes += [pandas.DataFrame]
    if pyarrow := sys.modules.get("pyarrow"):
        classes += [pyarrow.Table, pyarrow.RecordBatch, pyarrow.RecordBatchReader]
    return tuple(classes)
