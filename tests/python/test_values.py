"""A value is written exactly, or refused by its column's name."""

import io
import uuid
from datetime import UTC, date, datetime, time
from decimal import Decimal
from zoneinfo import ZoneInfo

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tablecast._column_types import type_from_json, type_to_json
from tablecast._conversion import to_lazy
from tablecast._errors import FunctionError
from tablecast._parquet import write_parquet

END_OF_DAY = pa.array([86_400 * 10**6], pa.time64("us"))
WIDE = "1" * 40 + ".10"


def stored(table):
    parquet = io.BytesIO()
    write_parquet(to_lazy(table), parquet)
    return pl.read_parquet(parquet.getvalue())


@pytest.mark.parametrize(
    "value, dtype, stored_dtype",
    [
        ("x", pl.Categorical, pl.String),
        (["x"], pl.Array(pl.Enum(["x"]), 1), pl.List(pl.String)),
        ({"n": [10**37]}, pl.Struct({"n": pl.List(pl.Int128)}), pl.Struct({"n": pl.List(pl.Decimal(38, 0))})),
        ([["x", "y"]], pl.Array(pl.Categorical, (1, 2)), pl.List(pl.List(pl.String))),
        (1.5, pl.Float16, pl.Float32),
        (datetime(2026, 1, 30, tzinfo=UTC), pl.Datetime("ms", "Asia/Kolkata"), pl.Datetime("ms", "Asia/Kolkata")),
        (None, pl.Duration("ns"), pl.Duration("ns")),
        (None, pl.Null, pl.Null),
    ],
)
@pytest.mark.parametrize("name", ["c", "^.*$"])
def test_polars_types_become_store_types(name, value, dtype, stored_dtype):
    frame = stored(pl.DataFrame({"other": [1], name: pl.Series([value], dtype=dtype)}))
    assert (frame.schema, frame.rows()) == ({"other": pl.Int64, name: stored_dtype}, [(1, value)])
    assert type_from_json(type_to_json(dtype)) == stored_dtype


@pytest.mark.parametrize(
    "column, expected",
    [
        (pa.array([0], pa.timestamp("s", "+05:30")), datetime(1970, 1, 1, tzinfo=UTC)),
        (pa.array([[0]], pa.list_(pa.timestamp("us", "-03:30"))), [datetime(1970, 1, 1, tzinfo=UTC)]),
        (pa.array([Decimal(WIDE)]), WIDE),
        (pa.array([Decimal("1.10")], pa.decimal256(5, 2)), Decimal("1.10")),
        (pa.array([date(2026, 1, 30)], pa.date64()), date(2026, 1, 30)),
        (pa.array([86_399], pa.time32("s")), time(23, 59, 59)),
        (pa.array([None], pa.time64("ns")), None),
        (pa.array([uuid.UUID(int=1).bytes], pa.uuid()), str(uuid.UUID(int=1))),
        (pa.array(["[1]"], pa.json_()), "[1]"),
        (pa.array(["x"]).dictionary_encode(), "x"),
        (pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8())), [{"key": "k", "value": 1}]),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_arrow_values_arrive_exactly(column, expected):
    assert stored(pa.table({"c": column})).rows() == [(expected,)]


@pytest.mark.parametrize(
    "table",
    [
        pl.DataFrame({"bad": [object()]}),
        pa.table({"bad": END_OF_DAY}),
        pa.table({"bad": pa.ListArray.from_arrays([0, 1], pa.StructArray.from_arrays([END_OF_DAY], ["t"]))}),
        pa.table({"bad": pa.array([2**62], pa.timestamp("s"))}),
        pa.table({"bad": pa.array([(1, 2, 3)], pa.month_day_nano_interval())}),
        pa.table([[1], [2]], names=["bad", "bad"]),
        pd.DataFrame({"bad": [1, "x"]}),
        pd.DataFrame({"bad": [2**70]}),
        pd.DataFrame({"bad": [date(2026, 1, 1), datetime(2026, 1, 2, 12, 30)]}, dtype=object),
        pd.DataFrame({"bad": [datetime(2026, 1, 1), 5]}, dtype=object),
        pd.DataFrame({"bad": [datetime(2026, 1, 1), datetime(2026, 1, 1, tzinfo=UTC)]}, dtype=object),
        pd.DataFrame({"bad": [pd.Timestamp(123_456_789)]}, dtype=object),
        pd.DataFrame({"bad": [{"at": [date(2026, 1, 1), datetime(2026, 1, 2, 12, 30)]}]}),
        pd.DataFrame({"bad": pd.period_range("2026-01", periods=1, freq="M")}),
    ],
)
def test_what_would_change_is_refused_by_column(table):
    with pytest.raises(FunctionError, match="'bad'"):
        stored(table)


def test_an_integer_over_38_digits_is_refused():
    with pytest.raises(pl.exceptions.InvalidOperationError, match="'bad'"):
        stored(pl.DataFrame({"bad": [10**38]}, {"bad": pl.Int128}))


def test_pandas_keeps_a_named_index_and_drops_row_numbers():
    sales = pd.DataFrame({"shop": ["a", "a", "b"], "n": [1.0, 2.0, float("nan")]})
    assert stored(sales.groupby("shop").max()).to_dicts() == [{"shop": "a", "n": 2.0}, {"shop": "b", "n": None}]
    assert stored(sales.iloc[[1]]).rows() == [("a", 2.0)]


def test_pandas_objects_that_are_times_of_one_kind_arrive():
    row = [date(2026, 1, 1), datetime(2026, 1, 1, tzinfo=UTC), [time(1)], {"on": date(2026, 1, 2)}]
    assert stored(pd.DataFrame([row, [None, pd.NaT, None, None]], dtype=object)).rows() == [tuple(row), (None,) * 4]


def test_pandas_objects_may_be_in_a_repeated_hour_or_at_midnight():
    twice = datetime(2026, 10, 25, 2, 30, tzinfo=ZoneInfo("Europe/Berlin"))
    columns = {"at": [datetime(2026, 1, 1, tzinfo=UTC), twice], "on": [date(2026, 1, 1), datetime(2026, 1, 2)]}
    assert stored(pd.DataFrame(columns, dtype=object)).row(1) == (twice.astimezone(UTC), date(2026, 1, 2))


def test_a_file_does_not_depend_on_chunking():
    whole = pl.DataFrame({"n": range(200_000)})
    files = [io.BytesIO(), io.BytesIO()]
    write_parquet(whole.lazy(), files[0])
    write_parquet(pl.concat([whole.head(7).lazy(), whole.tail(-7).lazy()]), files[1])
    assert files[0].getvalue() == files[1].getvalue()
