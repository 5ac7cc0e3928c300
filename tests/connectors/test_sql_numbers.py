"""Numbers with no declared scale are decimals where 38 digits hold them, and otherwise text with a warning."""

from decimal import Decimal

import polars as pl
import pytest

from support.endpoints import sql_inlet, unique
from support.product import python_file, run_warnings, wait_until


def test_the_scale_of_a_plain_numeric_grows_and_never_shrinks(shared_tc, postgres):
    postgres(f"create table {(table := unique())} (n numeric)")
    inlet = sql_inlet(shared_tc, postgres, f"select * from {table}")
    for values, scale in [([], 0), (["99.9", "-209.90"], 2), (["1e-5", "1e30"], 5), (["7"], 5)]:
        postgres(f"delete from {table}", f"insert into {table} select unnest(array{values}::numeric[])")
        [read] = inlet.read()
        assert (read.dtypes, read["n"].to_list()) == ([pl.Decimal(38, scale)], [Decimal(value) for value in values])
        assert run_warnings(inlet.plan) == []


def test_numerics_that_are_computed_or_nested(shared_tc, postgres):
    name = unique()
    postgres(f"create domain {name}_amount as numeric; create type {name}_line as (what text, cost numeric)")
    query = f"""select sum(n) as total, avg(n) as mean, 1 / 3.0 as third, 1.5::{name}_amount as amount,
        array[1, null, 2.25]::{name}_amount[] as items, row('x', 0.125)::{name}_line as line,
        1.{"0" * 50} as padded, {"9" * 38} as widest from (values (1::bigint), (2)) as t (n)"""
    [read] = sql_inlet(shared_tc, postgres, query).read()
    line = {"what": "x", "cost": Decimal("0.125")}
    assert read.row(0) == (3, 1.5, Decimal("0." + "3" * 20), 1.5, [1, None, 2.25], line, 1, 10**38 - 1)
    assert read.schema["items"] == pl.List(pl.Decimal(38, 2))


@pytest.mark.parametrize(
    ("system", "kind", "values", "cause"),
    [
        ("postgres", "numeric", ["1.50", "NaN"], 'no decimal holds "NaN"'),
        ("postgres", "numeric", ["1" + "0" * 30, "0.000000001"], "31 digits before the point and 9 after it"),
        ("postgres", "numeric(50,0)", ["9", "10"], "more than 38 digits"),
        ("mysql", "decimal(50,0)", ["9", "10"], "more than 38 digits"),
        ("sqlite", "numeric", ["9", "n/a"], 'no decimal holds "n/a"'),
        ("sqlite", "money", ["9", "n/a"], "also holds text"),
    ],
)
def test_numbers_that_stay_text_have_a_warning(shared_tc, request, system, kind, values, cause):
    database, table = request.getfixturevalue(system), unique()
    database(f"create table {table} (n {kind})", *(f"insert into {table} values ('{value}')" for value in values))
    inlet = sql_inlet(shared_tc, database, [f"select * from {table}"] * 2, "schema_overrides=[None, {'n': pl.String}]")
    assert [read["n"].to_list() for read in inlet.read()] == [values, values]
    [warning] = run_warnings(inlet.plan)
    assert warning.startswith("Query 1: Column 'n' is left as text")
    assert cause in warning


def test_wide_results_of_mysql_and_sqlite_are_decimals(shared_tc, mysql, sqlite):
    mysql(f"create table {(table := unique())} (n decimal(38,18))", f"insert into {table} values (1.5), (10)")
    [read] = sql_inlet(shared_tc, mysql, f"select avg(n) as mean, max(n * n) as square from {table}").read()
    assert read.row(0) == (Decimal("5.75"), 100)
    sqlite(f"create table {table} (n decimal_text)", f"insert into {table} values ('99.99'), ('209.9')")
    assert sql_inlet(shared_tc, sqlite, f"select * from {table}").read()[0]["n"].max() == Decimal("209.9")


def test_readers_take_versions_of_several_scales(shared_tc, postgres):
    postgres(f"create table {(table := unique())} (id int, n numeric, items numeric[])")
    inlet = sql_inlet(shared_tc, postgres, f"select * from {table}", "cursor=Cursor('id')")
    for id, value in enumerate(["1", "2.5", "3.125"]):
        postgres(f"insert into {table} values ({id}, {value}, array[{value}])")
        inlet.read()
    source, name = f"{inlet.collection}/slot0@NEW", f"{inlet.collection}_out"
    code = f"""
        @transformer([{source!r}], ["listed"])
        def listed(versions):
            return concat(versions)

        @transformer([{source!r}], ["whole"])
        def whole(versions: TableFrameSpec):
            return versions
    """
    inlet.put(f"{name}/read.py", python_file(code))
    inlet.apply()
    for function in ("listed", "whole"):
        shared_tc.trigger(f"{name}/{function}")
        rows = shared_tc.json("table", "data", f"{name}/{function}")
        assert [(row["n"], *row["items"]) for row in rows] == [(n, n) for n in ("1.000", "2.500", "3.125")]


