"""The store's closed list of column types, and their JSON form (docs/worker-protocol.md)."""

from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl
from polars.datatypes import DataTypeClass

DECIMAL_DIGITS = 38

_PLAIN: dict[str, pl.DataType] = {
    "null": pl.Null(),
    "boolean": pl.Boolean(),
    "int8": pl.Int8(),
    "int16": pl.Int16(),
    "int32": pl.Int32(),
    "int64": pl.Int64(),
    "uint8": pl.UInt8(),
    "uint16": pl.UInt16(),
    "uint32": pl.UInt32(),
    "uint64": pl.UInt64(),
    "float32": pl.Float32(),
    "float64": pl.Float64(),
    "string": pl.String(),
    "binary": pl.Binary(),
    "date": pl.Date(),
    "time": pl.Time(),
}
_PLAIN_NAMES = {type(dtype): name for name, dtype in _PLAIN.items()}


def stored_type(dtype: pl.DataType | DataTypeClass) -> pl.DataType:
    """The type that keeps `dtype`'s values exactly in the store. Raises TypeError if there is none."""
    if isinstance(dtype, DataTypeClass):
        if dtype.is_nested():
            raise TypeError(f"the type {dtype} needs the types of its contents")
        return pl.String() if dtype == pl.Enum else stored_type(dtype())
    if type(dtype) in _PLAIN_NAMES:
        return dtype
    match dtype:
        case pl.Decimal() | pl.Datetime() | pl.Duration():
            return dtype
        case pl.Categorical() | pl.Enum():
            return pl.String()
        case pl.Int128() | pl.UInt128():
            return pl.Decimal(DECIMAL_DIGITS, 0)
        case pl.Float16():
            return pl.Float32()
        case pl.List() | pl.Array():
            return pl.List(stored_type(dtype.inner))
        case pl.Struct() if dtype.fields:
            return pl.Struct({field.name: stored_type(field.dtype) for field in dtype.fields})
    raise TypeError(f"a table cannot hold the type {dtype}")


def type_to_json(dtype: pl.DataType | DataTypeClass) -> dict[str, Any]:
    match stored := stored_type(dtype):
        case pl.Decimal():
            return {"type": "decimal", "precision": stored.precision or DECIMAL_DIGITS, "scale": stored.scale}
        case pl.Datetime():
            zone = {"zone": stored.time_zone} if stored.time_zone else {}
            return {"type": "timestamp", "unit": stored.time_unit, **zone}
        case pl.Duration():
            return {"type": "duration", "unit": stored.time_unit}
        case pl.List():
            return {"type": "list", "item": type_to_json(stored.inner)}
        case pl.Struct():
            return {"type": "struct", "fields": [{"name": f.name, **type_to_json(f.dtype)} for f in stored.fields]}
    return {"type": _PLAIN_NAMES[type(stored)]}


def type_from_json(json: Mapping[str, Any]) -> pl.DataType:
    match json["type"]:
        case "decimal":
            return pl.Decimal(json["precision"], json["scale"])
        case "timestamp":
            return pl.Datetime(json["unit"], json.get("zone"))
        case "duration":
            return pl.Duration(json["unit"])
        case "list":
            return pl.List(type_from_json(json["item"]))
        case "struct":
            return pl.Struct(schema_from_json(json["fields"]))
    return _PLAIN[json["type"]]


def schema_from_json(columns: Iterable[Mapping[str, Any]]) -> dict[str, pl.DataType]:
    return {column["name"]: type_from_json(column) for column in columns}
