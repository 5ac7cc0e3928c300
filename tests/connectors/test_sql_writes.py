"""The write modes, table names and schema evolution of the SQL destinations."""

import random
from contextlib import closing
from datetime import datetime
from decimal import Decimal

import polars as pl
import pytest

from support.endpoints import sql_outlet, unique

REPLACE = "if_table_exists='replace'"
MERGE = "if_table_exists='merge', merge_cfg=[MergeCfg(on=['id'])]"
UPDATE = "schema_evolution='update'"


def changes(*rows):
    return pl.DataFrame(rows, schema={"op": pl.String, "id": pl.Int64, "name": pl.String}, orient="row")


def test_a_failed_replace_keeps_the_old_rows(shared_tc, database):
    database(f"create table {(table := unique())} (id bigint primary key, name text not null)")
    outlet = sql_outlet(shared_tc, database, table, REPLACE)
    outlet.send({"id": [1], "name": ["a"]})
    assert f"Table '{table}': Column 'name', row 2: the value is null, but the column is NOT NULL" in outlet.refuse(
        {"id": [2, 3], "name": ["b", None]}
    )
    assert f"Table '{table}'" in outlet.refuse({"id": [2, 2], "name": ["b", "c"]})
    assert database(f"select * from {table}") == [(1, "a")]


def test_a_reader_whose_snapshot_is_older_than_a_replace_sees_the_old_rows(shared_tc, database):
    outlet = sql_outlet(shared_tc, database, table := unique(), REPLACE)
    outlet.send({"id": [1]})
    with closing(database.connect()) as reader:
        cursor = reader.cursor()
        cursor.execute("begin isolation level repeatable read" if database.system == "postgres" else "begin")
        cursor.execute("select count(*) from tablecast_deliveries")
        outlet.send({"id": [2]})
        cursor.execute(f"select id from {table}")
        assert list(cursor.fetchall()) == [(1,)]


def test_replace_keeps_the_grant_the_index_and_the_view(shared_tc, server):
    table, user = unique(), unique("user")
    server(f"create table {table} (id bigint)", f"create unique index {table}_id on {table} (id)")
    server(
        f"create view {table}_view as select * from {table}",
        f"create user {user}",
        f"grant select on {table} to {user}",
    )
    outlet = sql_outlet(shared_tc, server, table, REPLACE)
    outlet.send({"id": [1]})
    assert f"{table}_id" in outlet.refuse({"id": [2, 2]})
    assert server(f"select * from {table}_view") == [(1,)]
    grants = f"information_schema.table_privileges where table_name = '{table}' and grantee like '%{user}%'"
    assert server(f"select privilege_type from {grants}") == [("SELECT",)]


def test_replace_follows_foreign_keys_but_empties_no_other_table(shared_tc, server):
    parent, child = unique(), unique()
    server(f"create table {parent} (id bigint primary key)")
    server(f"create table {child} (id bigint, foreign key (id) references {parent} (id) on delete cascade)")
    both = sql_outlet(shared_tc, server, [parent, child], REPLACE)
    both.send({"id": [1]}, {"id": [1]})
    both.send({"id": [2]}, {"id": [2]})
    assert f".{child}' through a foreign key" in both.refuse({"id": [3]}, None)
    both.send({"id": [2, 3]}, None)
    assert server(f"select * from {child}") == [(2,)]


def test_a_frame_with_no_columns_empties_a_table_and_creates_none(shared_tc, database):
    outlet = sql_outlet(
        shared_tc,
        database,
        table := unique(),
        REPLACE,
        body="return frames[0].select() if frames[0].columns == ['none'] else frames[0]",
    )
    outlet.send({"none": [1]})
    assert not database.has_table(table)
    outlet.send({"id": [1]})
    outlet.send({"none": [1]})
    assert database(f"select * from {table}") == []


def test_awkward_names(shared_tc, database):
    name = unique('Order "lines".v`; --é')
    columns = ["select", "Two Words", "a\"b`c'd", "ünï.cöde", "%s ?", "back\\slash"]
    declared = '"' + name.replace('"', '""') + '"'
    settings = f"if_table_exists='merge', merge_cfg=[MergeCfg(on={columns[:2]}, op_column=None)]"
    outlet = sql_outlet(shared_tc, database, declared, settings)
    outlet.send({column: [1] for column in columns})
    outlet.send({column: [1 if column in columns[:2] else 2] for column in columns})
    listed = ", ".join(map(database.quote, columns))
    assert database(f"select {listed} from {database.quote(name)}") == [(1, 1, 2, 2, 2, 2)]


