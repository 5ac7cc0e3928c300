"""A result as the SQL API gives it: each value is text or null."""

import datetime

import pyarrow as pa


def column_form(kind):
    """Its `rowType` entry, and how a value is written."""
    if pa.types.is_boolean(kind):
        return {"type": "boolean"}, lambda value: str(value).lower()
    if pa.types.is_integer(kind) or pa.types.is_decimal(kind):
        return {
            "type": "fixed",
            "scale": getattr(kind, "scale", 0),
        }, lambda value: f"{value:{'d' if isinstance(value, int) else 'f'}}"
    if pa.types.is_floating(kind):
        return {"type": "real"}, lambda value: f"{value:.15g}"  # Snowflake promises no more digits.
    if pa.types.is_binary(kind):
        return {"type": "binary"}, lambda value: value.hex().upper()
    if pa.types.is_date(kind):
        return {"type": "date"}, lambda value: str((value - datetime.date(1970, 1, 1)).days)
    if pa.types.is_timestamp(kind):
        return {"type": "timestamp_ltz"}, lambda value: f"{value.replace(tzinfo=datetime.UTC).timestamp():.6f}000"
    return {"type": "text"}, str


def encoded(table):
    forms = [column_form(field.type) for field in table.schema]
    columns = [
        [None if value is None else write(value) for value in column.to_pylist()]
        for (_, write), column in zip(forms, table.columns, strict=True)
    ]
    row_type = [{"name": name} | form for name, (form, _) in zip(table.column_names, forms, strict=True)]
    return row_type, list(zip(*columns, strict=True))
