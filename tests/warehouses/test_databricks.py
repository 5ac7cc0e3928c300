"""What is particular to Databricks: its logins, types, and statements that have no id to be sent again under."""

import json
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal

import polars as pl
import pytest

from support.databricks import CLIENT, TOKEN
from support.endpoints import unique
from support.fault_proxy import answer, changing_reply, lose_reply, lose_request
from support.product import run_errors, wait_until
from support.warehouses import WAREHOUSES

anywhere = pytest.mark.parametrize("warehouse", [name for name in WAREHOUSES if "databricks" in name], indirect=True)
in_the_emulator = pytest.mark.parametrize("emulated", ["databricks"], indirect=True)


def failure(message, state="42000"):
    status = {"state": "FAILED", "sql_state": state, "error": {"error_code": "BAD_REQUEST", "message": message}}
    return answer(200, {"statement_id": "failed", "status": status})


def test_a_check_names_what_is_wrong_with_a_connection(shared_tc, databricks):
    outlet = databricks.outlet(shared_tc, unique())
    for fields in [
        {"token": None, "credentials": CLIENT},
        {"endpoint": None, "host_url": databricks.proxy.url + "/sql/warehouses?o=1"},
        {"volume": f"shop.{databricks.schema}.STAGING"},
    ]:
        outlet.connect(databricks.connection(**fields))
        assert f"and the volume 'shop.{databricks.schema}.staging'" in outlet.check()

    for fields, reason in [
        ({"token": "a mere password"}, "Invalid access token"),
        ({"token": None, "credentials": CLIENT | {"client_secret": "a mere password"}}, "invalid_client"),
        ({"warehouse_id": "absent"}, "The warehouse was not found"),
        ({"volume": "absent"}, "absent"),
    ]:
        outlet.connect(databricks.connection(**fields))
        error = outlet.check(code=1)
        assert reason in error
        assert "a mere password" not in error

    for fields, reason in [
        ({"token": None}, "Give either 'token', or both"),
        ({"credentials": CLIENT}, "Give either 'token', or both"),
        ({"volume": "../other"}, "'volume'"),
        ({"volume": "stag*"}, "cannot hold a wildcard"),
    ]:
        outlet.put(f"{outlet.collection}/connection.yaml", databricks.connection(**fields))
        error = outlet.apply(code=1).stderr
        assert reason in error
        assert TOKEN not in error


@in_the_emulator
def test_an_oauth_token_is_renewed_before_it_expires_and_when_refused(shared_tc, emulated):
    outlet = emulated.outlet(shared_tc, unique(), connection=emulated.connection(token=None, credentials=CLIENT))
    emulated.proxy.on("POST /oidc", changing_reply(lambda token: token | {"expires_in": 0}))
    emulated.proxy.on("current_user", answer(401))
    outlet.check()
    assert len({request.headers["authorization"] for request in emulated.proxy.sent("/api/")}) == 3


@anywhere
def test_times_and_nested_values_arrive_exactly(shared_tc, warehouse):
    moment = datetime(2026, 1, 30, 17, 34, 56, 123456)
    small = pl.Series([Decimal("2418474.1033662776")], dtype=pl.Decimal(38, 18))
    columns = {
        "wall": ([moment], "wall = cast('2026-01-30 17:34:56.123456' as timestamp_ntz)"),
        "zoned": ([moment.replace(tzinfo=UTC)], "zoned = cast('2026-01-30 18:34:56.123456+01:00' as timestamp)"),
        "clock": ([time(23, 59, 59, 999999)], "clock = '23:59:59.999999'"),
        "span": ([timedelta(seconds=1.5)], "span = 'PT1.500S'"),
        "endless": ([float("-inf")], "endless = cast('-inf' as double)"),
        "large": (pl.Series([2**64 - 1], dtype=pl.UInt64), "cast(large as string) = '18446744073709551615'"),
        "fine": (small, "cast(fine as string) = '2418474.103366277600000000'"),
        "items": ([["a", None, "b"]], "size(items) = 3 and items[2] = 'b'"),
        "place": ([{"x": 1}], """place = '{"x":1}'"""),
    }
    for mode in ["append", "replace"]:
        outlet = warehouse.outlet(shared_tc, table := unique(), f"if_table_exists='{mode}'")
        outlet.send({name: values for name, (values, _) in columns.items()})
        tests = [test for _, test in columns.values()]
        assert warehouse(f"select {', '.join(tests)} from {table}") == [(True,) * len(columns)]


