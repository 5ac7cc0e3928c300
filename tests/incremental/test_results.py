"""Functions that return changes."""

import random

import polars as pl
import pytest

import tablecast
from support.changing_table import COLUMNS, ChangingTable, stored_bytes
from support.pipelines import history, sink_rows, sqlite_sink, transformer
from support.product import python_file, run_errors

IMPORT = "import tablecast as tc"


@pytest.mark.also_on_s3
def test_changes_apply_in_order_and_as_apply_to_says(tc):
    table = ChangingTable(tc)
    copy = transformer("copy", ["src/t@CHANGES"], "return tc.apply_changes(a)", "keys={'copy': ['id']}")
    tc.apply(table.files | {"w/f.py": python_file(IMPORT, copy)})
    chance, expected = random.Random(3), None
    for number in range(30):
        size = 400 if number % 12 == 0 else chance.randrange(6)
        changes = [
            (chance.choice("iuuUd"), chance.randrange(500), chance.choice([None, 1]), chance.randrange(3))
            for _ in range(size)
        ]
        changes[2:2] = [("t", None, None, None)] * (number == 12)
        table.send(*changes)
        expected = (
            tablecast.apply_changes(pl.DataFrame(changes, COLUMNS, orient="row")).apply_to(expected, ["id"]).collect()
        )
        assert sorted(tc.data("src/t"), key=str) == sorted(expected.rows(), key=str), number
    assert sorted(tc.data("w/copy"), key=str) == sorted(expected.rows(), key=str)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        ({"_op": ["u", "d"], "id": [1, None], "g": [1, 1], "v": [1, 1]}, "Column 'id', row 2: a key cannot be null"),
        (
            {"_op": ["u", "x"], "id": [1, 2], "g": [1, 1], "v": [1, 1]},
            "Column '_op', row 2: an op is i, u, d or t, not 'x'",
        ),
        (
            {"_op": ["u", None], "id": [1, 2], "g": [1, 1], "v": [1, 1]},
            "Column '_op', row 2: an op is i, u, d or t, not null",
        ),
        ({"op": ["u"], "id": [1], "g": [1], "v": [1]}, "There is no op column '_op'"),
        ({"_op": ["u"], "id": [1], "g": [1], "v": [1], "w": [1]}, "Column 'w' is not in the table"),
        ({"_op": ["u"], "id": [1], "g": [1]}, "Column 'v' of the table is missing"),
        (
            {"_op": ["u"], "id": [1], "g": [1], "v": ["7"]},
            "Column 'v' is int64 in the table and string in the new rows",
        ),
    ],
)
def test_a_bad_change_fails_by_name_and_commits_nothing(shared_tc, frame, message):
    table = ChangingTable(shared_tc)
    shared_tc.apply(table.files)
    table.fill(4)
    before = shared_tc.versions("src/t")
    assert f"Table 'src/t': {message}" in run_errors(table.publish(frame, code=8))
    assert shared_tc.versions("src/t") == before


def test_columns_may_come_in_any_order_and_types_widen_without_loss(tc):
    table = ChangingTable(tc, "return tc.upsert(rows)")
    tc.apply(table.files)
    table.publish({"id": [1, 2], "note": [None, None], "v": [1, 2]})
    table.publish({"v": pl.Series([3], dtype=pl.Int8), "note": ["a"], "id": [2]})
    table.publish({"id": [3], "note": [None], "v": [0.5]})
    assert tc.schema("src/t") == {"id": "int64", "note": "string", "v": "float64"}
    assert tc.data("src/t") == [(1, None, 1.0), (2, "a", 3.0), (3, None, 0.5)]
    assert "Rows 1 and 2 have the same key, id = 5" in run_errors(
        table.publish({"id": [5, 5], "note": ["", ""], "v": [1, 2]}, code=8)
    )


