"""Merges, syncs and replaces into tables with foreign keys, unique indexes, collations and special columns."""

import json

import polars as pl
import pytest

from support.endpoints import sql_outlet, unique
from support.product import run_errors

MODES = ["merge", "sync", "replace"]


@pytest.fixture(params=["mysql", "mariadb", "postgres"])
def server(request):
    return request.getfixturevalue(request.param)


class Copy:
    """Sends whole states of tables keyed by `id`, in any mode."""

    def __init__(self, tc, database, mode, tables, settings="", **options):
        how = {
            "merge": f"merge_cfg=[MergeCfg(on=['id'])] * {len(tables)}",
            "sync": f"keys={ {table: ['id'] for table in tables} }",
        }.get(mode, "transactional=True")
        self.mode, self.last = mode, [{} for _ in tables]
        self.outlet = sql_outlet(tc, database, tables, f"if_table_exists={mode!r}, {how}, {settings}", **options)

    def frames(self, states):
        frames = [pl.DataFrame(state) for state in states]
        for slot, frame in enumerate(frames if self.mode == "merge" else []):
            gone = pl.DataFrame({"id": self.last[slot].get("id", [])}, schema={"id": frame["id"].dtype})
            gone = gone.join(frame, on="id", how="anti").with_columns(op=pl.lit("d"))
            frames[slot] = pl.concat([gone, frame.with_columns(op=pl.lit("u"))], how="diagonal")
        return frames

    def send(self, *states):
        self.outlet.send(*self.frames(states))
        self.last = states
        assert "loaded in full" not in self.outlet.log()

    def refuse(self, *states):
        return self.outlet.refuse(*self.frames(states))


def rows(database, table):
    return database(f"select * from {table} order by 1")


def refers(column, parent, rules="on delete cascade", key="id"):
    return f"{column} int, foreign key ({column}) references {parent} ({key}) {rules}"


def narrow_login(server, **grants):
    user = unique("user")
    server(f"create user {user} {'password' if server.system == 'postgres' else 'identified by'} 'weak-password'")
    server(*(f"grant {rights} on {table} to {user}" for table, rights in grants.items()))
    return server.connection(credentials={"user": user, "password": "weak-password"}, delivery="at_least_once")


@pytest.mark.parametrize("mode", MODES)
def test_a_row_that_leaves_a_deleted_parent_keeps_its_children(shared_tc, server, mode):
    clients, invoices, items = unique(), unique(), unique()
    server(
        f"create table {clients} (id int primary key)",
        f"create table {invoices} (id int primary key, {refers('client', clients)})",
        f"create table {items} (id int primary key, {refers('invoice', invoices)})",
    )
    copy = Copy(shared_tc, server, mode, [invoices, clients])
    copy.send({"id": [10], "client": [1]}, {"id": [1]})
    server(f"insert into {items} values (100, 10)")
    copy.send({"id": [10], "client": [2]}, {"id": [2]})
    assert [rows(server, table) for table in (clients, invoices, items)] == [[(2,)], [(10, 2)], [(100, 10)]]


@pytest.mark.parametrize("mode", MODES)
def test_a_swap_spares_the_tables_own_columns_and_children(shared_tc, server, mode):
    users, notes, tags = unique(), unique(), unique()
    server(
        f"create table {users} (id int primary key, code int not null unique check (code < 3), own text)",
        f"create table {notes} (id int primary key, {refers('user_id', users)})",
        f"create table {tags} (id int primary key, {refers('code', users, 'on update cascade', key='code')})",
    )
    copy = Copy(shared_tc, server, mode, [users])
    copy.send({"id": [1, 2], "code": [1, 2]})
    server(
        f"update {users} set own = 'mine'", f"insert into {notes} values (7, 1)", f"insert into {tags} values (8, 1)"
    )
    copy.send({"id": [1, 2], "code": [2, 1]})
    assert rows(server, users) == [(1, 2, "mine"), (2, 1, "mine")]
    assert (rows(server, notes), rows(server, tags)) == ([(7, 1)], [(8, 2)])
    assert "code" in copy.refuse({"id": [1, 2], "code": [1, 1]}).lower()


def test_postgres_moves_no_row_whose_triggers_would_notice(shared_tc, postgres):
    users, notes = unique(), unique()
    postgres(f"""create table {users} (id int primary key, code int not null unique check (code < 3));
        create table {notes} (id int primary key, {refers("user_id", users)});
        create function {notes}() returns trigger language plpgsql as 'begin new.id = new.id + 1; return new; end';
        create trigger renumber before insert on {notes} for each row execute function {notes}()""")
    copy = Copy(shared_tc, postgres, "merge", [users])
    copy.send({"id": [1, 2], "code": [1, 2]})
    postgres(f"insert into {notes} values (6, 1)")
    assert "DEFERRABLE" in copy.refuse({"id": [1, 2], "code": [2, 1]})
    assert rows(postgres, notes) == [(7, 1)]


