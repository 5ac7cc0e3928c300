"""Hands Arrow and pandas data to Polars with no value changed.

Left alone, Polars reads the time 24:00 as null, wraps timestamps in seconds around, forgets that a UUID is one, and
panics on wide decimals and on most fixed offsets. The types chosen here are those that the server gives such columns.
"""

from datetime import UTC, date, datetime, time, timedelta
from typing import Any

import polars as pl
import pyarrow as pa
from pyarrow import types

from tablecast._column_types import DECIMAL_DIGITS
from tablecast._errors import FunctionError
from tablecast._exactness import paired_leaves

_UNITS_PER_DAY = {"s": 86_400, "ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}


def from_foreign_table(table: Any) -> pl.DataFrame:
    if isinstance(table, pa.RecordBatchReader):
        table = table.read_all()
    elif not isinstance(table, pa.Table | pa.RecordBatch):
        table = _from_pandas(table)
    names = table.schema.names
    if len(set(names)) < len(names):
        raise FunctionError(f"Two columns are named '{max(names, key=names.count)}'")
    return pl.DataFrame({name: from_array(name, column) for name, column in zip(names, table.columns, strict=True)})


def from_array(name: str, column: pa.Array | pa.ChunkedArray) -> pl.Series:
    try:
        if isinstance(column.type, pa.UuidType):
            return pl.Series(name, [value and str(value) for value in column.to_pylist()], pl.String)
        column = column.cast(_exact_type(column.type))
        for chunk in column.chunks if isinstance(column, pa.ChunkedArray) else [column]:
            _check_times(chunk)
    except (FunctionError, pa.ArrowException) as error:
        raise FunctionError(f"Column '{name}': {error}") from None
    return pl.Series(name, column)


def _from_pandas(frame: Any) -> pa.Table:
    # A named index, such as the keys of a groupby, is data. An unnamed one only numbers the rows.
    if levels := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(level=levels)
    columns = []
    for name, values in frame.items():
        try:
            columns.append(pa.array(values, from_pandas=True))
            if values.dtype == object and _has_times(columns[-1].type):
                _check_times_kept(values, columns[-1].to_pylist())
        except (FunctionError, pa.ArrowException, OverflowError) as error:
            raise FunctionError(f"Column '{name}': {error}") from None
    return pa.table(columns, names=[str(name) for name in frame.columns])


def _has_times(kind: pa.DataType) -> bool:
    return types.is_temporal(kind) or any(_has_times(kind.field(index).type) for index in range(kind.num_fields))


def _check_times_kept(values: Any, converted: list[Any]) -> None:
    """Among Python objects, Arrow bends all times to the kind of the first: a datetime to a date, say."""
    for given, kept in paired_leaves(values, converted):
        if isinstance(kept, date | time | timedelta) and _comparable(given) != _comparable(kept):
            raise FunctionError(f"{given!r} would become {kept!r}. Give the column one type, such as datetime64[ns]")


def _comparable(value: Any) -> Any:
    """Python finds no date equal to its midnight, and no time in a repeated hour equal to one in another zone."""
    if isinstance(value, datetime):
        return value if value.utcoffset() is None else value.astimezone(UTC)
    return datetime.combine(value, time()) if isinstance(value, date) else value


def _exact_type(kind: pa.DataType) -> pa.DataType:
    if types.is_decimal(kind):
        fits = 0 <= kind.scale <= kind.precision <= DECIMAL_DIGITS
        return pa.decimal128(kind.precision, kind.scale) if fits else pa.large_string()
    if types.is_timestamp(kind):
        is_offset = kind.tz is not None and kind.tz.startswith(("+", "-"))
        return pa.timestamp("ms" if kind.unit == "s" else kind.unit, "UTC" if is_offset or kind.tz == "Z" else kind.tz)
    if kind == pa.duration("s"):
        return pa.duration("ms")
    if types.is_date64(kind):
        return pa.date32()
    if types.is_dictionary(kind):
        return _exact_type(kind.value_type)
    if types.is_map(kind):
        return pa.large_list(pa.struct({"key": _exact_type(kind.key_type), "value": _exact_type(kind.item_type)}))
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        return pa.large_list(_exact_type(kind.value_type))
    if types.is_struct(kind):
        return pa.struct([(field.name, _exact_type(field.type)) for field in kind])
    if isinstance(kind, pa.JsonType):
        return kind.storage_type
    is_encoded = isinstance(kind, pa.BaseExtensionType) or types.is_run_end_encoded(kind)
    if is_encoded or types.is_nested(kind) or types.is_interval(kind):
        raise FunctionError(f"a table cannot hold the type {kind}. Cast or drop the column")
    return kind


def _check_times(array: pa.Array) -> None:
    if types.is_struct(array.type):
        for field in array.flatten():
            _check_times(field)
    elif types.is_large_list(array.type):
        _check_times(array.flatten())
    elif types.is_time(array.type):
        units = pl.Series(array.view(pa.int32() if types.is_time32(array.type) else pa.int64()))
        if not units.is_between(0, _UNITS_PER_DAY[array.type.unit], closed="left").all():
            raise FunctionError("a time must be from 00:00 to before 24:00. Use a duration for others")
