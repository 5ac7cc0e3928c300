"""SQLite files."""

from dataclasses import dataclass
from typing import ClassVar

from tablecast.conn._sql import Cursor, MergeCfg, SqlDestination, SqlSource

__all__ = ["Cursor", "MergeCfg", "SQLiteDest", "SQLiteSrc"]


@dataclass(frozen=True)
class SQLiteSrc(SqlSource):
    """Reads one frame for each of `queries`, all from one snapshot."""

    connector: ClassVar[str] = "sqlite:SQLiteSrc"


@dataclass(frozen=True)
class SQLiteDest(SqlDestination):
    """Writes one frame to each of `tables`, in one transaction and exactly once."""

    connector: ClassVar[str] = "sqlite:SQLiteDest"