@anywhere
def test_columns_widen_only_as_delta_allows(shared_tc, warehouse):
    outlet = warehouse.outlet(shared_tc, table := unique(), "schema_evolution='update'")
    outlet.send({"id": pl.Series([1], dtype=pl.Int8)})
    outlet.send({"id": [2**40]})
    assert "1.5 does not fit bigint" in outlet.refuse({"id": [1.5]})
    outlet.send({"id": pl.Series([2**64 - 1], dtype=pl.UInt64)})
    assert warehouse(f"select id from {table} order by id") == [(1,), (2**40,), (2**64 - 1,)]


@anywhere
def test_what_cannot_be_written_is_refused(shared_tc, warehouse):
    warehouse(f"create table {(table := unique())} (id int, place struct<x: int>)")
    outlet = warehouse.outlet(shared_tc, table, "schema_evolution='update'")
    assert "Column 'place'" in outlet.refuse({"place": [{"x": 1}]})
    assert "as a variable" in outlet.refuse({"${id}": [1]})
    together = warehouse.outlet(shared_tc, [unique(), unique()], "transactional=True", code=1)
    assert "cannot commit several tables together" in together.applied.stderr


@in_the_emulator
def test_only_delta_tables_are_written(shared_tc, emulated):
    outlet = emulated.outlet(shared_tc, table := unique())
    for kind in [{"table_type": "VIEW"}, {"table_type": "EXTERNAL", "data_source_format": "CSV"}]:
        emulated.proxy.on(rf"GET \S*/tables/\S*\b{table}\b", answer(200, kind))
        assert "only a Delta table can be written" in outlet.refuse({"id": [1]})


@in_the_emulator
def test_a_failure_with_status_200_leaves_earlier_slots_written_once(shared_tc, emulated):
    first, second = unique(), unique()
    outlet = emulated.outlet(shared_tc, [first, second])
    emulated.proxy.on(emulated.applying(second), failure("[DELTA_VIOLATE_CONSTRAINT_WITH_VALUES] No", "23001"))
    assert f"Table '{second}': Databricks: [DELTA_VIOLATE" in run_errors(outlet.send({"id": [1]}, {"id": [7]}, code=8))
    assert (emulated(f"select id from {first}"), emulated.leftovers()) == ([(1,)], [])
    shared_tc("plan", "recover", outlet.plan["id"])
    assert emulated(f"select id from {first} union all select id from {second} order by id") == [(1,), (7,)]


@in_the_emulator
def test_conflicts_and_lost_uploads_are_tried_again(shared_tc, emulated):
    outlet = emulated.outlet(shared_tc, table := unique(), options="retries=0")
    emulated.proxy.on("^PUT /api/2.0/fs/files", lose_reply)
    emulated.proxy.on("UPDATE ", failure("[DELTA_CONCURRENT_APPEND] Files were added", "2D521"))
    emulated.proxy.on("COPY INTO", failure("[COPY_INTO_DUPLICATED_FILES_COPY_NOT_ALLOWED] Try later", "25000"))
    outlet.send({"id": [1]})
    assert (emulated(f"select id from {table}"), emulated.leftovers()) == ([(1,)], [])


@in_the_emulator
def test_an_append_that_commits_and_then_reports_a_fault_lands_once(shared_tc, emulated):
    outlet = emulated.outlet(shared_tc, table := unique())
    emulated.proxy.on("COPY INTO", lambda sent: sent.pass_on() and failure("[INTERNAL_ERROR] Lost", "XX000")(sent))
    outlet.send({"id": [1]})
    assert emulated(f"select id from {table}") == [(1,)]


