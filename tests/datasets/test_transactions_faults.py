"""Whatever is killed or cut, a bulk transaction is applied once, and ends in one completion that tells the truth."""

import threading
from contextlib import closing

import pytest

from support.bulk import COMPLETED, STARTED, Bulk
from support.datasets import Location
from support.product import wait_until
from support.proxy import CommitProxy
from support.s3_proxy import S3Proxy

ROWS = [{"id": "a", "status": "new"}]


def assert_applied_once(shop, *ids):
    assert [shop.wait(key)["status"] for key in ids] == ["SUCCESS"] * len(ids)
    assert shop.orders() == {"a": ("new", None, len(ids))}
    heard = [(name, body["id"]) for name, body in shop.events()]
    assert heard == [(name, key) for name in (STARTED, COMPLETED) for key in ids]


def test_a_kill_while_waiting_for_the_location(tc):
    shop = Bulk(tc)
    with closing(shop.dataset.database.connect()) as blocker:
        blocker.execute("begin immediate")
        ids = [shop.start(shop.action("UPSERT", Order=ROWS)) for _ in range(3)]
        assert shop.report(ids[0])["status"] == "RUNNING"
        shop.dataset.kill_server()
    assert_applied_once(shop, *ids)


@pytest.mark.parametrize("commits", [True, False], ids=["committed", "lost"])
@pytest.mark.parametrize("fault", ["kill", "cut"])
def test_a_fault_at_the_commit(tc, server, commits, fault):
    with closing(CommitProxy(server.port)) as proxy:
        location = Location(server)
        shop = Bulk(tc, location=location, uri=location.database.uri(proxy.port) + "?sslmode=disable")
        shop.dataset.capture()
        struck = threading.Event()

        def strike(held):
            if commits:
                held.pass_on()
            proxy.is_down = True
            if fault == "kill":
                shop.dataset.kill_server()
            struck.set()

        proxy.at_next_commit(strike)
        export = shop.action("EXPORT")
        key = shop.start(shop.action("UPSERT", Order=ROWS), export)
        assert struck.wait(30)
        assert shop.report(key)["status"] == "RUNNING"
        wait_until(lambda: f"Transaction {key} waits" in (tc.home / "tablecastd.log").read_text())
        assert shop.report(key)["status"] == "RUNNING"
        assert not list(shop.folder(export).rglob("export.*"))
        proxy.is_down = False
        assert_applied_once(shop, key)
        assert (shop.folder(export) / "Order/export.jsonl").read_text().count('"id"') == 1
        assert not list(shop.drop.rglob(".*"))


@pytest.mark.parametrize("request_pattern", [r"GET .*rows\.json", r"POST .*\?uploads", r"POST .*uploadId"])
def test_a_kill_while_reading_exporting_and_publishing(tc, minio, s3_store, request_pattern):
    with S3Proxy(minio.port) as proxy:
        uri = f"s3://{s3_store.bucket}/{s3_store.base}"
        shop = Bulk(
            tc, dataLocations=[{"uri": uri, "endpoint": proxy.endpoint, "credentials": s3_store.spec["credentials"]}]
        )
        s3_store.write("in/Order/rows.json", b'{"id": "a", "status": "new"}')
        started, struck = threading.Event(), threading.Event()
        proxy.at(request_pattern, lambda _: started.wait(30) and (shop.dataset.kill_server() or struck.set()))
        steps = [("UPSERT", "in"), ("EXPORT", "out")]
        key = shop.start(
            *({"operation": name, "locationUri": uri + folder, "format": "JSON"} for name, folder in steps)
        )
        started.set()
        assert struck.wait(30)
        assert_applied_once(shop, key)
        assert s3_store.get("out/Order/export.jsonl").count(b'"id"') == 1
        proxy.shutdown()
