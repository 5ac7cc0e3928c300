"""The manual's examples of running a server work as printed, on loopback."""

import base64
import json

from support.access import PASSWORD, certify
from support.datasets import Api
from support.file_stores import ACCESS_KEY, SECRET_KEY
from support.manual import examples, moved, shell
from support.product import Product
from support.topics import Receiver


def with_the_starter_project(tc):
    tc("init", "shop")
    tc("run", "shop")
    return tc.data("reports/totals")


def test_a_team(tc):
    certificate, key = certify(tc.folder, "server")
    places = {"0.0.0.0": "127.0.0.1", "/etc/tablecast/server.crt": certificate, "/etc/tablecast/server.key": key}
    tc.put("home/settings.yaml", moved(examples("docs/access.md", "yaml")[0], places))
    team, audit = examples("docs/access.md", "sh")
    on_the_server, anywhere = team.split("# Anywhere")
    shell(tc, on_the_server, f"{PASSWORD}\n")

    (tc.folder / "laptop").mkdir()
    laptop, url = Product(tc.folder / "laptop"), tc.json("server", "status")["url"]
    laptop.environment["TABLECAST_CA"] = str(certificate)
    for line in moved(anywhere, {"https://tablecast.example.com:2457": url}).strip().splitlines():
        token = shell(laptop, line, f"{PASSWORD}\n").strip()
    assert tc.json("auth", "status", "--server", url, "--ca", certificate, "--token", token)["user"] == "webshop"
    shell(laptop, f"tablecast login grace --server {url}", f"{PASSWORD}\n")
    assert "login" in shell(tc, audit)


def test_the_http_api(tc):
    api = Api(tc)
    curl = moved(*examples("docs/http-api.md", "sh"), {"http://127.0.0.1:2457": api.url})
    assert [project["name"] for project in json.loads(shell(tc, curl))] == ["default"]
    connection = json.loads(*examples("docs/http-api.md", "json"))
    assert api("POST", "/api/v1/connections/validate", connection) == (200, {})


def test_a_connection_file(tc):
    file = tc.put("conn.yaml", *examples("docs/connections.md", "yaml"))
    assert "MYSQL_PASSWORD" in tc("connection", "validate", "--conn-file", file, code=1).stderr
    tc.environment["MYSQL_PASSWORD"] = "unused"
    tc("connection", "validate", "--conn-file", file)


def test_the_console_opens(tc):
    tc("project", "create", "shop")
    tc.environment["BROWSER"] = "true"
    links = [word for word in shell(tc, *examples("docs/console.md", "sh")).split() if word.startswith("http")]
    assert [link.partition("#/")[2].partition("?")[0] for link in links] == ["default", "shop", "default"]


def test_a_backup_is_verified_and_restored(tc):
    totals, restored = with_the_starter_project(tc), Product(tc.folder / "new")
    verify, back_up, *_ = examples("docs/operations.md", "sh")
    shell(tc, moved(back_up + verify, {"/backups": tc.folder / "backups", "/srv/new": restored.home}))
    try:
        assert restored.data("reports/totals") == totals
    finally:
        restored("server", "stop", code=None)


def test_failures_get_a_receiver(tc):
    configure, reset = examples("docs/operations.md", "sh")[5].splitlines()
    tc.put("alerts.yaml", examples("docs/operations.md", "yaml")[1])
    with Receiver() as receiver:
        tc.environment |= {"ALERT_URL": receiver.url, "ALERT_SECRET": "whsec_" + base64.b64encode(bytes(32)).decode()}
        for command, kind in (configure, "webhook"), (reset, "log"):
            shell(tc, command)
            assert tc.json("topic", "get", "_failures")["kind"] == kind


def test_the_store_moves_to_a_bucket(tc, minio):
    tc.put("home/settings.yaml", "inline_kb: 0\nupkeep_seconds: 0\n")
    totals = with_the_starter_project(tc)
    minio.client.create_bucket(Bucket="acme-tables")
    endpoint = {"# endpoint: https://minio.example.com:9000": f"endpoint: {minio.endpoint}"}
    tc.put("home/settings.yaml", moved(examples("docs/deployment.md", "yaml")[0], endpoint))
    keys = {"KEY_ID=…": f"KEY_ID={ACCESS_KEY}", "ACCESS_KEY=…": f"ACCESS_KEY='{SECRET_KEY}'"}
    shell(tc, moved(examples("docs/deployment.md", "sh")[0], keys))
    assert minio.client.list_objects_v2(Bucket="acme-tables", Prefix="tablecast/prod/files/")["KeyCount"] >= 2
    assert tc.data("reports/totals") == totals
