"""Each batch lands once, whatever is killed and when."""

import shutil
import threading
from contextlib import closing

import pytest

from support.endpoints import sql_outlet, unique
from support.product import run_errors, run_statuses, wait_until
from support.proxy import CommitProxy


@pytest.fixture
def proxy(server):
    with closing(CommitProxy(server.port)) as proxy:
        yield proxy


@pytest.fixture
def proxied(server, proxy):
    return server.connection(uri=server.uri(proxy.port) + "?sslmode=disable")


def ids(database, table):
    return [id for (id,) in database(f"select id from {table} order by id")]


def ledger_rows(database, outlet, ledger="tablecast_deliveries"):
    return database(f"select number, state from {ledger} where writer = '{outlet.function}' order by number")


@pytest.mark.parametrize("commits", [False, True], ids=["before", "after"])
def test_killing_the_server_around_the_commit(shared_tc, server, proxy, proxied, commits):
    outlet = sql_outlet(shared_tc, server, table := unique(), connection=proxied)
    outlet.send({"id": [1]})
    pid, started, killed = shared_tc.pid(), threading.Event(), threading.Event()

    def kill(commit):
        started.wait()
        if commits:
            commit.pass_on()
        shared_tc.kill(pid)
        killed.set()

    proxy.at_next_commit(kill)
    outlet.start({"id": [2]})
    started.set()
    assert killed.wait(60)
    assert ids(server, table) == ([1, 2] if commits else [1])
    shared_tc("plan", "monitor", outlet.plan["id"])
    assert ("had landed" if commits else "did not land") in outlet.log()
    outlet.send({"id": [3]})
    assert ids(server, table) == [1, 2, 3]


@pytest.mark.parametrize("commits", [False, True], ids=["before", "after"])
def test_losing_the_connection_around_the_commit(shared_tc, server, proxy, proxied, commits):
    outlet = sql_outlet(shared_tc, server, table := unique(), connection=proxied)
    proxy.at_next_commit(lambda commit: commits and commit.pass_on())
    outlet.send({"id": [1]})
    assert ("had landed" if commits else "did not land") in outlet.log()
    outlet.send({"id": [2]})
    assert ids(server, table) == [1, 2]


def test_settling_waits_for_a_commit_that_is_still_on_its_way(shared_tc, server, proxy, proxied):
    sessions = (
        "information_schema.processlist where info" if server.system == "mysql" else "pg_stat_activity where query"
    )

    def commit_late(commit):
        commit.drop_client()
        wait_until(lambda: server(f"select 1 from {sessions} like 'INSERT INTO%aborted%'"))
        commit.pass_on()

    outlet = sql_outlet(shared_tc, server, table := unique(), connection=proxied)
    proxy.at_next_commit(commit_late)
    outlet.send({"id": [1]})
    assert "had landed" in outlet.log()
    assert ids(server, table) == [1]


@pytest.mark.parametrize("is_reachable", [True, False])
def test_settling_asks_the_ledger_that_the_delivery_used(shared_tc, postgres, is_reachable):
    table, ledger, old, new = unique(), unique("ledger"), unique("user"), unique("user")
    postgres(f"create table {table} (id bigint)", f"create table {ledger} (of_another_login int)")
    for role in (old, new):
        postgres(f"create user {role} password 'weak-password'; create schema authorization {role}")
        postgres(f"grant insert on {table} to {role}")
    with closing(CommitProxy(postgres.port)) as proxy:

        def login(role):
            uri = postgres.uri(proxy.port) + "?sslmode=disable"
            return postgres.connection(uri=uri, ledger=ledger, credentials={"user": role, "password": "weak-password"})

        def commit_and_go_down(commit):
            commit.pass_on()
            proxy.is_down = True

        outlet = sql_outlet(shared_tc, postgres, table, connection=login(old), options="retries=0")
        outlet.send({"id": [1]})
        proxy.at_next_commit(commit_and_go_down)
        plan = outlet.send({"id": [2]}, code=8)
        postgres(f"grant usage on schema {old} to {new}; grant all on all tables in schema {old} to {new}")
        if not is_reachable:
            postgres(f"alter table {old}.{ledger} rename to moved")
        outlet.connect(login(new))
        proxy.is_down = False
        recovery = shared_tc("plan", "recover", plan["id"], code=0 if is_reachable else 8)
        assert is_reachable or "--settle" in recovery.stderr
        assert ids(postgres, table) == [1, 2]
        assert not postgres.has_table(f"{new}.{ledger}")
        if not is_reachable:
            shared_tc("fn", "state", outlet.function, "--settle", "delivered")


