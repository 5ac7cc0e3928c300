"""What is particular to BigQuery: its login, types, jobs, uploads and transactions."""

import json
import random
import re
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal

import polars as pl
import pytest

from support.endpoints import unique
from support.fault_proxy import answer, changing_reply, lose_reply
from support.product import run_errors, wait_until
from support.rest import call_json
from support.snowflake import openssl
from support.warehouses import WAREHOUSES

anywhere = pytest.mark.parametrize("warehouse", [name for name in WAREHOUSES if "bigquery" in name], indirect=True)
in_the_emulator = pytest.mark.parametrize("emulated", ["bigquery"], indirect=True)


def refusal(status, reason, message="Refused"):
    return answer(status, {"error": {"code": status, "message": message, "errors": [{"reason": reason}]}})


def failed_job(reason, message="It failed"):
    return answer(200, {"status": {"state": "DONE", "errorResult": {"reason": reason, "message": message}}})


def job_ids(project, pattern):
    return [json.loads(request.body)["jobReference"]["jobId"] for request in project.proxy.sent(pattern)]


def test_a_check_names_what_is_wrong_with_a_connection(shared_tc, bigquery):
    outlet = bigquery.outlet(shared_tc, unique())
    assert f"loader@shop.iam.example can run jobs, and sees the dataset 'shop.{bigquery.schema}'" in outlet.check()

    def key(**changes):
        return {"credentials": {"service_account_key": json.dumps(bigquery.key | changes)}}

    for fields, reason in [
        (key(private_key=openssl("genpkey", "-algorithm", "RSA")), "Google refused the credentials"),
        ({"dataset": "absent"}, "(notFound)"),
        ({"location": "EU"}, f"'location' is EU, but the dataset '{bigquery.schema}' is in US"),
    ]:
        outlet.connect(bigquery.connection(**fields))
        assert reason in outlet.check(code=1)

    for fields, reason in [
        (
            {"credentials": {"service_account_key": "a mere password"}},
            "Give the content of a service account's key file",
        ),
        (key(private_key="a mere password"), "not an RSA private key"),
        (key(type="authorized_user"), "must be service_account"),
        (key(project_id=None), "'project' is needed"),
        ({"dataset": "shop.sales"}, "Give its project as 'project'"),
    ]:
        outlet.put(f"{outlet.collection}/connection.yaml", bigquery.connection(**fields))
        error = outlet.apply(code=1).stderr
        assert reason in error
        assert "a mere password" not in error


@in_the_emulator
def test_a_token_is_renewed_before_it_expires_and_when_refused(shared_tc, emulated):
    outlet = emulated.outlet(shared_tc, unique())
    emulated.proxy.on("POST /token", changing_reply(lambda token: token | {"expires_in": 0}))
    emulated.proxy.on("SELECT 1", refusal(401, "authError"))
    outlet.check()
    assert len({request.headers["authorization"] for request in emulated.proxy.sent("/bigquery/")}) == 3


@anywhere
def test_times_and_nested_values_arrive_exactly(shared_tc, warehouse):
    moment = datetime(2026, 1, 30, 17, 34, 56, 123456)
    small = pl.Series([Decimal("2418474.1033662776")], dtype=pl.Decimal(38, 18))
    columns = {
        "wall": ([moment], "wall = datetime '2026-01-30 17:34:56.123456'"),
        "zoned": ([moment.replace(tzinfo=UTC)], "zoned = timestamp '2026-01-30 18:34:56.123456+01:00'"),
        "clock": ([time(23, 59, 59, 999999)], "clock = time '23:59:59.999999'"),
        "span": ([timedelta(seconds=1.5)], "span = 'PT1.500S'"),
        "endless": ([float("-inf")], "is_inf(endless) and endless < 0"),
        "large": (pl.Series([2**64 - 1], dtype=pl.UInt64), "large = numeric '18446744073709551615'"),
        "fine": (small, "fine = bignumeric '2418474.1033662776'"),
        "items": ([["a", "b"]], "json_value(items, '$[1]') = 'b'"),
        "place": ([{"x": 1}], "json_value(place, '$.x') = '1'"),
        "spot": ([{"x": 67.174118}], "cast(json_value(spot, '$.x') as float64) = cast('67.174118' as float64)"),
    }
    warehouse.outlet(shared_tc, table := unique()).send({name: values for name, (values, _) in columns.items()})
    tests = [test for _, test in columns.values()]
    assert warehouse(f"select {', '.join(tests)} from {table}") == [(True,) * len(columns)]


