"""Remembers which frames a `concat` stacked, so that the worker need not rewrite those that are stored already.

A frame is a wrapper around an immutable plan, `_ldf`. Everything here goes by the identity of that plan rather than
by a flag on the wrapper, so no copy, pickle or change in place can make a changed frame pass for an untouched one.
"""

from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

from tablecast.tableframe._extent import rewrapped


class _Stack(NamedTuple):
    plan: object
    pieces: tuple[pl.LazyFrame, ...]


def plan_of(frame: pl.LazyFrame) -> object:
    return frame._ldf


def record_pieces(whole: pl.LazyFrame, frames: Iterable[pl.LazyFrame]) -> None:
    pieces = tuple(rewrapped(piece) for frame in frames for piece in pieces_of(frame))
    vars(whole)["_stack"] = _Stack(plan_of(whole), pieces)


def pieces_of(frame: pl.LazyFrame) -> tuple[pl.LazyFrame, ...]:
    """Frames whose rows, in order, are those of `frame`, provided that they all have its schema."""
    stack: _Stack | None = vars(frame).get("_stack")
    return stack.pieces if stack and stack.plan is plan_of(frame) else (frame,)