def test_a_qualified_name_and_columns_in_another_order_and_case(shared_tc, server):
    server(f"create schema {(schema := unique('schema'))}")
    server(f"create table {schema}.made (extra int default 7, name text, id bigint)")
    sql_outlet(shared_tc, server, [f"{schema}.made", f"{schema}.new"]).send({"ID": [1], "Name": ["a"]}, {"id": [2]})
    assert (server(f"select * from {schema}.made"), server(f"select * from {schema}.new")) == ([(7, "a", 1)], [(2,)])


def test_postgres_would_cut_a_long_name_short(shared_tc, postgres):
    assert "longer than the 63 bytes" in sql_outlet(shared_tc, postgres, unique()).refuse({"n" * 64: [1]})


def test_merge_agrees_with_a_dict(shared_tc, database):
    chance = random.Random(11)
    outlet, model = sql_outlet(shared_tc, database, table := unique(), MERGE), {}
    for batch in range(4):
        rows = [
            (chance.choice("iudIUD"), chance.randrange(30), chance.choice([None, f"{batch}-{n}"])) for n in range(40)
        ]
        if batch == 2:
            rows[25] = ("t", None, None)
        for op, id, name in rows:
            model = {} if op == "t" else model | {id: name}
            if op in "dD":
                del model[id]
        outlet.send(changes(*rows))
        assert database(f"select * from {table} order by id") == sorted(model.items())


def test_merge_tells_text_keys_apart_by_case_and_spaces(shared_tc, database):
    outlet = sql_outlet(shared_tc, database, table := unique(), MERGE)
    outlet.send({"op": ["i"] * 4, "id": ["a", "A", "a ", "á"]})
    outlet.send({"op": ["d", "u"], "id": ["A", "a"]})
    assert sorted(database(f"select * from {table}")) == [("a",), ("a ",), ("á",)]


def test_merge_into_a_table_with_constraints(shared_tc, database):
    table = unique()
    database(f"create table {table} (id bigint primary key, name varchar(9) not null unique, kept int default 7)")
    database(f"insert into {table} values (1, 'a', 1), (2, 'b', 2)")
    outlet = sql_outlet(shared_tc, database, table, MERGE)
    outlet.send(changes(("u", 1, "x"), ("d", 2, None), ("u", 3, "b")))
    assert 'Row 2: the op is "x", but must be i, u, d or t' in outlet.refuse(changes(("d", 1, ""), ("x", 3, "c")))
    assert "Column 'id', row 1: the value is null" in outlet.refuse(changes(("d", None, "c")))
    assert "no column 'op'" in outlet.refuse({"id": [1]})
    assert "name" in outlet.refuse(changes(("i", 4, "x")))
    assert database(f"select * from {table} order by id") == [(1, "x", 1), (3, "b", 7)]


def test_merge_of_large_values(shared_tc, database):
    outlet, long = sql_outlet(shared_tc, database, table := unique(), MERGE), "x" * 2_000_000
    outlet.send({"op": ["i", "u"], "id": [1, 1], "name": ["a", long], "record": [{"text": "a"}, {"text": long}]})
    assert database(f"select id, length(name) from {table}") == [(1, len(long))]


def test_merge_needs_a_unique_index(shared_tc, database):
    database(f"create table {(table := unique())} (id bigint, name text)")
    assert "needs a unique index on id" in sql_outlet(shared_tc, database, table, MERGE).refuse(changes(("i", 1, "a")))
    sql_outlet(shared_tc, database, table, f"{MERGE}, {UPDATE}").send(changes(("i", 1, "a")))
    sql_outlet(shared_tc, database, table, MERGE).send(changes(("i", 1, "b")))
    assert database(f"select * from {table}") == [(1, "b")]


def test_strict_refuses_a_new_or_a_missing_column(shared_tc, database):
    database(f"create table {(table := unique())} (id bigint not null, name text)")
    outlet = sql_outlet(shared_tc, database, table)
    assert "There is no column 'extra'" in outlet.refuse({"id": [1], "extra": [1]})
    assert "Column 'id' is NOT NULL and has no default" in outlet.refuse({"name": ["a"]})
    outlet.send({"id": [1]})
    assert database(f"select * from {table}") == [(1, None)]


