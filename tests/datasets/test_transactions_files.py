"""The files and folders of bulk transactions: how they are read, and which may be reached."""

import gzip
import io
from datetime import date
from decimal import Decimal

import polars as pl
import pytest

from support.bulk import EVERY_TYPE, SCHEMAS, Bulk
from support.file_stores import ACCESS_KEY, SECRET_KEY


@pytest.fixture(scope="module")
def shop(shared_tc):
    return Bulk(shared_tc, SCHEMAS | {"Sample": EVERY_TYPE})


CLEAN = 'id,status,total\n007,"né, 1",1\n1.0,x,\n'


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n") + "\r\n\r\n",
        CLEAN.encode("utf-16"),
        gzip.compress(CLEAN.encode()),
        "Orders of the week\n\ntotal;id;status;\n 1 ;007;né, 1;\n;;;\n;1.0;x;\n",
    ],
    ids=["clean", "windows", "utf-16", "gzip", "spreadsheet"],
)
def test_csv_as_people_save_it(shop, content):
    shop.succeed(shop.action("MERGE", "CSV", {"Order/a.CSV": content, "Order/_SUCCESS": "", ".DS_Store": "x"}))
    assert {key: row[:2] for key, row in shop.orders().items()} == {"007": ("né, 1", 1), "1.0": ("x", None)}


@pytest.mark.parametrize(
    ("form", "text"), [("CSV", 'id,status\n"Иванов",новый\n'), ("JSON", '\n{"id": "Иванов", "status": "новый"}')]
)
def test_an_encoding_is_given_and_never_guessed(shop, form, text):
    shop.succeed(shop.action("MERGE", Order=[{"id": "Иванов", "status": "old"}]))
    merge = shop.action("MERGE", form, {"Order/a": text.encode("cp1251")})
    assert "Line 2 is not valid UTF-8. Save the file as UTF-8, or set 'encoding'" in shop.failure(merge)
    options = ["--uri", merge["locationUri"], "--format", form, "--operation", "MERGE", "--encoding", "cp1251"]
    shop.tc("dataset", "transact", shop.name, *options)
    assert {key: row[0] for key, row in shop.orders().items()} == {"Иванов": "новый"}


def test_csv_values_are_read_as_their_types(shop):
    content = "id;exact;real;flag;day;moment\ns;1.012,50;1e-3;TRUE;2026/1/30;2026-01-30 13:00+01:00\n"
    shop.succeed(shop.action("UPSERT", "CSV", {"Sample/a.csv": content}))
    item = shop("GET", "/Sample/s").ok()
    assert (Decimal(item["exact"]), item["real"]) == (Decimal("1012.5"), Decimal("0.001"))
    assert (item["flag"], item["day"], item["moment"][:19]) == (True, "2026-01-30", "2026-01-30T12:00:00")


def test_json_numbers_keep_every_digit(shop):
    exact = "12345678901234567890.123456789012345678"
    shop.succeed(shop.action("UPSERT", "JSON", {"Sample/a.json": f'[{{"exact": {exact}, "id": "j"}}]'}))
    assert shop("GET", "/Sample/j").ok()["exact"] == exact


def parquet(**columns):
    pl.DataFrame(columns).write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


def test_parquet_columns_are_converted_exactly(shop):
    content = parquet(id=["p"], whole=[3.0], day=[date(2026, 1, 30)], doc=[{"a": [1]}], bytes=[b"hi"])
    shop.succeed(shop.action("UPSERT", "PARQUET", {"Sample/a": content}))
    item = shop("GET", "/Sample/p").ok()
    assert [item[name] for name in ["whole", "day", "doc", "bytes"]] == [3, "2026-01-30", {"a": [1]}, "aGk="]