@pytest.mark.parametrize("mode", ["sync", "replace"])
def test_a_frame_that_refers_to_a_missing_parent_is_refused_and_not_cascaded(shared_tc, server, mode):
    parents, children = unique(), unique()
    server(f"create table {parents} (id int primary key)")
    server(f"create table {children} (id int primary key, {refers('parent', parents)})")
    copy = Copy(shared_tc, server, mode, [parents, children])
    copy.send({"id": [1, 2]}, family := {"id": [7], "parent": [1]})
    assert "foreign key" in copy.refuse({"id": [2]}, family)
    assert rows(server, children) == [(7, 1)]


@pytest.mark.parametrize("mode", MODES)
def test_a_row_with_no_parent_is_refused_in_a_table_that_refers_to_itself(shared_tc, server, mode):
    table = unique()
    server(f"create table {table} (id int primary key, {refers('boss', table, '')})")
    copy = Copy(shared_tc, server, mode, [table])
    copy.send({"id": [1, 2, 3], "boss": [2, 3, 1]})
    assert "foreign key" in copy.refuse({"id": [1, 2, 3, 4], "boss": [2, 3, 1, 9]})
    assert "foreign key" in copy.refuse({"id": [1, 2], "boss": [2, 3]})
    copy.send({"id": [4], "boss": [4]})
    assert rows(server, table) == [(4, 4)]


def test_a_merge_lets_a_cascade_do_what_its_changes_leave_out(shared_tc, server):
    parents, children = unique(), unique()
    server(f"create table {parents} (id int primary key)")
    server(f"create table {children} (id int primary key, {refers('parent', parents)})")
    copy = Copy(shared_tc, server, "merge", [parents, children])
    copy.send({"id": [1, 2]}, {"id": [7, 8], "parent": [1, 2]})
    copy.outlet.send({"op": ["d"], "id": [1]}, None)
    assert rows(server, children) == [(8, 2)]


def test_no_cascade_reaches_a_table_that_another_subscriber_keeps(shared_tc, server):
    parents, children = unique(), unique()
    server(f"create table {parents} (id int primary key)")
    server(f"create table {children} (id int primary key, {refers('parent', parents)})")
    first = Copy(shared_tc, server, "merge", [parents], options="retries=0")
    second = Copy(shared_tc, server, "merge", [children])
    first.send({"id": [1, 2]})
    second.send({"id": [7], "parent": [1]})
    assert f"delivered apart, by {second.outlet.function}" in first.refuse({"id": [2]})
    second.send({"id": [7], "parent": [2]})
    first.send({"id": [2]})
    assert (rows(server, parents), rows(server, children)) == ([(2,)], [(7, 2)])


def test_a_full_sync_and_a_truncate_keep_the_rows_whose_keys_stay(shared_tc, server):
    table, notes = unique(), unique()
    server(
        f"create table {table} (id int primary key, name text, own text)",
        f"create table {notes} (id int primary key, {refers('about', table)})",
        f"insert into {table} values (1, 'old', 'mine'), (2, 'gone', 'mine')",
        f"insert into {notes} values (7, 1)",
    )
    Copy(shared_tc, server, "sync", [table]).send({"id": [1, 3], "name": ["a", "c"]})
    assert rows(server, table) == [(1, "a", "mine"), (3, "c", None)]
    merge = Copy(shared_tc, server, "merge", [table]).outlet
    merge.send({"op": ["t", "i"], "id": [None, 1], "name": [None, "b"]})
    assert (rows(server, table), rows(server, notes)) == ([(1, "b", "mine")], [(7, 1)])
    assert f".{notes}' through a foreign key" in merge.refuse({"op": ["t", "i"], "id": [None, 5], "name": [None, "e"]})


@pytest.mark.parametrize("kind", ["mysql", "mariadb"])
def test_replace_spares_the_children_that_a_mysql_account_cannot_see(shared_tc, request, kind):
    server, parents, children = request.getfixturevalue(kind), unique(), unique()
    server(
        f"create table {parents} (id int primary key, name text)",
        f"create table {children} (id int primary key, {refers('parent', parents)})",
        f"insert into {parents} values (1, 'a'), (2, 'b')",
        f"insert into {children} values (7, 1), (8, 2)",
    )
    blind = Copy(
        shared_tc, server, "replace", [parents], connection=narrow_login(server, **{parents: "insert, delete"})
    )
    assert "Grant SELECT" in blind.refuse({"id": [1]})
    blind.outlet.connect(narrow_login(server, **{parents: "select, insert, delete"}))
    blind.send({"id": [1, 3], "name": ["x", "z"]})
    assert (rows(server, parents), rows(server, children)) == ([(1, "x"), (3, "z")], [(7, 1)])


