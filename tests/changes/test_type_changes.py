"""Versions whose columns differ in type are compared, and stacked, value by value."""

import datetime as dt
from decimal import Decimal

import polars as pl
import pytest

from support.endpoints import unique
from support.pipelines import transformer
from support.product import python_file, run_errors


class Table:
    def __init__(self, tc, keys=None, *functions, files=None):
        self.tc, self.name = tc, unique("c")
        self.file = tc.folder / f"{self.name}.parquet"
        publisher = f"""
            from tablecast.conn.dev import *
            @publisher(DataGenSrc([Data({{"n": [0]}})]), ["t"], keys={ ({"t": keys} if keys else None) })
            def publish(unused):
                return pl.read_parquet({str(self.file)!r})
        """
        sources = {"f.py": python_file(publisher, transformer("changes", ["t@CHANGES"]), *functions)} | (files or {})
        for name, content in sources.items():
            tc.put(f"{self.name}-project/{self.name}/{name}", content)
        tc("apply", f"{self.name}-project")

    def publish(self, code=0, **columns):
        pl.DataFrame(columns).write_parquet(self.file)
        return self.tc.trigger(f"{self.name}/publish", code)

    def data(self, table):
        return self.tc.data(f"{self.name}/{table}")

    def diff(self):
        return self.tc.json("table", "diff", f"{self.name}/t")


@pytest.fixture(scope="module")
def keyed(shared_tc):
    return Table(shared_tc, ["id"])


def decimals(scale, *texts, precision=38):
    return pl.Series([text and Decimal(text) for text in texts], dtype=pl.Decimal(precision, scale))


# The first row is untouched. The second had a value that converts, and the third one that cannot, or it changed.
@pytest.mark.parametrize(
    ("old", "new"),
    [
        (["10", "50", "n/a"], [10, None, None]),
        (["10", "50", "007"], [10, 51, 7]),
        (["10.50", "2", "n/a"], [10.5, None, None]),
        (["2026-01-30T10:00:00", "2026-01-30", "soon"], [dt.datetime(2026, 1, 30, 10), None, None]),
        ([1.0, 2.0, 2.5], [1, None, 2]),
        ([1, 2, 300], pl.Series([1, None, None], dtype=pl.Int8)),
        ([1, 0, 2], [True, None, True]),
        ([1, 2, 10**12], decimals(2, "1", None, None, precision=10)),
        ([None, 2, 3], [None, None, None]),
        ([["1"], ["2"], ["x"]], [[1], [None], [None]]),
        (decimals(2, "1.25", "2.5", "3"), decimals(4, "1.25", "2.5001", "3.0001")),
        (decimals(4, "1.25", "2.5", "3.0001"), decimals(2, "1.25", None, "3")),
        ([1, 2, 3], ["1", "n/a", None]),
    ],
)
def test_only_rows_whose_values_changed_or_cannot_convert_are_updates(keyed, old, new):
    keyed.publish(id=[1, 2, 3], v=old)
    keyed.publish(id=[1, 2, 3], v=new)
    assert [(row[0], row[2]) for row in keyed.data("changes")] == [(2, "u"), (3, "u")]
    assert [(row["id"], row["_op"]) for row in keyed.diff()["sample"]] == [(2, "u"), (3, "u")]


def test_a_few_bad_values_among_many_change_only_their_rows(keyed):
    ids, bad = list(range(20_000)), [0, 777, 778, 19_999]
    keyed.publish(id=ids, v=["n/a" if id in bad else str(id) for id in ids])
    keyed.publish(id=ids, v=[None if id in bad else id for id in ids])
    assert keyed.data("changes") == [(id, None, "u") for id in bad]


