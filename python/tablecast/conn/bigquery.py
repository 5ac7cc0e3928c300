"""Google BigQuery."""

from dataclasses import dataclass
from typing import ClassVar

from tablecast.conn._sql import MergeCfg, SqlDestination

__all__ = ["BigQueryDest", "MergeCfg"]


@dataclass(frozen=True)
class BigQueryDest(SqlDestination):
    """Writes one frame to each of `tables`, in one transaction and exactly once."""

    connector: ClassVar[str] = "bigquery:BigQueryDest"
