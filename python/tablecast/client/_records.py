"""What the server says of its tables, functions and plans. Tables and functions are named `collection/name`."""

from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any, Literal, Self

_TIMES = {"created", "updated", "opened", "started", "ended"}


@dataclass(frozen=True)
class _Record:
    @classmethod
    def _of(cls, reply: dict[str, Any]) -> Self:
        """Ignores the fields that a later server may add."""
        values = {each.name: reply[each.name] for each in fields(cls)}
        if "collection" in reply:
            values["name"] = f"{reply['collection']}/{reply['name']}"
        times = {name: datetime.fromisoformat(text) for name, text in values.items() if name in _TIMES and text}
        return cls(**values | times)


@dataclass(frozen=True)
class Table(_Record):
    name: str
    writer: str | None
    versions: int
    rows: int | None
    updated: datetime | None


@dataclass(frozen=True)
class Version(_Record):
    id: str
    number: int
    rows: int
    plan: str
    created: datetime


@dataclass(frozen=True)
class Function(_Record):
    name: str
    kind: str
    inputs: list[str]
    outputs: list[str]
    enabled: bool


@dataclass(frozen=True)
class Run(_Record):
    id: str
    function: str
    status: Literal["waiting", "running", "committed", "skipped", "failed", "blocked", "held", "canceled"]
    reason: str
    error: str | None
    traceback: str | None = field(repr=False)
    attempts: int
    rows: int | None
    started: datetime | None
    ended: datetime | None
    warnings: list[str] = field(default_factory=list)
    refresh: Literal["incremental", "full"] | None = None
    refresh_reason: str | None = None
    seconds: dict[str, float] | None = field(default=None, repr=False)
    peak_memory_bytes: int | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Plan(_Record):
    id: str
    status: Literal["running", "succeeded", "failed", "canceled"]
    function: str
    cause: str
    opened: datetime
    runs: list[Run]

    @classmethod
    def _of(cls, reply: dict[str, Any]) -> Self:
        return super()._of(reply | {"runs": [Run._of(run) for run in reply.get("runs", [])]})


@dataclass(frozen=True)
class Log(_Record):
    function: str
    attempt: int
    text: str
