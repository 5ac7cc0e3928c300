import random

import pytest

from support.endpoints import sql_outlet, unique


@pytest.fixture
def table():
    return unique("synced")


def syncing(tc, database, *tables, settings="", **options):
    keys = {table: ["id"] for table in tables}
    return sql_outlet(tc, database, list(tables), f"if_table_exists='sync', keys={keys}, {settings}", **options)


def frame(rows):
    return {"id": list(rows), "name": list(rows.values())}


def held(database, table):
    return dict(database(f"select id, name from {table}"))


def test_only_changed_rows_travel(shared_tc, database, table):
    outlet = syncing(shared_tc, database, table)
    outlet.send(frame({1: "a", 2: "b", 3: "c"}))
    database(f"update {table} set name = 'marked' where id = 3")
    outlet.send(frame({4: "d", 3: "c", 1: None}))
    assert held(database, table) == {1: None, 3: "marked", 4: "d"}
    assert "Wrote 3 changed rows" in outlet.log()

    shared_tc("fn", "state", outlet.function, "--cursor", f"{outlet.collection}_in/slot0@HEAD^")
    shared_tc("fn", "trigger", outlet.function, "--full")
    assert held(database, table) == {1: None, 3: "c", 4: "d"}


def test_random_frames_and_gc_leave_each_table_equal_to_its_last_frame(shared_tc, database):
    rng, tables = random.Random(4), [unique("synced"), unique("synced")]
    outlet = syncing(shared_tc, database, *tables)
    expected = [{}, {}]
    for turn in range(12):
        sent = [turn == 0 or rng.random() < 0.7 for _ in tables]
        for slot in filter(sent.__getitem__, range(2)):
            expected[slot] = {key: rng.choice(["a", "A", "a "]) for key in rng.sample(range(12), rng.randint(1, 10))}
        outlet.send(*(frame(rows) if is_sent else None for rows, is_sent in zip(expected, sent, strict=True)))
        assert [held(database, table) for table in tables] == expected
        assert turn == 0 or outlet.log().count("changed row") == sum(sent)
        shared_tc("server", "gc")


@pytest.mark.parametrize("event", ["connection", "schema", "dropped", "emptied", "another_history", "another_mode"])
def test_it_loads_in_full_when_it_cannot_trust_the_table(shared_tc, database, table, event):
    outlet = syncing(shared_tc, database, table, settings="schema_evolution='update'")
    outlet.send(frame({1: "a", 2: "b"}))
    database(f"update {table} set name = 'stale'")
    rows = frame({1: "a", 2: "B"})
    if event == "connection":
        outlet.connect(database.connection(delivery="exactly_once"))
    elif event == "schema":
        rows["extra"] = [None, 1]
    elif event == "dropped":
        database(f"drop table {table}")
    elif event == "emptied":
        database(f"delete from {table}")
    elif event == "another_history":
        syncing(shared_tc, database, table).send(frame({2: "x", 3: "y"}))
    else:
        file = shared_tc.folder / outlet.collection / outlet.collection / "move.py"
        as_sync = file.read_text()
        file.write_text(as_sync.replace(f"'sync', keys={ {table: ['id']} }", "'replace'"))
        outlet.apply()
        outlet.send(frame({2: "x", 3: "y"}))
        file.write_text(as_sync)
        outlet.apply()
    outlet.send(rows)
    assert held(database, table) == {1: "a", 2: "B"}


def test_a_failed_sync_changes_nothing_and_the_next_makes_up_for_it(shared_tc, database, table):
    database(f"create table {table} (id bigint primary key, name varchar(10) not null)")
    outlet = syncing(shared_tc, database, table)
    outlet.send(frame({1: "a", 2: "b"}))
    assert "Rows 1 and 2 have the same key, id = 1" in outlet.refuse({"id": [1, 1], "name": ["a", "b"]})
    assert "'name'" in outlet.refuse(frame({1: "x", 3: None}))
    assert held(database, table) == {1: "a", 2: "b"}
    outlet.send(frame({1: "x", 3: "c"}))
    assert held(database, table) == {1: "x", 3: "c"}
    assert "Wrote 3 changed rows" in outlet.log()


def test_changes_respect_foreign_keys_and_unique_columns(shared_tc, database):
    parents, children = unique("parents"), unique("children")
    database(
        f"create table {parents} (id bigint primary key, name varchar(9) unique)",
        f"create table {children} (id bigint primary key, name bigint, foreign key (name) references {parents} (id))",
    )
    outlet = syncing(shared_tc, database, parents, children)
    steps = [
        ({1: "a", 2: "b", 3: "c"}, {10: 1, 20: 2, 30: 3}),
        ({1: "a", 3: "c", 4: "b"}, {10: 1, 30: 3}),  # A parent goes with its child, and its name is reused.
        ({1: "a", 4: "b", 5: "e"}, {10: 1, 30: 5}),  # A child leaves a parent that goes.
        ({1: "b", 4: "a", 5: "e"}, {10: 1, 30: 5}),  # Two names swap.
    ]
    for parent_rows, child_rows in steps:
        outlet.send(frame(parent_rows), frame(child_rows))
        assert (held(database, parents), held(database, children)) == (parent_rows, child_rows)
        assert "loaded in full" not in outlet.log()


def test_a_key_that_changes_only_in_case_is_rewritten(shared_tc, mysql, table):
    mysql(f"create table {table} (id varchar(9) primary key, name text)")
    outlet = syncing(shared_tc, mysql, table)
    outlet.send(frame({"ada": "x", "bob": "y"}))
    outlet.send(frame({"Ada": "x", "bob": "y"}))
    assert held(mysql, table) == {"Ada": "x", "bob": "y"}
