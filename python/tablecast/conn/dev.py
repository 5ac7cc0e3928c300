"""A source and a destination for trying things out. They need no connection."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import polars as pl

from tablecast._conversion import TABLE_KINDS, is_table_class, to_lazy
from tablecast._errors import kind_of
from tablecast._parquet import write_parquet
from tablecast.conn._declaration import Destination, Source

__all__ = ["Data", "DataGenSrc", "TrashDest"]


@dataclass(frozen=True, eq=False)
class Data:
    """One slot of a `DataGenSrc`: all of `df` on every run, or with `chunk_size` its next rows."""

    df: Any
    chunk_size: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.df, Mapping) and not is_table_class(type(self.df)):
            raise TypeError(f"Data needs a dict of columns, {TABLE_KINDS}, not {kind_of(self.df)}")
        if self.chunk_size is not None and type(self.chunk_size) is not int:
            raise TypeError(f"'chunk_size' must be a whole number, not {kind_of(self.chunk_size)}")

    def _options(self) -> dict[str, Any]:
        parquet = io.BytesIO()
        write_parquet(pl.LazyFrame(dict(self.df)) if isinstance(self.df, Mapping) else to_lazy(self.df), parquet)
        return {"parquet": base64.b64encode(parquet.getvalue()).decode(), "chunk_size": self.chunk_size}


@dataclass(frozen=True)
class DataGenSrc(Source):
    """Publishes frames that the function's own file holds. Each `Data` is a slot."""

    connector: ClassVar[str] = "dev:DataGenSrc"
    data: Sequence[Data]

    def __post_init__(self) -> None:
        if not isinstance(self.data, list | tuple) or not all(isinstance(item, Data) for item in self.data):
            raise TypeError("'data' must be a list of Data, such as [Data(frame)]")

    def _options(self) -> dict[str, Any]:
        return {"data": [item._options() for item in self.data]}


@dataclass(frozen=True)
class TrashDest(Destination):
    """Takes one frame and discards it."""

    connector: ClassVar[str] = "dev:TrashDest"
