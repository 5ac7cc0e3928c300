import http.client
import json
import stat
import subprocess

import pytest

from support.pipelines import Feed
from support.product import connection_file
from support.remains import files_with


def request(tc, method, path, body=None, token=None, headers=()):
    token = tc("auth", "token").stdout.strip() if token is None else token
    connection = http.client.HTTPConnection(tc.json("server", "status")["url"].removeprefix("http://"), timeout=30)
    connection.request(method, path, body, {"Authorization": f"Bearer {token}", **dict(headers)})
    reply = connection.getresponse()
    return reply.status, json.loads(reply.read())


def test_tcp_needs_the_token_except_for_health(shared_tc):
    shared_tc("server", "start")
    assert request(shared_tc, "GET", "/healthz", token="") == (200, {"status": "ok"})
    for token in ("", "0" * 52):
        status, error = request(shared_tc, "GET", "/api/v1/token", token=token)
        assert (status, error["code"]) == (401, "unauthenticated")
    assert request(shared_tc, "GET", "/api/v1/projects")[1][0]["name"] == "default"


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "message"),
    [
        ("POST", "/projects", "{", 400, "Malformed JSON"),
        ("POST", "/projects", "[" * 10_000, 413, "nested over 100 levels"),
        ("POST", "/projects", '{"name": 1}', 400, "'name' must be text"),
        ("POST", "/projects", '{"nmae": "x"}', 400, "Did you mean 'name'?"),
        ("POST", "/projects", '{"name": "a b"}', 400, "not a valid project name"),
        ("POST", "/projects", '{"name": "default"}', 409, "already exists"),
        ("DELETE", "/projects/default", None, 409, "cannot be deleted"),
        ("GET", "/projects/defualt", None, 404, "Did you mean 'default'?"),
        ("GET", "/projects/default/plans?limit=-1", None, 400, "'limit' must be a whole number"),
        ("GET", "/projects/default/plans?limti=1", None, 400, "'limti' is not supported"),
        ("GET", "/nothing", None, 404, "There is no route"),
        (
            "POST",
            "/projects/default/collections/c/functions",
            '{"file": "f.py", "function": "f", "code": {"folder": "c", "files": {"c/../../f.py": ""}}}',
            400,
            "not a plain relative path",
        ),
    ],
)
def test_bad_requests_get_an_error_that_names_the_cause(shared_tc, method, path, body, status, message):
    answer = request(shared_tc, method, "/api/v1" + path, body)
    assert answer[0] == status
    assert message in answer[1]["message"]


def test_an_oversize_body_is_refused_before_it_is_sent(shared_tc):
    status, error = request(shared_tc, "POST", "/api/v1/projects", headers={"Content-Length": str(2**40)})
    assert (status, error["code"]) == (413, "too_large")


def test_one_server_per_data_folder(shared_tc):
    shared_tc("server", "start")
    second = subprocess.run(["tablecastd", "--home", shared_tc.home], capture_output=True, text=True, timeout=30)
    assert (second.returncode, "Another server is using" in second.stderr) == (6, True)
    shared_tc("project", "list")


def test_secrets_are_neither_stored_in_the_clear_nor_shown(tc):
    credentials = {"user": "loader", "password": "plain-but-secret"}
    file = tc.put("c.yaml", connection_file("mysql:MySQLDest", uri="mysql://127.0.0.1:1/d", credentials=credentials))
    tc("collection", "create", "out", "--conn-file", file)
    assert tc.json("collection", "get", "out")["connection"]["fields"]["credentials.password"] == "********"
    assert not files_with(tc, "plain-but-secret")
    for name in ("catalog.db", "secret.key", "token", "tablecastd.sock", "store"):
        assert stat.S_IMODE((tc.home / name).stat().st_mode) & 0o077 == 0, name


def test_no_connection_reaches_into_the_data_folder(tc):
    tc("server", "start")
    (tc.folder / "link").symlink_to(tc.home)
    file = tc.put("c.yaml", connection_file("sqlite:SQLiteDest", path="link/catalog.db"))
    assert "points into the server's data folder" in tc("connection", "validate", file, code=1).stderr


def test_a_data_folder_can_move(tc):
    feed = Feed(tc)
    tc.apply(feed.files)
    feed.publish(1)
    tc("server", "stop")
    moved = tc.home.rename(tc.folder / "a=9 [100%]*")
    tc.environment["TABLECAST_HOME"] = str(moved)
    feed.publish(2)
    assert (tc.data("src/t@HEAD^"), tc.data("src/t")) == ([(1,)], [(2,)])


def test_a_bad_setting_is_named_with_its_line(tc):
    tc.put("home/settings.yaml", "port: 0\nmax_rnus: 3\n")
    assert "settings.yaml:2: 'max_rnus' is not a setting" in tc("server", "start", code=1).stderr
