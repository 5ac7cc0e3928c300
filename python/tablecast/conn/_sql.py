"""The options that every SQL source and destination shares."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl
from polars.datatypes import DataTypeClass

from tablecast._errors import kind_of
from tablecast.api._attributes import encode
from tablecast.conn._declaration import Destination, Source

Overrides = Mapping[str, pl.DataType | DataTypeClass]


@dataclass(frozen=True)
class MergeCfg:
    """How one table is merged: its key columns, and the column of ops (i, u, d, t). With none, each row is upserted."""

    on: Sequence[str]
    op_column: str | None = "op"


@dataclass(frozen=True)
class SqlSource(Source):
    queries: Sequence[str]
    transactional: bool = True
    schema_overrides: Overrides | Sequence[Overrides | None] | None = None
    initial_values: Mapping[str, Any] | None = None

    def _options(self) -> dict[str, Any]:
        # Initial values keep their types in the same way as the `ctx` values that succeed them.
        options = Source._options(dataclasses.replace(self, initial_values=None))
        if self.initial_values is None:
            return options
        if not isinstance(self.initial_values, Mapping):
            raise TypeError(f"'initial_values' must be a dict, not {kind_of(self.initial_values)}")
        return options | {"initial_values": {name: encode(value) for name, value in self.initial_values.items()}}


@dataclass(frozen=True)
class SqlDestination(Destination):
    tables: Sequence[str]
    if_table_exists: Literal["append", "replace", "merge", "sync"] = "append"
    transactional: bool = True
    schema_evolution: Literal["strict", "update"] = "strict"
    merge_cfg: Sequence[MergeCfg] | None = None
    keys: Mapping[str, Sequence[str]] | None = None
