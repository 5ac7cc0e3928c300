"""PostgreSQL."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

from tablecast.conn._declaration import StreamSource
from tablecast.conn._sql import Cursor, MergeCfg, Overrides, SqlDestination, SqlSource

__all__ = ["Cursor", "MergeCfg", "PostgresCdcStreamSrc", "PostgresDest", "PostgresSrc"]


@dataclass(frozen=True)
class PostgresSrc(SqlSource):
    """Reads one frame for each of `queries`, all from one snapshot."""

    connector: ClassVar[str] = "postgres:PostgresSrc"


@dataclass(frozen=True)
class PostgresCdcStreamSrc(StreamSource):
    """Follows `tables` by logical replication. Each gives its changed rows, or with `mirror` its current contents."""

    connector: ClassVar[str] = "postgres:PostgresCdcStreamSrc"
    tables: Sequence[str]
    replication_slot: str
    start_from: Literal["full", "head", "tail"]
    publication_name: str | None = None
    mirror: bool = False
    schema_overrides: Mapping[str, Overrides] | None = None
    exclude_columns: Mapping[str, Sequence[str]] | None = None


@dataclass(frozen=True)
class PostgresDest(SqlDestination):
    """Writes one frame to each of `tables`, in one transaction and exactly once."""

    connector: ClassVar[str] = "postgres:PostgresDest"
