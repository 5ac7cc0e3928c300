"""A run's input frames, in the shapes that its function asks for."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from tablecast._errors import FunctionError
from tablecast.tableframe import TableFrame, concat
from tablecast.tableframe._pieces import plan_of
from tablecast.worker.annotations import Wants
from tablecast.worker.scans import has_deleted_keys, open_scan

Argument = int | list[int | None] | None


class Inputs:
    def __init__(self, scans: Sequence[Mapping[str, Any]]) -> None:
        self._scans = scans
        # Functions get other wrappers of these plans, so these stay as they are and keep their ids in use.
        self._frames = [open_scan(scan) for scan in scans]
        self._scan_of_plan = {id(plan_of(frame)): index for index, frame in enumerate(self._frames)}

    def argument(self, parameter: str, wants: Wants, given: Argument) -> TableFrame | list[TableFrame | None] | None:
        if isinstance(given, list):
            frames = [self._frame(index) for index in given]
            return _stacked(parameter, frames) if wants is Wants.FRAME else frames
        if wants is Wants.LIST:
            return [] if given is None else [self._frame(given)]
        return self._frame(given)

    def reusable_scan(self, frame: pl.LazyFrame, *, is_first: bool) -> int | None:
        """The index of this run's scan that `frame` is, if a result may refer to it in that position."""
        index = self._scan_of_plan.get(id(plan_of(frame)))
        # A scan's deleted keys would also remove rows of the parts before it.
        return None if index is None or (not is_first and has_deleted_keys(self._scans[index])) else index

    def _frame(self, index: int | None) -> TableFrame | None:
        return None if index is None else TableFrame.from_polars(self._frames[index])


def _stacked(parameter: str, given: Sequence[TableFrame | None]) -> TableFrame | None:
    """Versions of a table may differ in schema. Columns match by name, and types widen if no value changes."""
    frames = [frame for frame in given if frame is not None]
    schemas = [frame.schema for frame in frames]
    if all(schema == schemas[0] for schema in schemas):
        return concat(frames)
    whole = concat(frames, how="diagonal_relaxed")
    assert whole is not None
    widened = whole.schema
    for frame, schema in zip(frames, schemas, strict=True):
        for index, (name, dtype) in enumerate(schema.items()):
            if not _widens_exactly(frame.select(pl.nth(index).alias("value")), dtype, widened[name]):
                raise FunctionError(
                    f"The frames of '{parameter}' cannot be concatenated: column '{name}' has {dtype} values that "
                    f"{widened[name]} would change. Annotate '{parameter}' as TableFramesSpec, and cast each frame"
                )
    return whole


def _widens_exactly(column: pl.LazyFrame, narrow: pl.DataType, wide: pl.DataType) -> bool:
    if narrow in (wide, pl.Null) or wide == pl.String:
        return True
    if narrow.is_temporal() != wide.is_temporal():
        return False  # A date would survive the trip to a number and back, but not as a date.
    value = pl.col("value")
    is_changed = value.cast(wide, strict=False).cast(narrow, strict=False).ne_missing(value)
    return not column.select(is_changed.any()).collect(engine="streaming").item()