@in_the_emulator
@pytest.mark.parametrize("step", ["SET token = '[^']*/0'", "AND token = '[^']*/0'"], ids=["first", "last"])
def test_a_lost_reply_from_the_ledger_leaves_the_batch_once(shared_tc, emulated, step):
    outlet = emulated.outlet(shared_tc, table := unique())
    emulated.proxy.on(step, lose_reply)
    outlet.send({"id": [1]})
    assert (emulated(f"select id from {table}"), emulated.leftovers()) == ([(1,)], [])


@in_the_emulator
@pytest.mark.parametrize(
    ("settings", "statement", "first"),
    [
        ("if_table_exists='replace'", "INSERT OVERWRITE", [1]),
        ("if_table_exists='replace'", "DELETE FROM", []),
        ("if_table_exists='merge', merge_cfg=[MergeCfg(['id'], None)]", "MERGE INTO", [1]),
    ],
    ids=["replace", "empty", "merge"],
)
def test_a_late_statement_cannot_undo_a_later_delivery(shared_tc, emulated, settings, statement, first):
    emulated(f"create table {(table := unique())} (id bigint, name string)")
    outlet = emulated.outlet(shared_tc, table, settings)
    emulated.proxy.on(pattern := rf"{statement} (TABLE )?\S*\b{table}\b", lose_request)
    if first:  # The files stay, so only the ledger can stop the statement.
        emulated.proxy.on("GET /api/2.0/fs/directories", answer(403))
    outlet.send(pl.DataFrame({"id": first}, {"id": pl.Int64}).with_columns(name=pl.lit("old")))
    outlet.send({"id": [1], "name": ["new"]})
    name = json.loads(emulated.proxy.sent(pattern)[0].pass_on()[2])["statement_id"]
    status = emulated.request("GET", f"2.0/sql/statements/{name}")["status"]
    for folder in emulated.staged_files():
        emulated.request("DELETE", f"{emulated.volume.replace('directories', 'files')}/{folder}/0.parquet")
        emulated.request("DELETE", f"{emulated.volume}/{folder}")
    assert ("This delivery has ended" in str(status)) == bool(first)
    assert emulated(f"select id, name from {table}") == [(1, "new")]


@in_the_emulator
def test_results_and_listings_are_read_page_by_page(shared_tc, emulated):
    def in_two_chunks(statement):
        return statement | {"result": {"next_chunk_index": 0}}

    outlet = emulated.outlet(shared_tc, table := unique(), f"if_table_exists='sync', keys={{'{table}': ['id']}}")
    outlet.send({"id": [1, 2]})
    emulated.proxy.on(
        "GET /api/2.0/sql", changing_reply(lambda statement: statement | {"status": {"state": "RUNNING"}})
    )
    emulated.proxy.on("GET /api/2.0/sql", changing_reply(in_two_chunks))
    emulated.proxy.on("GET /api/2.0/fs/directories", answer(200, {"next_page_token": "0"}))
    outlet.send({"id": [1, 2, 3]})
    assert len(emulated.proxy.sent("/result/chunks/0|page_token=0")) == 2
    assert "Wrote 1 changed row" in outlet.log()
    assert emulated.leftovers() == []


@in_the_emulator
def test_a_cancel_reaches_the_statement_but_a_begun_delivery_is_finished(shared_tc, emulated):
    outlet = emulated.outlet(shared_tc, table := unique())
    emulated.proxy.on("COPY INTO", answer(200, {"statement_id": "endless", "status": {"state": "PENDING"}}))
    emulated.proxy.on("GET /api/2.0/sql/statements/endless", answer(429, retry_after=100))
    outlet.start({"id": [1]})
    wait_until(lambda: emulated.proxy.sent("statements/endless"))
    shared_tc("plan", "cancel", outlet.plan["id"])
    wait_until(lambda: emulated.proxy.sent("/endless/cancel"))
    wait_until(lambda: emulated.leftovers() == [])
    assert emulated(f"select id from {table}") == [(1,)]
