"""Decorators, triggers and connector declarations, as a user's own unit test meets them."""

import base64
import enum
import importlib
import io
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import ClassVar

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import tablecast as tc
from tablecast.conn._declaration import Source, describe
from tablecast.conn.dev import Data, DataGenSrc, TrashDest


def test_a_decorated_function_can_be_called_with_a_context():
    @tc.transformer(["orders"], ["fresh"])
    def fresh(orders: tc.TableFrameSpec, ctx: tc.TrxCtx):
        new = orders.filter(tc.col("id") > ctx.get_attr("last"))
        ctx.set_attr("last", new.max_for("id")["id"])
        return new

    ctx = tc.TrxCtx({"last": 1})
    assert fresh(tc.TableFrame.from_dict({"id": [1, 2]}), ctx).extract_one() == {"id": 2}
    assert (fresh.__name__, ctx.get_attr("last"), ctx.get_attr("unset")) == ("fresh", 2, None)


@pytest.mark.parametrize(
    "declare, message",
    [
        (lambda: tc.transformer("t", ["o"]), "'input_tables' must be a list, not a string. Write ['t']"),
        (lambda: tc.transformer(["t"], None), "'output_tables' must be a list of strings, not None"),
        (lambda: tc.transformer(["t", 3], ["o"]), "'input_tables[1]' must be a string, not int"),
        (lambda: tc.transformer(["t"], ["o"], "t"), "'trigger_by' must be a list, not a string"),
        (lambda: tc.transformer(["t"], ["o"], "0 * * * *"), "write CronTrigger('0 * * * *')"),
        (lambda: tc.transformer(["t"], ["o"], tc.AllTablesTrigger), "not the class AllTablesTrigger"),
        (lambda: tc.transformer(["t"], ["o"], colour="red"), "unexpected keyword argument 'colour'"),
        (lambda: tc.transformer(["t"], ["o"], retries=True), "'retries' must be a whole number, not bool"),
        (lambda: tc.transformer(["t"], ["o"], timeout="5s"), "'timeout' must be a number of seconds, not str"),
        (lambda: tc.transformer(["t"], ["o"], timeout=float("inf")), "'timeout' must be a number of seconds, not inf"),
        (lambda: tc.transformer(["t"], ["o"], on_failure=1), "'on_failure' must be a string"),
        (lambda: tc.transformer(["t"], ["o"], keys=["id"]), "'keys' must map tables"),
        (lambda: tc.transformer(["t"], ["o"], keys={"o": "id"}), "'keys[o]' must be a list, not a string"),
        (lambda: tc.transformer(["t"], ["o"])(dict), "must decorate a function, not the class dict"),
        (lambda: tc.publisher(TrashDest(), ["o"]), "'source' must be a source, such as LocalFileSrc(...), not Trash"),
        (lambda: tc.subscriber(TrashDest, ["t"]), "not the class TrashDest"),
        (lambda: tc.subscriber(TrashDest(), ["t"], keys={}), "unexpected keyword argument 'keys'"),
        (lambda: tc.TablesTrigger("t"), "'tables' must be a list, not a string"),
        (lambda: tc.CronTrigger(5), "'mask' must be a string"),
        (lambda: DataGenSrc(Data({"n": [1]})), "'data' must be a list of Data"),
        (lambda: Data([1]), "Data needs a dict of columns"),
        (lambda: Data({"n": [1]}, 1.5), "'chunk_size' must be a whole number"),
    ],
)
def test_wrong_arguments_are_refused_by_name(declare, message):
    with pytest.raises((TypeError, ValueError)) as refusal:
        declare()
    assert message in str(refusal.value)


@pytest.mark.parametrize("path", ["", ".api", ".conn.dev", ".tableframe", ".api.tableframe", ".api.tableframe.udf"])
def test_every_name_of_a_module_gives_the_same_object(path):
    real_name = "tablecast" + path.replace(".api.tableframe", ".tableframe")
    module = importlib.import_module("tabsdatak" + path)
    assert module is importlib.import_module("tablecast" + path) is importlib.import_module(real_name)
    assert module.__spec__.name == real_name


def test_a_missing_module_is_reported_under_the_name_that_was_used():
    with pytest.raises(ModuleNotFoundError, match=r"tabsdatak\.conn\.oracle"):
        importlib.import_module("tabsdatak.conn.oracle")


class Format(enum.Enum):
    CSV = "csv"


@dataclass(frozen=True)
class AnySrc(Source):
    connector: ClassVar[str] = "any:AnySrc"
    value: object


@pytest.mark.parametrize(
    "value, expected",
    [
        ({Format.CSV: (Format.CSV, None, True)}, {"csv": ["csv", None, True]}),
        ([AnySrc(date(2026, 1, 30)), Path("a/b")], [{"value": "2026-01-30"}, "a/b"]),
        ([Decimal("1E+3"), 2**64], ["1000", "18446744073709551616"]),
        (pl.List(pl.Categorical), {"type": "list", "item": {"type": "string"}}),
        (pl.Datetime, {"type": "timestamp", "unit": "us"}),
    ],
)
def test_fields_become_json_options(value, expected):
    assert describe(AnySrc(value)) == {"type": "any:AnySrc", "options": {"value": expected}}


@pytest.mark.parametrize("value", [{1}, {1: 2}, pl.Object, pl.List, float("nan")])
def test_a_field_with_no_json_form_is_refused_with_its_place(value):
    with pytest.raises((TypeError, ValueError), match=r"^AnySrc: value\['a'\]\[0\]"):
        describe(AnySrc({"a": [value]}))


@pytest.mark.parametrize("kind", [dict, pl.DataFrame, pl.LazyFrame, tc.TableFrame, pd.DataFrame, pa.table])
def test_generated_data_travels_as_parquet(kind):
    (data,) = describe(DataGenSrc([Data(kind({"n": [1, 2]}), chunk_size=1)]))["options"]["data"]
    assert pl.read_parquet(io.BytesIO(base64.b64decode(data["parquet"]))).rows() == [(1,), (2,)]
    assert data["chunk_size"] == 1
