"""The values of `trigger_by`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from tablecast._errors import kind_of
from tablecast.api._arguments import check_text, text_list


@dataclass(frozen=True)
class CronTrigger:
    """Runs the function on a schedule: five cron fields, a name such as `@daily`, or `@every 30s`."""

    mask: str
    timezone: str = "UTC"

    def __post_init__(self) -> None:
        check_text("mask", self.mask)
        check_text("timezone", self.timezone)


@dataclass(frozen=True)
class TablesTrigger:
    """Runs the function when one of exactly these tables gets a new version."""

    tables: Sequence[str]
    on: Literal["commit", "change"] = "commit"

    def __post_init__(self) -> None:
        text_list("tables", self.tables)
        check_text("on", self.on)


@dataclass(frozen=True, kw_only=True)
class AllTablesTrigger:
    """Runs the function when any of its inputs gets a new version."""

    on: Literal["commit", "change"] = "commit"

    def __post_init__(self) -> None:
        check_text("on", self.on)


Trigger = CronTrigger | TablesTrigger | AllTablesTrigger | Sequence[str] | None


def trigger_to_json(trigger: Trigger) -> dict[str, Any] | None:
    match trigger:
        case None:
            return None
        case CronTrigger():
            return {"type": "cron", "mask": trigger.mask, "timezone": trigger.timezone}
        case AllTablesTrigger():
            return {"type": "inputs", "on": trigger.on}
        case TablesTrigger():
            return {"type": "tables", "tables": list(trigger.tables), "on": trigger.on}
        case str() if trigger.startswith("@") or " " in trigger:
            raise TypeError(f"'trigger_by' cannot be a string. For a schedule, write CronTrigger({trigger!r})")
        case str() | list() | tuple():
            return trigger_to_json(TablesTrigger(text_list("trigger_by", trigger)))
    raise TypeError(
        "'trigger_by' must be a list of tables, TablesTrigger(...), AllTablesTrigger() or CronTrigger(...), "
        f"not {kind_of(trigger)}"
    )
