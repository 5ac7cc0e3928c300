"""Publish/subscribe for tables. `import tablecast as tc` offers the everyday names."""

from tablecast.api import (
    AllTablesTrigger,
    CronTrigger,
    TableFrameSpec,
    TableFramesSpec,
    TablesTrigger,
    TransactionCtx,
    TrxCtx,
    publisher,
    stream_publisher,
    subscriber,
    transformer,
)
from tablecast.tableframe import TableFrame, col, concat, lit, when

__all__ = [
    "AllTablesTrigger",
    "CronTrigger",
    "TableFrame",
    "TableFrameSpec",
    "TableFramesSpec",
    "TablesTrigger",
    "TransactionCtx",
    "TrxCtx",
    "col",
    "concat",
    "lit",
    "publisher",
    "stream_publisher",
    "subscriber",
    "transformer",
    "when",
]
