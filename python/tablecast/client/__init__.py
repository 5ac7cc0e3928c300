"""A client for scripts and notebooks. See docs/client.md."""

from tablecast.client._client import Client
from tablecast.client._errors import (
    Conflict,
    Forbidden,
    Invalid,
    NotFound,
    PlanFailed,
    TablecastError,
    Unauthenticated,
    Unavailable,
    WaitTimeout,
)
from tablecast.client._records import Function, Log, Plan, Run, Table, Version

__all__ = [
    "Client",
    "Conflict",
    "Forbidden",
    "Function",
    "Invalid",
    "Log",
    "NotFound",
    "Plan",
    "PlanFailed",
    "Run",
    "Table",
    "TablecastError",
    "Unauthenticated",
    "Unavailable",
    "Version",
    "WaitTimeout",
]
