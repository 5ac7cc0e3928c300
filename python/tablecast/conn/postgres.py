"""PostgreSQL."""

from dataclasses import dataclass
from typing import ClassVar

from tablecast.conn._sql import MergeCfg, SqlDestination, SqlSource

__all__ = ["MergeCfg", "PostgresDest", "PostgresSrc"]


@dataclass(frozen=True)
class PostgresSrc(SqlSource):
    """Reads one frame for each of `queries`, all from one snapshot."""

    connector: ClassVar[str] = "postgres:PostgresSrc"


@dataclass(frozen=True)
class PostgresDest(SqlDestination):
    """Writes one frame to each of `tables`, in one transaction and exactly once."""

    connector: ClassVar[str] = "postgres:PostgresDest"
