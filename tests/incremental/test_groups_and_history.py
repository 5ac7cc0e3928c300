"""`incremental_by` and `history`."""

from itertools import pairwise

import pytest

from support.changing_table import ChangingTable, refresh_of
from support.pipelines import Feed, transformer
from support.product import python_file, run_errors

SUMS = """
print('got', a.collect().height, 'and', b.collect().height)
return a.group_by('g').agg(col('v').sum() * b.collect().item(0, 0))
"""


def logs(tc, plan):
    return tc("plan", "logs", plan["id"]).stdout


@pytest.mark.also_on_s3
def test_a_function_gets_the_changed_groups_whole_and_other_inputs_as_they_are(tc):
    table, rates = ChangingTable(tc), Feed(tc, "rates")
    function = transformer("sums", ["src/t", "rates/t"], SUMS, "trigger_by=['src/t'], incremental_by=['g']")
    tc.apply(table.files | rates.files | {"w/f.py": python_file(function)})
    rates.publish(1)
    table.fill(8)
    plan = table.send(("u", 0, 1, 5), ("d", 1, None, None), ("i", 9, None, 4))
    assert refresh_of(plan, "w/sums") == "incremental" and "got 4 and 1" in logs(tc, plan)
    assert set(tc.data("w/sums")) == {(1, 10), (2, 9), (3, 13), (None, 4)}
    rates.publish(1)
    assert "got 2 and 1" in logs(tc, table.send(("i", 10, None, 1)))
    assert "got" not in logs(tc, table.send())
    rates.publish(2)
    assert refresh_of(table.send(), "w/sums") == "'rates/t' changed, and lacks the columns of incremental_by"
    assert set(tc.data("w/sums")) == {(1, 20), (2, 18), (3, 26), (None, 10)}
    tc.apply({"w/f.py": python_file(function.replace("sum()", "max()"))})
    assert refresh_of(table.send(("d", 2, None, None)), "w/sums") == "its code or an input's columns changed"


@pytest.mark.parametrize(
    ("body", "by", "message"),
    [
        ("return a.with_columns(col('g') + 1)", "g", "Row 1 has g = 1, which is not among the groups"),
        ("return a.drop('g')", "g", "It must have the columns of incremental_by, g"),
        ("return a", "h", "no input has the columns h"),
    ],
)
def test_a_function_that_does_not_keep_to_its_groups_fails(tc, body, by, message):
    table = ChangingTable(tc)
    tc.apply(table.files | {"w/f.py": python_file(transformer("f", ["src/t"], body, f"incremental_by=['{by}']"))})
    table.send(("i", 0, 0, 0), ("i", 2, 1, 0), code=None)
    assert message in run_errors(table.send(("u", 0, 0, 1), code=8))


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        (
            "w/f.py",
            python_file(transformer("f", ["src/t@NEW"], options="incremental_by=['g']")),
            "each input must be one version",
        ),
        ("w/f.py", python_file(transformer("f", ["src/t"], options="history=['f']")), "history needs the keys of 'f'"),
        ("w/f.py", python_file(transformer("f", ["src/t"], options="history=['g']")), "history names 'g'"),
        ("w/f.sql", "-- history: yes please\nfrom src.t", "history: Expected one of true, false"),
        ("w/f.sql", "-- refresh: often\nfrom src.t", "refresh: Expected one of auto, incremental, full"),
    ],
)
def test_bad_options_are_refused(tc, file, text, message):
    assert message in tc.apply(ChangingTable(tc).files | {file: text}, code=1).stderr


def states(tc, table, columns="id, v"):
    rows = tc.json("sql", f"select {columns}, valid_from, valid_to from {table} where id < 3 order by id, valid_from")
    assert all(a["valid_to"] <= b["valid_from"] for a, b in pairwise(rows) if a["id"] == b["id"])
    return [(*list(row.values())[:-2], row["valid_to"] is None) for row in rows]


@pytest.mark.parametrize("rows", [3, 30_000])
def test_history_keeps_each_state_however_the_present_rows_come(tc, rows):
    table = ChangingTable(tc)
    options = "keys={{'{0}': ['id']}}, history=['{0}']"
    functions = python_file(
        "import tablecast as tc",
        transformer("whole", ["src/t"], "return a.select('id', 'v')", options.format("whole")),
        transformer("changes", ["src/t@CHANGES"], "return tc.apply_changes(a.drop('g'))", options.format("changes")),
        transformer(
            "groups", ["src/t"], "return a.select('id', 'v')", options.format("groups") + ", incremental_by=['id']"
        ),
    )
    query = "-- History: one row for each state.\n-- keys: [id]\n-- history: true\nselect id, v from src.t"
    tc.apply(table.files | {"w/f.py": functions, "w/query.sql": query})
    table.fill(rows)
    table.send(("u", 0, 0, 7), ("u", 1, 9, 1), ("d", 2, None, None))
    tc.kill()
    plan = table.send(("i", 2, 0, 2), ("u", 0, 0, 0))
    assert refresh_of(plan, "w/query") == ("incremental" if rows > 3 else "its inputs are small")
    expected = [(0, 0, False), (0, 7, False), (0, 0, True), (1, 1, True), (2, 2, False), (2, 2, True)]
    for name in ["whole", "changes", "groups", "query"]:
        assert states(tc, f"w.{name}") == expected, name
        assert tc.versions(f"w/{name}")[-1]["rows"] == rows + 3


def test_history_outlives_a_change_of_columns(tc):
    table = ChangingTable(tc)
    head = "-- keys: [id]\n-- history: true\n"
    tc.apply(table.files | {"w/h.sql": head + "select id, v from src.t"})
    table.send(("i", 1, 5, 10))
    tc.apply({"w/h.sql": head + "select id, g from src.t"})
    table.send()
    table.send(("u", 1, 6, 10))
    assert states(tc, "w.h", "id, g, v") == [(1, None, 10, False), (1, 5, None, False), (1, 6, None, True)]
    tc.apply({"w/h.sql": head + "select id, g as valid_to from src.t"})
    assert "Column 'valid_to': a history table adds a column of that name" in run_errors(table.send(code=8))


def test_history_keeps_states_that_its_new_keys_do_not_tell_apart(tc):
    table = ChangingTable(tc)
    tc.apply(table.files | {"w/h.sql": "-- keys: [id, v]\n-- history: true\nselect g as id, v from src.t"})
    table.send(("i", 1, 0, 1), ("i", 2, 0, 2))
    tc.apply({"w/h.sql": "-- keys: [id]\n-- history: true\nselect g as id, v from src.t where id = 1"})
    table.send()
    table.send(("u", 1, 0, 3))
    table.send(("u", 1, 0, 4))
    found = tc.json("sql", "select v, valid_to is null as present from w.h order by v")
    assert [tuple(row.values()) for row in found] == [(1, False), (2, False), (3, False), (4, True)]


def test_changes_go_on_from_a_table_that_gains_a_history_or_whose_state_is_reset(tc):
    table = ChangingTable(tc)
    tc.apply(table.files)
    table.send(("i", 0, 0, 0), ("i", 1, 0, 1))
    tc.apply(ChangingTable(tc, options="keys={'t': ['id']}, history=['t']").files)
    table.send(("u", 1, 0, 2))
    tc("fn", "update", "--coll", "src", "--path", "project/src/load.py::load", "--reset-state")
    table.send(("u", 0, 0, 3))
    table.send(("i", 2, 0, 4))
    assert states(tc, "src.t") == [(0, 0, False), (0, 3, True), (1, 2, True), (2, 4, True)]
