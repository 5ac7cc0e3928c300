"""Polars stacks decimals in the first frame's type, and silently rounds the others. So they get one type first."""

from collections.abc import Sequence

import polars as pl
from polars._typing import PolarsDataType

from tablecast.tableframe._extent import made_from

_MOST_DIGITS = 38


def with_common_decimals(frames: Sequence[pl.LazyFrame]) -> list[pl.LazyFrame]:
    """Columns match by name. A frame that needs no cast is given back itself. A value that cannot fit is an error."""
    schemas = [frame.collect_schema() for frame in frames]
    widest: dict[str, PolarsDataType] = {}
    for schema in schemas:
        for name, dtype in schema.items():
            known = widest.get(name, pl.Null)
            widest[name] = dtype if known == pl.Null else _widened(known, dtype)

    def cast(frame: pl.LazyFrame, schema: pl.Schema) -> pl.LazyFrame:
        wanted = {name: wide for name, dtype in schema.items() if (wide := _widened(dtype, widest[name])) != dtype}
        if not wanted:
            return frame
        columns = (
            pl.nth(index).cast(wanted[name]) if name in wanted else pl.nth(index) for index, name in enumerate(schema)
        )
        return made_from(frame, frame.select(columns))

    return list(map(cast, frames, schemas))


def refuse_text_beside_decimals(frames: Sequence[pl.LazyFrame]) -> None:
    """A source gives numbers as text where no decimal holds them. Polars' own error would name no cure."""
    columns = {(name, dtype.base_type()) for frame in frames for name, dtype in frame.collect_schema().items()}
    for name, kind in columns:
        if kind is pl.Decimal and (name, pl.String) in columns:
            raise TypeError(
                f"concat: column {name!r} is text in one frame and a decimal in another. Cast it to one type in each, "
                f"or keep it as text at its source with schema_overrides={{{name!r}: pl.String}}"
            )


def _widened(own: PolarsDataType, other: PolarsDataType) -> PolarsDataType:
    """`own`, with each decimal in it made to hold that in the same place of `other`."""
    if isinstance(own, pl.Decimal) and isinstance(other, pl.Decimal):
        scale = max(own.scale, other.scale)
        whole_digits = max((each.precision or _MOST_DIGITS) - each.scale for each in (own, other))
        return pl.Decimal(min(whole_digits + scale, _MOST_DIGITS), scale)
    if isinstance(own, pl.List) and isinstance(other, pl.List):
        return pl.List(_widened(own.inner, other.inner))
    if isinstance(own, pl.Struct) and isinstance(other, pl.Struct):
        theirs = other.to_schema()
        return pl.Struct({it.name: _widened(it.dtype, theirs.get(it.name, it.dtype)) for it in own.fields})
    return own