@anywhere
def test_an_integer_widens_but_never_becomes_text(shared_tc, warehouse):
    outlet = warehouse.outlet(shared_tc, table := unique(), "schema_evolution='update'")
    outlet.send({"id": [1]})
    assert "does not fit INT64" in outlet.refuse({"id": ["one"]})
    outlet.send({"id": pl.Series([Decimal("1.5")], dtype=pl.Decimal(5, 1))})
    assert warehouse(f"select id from {table} order by id") == [(1,), (Decimal("1.5"),)]


@anywhere
def test_what_cannot_be_written_exactly_is_refused(shared_tc, warehouse):
    warehouse(f"create table {(table := unique())} (id int64, tags array<string>)")
    warehouse(f"create view {(view := unique())} as select id from {table}")
    assert "Column 'tags'" in warehouse.outlet(shared_tc, table).refuse({"tags": [["a"]]})
    assert "only a table can be written" in warehouse.outlet(shared_tc, view).refuse({"id": [1]})
    merging = warehouse.outlet(shared_tc, unique(), "if_table_exists='merge', merge_cfg=[MergeCfg(['id'], None)]")
    assert "The key column 'id' is FLOAT64" in merging.refuse({"id": [0.5]})
    assert "cannot hold a backtick" in merging.refuse({"id": [1], "a`b": [2]})


@anywhere
def test_a_number_in_json_is_never_rounded(shared_tc, warehouse):
    reference = warehouse.dataset | {"tableId": (table := unique())}
    definition = {"tableReference": reference, "schema": {"fields": [{"name": "doc", "type": "JSON"}]}}
    warehouse.request("POST", f"/datasets/{warehouse.schema}/tables", definition)
    outlet = warehouse.outlet(shared_tc, table)
    for number in ["0.12345678901234567890123", "1e-400"]:
        assert "it would be rounded" in outlet.refuse({"doc": [f'{{"a": true, "b": {number}}}']})
    outlet.send({"doc": ['{"b": 67.174118}']})
    with pytest.raises(AssertionError, match="cannot round-trip"):
        warehouse("select PARSE_JSON(text) from (select '67.174118' as text)")


@in_the_emulator
def test_a_delivery_is_settled_in_its_own_project_after_the_key_changes(shared_tc, emulated):
    outlet = emulated.outlet(shared_tc, table := unique(), options="retries=0")
    emulated.land_unseen(outlet, table, {"id": [1]})
    dataset = {"datasetReference": {"projectId": "other", "datasetId": emulated.schema}, "location": "US"}
    call_json("POST", other := emulated.url.replace("/shop", "/other") + "/datasets", emulated.token, dataset)
    key = json.dumps(emulated.key | {"project_id": "other"})
    outlet.connect(emulated.connection(credentials={"service_account_key": key}))
    shared_tc("plan", "recover", outlet.plan["id"])
    assert emulated(f"select id from {table}") == [(1,)]
    assert not call_json("GET", f"{other}/{emulated.schema}/tables", emulated.token).get("tables")
    emulated.drop_leftovers()


@in_the_emulator
def test_slots_commit_together_unless_told_not_to(shared_tc, emulated):
    for transactional, first_rows in [(True, []), (False, [(1,)])]:
        first, second = unique(), unique()
        outlet = emulated.outlet(shared_tc, [first, second], f"transactional={transactional}")

        def drop_first(exchange, table=second):
            emulated(f"drop table {table}")
            return exchange.pass_on()

        emulated.proxy.on(emulated.applying(second), drop_first)
        assert second in run_errors(outlet.send({"id": [1]}, {"id": [7]}, code=8))
        assert emulated(f"select id from {first}") == first_rows
        assert emulated.leftovers() == []
        shared_tc("plan", "recover", outlet.plan["id"])
        assert emulated(f"select id from {first} union all select id from {second} order by id") == [(1,), (7,)]


@in_the_emulator
def test_a_job_keeps_its_id_until_it_is_known_to_have_failed(shared_tc, emulated):
    outlet = emulated.outlet(shared_tc, table := unique(), options="retries=0")
    commit = emulated.applying(table)
    emulated.proxy.on(commit, failed_job("invalidQuery", "Transaction is aborted due to concurrent update against t"))
    emulated.proxy.on(commit, refusal(403, "rateLimitExceeded"))
    emulated.proxy.on(commit, lose_reply)
    emulated.proxy.on(r"GET \S*/jobs/", answer(200, {"status": {"state": "RUNNING"}}), times=2)
    outlet.send({"id": [1]})
    failed, *later = job_ids(emulated, commit)
    assert later == [later[0]] * 3
    assert failed != later[0]
    assert emulated(f"select id from {table}") == [(1,)]