def test_update_adds_columns_and_never_drops(shared_tc, database):
    outlet = sql_outlet(shared_tc, database, table := unique(), UPDATE)
    outlet.send({"id": [1], "old": ["a"]})
    outlet.send({"id": [2.5], "new": ["b"]})
    assert database(f"select * from {table} order by id") == [(1, "a", None), (2.5, None, "b")]


def test_update_widens_types_and_keeps_the_rest_of_a_column(shared_tc, server):
    table, stamp = unique(), "datetime" if server.system == "mysql" else "timestamp"
    server(f"""create table {table} (id smallint primary key,
        name varchar(2) not null default 'd,', price decimal(4,1), at {stamp}(0), ratio float4)""")
    server(f"insert into {table} values (1, 'a', 999.9, '2026-01-30', 0.5)")
    wide = (2**40, "n" * 50, Decimal("0.125"), datetime(2026, 1, 30, 0, 0, 0, 1), 0.123456789012)
    outlet = sql_outlet(shared_tc, server, table, UPDATE)
    outlet.send(pl.DataFrame([wide], schema=["id", "name", "price", "at", "ratio"], orient="row"))
    outlet.send({"id": [2]})
    first = (1, "a", Decimal("999.9"), datetime(2026, 1, 30), 0.5)
    assert server(f"select * from {table} order by id") == [first, (2, "d,", None, None, None), wide]
    assert "NOT NULL" in outlet.refuse({"id": [3], "name": [None]})
    assert "Column 'id', row 1: \"x\" does not fit bigint" in outlet.refuse({"id": ["x"]})
    outlet.send({"id": [2**53 + 1]})
    assert "9007199254740993 would be rounded" in outlet.refuse({"id": [0.5]})


def test_a_value_that_does_not_fit_leaves_no_new_table_or_column(shared_tc, database):
    old, new = unique(), unique()
    database(f"create table {old} (id bigint not null)", f"insert into {old} values (1)")
    outlet = sql_outlet(shared_tc, database, [new, old], UPDATE)
    assert "NOT NULL" in outlet.refuse({"id": [1]}, {"id": [2, None], "extra": [1, 2]})
    assert (database.has_table(new), database(f"select * from {old}")) == (False, [(1,)])


def test_a_view_and_a_generated_column_are_refused(shared_tc, database):
    database(f"create table {(table := unique())} (id bigint, twice bigint generated always as (id * 2) stored)")
    database(f"create view {table}_view as select id from {table}")
    outlet = sql_outlet(shared_tc, database, [table, f"{table}_view"])
    assert "Column 'twice' is generated" in outlet.refuse({"id": [1], "twice": [3]}, None)
    assert "It is a view" in outlet.refuse(None, {"id": [1]})


def test_myisam_is_refused(shared_tc, mysql):
    mysql(f"create table {(table := unique())} (id bigint) engine=MyISAM")
    assert "MyISAM, cannot roll back" in sql_outlet(shared_tc, mysql, table).refuse({"id": [1]})
    assert mysql(f"select * from {table}") == []


@pytest.mark.parametrize(
    ("tables", "settings", "message"),
    [
        (["t"], "if_table_exists='upsert'", "'if_table_exists' must be append, replace, merge or sync, not 'upsert'"),
        (["t"], "if_table_exists='sync'", "To sync 't': 'keys' must name at least one key column"),
        (["t"], "if_table_exists='sync', keys={'u': ['id']}", "'keys' names 'u', which is not in 'tables'"),
        (["t"], "keys={'t': ['id']}", "'keys' needs if_table_exists=\"sync\""),
        (["t"], "if_table_exists='merge'", "one MergeCfg for each table"),
        (["t"], "merge_cfg=[MergeCfg(on=['id'])]", "'merge_cfg' needs"),
        (["t"], "if_table_exists='merge', merge_cfg=[MergeCfg(on=[])]", "at least one key column"),
        (["t"], "schema_evolution='loose'", "'schema_evolution' must be strict or update"),
        (["t", '"t"'], "", "twice"),
        (["a.b.c"], "", "'a.b.c' is not a table name"),
    ],
)
def test_bad_options_are_refused_at_registration(shared_tc, sqlite, tables, settings, message):
    assert message in sql_outlet(shared_tc, sqlite, tables, settings, code=1).applied.stderr


