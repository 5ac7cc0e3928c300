"""Finds the values that a conversion would change, however deep in lists and structs they lie."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import polars as pl
from polars._typing import PolarsDataType

from tablecast._errors import FunctionError

# From plain values, their type and the type they are to have: which of them would change. None if none can.
LeafTest = Callable[[pl.Expr, PolarsDataType, PolarsDataType], pl.Expr | None]


def would_change(column: pl.LazyFrame, source: PolarsDataType, target: PolarsDataType, test: LeafTest) -> bool:
    """Of a frame of one column. Reads it only if the types leave a doubt."""
    changed = _in_any_leaf(pl.first(), source, target, test)
    return changed is not None and bool(column.select(changed.any()).collect(engine="streaming").item())


def fails_round_trip(value: pl.Expr, source: PolarsDataType, target: PolarsDataType) -> pl.Expr:
    return value.cast(target, strict=False).cast(source, strict=False).ne_missing(value)


def paired_leaves(given: Any, kept: Any) -> Iterator[tuple[Any, Any]]:
    """Each plain value of `kept`, which was made from Python values, after the one that it was made from."""
    if isinstance(kept, list):
        for pair in zip(given, kept, strict=False):
            yield from paired_leaves(*pair)
    elif isinstance(kept, dict) and isinstance(given, Mapping):
        for name, field in kept.items():
            yield from paired_leaves(given.get(name), field)
    elif kept is not None:
        yield given, kept


def check_fits_python(rows: pl.DataFrame) -> None:
    """Polars drops nanoseconds when it makes a datetime, a time or a timedelta."""
    for column in rows:
        if would_change(column.to_frame().lazy(), column.dtype, column.dtype, _has_nanoseconds):
            raise FunctionError(
                f"Column '{column.name}' has nanoseconds, which Python's own types cannot hold. "
                "Cast it to Int64, or to a coarser unit"
            )


def _has_nanoseconds(value: pl.Expr, source: PolarsDataType, _target: PolarsDataType) -> pl.Expr | None:
    counts_nanoseconds = source == pl.Time or getattr(source, "time_unit", None) == "ns"
    return value.to_physical() % 1000 != 0 if counts_nanoseconds else None


def _in_any_leaf(value: pl.Expr, source: PolarsDataType, target: PolarsDataType, test: LeafTest) -> pl.Expr | None:
    if isinstance(source, pl.List | pl.Array) and isinstance(target, pl.List | pl.Array):
        item = _in_any_leaf(pl.element(), source.inner, target.inner, test)
        return None if item is None else value.cast(pl.List(source.inner)).list.eval(item).list.any()
    if isinstance(source, pl.Struct) and isinstance(target, pl.Struct):
        kept = target.to_schema()
        fields = [
            _in_any_leaf(value.struct[index], field.dtype, kept[field.name], test)
            for index, field in enumerate(source.fields)
            if field.name in kept
        ]
        doubts = [field for field in fields if field is not None]
        return pl.any_horizontal(doubts) if doubts else None
    return test(value, source, target)