def test_a_destination_that_was_down_catches_up_in_order(shared_tc, server, proxy, proxied):
    server(f"create table {(table := unique())} (arrival serial, id bigint)")
    outlet = sql_outlet(shared_tc, server, table, connection=proxied, options="retries=0")
    proxy.is_down = True
    for id in (1, 2, 3):
        assert run_statuses(outlet.send({"id": [id]}, code=None))[outlet.function] in ("failed", "held")
    proxy.is_down = False
    outlet.send({"id": [4]})
    assert server(f"select id from {table} order by arrival") == [(1,), (2,), (3,), (4,)]


def test_a_ledger_ahead_of_a_restored_catalog_holds_the_function(tc, database):
    outlet = sql_outlet(tc, database, table := unique())
    outlet.send({"id": [1]})
    tc("server", "stop")
    shutil.copytree(tc.home, backup := tc.folder / "backup", ignore=shutil.ignore_patterns("*.sock"))
    outlet.send({"id": [2]})
    tc("server", "stop")
    shutil.rmtree(tc.home)
    backup.rename(tc.home)

    assert "--new-history" in run_errors(outlet.send({"id": [3]}, code=8))
    assert run_statuses(outlet.send({"id": [4]}, code=None))[outlet.function] == "held"
    assert ids(database, table) == [1, 2]
    tc("fn", "state", outlet.function, "--new-history")
    outlet.send({"id": [5]})
    assert ids(database, table) == [1, 2, 3, 4, 5]


def test_the_ledger_keeps_one_row_for_each_subscriber(shared_tc, database):
    outlet = sql_outlet(shared_tc, database, [unique(), unique()], "transactional=False")
    for id in (1, 2, 3):
        outlet.send({"id": [id]}, {"id": [id]})
    assert ledger_rows(database, outlet) == [(3, "delivered")]


def test_all_slots_roll_back_together(shared_tc, database):
    first, second = unique(), unique()
    database(f"create table {first} (id bigint)", f"create table {second} (id bigint primary key)")
    outlet = sql_outlet(shared_tc, database, [first, second])
    assert f"Table '{second}'" in outlet.refuse({"id": [1]}, {"id": [2, 2]})
    assert (ids(database, first), ids(database, second), ledger_rows(database, outlet)) == ([], [], [])


def test_slots_that_commit_apart_still_land_once(shared_tc, database):
    first, second = unique(), unique()
    database(f"create table {second} (id bigint primary key)", f"insert into {second} values (2)")
    outlet = sql_outlet(shared_tc, database, [first, second], "transactional=False")
    plan = outlet.send({"id": [1]}, {"id": [2]}, code=8)
    assert ids(database, first) == [1]
    database(f"delete from {second}")
    shared_tc("plan", "recover", plan["id"])
    assert (ids(database, first), ids(database, second)) == ([1], [2])


def test_a_later_run_does_not_append_a_slot_that_has_committed(shared_tc, database):
    first, second = unique(), unique()
    database(f"create table {second} (id bigint primary key)", f"insert into {second} values (2)")
    outlet = sql_outlet(shared_tc, database, [first, second], "transactional=False")
    shared_tc("plan", "cancel", outlet.send({"id": [1]}, {"id": [2]}, code=8)["id"])
    database(f"delete from {second}")
    plan = outlet.send({"id": [3]}, {"id": [4]}, code=8)
    assert ("--new-history" in run_errors(plan), ids(database, first)) == (True, [1])
    database(f"delete from {first}")
    shared_tc("fn", "state", outlet.function, "--new-history")
    shared_tc("plan", "recover", plan["id"])
    assert (ids(database, first), ids(database, second)) == ([1, 3], [2, 4])