def test_a_mirror_follows_a_growing_scale(postgres_capture):
    capture = postgres_capture
    capture.sql("create table {t} (id int primary key, n numeric)", "insert into {t} values (1, 1.5)")
    capture.start(mirror=True)
    capture.sql("insert into {t} values (2, 20)")
    capture.wait_for_mirror([(1, "1.5"), (2, "20.0")])
    capture.sql("insert into {t} values (3, 0.125)")
    capture.wait_for_mirror([(1, "1.500"), (2, "20.000"), (3, "0.125")])
    capture.sql("update {t} set n = 'NaN' where id = 3")
    capture.wait_for_mirror([(1, "1.5"), (2, "20"), (3, "NaN")])
    wait_for_warning(capture, "Column 'n' is left as text")
    capture.sql("delete from {t} where id = 3")
    capture.wait_for_mirror([(1, "1.5"), (2, "20")])
    capture.snapshot_again()
    capture.wait_for_mirror([(1, "1.500"), (2, "20.000")])

    capture.disable()
    capture.sql("insert into {t} values (4, 4)")
    capture.enable()
    capture.wait_for_mirror([(1, "1.500"), (2, "20.000"), (4, "4.000")])
    assert "snapshot" not in capture.tc("plan", "logs", capture.tc.versions(f"{capture.name}/t")[-1]["plan"]).stdout


def test_padding_leaves_room_for_the_rows_of_a_mirror(postgres_capture):
    capture = postgres_capture
    capture.sql(
        "create table {t} (id int primary key, n numeric)", "insert into {t} values (1, 1e18), (2, 1/2::numeric)"
    )
    capture.start(mirror=True)
    large, half = f"{10**18}.{'0' * 19}", f"0.5{'0' * 18}"
    capture.sql("update {t} set id = 3 where id = 2")
    capture.wait_for_mirror([(1, large), (3, half)])
    capture.disable()
    capture.sql("update {t} set id = 4 where id = 3")
    capture.enable()
    capture.wait_for_mirror([(1, large), (4, half)])
    assert capture.snapshots() == 1


def test_a_snapshot_that_is_left_as_text_has_the_spelling_of_the_log(postgres_capture):
    capture = postgres_capture
    capture.sql("create table {t} (id numeric primary key, v int)", "insert into {t} values (1e-10, 0)")
    capture.start(mirror=True)
    capture.sql("delete from {t}; insert into {t} values (1.5, 0), (2.25, 0), (1e30, 0)")
    capture.wait_for_mirror([("1.5", 0), (str(10**30), 0), ("2.25", 0)])
    capture.sql("update {t} set v = 1")
    capture.wait_for_mirror([("1.5", 1), (str(10**30), 1), ("2.25", 1)])


def wait_for_warning(capture, text):
    """A stream's warning may come with a run that commits no version."""

    def warnings():
        plans = [capture.tc.json("plan", "get", plan["id"]) for plan in capture.tc.json("plan", "list")]
        return [warning for plan in plans for warning in run_warnings(plan)]

    wait_until(lambda: any(f"Table '{capture['t']}': {text}" in warning for warning in warnings()))


def test_changes_keep_their_scale_across_a_restart(postgres_capture):
    capture = postgres_capture
    capture.sql("create table {t} (id int primary key, n numeric, items numeric[])")
    capture.start(start_from="tail")
    capture.sql("insert into {t} values (1, 1, array[1]), (2, 2.25, array[0.5]), (3, 3.5, null)")
    assert [(row["n"], row["items"]) for row in capture.changes(3)] == [
        ("1.00", ["1.0"]),
        ("2.25", ["0.5"]),
        ("3.50", None),
    ]
    capture.disable()
    capture.sql("insert into {t} values (4, 4)")
    capture.enable()
    assert capture.changes(4)[-1]["n"] == "4.00"
    capture.sql("insert into {t} values (5, 5), (6, 'Infinity'), (7, 7)")
    assert [row["n"] for row in capture.changes(7)[-3:]] == ["5.00", "Infinity", "7"]
    wait_for_warning(capture, "Column 'n' is left as text, as no decimal holds")