def test_deleted_rows_keep_keys_that_the_new_type_cannot_hold(keyed):
    keyed.publish(id=["1", "x2", "3", "03", "4"], v=[1, 2, 3, 4, 5], gone=list("abcde"))
    keyed.publish(id=[1, 3, 5], v=[1, 30, 6])
    assert keyed.data("changes") == [("x2", 2, "d"), ("03", 4, "d"), ("4", 5, "d"), ("3", 30, "u"), ("5", 6, "i")]
    assert keyed.diff()["sample"] == [
        {"id": "x2", "v": 2, "gone": "b", "_op": "d"},
        {"id": "03", "v": 4, "gone": "d", "_op": "d"},
        {"id": "4", "v": 5, "gone": "e", "_op": "d"},
        {"id": 3, "v": 30, "_op": "u"},
        {"id": 5, "v": 6, "_op": "i"},
    ]
    assert keyed.tc("table", "diff", f"{keyed.name}/t", "-o", "csv").stdout.startswith("_op,id,v,gone\nd,x2,2,b\n")


def test_keys_that_neither_type_holds_stop_the_run(shared_tc):
    table = Table(shared_tc, ["id"])
    table.publish(id=[-1])
    failed = table.publish(code=8, id=pl.Series([2**63], dtype=pl.UInt64))
    assert "Neither the old type" in run_errors(failed)
    shared_tc("fn", "state", f"{table.name}/changes", "--cursor", "t@NONE")
    shared_tc("plan", "recover", failed["id"])
    assert table.data("changes") == [(2**63, "i")]


def test_without_keys_a_value_that_cannot_convert_is_a_deletion_and_an_insertion(shared_tc):
    table = Table(shared_tc)
    table.publish(id=[1, 2, 3], v=["10", "n/a", "50"])
    plan = table.publish(id=[1, 2, 3], v=[10, None, None])
    assert table.data("changes") == [(2, None, "d"), (3, 50, "d"), (2, None, "i"), (3, None, "i")]
    assert "'v' changed to a type" in plan["runs"][1]["warnings"][0]
    assert [row["v"] for row in table.diff()["sample"]] == ["n/a", "50", None, None]


def test_a_decimal_whose_scale_grows_loses_no_digit_however_it_is_stacked(shared_tc):
    functions = [
        transformer("own", ["own", "t@NEW"], "return concat([a, *b])"),
        transformer("listed", ["t@INITIAL..HEAD"], "return pl.concat(a)"),
        "@transformer(['t@INITIAL..HEAD'], ['whole'])\ndef whole(a: TableFrameSpec): return a",
    ]
    files = {
        "log.sql": 'from log union all from "t@NEW"',
        "renamed.sql": 'select amount from renamed union all select v from "t@NEW"',
        "ranged.sql": 'from "t@INITIAL..HEAD"',
        "doubled.sql": "select v * 2 as v, 1.5::decimal(22,2) as other from t where 'a' in ('a', 'b')",
        "either.sql": 'select coalesce(b.v, a.v) as v from "t@INITIAL" a, t b',
    }
    table = Table(shared_tc, None, *functions, files=files)
    table.publish(v=decimals(2, "1.25"))
    table.publish(v=decimals(4, "1.2345"))
    for name in ("own", "listed", "whole", "log", "renamed", "ranged"):
        assert table.data(name) == [("1.2500",), ("1.2345",)], name
    assert table.data("either") == [("1.2345",)]
    assert shared_tc.schema(f"{table.name}/doubled") == {"v": "decimal(38,4)", "other": "decimal(22,2)"}
    query = """select v, case when v > 1 then v end as same from "t@INITIAL" where v in (select v from t) or true"""
    assert shared_tc.json("sql", query, "--coll", table.name) == [{"v": "1.25", "same": "1.25"}]
    query = """select coalesce(nullif(v, v), 0.075) as a, case when v > 1 then v * 1.075 else v end as b
               from "t@INITIAL" """
    assert shared_tc.json("sql", query, "--coll", table.name) == [{"a": "0.075", "b": "1.34375"}]

    error = run_errors(table.publish(code=8, v=decimals(0, "1" + "0" * 36)))
    assert "no decimal of 38 digits" in error and table.data("own") == table.data("log") == [("1.2500",), ("1.2345",)]
