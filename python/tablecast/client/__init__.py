"""A client for scripts and notebooks. See docs/client.md."""

from tablecast.client._client import Client
from tablecast.client._errors import (
    Conflict,
    Forbidden,
    Invalid,
    NotFound,
    PausedWarning,
    PlanFailed,
    RunWarning,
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
    "PausedWarning",
    "Plan",
    "PlanFailed",
    "Run",
    "RunWarning",
    "Table",
    "TablecastError",
    "Unauthenticated",
    "Unavailable",
    "Version",
    "WaitTimeout",
]
