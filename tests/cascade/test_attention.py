"""What a person on call asks of the server: what failed, what waits for it, and which step helps."""

import sqlite3
from contextlib import closing

import pytest

from support.access import Client
from support.datasets import Dataset
from support.own_project import OwnProject, run_of
from support.pipelines import Gate, sqlite_sink, transformer, wait_for_status
from support.product import connection_file, python_file, unused_port, wait_until
from tablecast.conn.postgres import PostgresCdcStreamSrc


def api_of(project):
    owner = Client.owner(project)
    return lambda method, path, body=None: owner(method, f"projects/{project.name}/{path}", body)


def test_a_failure_stands_until_its_function_commits(shared_tc):
    p = OwnProject(shared_tc)
    gate, api = Gate(p), api_of(p)
    p.start({"w/f.py": python_file(transformer("f", ["src/t"], gate.fail_if_shut + "return a", "on_failure='hold'"))})
    first, second, _ = (p.publish(n, code=8) for n in (1, 2, 3))
    failed = {"run": run_of(first, "w/f")["id"], "plan": first["id"]}
    assert run_of(second, "w/f")["waits_for"] == {"function": "w/f"} | failed
    assert [plan["failed"] for plan in api("GET", "plans").ok()] == [[], [], ["w/f"]]
    assert f"plan get {first['id']}" in p("plan", "get", second["id"]).stdout

    def standing():
        failures = api("GET", "attention").ok()["failures"]
        return [(each["count"], each["holds"], each["waiting"], each["action"]["kind"]) for each in failures]

    def in_graph():
        return {node["name"]: node["failure"] for node in api("GET", "graph").ok()["functions"]}

    assert standing() == [(1, True, 2, "edit")]
    assert in_graph() == {"src/load": None, "w/f": failed}
    assert "released 2 held runs" in p("plan", "cancel", first["id"][:8].lower()).stderr
    assert "canceled already" in p("plan", "cancel", first["id"]).stderr
    assert "nothing to recover" in p("plan", "recover", first["id"], code=6).stderr
    wait_for_status(p, second["id"], "w/f", "failed")
    p("fn", "disable", "w/f")
    assert standing() == [(2, True, 1, "enable")]

    gate.open()
    p("fn", "enable", "w/f")
    last = p.publish(4)
    assert (standing(), in_graph()["w/f"], last["may_recover"], last["may_cancel"]) == ([], None, False, False)
    assert "nothing to cancel" in p("plan", "cancel", last["id"]).stderr
    assert "nothing to recover" in p("plan", "recover", last["id"]).stderr


def test_a_waiting_run_says_for_what_and_a_canceled_one_when_it_ended(shared_tc):
    p = OwnProject(shared_tc)
    slow = transformer("slow", ["src/t"], Gate(p).wait + "return a")
    p.start({"w/f.py": python_file(slow, transformer("after", ["slow"]))})
    first, second = p.feed.start(1), p.feed.start(2)
    plan = p.json("plan", "get", second)
    assert [run["reason"] for run in plan["runs"][1:]] == [f"waits for w/slow in plan {first}", "waits for w/slow"]
    assert run_of(plan, "w/slow")["waits_for"]["plan"] == first
    assert [run["ended"] for run in p.json("plan", "cancel", second)["runs"][1:]] == [None, None]
    stopped = run_of(p.json("plan", "cancel", first), "w/slow")
    assert stopped["ended"] > stopped["started"]


def test_pages_short_ids_and_old_values(shared_tc):
    p = OwnProject(shared_tc)
    api = api_of(p)
    keyed = transformer("k", ["src/t"], options="keys={'k': ['id']}")
    idle = {"w/idle.py": python_file(transformer("idle", ["src/t"], "return None")), "w/q.sql": "from src.t, idle"}
    sink = sqlite_sink(p, ["w/k"], "if_table_exists='sync', keys={'sink': ['id']}")
    p.start({"w/k.py": python_file(keyed)} | idle | sink)
    plans = [p.feed.publish_csv("id,v\n" + rows) for rows in ("1,a\n2,b\n3,c\n4,d\n", "1,x\n2,y\n4,d\n5,e\n")]
    assert "did not run" in run_of(plans[0], "w/q")["reason"]
    assert run_of(plans[1], "out/write")["metadata"] == {"sync_changed_rows": 4}

    table = "collections/w/tables/k"
    for offset, expected in enumerate([{3: None, 1: {"id": 1, "v": "a"}, 5: None}, {2: {"id": 2, "v": "b"}}, {}]):
        diff = api("GET", f"{table}/diff?len=1&offset={offset}").ok()
        assert {row["id"]: old for row, old in zip(diff["sample"], diff["before"], strict=True)} == expected
    [older] = api("GET", f"{table}/versions?before=2").ok()
    short = older["id"][:6].lower()
    assert len(p.data(f"w/k@{short}")) == 4
    query = {"query": f'select v from w."k@{short}" where id = 3', "format": "csv"}
    assert api("POST", "sql", query).text.split() == ["v", "c"]
    assert "whole id" in p.apply({"w/pinned.sql": f'from "k@{short}"'}, code=1).stderr
    assert "def k(" in p("fn", "code", f"w/k@{plans[0]['id'][:6]}").stdout
    assert api("GET", f"plans/{plans[0]['id'][:5]}").status == 404
    assert api("POST", f"{table}/restore", {"version": short, "dry_run": True}).ok().keys() == {"warnings"}

    for listing in ("plans", "runs", "collections/w/functions/k/runs"):
        ids = [each["id"] for each in api("GET", listing).ok()]
        for at, last in enumerate(ids):
            assert [each["id"] for each in api("GET", f"{listing}?before={last[:8]}").ok()] == ids[at + 1 :]
        assert api("GET", f"{listing}?warnings=true").ok() == []
    opened = [api("POST", "collections/src/functions/load/trigger", {"once": text}).ok()["id"] for text in "aab"]
    assert opened[0] == opened[1] != opened[2]