def test_an_account_that_may_not_create_the_ledger(shared_tc, server):
    table, user, ledger = unique(), unique("user"), unique("ledger")
    login = "identified by" if server.system == "mysql" else "password"
    server(f"create table {table} (id bigint)", f"create user {user} {login} 'weak-password'")
    server(f"grant insert on {table} to {user}")
    credentials = {"user": user, "password": "weak-password"}
    outlet = sql_outlet(shared_tc, server, table, connection=server.connection(credentials=credentials, ledger=ledger))
    assert "cannot be created" in outlet.check(1)
    error = run_errors(outlet.send({"id": [1]}, code=8))
    assert "delivery: at_least_once" in error
    assert ids(server, table) == []

    outlet.connect(server.connection(credentials=credentials, delivery="at_least_once"))
    outlet.send({"id": [2]})
    assert not server.has_table(ledger)

    server(error[error.rindex("CREATE TABLE") :], f"grant select on {ledger} to {user}")
    outlet.connect(server.connection(credentials=credentials, ledger=ledger))
    assert "cannot be used" in outlet.check(1)
    server(f"grant insert on {ledger} to {user}")
    assert "exists" in outlet.check()
    assert server(f"select * from {ledger}") == []
    outlet.send({"id": [3]})
    outlet.send({"id": [4]})
    assert ids(server, table) == [1, 2, 3, 4]
    assert [state for _, state in ledger_rows(server, outlet, ledger)] == ["delivered", "delivered"]


def test_a_timeout_ends_a_wait_for_a_lock(shared_tc, database):
    database(f"create table {(table := unique())} (id bigint primary key)")
    outlet = sql_outlet(shared_tc, database, table, options="timeout=1")
    with closing(database.connect()) as rival:
        rival.cursor().execute("begin")
        rival.cursor().execute(f"insert into {table} values (1)")
        plan = outlet.send({"id": [1]}, code=8)
        assert "timeout" in run_errors(plan)
    shared_tc("plan", "recover", plan["id"])
    assert ids(database, table) == [1]


def test_a_deadlock_is_retried(shared_tc, postgres):
    table, tries = unique(), unique("tries")
    postgres(f"""
        create table {table} (id bigint); create sequence {tries};
        create function {table}() returns trigger language plpgsql as $$ begin
            if nextval('{tries}') = 1 then raise deadlock_detected; end if;
            return new;
        end $$;
        create trigger deadlock before insert on {table} for each row execute function {table}()""")
    sql_outlet(shared_tc, postgres, table).send({"id": [1]})
    assert (ids(postgres, table), postgres(f"select last_value from {tries}")) == ([1], [(2,)])


def test_mysql_is_not_given_a_file_that_it_asks_for(shared_tc, mysql, tmp_path):
    (file := tmp_path / "private").write_text("for nobody else")
    request, replies = b"\xfb" + bytes(file), []
    with closing(CommitProxy(mysql.port)) as proxy:
        connection = mysql.connection(uri=mysql.uri(proxy.port) + "?sslmode=disable")
        packet = len(request).to_bytes(3, "little") + b"\1" + request
        proxy.at_next_commit(lambda commit: replies.append(commit.answer(packet)))
        sql_outlet(shared_tc, mysql, unique(), connection=connection).send({"id": [1]})
    assert [reply[:3] for reply in replies] == [bytes(3)]  # An empty packet.


def test_a_slot_that_committed_apart_is_skipped_when_it_has_become_the_last(shared_tc, database, tmp_path):
    first, second = unique(), unique()
    database(f"create table {second} (id bigint not null)")
    body = f"return frames[0], None if __import__('os').path.exists({str(tmp_path / 'mended')!r}) else frames[1]"
    outlet = sql_outlet(shared_tc, database, [first, second], "transactional=False", body=body)
    plan = outlet.send({"id": [1]}, {"id": [2, None]}, code=8)
    (tmp_path / "mended").touch()
    shared_tc("plan", "recover", plan["id"])
    assert (ids(database, first), ledger_rows(database, outlet)) == ([1], [(1, "delivered")])