@pytest.mark.parametrize(
    ("form", "name", "content", "causes"),
    [
        ("CSV", "Order/a.csv", "id,stauts\n1,x\n", ["a.csv, in the header", "Did you mean 'status'?"]),
        ("CSV", "Order/a.csv", "id,total\n1,2\n", ["line 2", "'status' is required"]),
        ("CSV", "Order/a.csv", 'id,status\n1,"x\ny"\n,z\n', ["line 4", "'id'"]),
        ("CSV", "Order/a.csv", "id,status\n1,x\n2,y,z\n", ["line 3", "3 fields"]),
        ("CSV", "Order/a.csv", "id,status,total\n1,x,1.000\n", ["'total'", "thousands"]),
        ("CSV", "Order/a.csv", "id,status,total\na,x,1\nb,x,5\nTotal,x,6\n", ["line 4", "looks like a total"]),
        ("CSV", "Order/a.csv", "id,status\na,x\n\n1 record exported\n", ["line 4", "a total or a note"]),
        ("CSV", "Order/a.csv", "id\nkept\n\nid,status\nb,x\n", ["line 4", "2 fields"]),
        ("CSV", "Order/a.csv", "All\nid\nkept\n\nid,status\nb,x\n", ["line 2", "so does a later one"]),
        ("CSV", "Order/a.csv", "", ["a.csv has no bytes"]),
        ("CSV", "Sample/a.csv", "id,day\n1,01/02/2026\n", ["'day'", "day or the month"]),
        ("CSV", "Sample/a.csv", "id,doc\n1,{oops\n", ["line 2", "'doc'"]),
        ("JSON", "Order/a.json", '{"id": "1", "status": "x"}\n{"id": "2", "sta', ["line 2", "never ends"]),
        ("JSON", "Order/a.json", "", ["a.json has no bytes"]),
        ("JSON", "Order/a.json", '{"id": "1", "status": 5}', ["line 1", "'status'", "string"]),
        ("JSON", "Order/a.json", '{"id": "1", "status": null}', ["line 1", "'status'"]),
        ("JSON", "Order/a.json", '{"id": "1", "status": "x", "id": "2"}', ["'id' is given twice"]),
        ("JSON", "Sample/a.json", '{"id": "1", "whole": 9223372036854775808}', ["'whole'"]),
        ("JSON", "Sample/a.json", '{"id": "1", "real": 9007199254740993}', ["'real'", "exactly"]),
        ("JSON", "Sample/a.json", '{"id": "1", "doc": [0.12345678901234567890123]}', ["'doc'", "exactly"]),
        ("CSV", "Sample/a.csv", "id,doc\n1,12345678901234567890123\n", ["'doc'", "exactly"]),
        ("JSON", "Sample/a.json", '{"id": "1", "doc": {"k": 1, "k": 2}}', ["'doc'", "'k'"]),
        ("JSON", "Sample/a.json", '{"id": "1", "text": "a\\u0000"}', ["'text'", "U+0000"]),
        ("PARQUET", "Sample/a", parquet(id=["1", "2"], whole=[1.0, 1.5]), ["Sample/a, row 2", "'whole'"]),
        ("PARQUET", "Order/a.csv", CLEAN, ["a.csv"]),
        ("CSV", "Ordre/a.csv", CLEAN, ["Did you mean 'Order'?"]),
        ("CSV", "Order.csv", CLEAN, ["a folder named for its schema"]),
        ("CSV", "Order/year=2026/a.csv", CLEAN, ["year=2026 is a folder"]),
        ("CSV", "Order/_SUCCESS", "", ["There are no files"]),
        ("CSV", "README", "", ["There are no files"]),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 24 else "",
)
def test_a_bad_file_names_its_fault_and_empties_nothing(shop, form, name, content, causes):
    shop("PUT", "/Order/kept", {"status": "new"})
    before = shop.orders()
    message = shop.failure(shop.action("MERGE", form, {name: content}))
    assert all(cause in message for cause in causes), message
    assert shop.orders() == before != {}


def test_a_merge_does_not_go_by_a_file_that_is_being_written(shop):
    shop.succeed(shop.action("MERGE", "CSV", {"Order/a.csv": CLEAN}))
    merge = shop.action("MERGE", "CSV", {"Order/a.csv": "id,status\n007,x\n"})
    with (shop.folder(merge) / "Order/a.csv").open("a"):
        assert "a.csv is still open for writing" in shop.failure(merge)
    assert sorted(shop.orders()) == ["007", "1.0"]


def test_a_file_with_no_bytes_adds_nothing(shop):
    report = shop.succeed(shop.action("UPSERT", "CSV", {"Order/a.csv": "", "Order/b.csv": CLEAN}))
    assert report["counts"]["read"] == 2


def test_a_bad_request_starts_nothing(shop):
    heard, export = shop.events(), shop.action("EXPORT")
    for body, status, cause in [
        ({"actions": []}, 400, "at least one"),
        ({"actions": [export | {"encoding": "cp1252"}]}, 400, "'encoding': It is not supported for EXPORT"),
        ({"actions": [shop.action("MERGE", "PARQUET") | {"encoding": "cp1252"}]}, 400, "not supported for PARQUET"),
        ({"actions": [shop.action("MERGE") | {"encoding": "utf8-lossy"}]}, 400, "could change an id"),
        ({"actions": [shop.action("MERGE") | {"encoding": "klingon"}]}, 400, "not a known encoding"),
        ({"actions": [export], "contxt": 1}, 400, "contxt"),
        ({"actions": [export | {"operation": "REPLACE"}]}, 400, "Action 1: 'REPLACE'"),
        ({"actions": [export | {"format": "XML"}]}, 400, "'XML'"),
        ({"actions": [export, export | {"operation": "MERGE"}]}, 400, "Action 2: An earlier action exports"),
        ({"actions": [export] * 101}, 413, "100 actions"),
        ({"actions": [export], "context": "x" * 70_000}, 413, "context"),
    ]:
        assert cause in shop("POST", "/_transactions", body).refusal(status)
    assert shop.events() == heard
    shop("GET", "/_transactions/unknown").refusal(404)


def test_nothing_outside_the_data_locations_is_reached(shop):
    beside = shop.drop.with_name(shop.drop.name + "2")
    outside = shop.tc.put(f"{beside.name}/Order/a.csv", "id,status\noutside,x\n")
    (shop.drop / "link").symlink_to(beside)
    drop = shop.drop.as_uri()
    ways_out = [
        f"{drop}2",
        f"{drop}/../{beside.name}",
        f"{drop}/%2E%2E/{beside.name}",
        f"{drop}/link",
        f"{drop}/link/new",
    ]
    for uri in [*ways_out, f"{drop}/a%00", str(shop.drop), "s3://bucket/drop", shop.tc.home.as_uri()]:
        action = {"operation": "EXPORT", "locationUri": uri, "format": "CSV"}
        assert "Action 1" in shop("POST", "/_transactions", {"actions": [action]}).refusal(400), uri

    for link, target, operation in [("Order/a.csv", outside, "UPSERT"), ("Order", outside.parent, "EXPORT")]:
        action = shop.action(operation, "CSV")
        (path := shop.folder(action) / link).parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(target)
        assert "through a link" in shop.failure(action)
    assert [path for path in beside.rglob("*") if path.is_file()] == [outside]


def test_a_data_location_above_the_data_folder_does_not_open_it(shared_tc):
    shop = Bulk(shared_tc, dataLocations=[str(shared_tc.folder)])
    action = {"operation": "EXPORT", "locationUri": (shared_tc.home / "store").as_uri(), "format": "CSV"}
    assert "data folder" in shop("POST", "/_transactions", {"actions": [action]}).refusal(400)


def test_an_export_replaces_only_an_export(shop):
    export = shop.action("EXPORT", "CSV")
    for _ in range(2):
        shop.succeed(export)
    assert "export.csv is in the way" in shop.failure(export | {"format": "JSON"})


def s3_action(store, operation, folder, form="CSV"):
    return {"operation": operation, "locationUri": f"s3://{store.bucket}/{store.base}{folder}", "format": form}


def test_s3(shared_tc, s3_store):
    entry = {name: s3_store.spec[name] for name in ["endpoint", "credentials"]}
    shop = Bulk(shared_tc, dataLocations=[entry | {"uri": f"s3://{s3_store.bucket}/{s3_store.base}"}])
    s3_store.write("in/Order/1.csv", b"id,status\na,old\nb,new\n")
    s3_store.write("in/Order/2.csv.gz", gzip.compress(b"id,status\na,new\n"))
    load, export = s3_action(s3_store, "UPSERT", "in"), s3_action(s3_store, "EXPORT", "out", "PARQUET")
    assert "is in the way" in shop.failure(export, s3_action(s3_store, "EXPORT", "in"))
    assert s3_store.names() == ["in/Order/1.csv", "in/Order/2.csv.gz"]
    shop.succeed(load, export)
    exported = pl.read_parquet(s3_store.get("out/Order/export.parquet"))
    assert sorted(exported.select("id", "status").rows()) == [("a", "new"), ("b", "new")]
    beside = load | {"locationUri": f"s3://{s3_store.bucket}/{s3_store.base.rstrip('/')}2"}
    assert "outside" in shop("POST", "/_transactions", {"actions": [beside]}).refusal(400)


def test_s3_with_the_servers_own_variables(tc, minio, s3_store):
    tc.environment = {name: value for name, value in tc.environment.items() if not name.startswith("AWS_")}
    tc.environment["AWS_ENDPOINT_URL"] = minio.endpoint
    shop = Bulk(tc, dataLocations=[f"s3://{s3_store.bucket}"])
    s3_store.write("in/Order/1.csv", b"id,status\na,new\n")
    load = s3_action(s3_store, "UPSERT", "in")
    assert "no credentials" in shop("POST", "/_transactions", {"actions": [load]}).refusal(400)
    tc.environment |= {"AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": SECRET_KEY}
    shop.dataset.kill_server()
    assert shop.succeed(load)["counts"]["created"] == 1


def test_an_entry_with_its_own_keys_is_not_sent_the_servers_session_token(tc, s3_store):
    tc.environment |= {"AWS_SESSION_TOKEN": "of-the-server"}  # MinIO would refuse it.
    entry = {name: s3_store.spec[name] for name in ["endpoint", "credentials"]}
    shop = Bulk(tc, dataLocations=[entry | {"uri": f"s3://{s3_store.bucket}"}])
    s3_store.write("in/Order/1.csv", b"id,status\na,new\n")
    assert shop.succeed(s3_action(s3_store, "UPSERT", "in"))["counts"]["created"] == 1


def test_json_null_is_no_value_for_a_required_property(shared_tc):
    shop = Bulk(shared_tc, {"Note": {"doc": "json!"}})
    assert "'doc' is required" in shop.failure(shop.action("UPSERT", "CSV", {"Note/a.csv": "id,doc\n1,null\n"}))


def test_a_context_is_not_rounded(shop):
    long = "123456789012345678901234"
    refusal = shop.tc("dataset", "transact", shop.name, "--uri", shop.drop, "--context", long, code=1).stderr
    assert "cannot be held exactly" in refusal
    request = {"actions": [shop.action("UPSERT", Order=[])], "context": int(long)}
    status, reply = shop.dataset.api("POST", f"/api/v1/projects/default/datasets/{shop.name}/transactions", request)
    assert (status, "cannot be held exactly" in reply["message"]) == (400, True)
