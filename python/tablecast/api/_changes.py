"""Results that change a table, where a frame would replace it."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from tablecast._conversion import TABLE_KINDS, is_foreign_table, to_lazy
from tablecast._errors import kind_of
from tablecast.api._arguments import check_text, text_list
from tablecast.tableframe import TableFrame

_USUAL_OP = "_op"
_CAPTURED = "@td.cdc."
_CAPTURED_OP = f"{_CAPTURED}meta.op"


@dataclass(frozen=True, eq=False)
class Changes:
    """What `append`, `upsert` and `apply_changes` give."""

    kind: Literal["append", "upsert", "apply_changes"]
    frame: Any
    op: str = _USUAL_OP

    def apply_to(self, frame: Any, keys: Sequence[str] = ()) -> TableFrame:
        """For tests: the rows of a table that was `frame`, or that had no version if that is None, after this."""
        keys = text_list("keys", keys)
        if not keys and self.kind != "append":
            raise ValueError(f"tc.{self.kind} needs the table's keys")
        rows = to_lazy(self.frame).collect()
        table = None if frame is None else to_lazy(frame).collect()
        touched = rows
        if self.kind == "apply_changes":
            touched, rows, is_emptied = self._last_changes(rows, keys)
            table = None if is_emptied else table
        _check_keys(rows, keys)
        if table is not None:
            if odd := set(table.columns) ^ set(rows.columns):
                raise ValueError(f"Column '{min(odd)}' is not in both the table and the new rows")
            if self.kind != "append":
                table = table.join(touched, on=keys, how="anti", maintain_order="left")
            rows = pl.concat([table, rows], how="diagonal_relaxed")
            _check_keys(rows, keys)
        return TableFrame.from_polars(rows.lazy())

    def _last_changes(self, changes: pl.DataFrame, keys: list[str]) -> tuple[pl.DataFrame, pl.DataFrame, bool]:
        """The changes after the last `t`, the rows that those leave, and whether there was a `t`."""
        is_captured = self.op == _USUAL_OP and self.op not in changes.columns and _CAPTURED_OP in changes.columns
        op = _CAPTURED_OP if is_captured else self.op
        ops = [str(each).lower() for each in changes.get_column(op)]
        for number, each in enumerate(ops, start=1):
            if each not in ("i", "u", "d", "t"):
                raise ValueError(f"Column '{op}', row {number}: an op is i, u, d or t, not '{each}'")
        first = max((number for number, each in enumerate(ops, start=1) if each == "t"), default=0)
        changes = changes.slice(first)
        _refuse_nulls(changes, keys)
        last = changes.unique(keys, keep="last", maintain_order=True)
        written = last.filter(last.get_column(op).cast(pl.String).str.to_lowercase() != "d")
        return (
            changes,
            written[[name for name in last.columns if name != op and not name.startswith(_CAPTURED)]],
            first > 0,
        )


def _refuse_nulls(rows: pl.DataFrame, keys: list[str]) -> None:
    for key in keys:
        if rows.get_column(key).has_nulls():
            raise ValueError(f"Column '{key}': a key cannot be null")


def _check_keys(rows: pl.DataFrame, keys: list[str]) -> None:
    _refuse_nulls(rows, keys)
    if keys and rows[keys].is_duplicated().any():
        raise ValueError(f"Two rows have the same {', '.join(keys)}")


def _checked(frame: Any) -> Any:
    if not isinstance(frame, pl.LazyFrame | pl.DataFrame) and not is_foreign_table(frame) and not _is_dataset(frame):
        raise TypeError(f"Expected {TABLE_KINDS}, not {kind_of(frame)}")
    return frame


def _is_dataset(value: object) -> bool:
    return "ray.data" in sys.modules and isinstance(value, sys.modules["ray.data"].Dataset)


def append(frame: Any) -> Changes:
    """Return this, and the table gains these rows."""
    return Changes("append", _checked(frame))


def upsert(frame: Any) -> Changes:
    """Return this, and the table has these rows in place of those with their keys."""
    return Changes("upsert", _checked(frame))


def apply_changes(frame: Any, op: str = _USUAL_OP) -> Changes:
    """Return this, and the table takes each row in turn as its `op` column says: i, u, d or t."""
    check_text("op", op)
    return Changes("apply_changes", _checked(frame), op)
