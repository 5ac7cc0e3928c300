"""Publish/subscribe for tables. `import tablecast as tc` offers the everyday names."""

from typing import TYPE_CHECKING

from tablecast.api import (
    AllTablesTrigger,
    Changes,
    CronTrigger,
    TableFrameSpec,
    TableFramesSpec,
    TablesTrigger,
    TransactionCtx,
    TrxCtx,
    append,
    apply_changes,
    publisher,
    stream_publisher,
    subscriber,
    transformer,
    upsert,
)
from tablecast.tableframe import TableFrame, col, concat, lit, when

if TYPE_CHECKING:
    from tablecast.client import Client as Client
else:

    def __getattr__(name: str) -> object:
        """Imports the client on first use, so that workers never pay for it. That is also why `__all__` lacks it."""
        if name != "Client":
            raise AttributeError(f"module 'tablecast' has no attribute '{name}'")
        from tablecast.client import Client

        return Client


__all__ = [
    "AllTablesTrigger",
    "Changes",
    "CronTrigger",
    "TableFrame",
    "TableFrameSpec",
    "TableFramesSpec",
    "TablesTrigger",
    "TransactionCtx",
    "TrxCtx",
    "append",
    "apply_changes",
    "col",
    "concat",
    "lit",
    "publisher",
    "stream_publisher",
    "subscriber",
    "transformer",
    "upsert",
    "when",
]
