"""MySQL and MariaDB."""

from dataclasses import dataclass
from typing import ClassVar

from tablecast.conn._sql import MergeCfg, SqlDestination, SqlSource

__all__ = ["MergeCfg", "MySQLDest", "MySQLSrc"]


@dataclass(frozen=True)
class MySQLSrc(SqlSource):
    """Reads one frame for each of `queries`, all from one snapshot."""

    connector: ClassVar[str] = "mysql:MySQLSrc"


@dataclass(frozen=True)
class MySQLDest(SqlDestination):
    """Writes one frame to each of `tables`, in one transaction and exactly once."""

    connector: ClassVar[str] = "mysql:MySQLDest"
