"""Whichever database the collection's connection names."""

from dataclasses import dataclass
from typing import ClassVar

from tablecast.conn._sql import MergeCfg, SqlDestination

__all__ = ["MergeCfg", "SQLDest"]


@dataclass(frozen=True)
class SQLDest(SqlDestination):
    """As `SQLiteDest`, `MySQLDest` or `PostgresDest`, so that changing the connection is all it takes to switch."""

    connector: ClassVar[str] = "sql:SQLDest"