def test_replace_does_not_take_a_child_in_another_schema_for_its_own_table(shared_tc, server):
    table, schema = unique(), unique("archive")
    own = "shop" if server.system == "mysql" else "public"
    server(
        f"create table {table} (id bigint primary key)", f"insert into {table} values (1)", f"create schema {schema}"
    )
    server(
        f"create table {schema}.{table} (id bigint, foreign key (id) references {own}.{table} (id) on delete cascade)",
        f"insert into {schema}.{table} values (1)",
    )
    assert f"change '{schema}.{table}'" in sql_outlet(shared_tc, server, table, REPLACE).refuse({"id": [2]})


@pytest.mark.parametrize(("replaced", "referenced"), [("_part", ""), ("", "_part")])
def test_replace_sees_the_foreign_keys_of_a_whole_partitioned_table(shared_tc, postgres, replaced, referenced):
    table, child = unique(), unique()
    postgres(
        f"create table {table} (id bigint primary key) partition by range (id)",
        f"create table {table}_part partition of {table} for values from (0) to (9)",
        f"create table {child} (id bigint references {table}{referenced} on delete cascade)",
        f"insert into {table} values (2); insert into {child} values (2)",
    )
    outlet = sql_outlet(shared_tc, postgres, table + replaced, REPLACE)
    assert f".{child}' through a foreign key" in outlet.refuse({"id": [1]})


@pytest.mark.parametrize("clause", ["replace", "ignore"])
def test_a_sqlite_merge_lets_no_conflict_clause_drop_rows(shared_tc, sqlite, clause):
    table = unique()
    sqlite(f"create table {table} (id integer primary key, name text unique on conflict {clause})")
    outlet = sql_outlet(shared_tc, sqlite, table, MERGE)
    outlet.send(changes(("i", 1, "a"), ("i", 2, "b")))
    for clash in [("i", 3, "a"), ("u", 2, "a")]:
        assert "UNIQUE" in outlet.refuse(changes(clash))
    assert sqlite(f"select * from {table} order by id") == [(1, "a"), (2, "b")]


def test_a_sqlite_merge_respells_a_key_and_keeps_text_in_any(shared_tc, sqlite):
    sqlite(f"create table {(table := unique())} (id text collate nocase primary key, value any) strict")
    outlet = sql_outlet(shared_tc, sqlite, table, MERGE)
    outlet.send({"op": ["i", "i", "d", "i"], "id": ["B", "b", "b", "B"], "value": ["1", "2", "3", "007"]})
    assert sqlite(f"select * from {table}") == [("B", "007")]


def test_mysql_json_refuses_a_long_number_with_an_exponent(shared_tc, mysql):
    mysql(f"create table {(table := unique())} (doc json)")
    outlet = sql_outlet(shared_tc, mysql, table)
    outlet.send({"doc": ["[1.7976931348623157e+308, 6.0221407600000e23, -1.2345678901234568E-5]"]})
    assert "rounded" in outlet.refuse({"doc": ["[1.2345678901234567890123e5]"]})


def test_a_created_column_takes_a_scale_that_grows(shared_tc, database):
    def frame(number, scale):
        return pl.DataFrame({"op": ["u"], "id": [scale], "n": [Decimal(number)]}).cast({"n": pl.Decimal(38, scale)})

    outlet = sql_outlet(shared_tc, database, table := unique(), MERGE)
    outlet.send(frame("1.5", 1))
    outlet.send(frame("1.255", 3))
    assert [Decimal(n) for (n,) in database(f"select n from {table} order by id")] == [Decimal("1.5"), Decimal("1.255")]


def test_a_decimal_key_in_a_text_column_may_not_change_its_scale(shared_tc, sqlite):
    outlet = sql_outlet(shared_tc, sqlite, table := unique(), MERGE)
    row = pl.DataFrame({"op": ["u"], "id": [Decimal("1.5")]})
    outlet.send(row)
    outlet.send(row)
    assert "holds its keys as text" in outlet.refuse(row.cast({"id": pl.Decimal(38, 2)}))
    assert sqlite(f"select id from {table}") == [("1.5",)]