@pytest.fixture
def caseless(database):
    """A table whose key ignores case."""
    table = unique()
    if database.system == "postgres":
        database("create extension if not exists citext")
    kind = {"sqlite": "text collate nocase", "mysql": "varchar(9)", "postgres": "citext"}[database.system]
    database(f"create table {table} (id {kind} primary key, n int)")
    return table


@pytest.mark.parametrize("mode", ["merge", "sync"])
def test_keys_that_only_the_table_takes_for_one_are_refused(shared_tc, database, caseless, mode):
    copy = Copy(shared_tc, database, mode, [caseless])
    copy.send({"id": ["aB3x"], "n": [1]})
    both = copy.refuse({"id": ["aB3x", "Ab3X"], "n": [1, 2]})
    assert "'aB3x'" in both
    assert "'Ab3X'" in both
    for op in "id" if mode == "merge" else "":
        assert "'aB3x' and 'AB3X' differ" in copy.outlet.refuse({"op": [op], "id": ["AB3X"], "n": [3]})
    copy.send({"id": ["ab3x"], "n": [4]})
    assert rows(database, caseless) == [("ab3x", 4)]


@pytest.mark.parametrize(("mode", "key"), [*((mode, "primary key") for mode in MODES), ("replace", "")])
def test_a_generated_column_is_left_out_and_compared(shared_tc, database, mode, key):
    database(f"create table {(table := unique())} (id int {key}, n int, twice int generated always as (n * 2) stored)")
    copy = Copy(shared_tc, database, mode, [table])
    copy.send({"id": [1, 2], "n": [1, 2], "twice": [2, 4]})
    copy.send({"id": [1], "n": [5], "twice": [10]})
    assert "computes another value" in copy.refuse({"id": [1], "n": [6], "twice": [13]})
    assert rows(database, table) == [(1, 5, 10)]


@pytest.mark.parametrize("mode", MODES)
def test_a_trigger_that_changes_a_value_fails_the_run(shared_tc, server, mode):
    server(f"create table {(table := unique())} (id int primary key, stamp int)")
    action = "set new.stamp = 0"
    if server.system == "postgres":
        server(f"create function {table}() returns trigger language plpgsql as 'begin new.stamp = 0; return new; end'")
        action = f"execute function {table}()"
    server(f"create trigger {table} before insert on {table} for each row {action}")
    copy = Copy(shared_tc, server, mode, [table])
    assert "Column 'stamp', row 1: a trigger" in copy.refuse({"id": [1], "stamp": [5]})
    copy.send({"id": [1]})
    assert rows(server, table) == [(1, 0)]


@pytest.mark.parametrize("check", ["", "check (code < 3)"], ids=["parked", "lifted"])
def test_a_swap_fires_no_delete_trigger(shared_tc, sqlite, check):
    users, notes = unique(), unique()
    sqlite(
        f"create table {users} (id integer primary key, code int not null unique {check})",
        f"create table {notes} as select 1 as user_id",
        f"create trigger {users}_goes after delete on {users} begin delete from {notes} where user_id = old.id; end",
    )
    copy, swapped = Copy(shared_tc, sqlite, "merge", [users]), {"id": [1, 2], "code": [2, 1]}
    copy.send({"id": [1, 2], "code": [1, 2]})
    if check:
        assert "its triggers" in copy.refuse(swapped)
    else:
        copy.send(swapped)
    assert (rows(sqlite, users)[0], rows(sqlite, notes)) == ((1, 1 if check else 2), [(1,)])


def test_a_swap_needs_no_right_on_parents_or_children(shared_tc, server):
    teams, users, notes = unique(), unique(), unique()
    server(
        f"create table {teams} (id int primary key)",
        f"create table {users} (id int primary key, email varchar(9) not null unique, {refers('team', teams)})",
        f"create table {notes} (id int primary key, {refers('user_id', users)})",
        f"insert into {teams} values (5)",
    )
    login = narrow_login(server, **{users: "select, insert, update, delete"})
    if server.system == "mysql":
        server(f"grant create temporary tables on shop.* to {json.loads(login)['spec']['credentials']['user']}")
    copy = Copy(shared_tc, server, "merge", [users], connection=login)
    copy.send({"id": [1, 2], "email": ["a", "b"], "team": [5, 5]})
    server(f"insert into {notes} values (7, 1)")
    copy.send({"id": [1, 2], "email": ["b", "a"], "team": [5, 5]})
    assert (rows(server, users), rows(server, notes)) == ([(1, "b", 5), (2, "a", 5)], [(7, 1)])