def test_a_full_run_lets_changes_bring_other_columns(tc):
    table = ChangingTable(tc, "return rows")
    copy = transformer("copy", ["src/t@CHANGES"], "return tc.apply_changes(a)", "keys={'copy': ['id']}")
    tc.apply(table.files | {"w/f.py": python_file(IMPORT, copy)})
    table.publish({"id": [1, 2], "old": ["a", "b"]})
    plan = table.publish({"id": [1, 2], "new": [None, 7]}, code=8)
    assert "trigger the function with --full" in run_errors(plan)
    tc("plan", "cancel", plan["id"])
    tc("fn", "trigger", "w/copy", "--full")
    table.publish({"id": [1, 2, 3], "new": [None, 7, 8]})
    assert tc.data("w/copy") == [(1, None), (2, 7), (3, 8)]


def test_appending_keeps_order_checks_keys_and_stores_only_the_new_rows(tc):
    table = ChangingTable(tc, "return tc.append(rows)")
    tc.apply(table.files)
    table.publish({"id": range(50_000)})
    before = stored_bytes(tc)
    table.publish({"id": [-2, -1]})
    assert "Rows 8 and 50003 have the same key, id = 7" in run_errors(table.publish({"id": [7]}, code=8))
    assert "a key cannot be null" in run_errors(table.publish({"id": [None]}, code=8))
    assert tc.json("sql", "from src.t offset 49999") == [{"id": 49_999}, {"id": -2}, {"id": -1}]
    assert stored_bytes(tc) - before < 2_000


def test_changes_need_keys_and_a_table(tc):
    table = ChangingTable(tc, "return tc.upsert(rows)", options="")
    tc.apply(table.files)
    assert "tc.upsert needs the table's keys" in run_errors(table.publish({"id": [1]}, code=8))
    sink = sqlite_sink(tc, ["src/t"], body="import tablecast\nreturn tablecast.append(a)")
    tc.apply(ChangingTable(tc, "return tc.append(rows)", options="").files | sink)
    assert "tc.append is for tables" in run_errors(table.publish({"id": [1]}, code=8))


def test_a_table_can_change_its_keys_between_changes(tc):
    table = ChangingTable(tc)
    tc.apply(table.files)
    table.send(("i", 1, 1, 1), ("i", 2, 2, 2), ("i", 3, 3, 3))
    table.send(("u", 1, 2, 9), ("d", 2, None, None))
    tc.apply(ChangingTable(tc, options="keys={'t': ['g']}").files)
    table.send(("u", 7, 2, 7))
    assert history(tc, "src/t")[1:] == [[(3, 3, 3), (1, 2, 9)], [(3, 3, 3), (7, 2, 7)]]


@pytest.mark.also_on_s3
def test_python_and_a_sync_read_a_table_whose_deletions_have_no_keys(tc):
    table = ChangingTable(tc)
    readers = python_file(
        transformer("seen", ["w/digits"], "return a.group_by('v').len().sort('v')"),
        transformer(
            "picked", ["w/digits"], "return concat([a.head(2), a.filter(col('v') < 2).slice(1, 2), a.tail(1)])"
        ),
    )
    sink = sqlite_sink(tc, ["w/sums"], "'sync', keys={'sink': ['g']}")
    queries = {"w/digits.sql": "select v from src.t", "w/sums.sql": "select g, sum(v)::int as v from src.t group by g"}
    tc.apply(table.files | queries | sink | {"w/f.py": readers})
    table.fill(30_000)
    table.send(("d", 0, None, None), ("u", 11, 0, 2))
    table.send(("d", 10, None, None))
    assert tc.data("w/seen")[:3] == [(0, 2998), (1, 2999), (2, 3001)]
    assert tc.data("w/picked") == [(2,), (3,), (0,), (1,), (2,)]
    assert sorted(sink_rows(tc))[:6] == [(0, 3), (1, 5), (2, 9), (3, 13), (4, 17), (6, 5)]
