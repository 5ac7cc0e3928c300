"""Databricks."""

from dataclasses import dataclass
from typing import ClassVar

from tablecast.conn._sql import MergeCfg, SqlDestination

__all__ = ["DatabricksDest", "MergeCfg"]


@dataclass(frozen=True)
class DatabricksDest(SqlDestination):
    """Writes one frame to each of `tables`, exactly once. Each table commits by itself."""

    connector: ClassVar[str] = "databricks:DatabricksDest"
    transactional: bool = False