def test_a_cascade_into_a_key_does_not_save_a_deleted_row(shared_tc, server):
    products, stock = unique(), unique()
    server(f"create table {products} (id int primary key, code int not null unique)")
    server(f"create table {stock} ({refers('id', products, 'on update cascade', key='code')}, primary key (id))")
    copy = Copy(shared_tc, server, "sync", [products, stock])
    copy.send({"id": [1, 2], "code": [10, 20]}, {"id": [10, 20]})
    copy.send({"id": [1, 2], "code": [11, 21]}, {"id": [21]})
    assert rows(server, stock) == [(21,)]


def test_slots_that_commit_apart_let_the_children_go_first(shared_tc, server):
    parents, children = unique(), unique()
    server(f"create table {parents} (id int primary key)")
    server(f"create table {children} (id int primary key, {refers('parent', parents)})")
    copy = Copy(shared_tc, server, "merge", [parents, children], "transactional=False")
    copy.send({"id": [1, 2]}, {"id": [7, 8], "parent": [1, 1]})
    copy.send({"id": [2]}, {"id": [8], "parent": [2]})
    assert (rows(server, parents), rows(server, children)) == ([(2,)], [(8, 2)])


@pytest.mark.parametrize("mode", MODES)
def test_postgres_follows_a_key_that_only_a_partition_has(shared_tc, postgres, mode):
    customers, payments = unique(), unique()
    postgres(f"""create table {customers} (id int primary key);
        create table {payments} (id int primary key, customer int) partition by range (id);
        create table {payments}_part partition of {payments} for values from (0) to (99);
        alter table {payments}_part add foreign key (customer) references {customers} on delete cascade""")
    copy = Copy(shared_tc, postgres, mode, [payments, customers])
    copy.send({"id": [7], "customer": [1]}, {"id": [1]})
    copy.send({"id": [7], "customer": [2]}, {"id": [2]})
    assert rows(postgres, payments) == [(7, 2)]


def test_a_mysql_replace_without_the_primary_key_matches_by_another(shared_tc, mysql):
    mysql(f"create table {(table := unique())} (number int auto_increment primary key, id int not null unique)")
    copy = Copy(shared_tc, mysql, "replace", [table])
    copy.send({"id": [10]})
    copy.send({"id": [10, 20]})
    assert rows(mysql, table)[0] == (1, 10)


def test_sqlite_swaps_unique_values(shared_tc, sqlite):
    sqlite(
        f"create table {(table := unique())} (id integer primary key, code int not null unique, own text default 'x')"
    )
    copy = Copy(shared_tc, sqlite, "merge", [table])
    copy.send({"id": [1, 2], "code": [1, 2]})
    sqlite(f"update {table} set own = 'mine'")
    copy.send({"id": [1, 2], "code": [2, 1]})
    assert rows(sqlite, table) == [(1, 2, "mine"), (2, 1, "mine")]


@pytest.mark.parametrize("mode", ["replace", "sync"])
@pytest.mark.parametrize("is_administrator", [True, False])
def test_mysql_creates_a_table_of_many_short_texts(shared_tc, mysql, mode, is_administrator):
    table, connection = unique(), None if is_administrator else narrow_login(mysql, **{"shop.*": "all"})
    copy = Copy(shared_tc, mysql, mode, [table], connection=connection)
    for word in ("yes", "not yet" if not is_administrator else "not for the time being"):
        copy.send({"id": [1], "long": ["x" * 9_000]} | {f"f{n}": [word] for n in range(220)})
        assert rows(mysql, table) == [(1, "x" * 9_000, *[word] * 220)]


def test_mysql_that_requires_primary_keys(shared_tc, mysql):
    mysql(f"create table {(keyed := unique())} (id int primary key, code int unique)")
    mysql("set global sql_require_primary_key = on")
    try:
        for mode, expected in {"append": [(1,), (1,), (1,), (1,)], "replace": [(1,), (1,)]}.items():
            outlet = sql_outlet(shared_tc, mysql, table := unique(), f"if_table_exists={mode!r}")
            outlet.send({"n": [1, 1]})
            outlet.send({"n": [1, 1]})
            assert rows(mysql, table) == expected
        copy = Copy(shared_tc, mysql, "merge", [keyed])
        copy.send({"id": [1, 2], "code": [1, 2]})
        copy.send({"id": [1, 2], "code": [2, 1]})
        assert rows(mysql, keyed) == [(1, 2), (2, 1)]
    finally:
        mysql("set global sql_require_primary_key = off")


def test_a_replace_by_key_refuses_a_repeated_key(shared_tc, server):
    table = unique()
    server(f"create table {table} (id int primary key)", f"create table {unique()} ({refers('about', table)})")
    outlet = Copy(shared_tc, server, "replace", [table]).outlet
    assert "Two rows have the key '2'" in run_errors(outlet.send({"id": [1, 2, 2]}, code=8))
