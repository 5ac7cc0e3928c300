"""What is known of a frame without computing it: how many rows it is made from, and which files hold them."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import polars as pl

from tablecast._parquet import ROW_GROUP_ROWS

Frame = TypeVar("Frame", bound=pl.LazyFrame)


class Extent(NamedTuple):
    plan: object  # It holds for this plan alone, whatever becomes of the wrapper.
    rows: int  # Of the inputs that it is made from. It has no more, unless an expression generates or explodes some.
    files: Sequence[str] | None  # If the frame is just these, in order.


def with_extent(frame: Frame, rows: int, files: Sequence[str] | None = None) -> Frame:
    vars(frame)["_extent"] = Extent(frame._ldf, rows, files)
    return frame


def extent_of(frame: pl.LazyFrame) -> Extent | None:
    extent: Extent | None = vars(frame).get("_extent")
    return extent if extent and extent.plan is frame._ldf else None


def made_from(source: pl.LazyFrame, frame: Frame) -> Frame:
    """`frame`, which was made from `source` alone."""
    extent = extent_of(source)
    return with_extent(frame, extent.rows) if extent and frame is not source else frame


def rewrapped(frame: pl.LazyFrame, kind: type[pl.LazyFrame] = pl.LazyFrame) -> pl.LazyFrame:
    """Another wrapper of the same plan."""
    other = kind._from_pyldf(frame._ldf)
    vars(other)["_extent"] = extent_of(frame)
    return other


def rows_if_small(frame: pl.LazyFrame) -> int | None:
    """Its rows, if they are no more than writing it would hold at once."""
    extent = extent_of(frame)
    return extent.rows if extent and extent.rows <= ROW_GROUP_ROWS else None
