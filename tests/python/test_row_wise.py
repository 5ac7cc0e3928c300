"""Only plans that both of Polars' engines compute alike may leave the streaming one."""

from datetime import datetime

import polars as pl
import pytest
from polars import col

from tablecast.worker.row_wise import is_row_wise

ROWS = pl.LazyFrame({"n": [3, None, -1], "text": [" a", "B", None], "at": [datetime(2026, 1, 30)] * 3})


@pytest.mark.parametrize(
    "expression",
    [
        col("n") + 1,
        pl.when(col("n") > 0).then(pl.lit("yes")).otherwise("text"),
        col("n").cast(pl.Float64).abs().round(1).fill_null(0),
        ~col("n").is_between(0, 5) | col("n").is_null() | col("text").is_not_null(),
        col("text").str.strip_chars().str.to_lowercase().str.starts_with("a"),
        col("text").str.to_uppercase().str.ends_with("B"),
        col("at").dt.date().dt.year() + col("at").dt.month() + col("at").dt.day(),
    ],
)
def test_row_wise_plans(expression):
    frame = ROWS.filter(col("n").ne_missing(0)).with_columns(new=expression).select("new", m="n").head(2)
    assert is_row_wise(frame)
    assert frame.collect(engine="in-memory").equals(frame.collect(engine="streaming"))


@pytest.mark.parametrize(
    "frame",
    [
        ROWS.with_columns(col("n") / col("n").sum()),
        ROWS.select(pl.int_range(10**12)),
        ROWS.select(pl.lit(pl.Series([1, 2])) + 1),
        ROWS.select(col("n").map_elements(abs, pl.Int64)),
        ROWS.select(col("text").str.to_date()),
        ROWS.join(ROWS, how="cross"),
        ROWS.sort("n"),
        ROWS.unique(),
    ],
)
def test_other_plans(frame):
    assert not is_row_wise(frame)