def test_old_values_are_found_in_another_order_and_after_a_key_has_changed_type(shared_tc):
    p = OwnProject(shared_tc)
    p.start({"w/k.py": python_file(transformer("k", ["src/t"], options="keys={'k': ['part', 'id']}"))})
    p.feed.publish_csv("id,part,v\n1,1,a\n1,2,b\n2,1,c\n")
    p.feed.publish_csv("id,part,v\n2,1,x\nnew,1,y\n1,2,z\n1,1,a\n")
    diff = api_of(p)("GET", "collections/w/tables/k/diff").ok()
    assert [row["id"] for row in diff["sample"]] == ["2", "new", "1"]
    assert diff["before"] == [{"id": 2, "part": 1, "v": "c"}, None, {"id": 1, "part": 2, "v": "b"}]


def test_ids_that_start_alike_and_ids_of_another_project(tc):
    p = OwnProject(tc).start({})
    other = OwnProject(tc).start({})
    for project in (p, p, other):
        project.publish(1)
    tc.kill()
    with closing(sqlite3.connect(tc.home / "catalog.db")) as catalog, catalog:
        for table in ("plans", "runs", "versions"):
            catalog.execute(f"UPDATE {table} SET id = 'ABCDEF' || substr(id, 7)")
    version = p.versions("src/t")[0]["id"]
    api, others = api_of(p), api_of(other)
    table = "collections/src/tables/t/data?version="
    for start in ("plans/", "runs/", "versions/", "plans?before=", table):
        assert (api("GET", start + "abcdef").status, others("GET", start + "abcdef").status) == (409, 200)
    assert api("GET", "collections/src/functions/load/code?run=abcdef").status == 409
    assert "More than one plan" in p("plan", "cancel", "abcdef", code=6).stderr
    assert api("GET", f"versions/{version}").ok()["table"] == "src/t"
    plan = api("GET", "plans").ok()[0]["id"]
    for path in (f"versions/{version}", f"plans/{plan}", f"plans?before={plan}", f"runs?plan={plan}"):
        assert others("GET", path).status == 404
    outsider = Client.owner(tc).add_user("outsider", {other.name: "admin"})
    for path in ("attention", "graph", f"versions/{version}"):
        assert outsider("GET", f"projects/{p.name}/{path}").status == 403


def test_floats_and_formulas_as_people_get_them(shared_tc):
    p = OwnProject(shared_tc).start({})
    api = api_of(p)
    floats = [repr(each) for each in (1e5, -1.25e9, 1e15, 1e16, 1e-4, -1e-5, 0.5)]
    p.feed.publish_csv("x,s\n" + "".join(f"{each},=1\n" for each in floats))
    table = "collections/src/tables/t"
    assert api("GET", f"{table}/data").text.splitlines()[1:] == [f'[{each},"=1"]' for each in floats]
    assert api("GET", f"{table}/download?format=csv").text.split()[1:] == [f"{each},=1" for each in floats]
    safe = api("GET", f"{table}/download?format=csv&escape_formulas=true").text
    assert safe.split()[1:] == [f"{each},'=1" for each in floats]
    assert api("POST", "sql", {"query": "from src.t", "format": "csv"}).text == safe
    assert api("POST", "sql", {"query": "select [1e5::float] as x"}).text.endswith("[[100000.0]]\n")


def test_nothing_shows_a_part_of_a_secret_uri_and_a_broken_stream_lags(shared_tc):
    p, port = OwnProject(shared_tc), unused_port()
    api = api_of(p)
    p.environment["DB_URI"] = f"postgres://loader@127.0.0.1:{port}/hidden"
    connection = connection_file("postgres:PostgresSrc", uri="$secret:DB_URI")
    source = "from tablecast.conn.postgres import PostgresCdcStreamSrc, PostgresSrc"
    body = "def load(t: TableFrameSpec):\n    return t"
    stream = "@stream_publisher(PostgresCdcStreamSrc(['t'], 's', start_from='full'), ['t'])"
    p.apply(
        {
            "db/conn.yaml": connection,
            "db/f.py": python_file(source, f"@publisher(PostgresSrc(['select 1']), ['t'])\n{body}"),
            "log/conn.yaml": connection_file("postgres:PostgresCdcStreamSrc", uri="$secret:DB_URI"),
            "log/f.py": python_file(source, f"{stream}\n{body}"),
        }
    )
    plan = p.json("fn", "trigger", "db/load", "--no-wait")["id"]
    wait_until(
        lambda: api("GET", f"plans/{plan}").ok()["runs"][0]["attempts"] and "***" in p("plan", "logs", plan).stdout
    )
    wait_until(lambda: api("GET", "attention").ok()["lagging"])
    [lagging] = api("GET", "attention").ok()["lagging"]
    assert lagging["function"] == "log/load"
    assert {node["stream"] for node in api("GET", "graph").ok()["functions"]} == {None, "retrying"}
    check = p("connection", "check", p.put("conn.yaml", connection), code=None).stderr
    dataset = Dataset(p).apply(location={"type": "postgres", "uri": "$secret:DB_URI"}, code=None).stderr
    for text in (check, dataset, lagging["reason"], p("plan", "logs", plan).stdout.split("\n", 1)[1]):
        assert "********" in text and "127.0.0.1" not in text and str(port) not in text
    p.delete()


def test_a_batch_limit_on_a_source_is_sent_to_the_decorator():
    with pytest.raises(TypeError, match="arguments of @stream_publisher"):
        PostgresCdcStreamSrc(["t"], replication_slot="s", batch_min_secs=1)