@in_the_emulator
def test_a_job_that_is_done_may_have_failed(shared_tc, emulated):
    outlet = emulated.outlet(shared_tc, table := unique())
    emulated.proxy.on("PUT /upload", failed_job("quotaExceeded", "Too many loads"))
    assert "BigQuery: Too many loads (quotaExceeded)" in outlet.refuse({"id": [1]})
    assert (emulated(f"select id from {table}"), emulated.leftovers()) == ([], [])


@in_the_emulator
def test_a_job_that_commits_and_then_reports_a_fault_lands_once(shared_tc, emulated):
    outlet = emulated.outlet(shared_tc, table := unique())
    emulated.proxy.on(emulated.applying(table), lambda sent: sent.pass_on() and failed_job("backendError")(sent))
    outlet.send({"id": [1]})
    assert len(set(job_ids(emulated, emulated.applying(table)))) == 2
    assert emulated(f"select id from {table}") == [(1,)]


@in_the_emulator
def test_a_commit_that_was_given_up_cannot_land_later(shared_tc, emulated):
    outlet = emulated.outlet(shared_tc, table := unique(), options="retries=0")
    emulated.proxy.on(emulated.applying(table), answer(504), times=4)
    emulated.proxy.on("^DELETE ", refusal(403, "accessDenied"))
    outlet.send({"id": [1]}, code=8)
    staged = re.search(r"staged as '(\w+)' could not be removed", outlet.log())[1]
    assert b"overtaken by another" in emulated.proxy.sent(emulated.applying(table))[0].pass_on()[2]
    assert emulated(f"select id from {table}") == []
    assert "expirationTime" in emulated.proxy.sent(rf"POST \S*/tables .*{staged}")[0].text
    emulated(f"drop table {staged}")


@in_the_emulator
def test_a_large_upload_goes_on_from_what_arrived(shared_tc, emulated):
    outlet = emulated.outlet(shared_tc, table := unique(), options="retries=0")
    generator = random.Random(7)
    emulated.proxy.on("^PUT /upload", refusal(410, "gone"))
    emulated.proxy.on("^PUT /upload", lose_reply)
    outlet.send({"content": [generator.randbytes(100_000) for _ in range(90)]})
    ranges = [request.headers["content-range"] for request in emulated.proxy.requests if request.method == "PUT"]
    assert [re.split("[-/]", text)[0] for text in ranges] == ["bytes 0", "bytes 0", "bytes *", f"bytes {8 << 20}"]
    assert emulated(f"select count(*), count(distinct content) from {table}") == [(90, 90)]


@in_the_emulator
def test_an_upload_whose_last_reply_is_lost_loads_once(shared_tc, emulated):
    outlet = emulated.outlet(shared_tc, table := unique(), options="retries=0")
    emulated.proxy.on("^PUT /upload", lose_reply)
    outlet.send({"id": [1]})
    assert emulated(f"select id from {table}") == [(1,)]


@in_the_emulator
def test_results_are_awaited_and_read_page_by_page(shared_tc, emulated):
    def one_row(exchange):
        exchange.path += "&maxResults=1"
        return exchange.pass_on()

    outlet = emulated.outlet(shared_tc, table := unique(), f"if_table_exists='sync', keys={{'{table}': ['id']}}")
    outlet.send({"id": [1, 2]})
    emulated.proxy.on(r"GET \S*/queries/", answer(200, {"jobComplete": False}))
    emulated.proxy.on(r"GET \S*/queries/", one_row)
    outlet.send({"id": [1, 2, 3]})
    assert len(emulated.proxy.sent("pageToken=")) == 1
    assert "Wrote 1 changed row" in outlet.log()


@in_the_emulator
def test_a_cancel_reaches_the_job(shared_tc, emulated):
    outlet = emulated.outlet(shared_tc, table := unique())
    emulated.proxy.on(emulated.applying(table), answer(200, {"status": {"state": "RUNNING"}}))
    emulated.proxy.on(r"GET \S*/jobs/", answer(429, retry_after=100))
    outlet.start({"id": [1]})
    wait_until(lambda: emulated.proxy.sent(r"GET \S*/jobs/"))
    shared_tc("plan", "cancel", outlet.plan["id"])
    (job,) = job_ids(emulated, emulated.applying(table))
    wait_until(lambda: emulated.proxy.sent(f"/jobs/{job}/cancel"))
    wait_until(lambda: emulated.leftovers() == [])
    assert emulated(f"select id from {table}") == []
