import json
import os
import signal
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.request import Request, urlopen

import pytest

from support.datasets import Api, Dataset
from support.pipelines import Feed, Gate, transformer, wait_for_status
from support.product import has_ended, python_file, wait_until


def start_slow_plan(tc, settings):
    tc.put("home/settings.yaml", settings)
    feed, gate = Feed(tc), Gate(tc)
    steps = python_file(transformer("slow", ["src/t"], gate.wait + "return a"), transformer("next", ["slow"]))
    tc.apply(feed.files | {"w/steps.py": steps})
    plan = feed.start(1)
    wait_for_status(tc, plan, "w/slow", "running")
    return plan, gate


def start_draining(tc, api):
    pid = tc.pid()
    os.kill(pid, signal.SIGTERM)
    wait_until(lambda: api("GET", "/healthz") == (503, {"status": "stopping"}))
    return pid


def attempts(tc, plan):
    return {run["function"]: run["attempts"] for run in tc.json("plan", "monitor", plan)["runs"]}


def open_requests(api):
    with urlopen(Request(api.url + "/metrics", headers={"Authorization": f"Bearer {api.token}"})) as reply:
        return int(reply.read().split(b"\ntablecast_http_open_requests ")[1].split()[0]) - 1


def test_a_running_attempt_finishes_and_nothing_new_starts(tc):
    plan, gate = start_slow_plan(tc, "drain_seconds: 600")
    api = Api(tc)
    with ThreadPoolExecutor() as threads:
        waits = [
            threads.submit(api, "GET", f"/api/v1/projects/default/{path}?wait=60")
            for path in (f"plans/{plan}", "topics/_failures/events")
        ]
        wait_until(lambda: open_requests(api) == 2)
        pid = start_draining(tc, api)
        assert api("POST", "/api/v1/projects/default/collections/src/functions/load/trigger").status == 503
        gate.open()
        wait_until(lambda: has_ended(pid))
        assert [wait.result().status for wait in waits] == [503, 503]
    with closing(sqlite3.connect(tc.home / "catalog.db")) as catalog:
        assert catalog.execute("SELECT status FROM runs").fetchall() == [("committed",), ("committed",), ("waiting",)]
    assert attempts(tc, plan) == {"src/load": 1, "w/slow": 1, "w/next": 1}


def test_a_request_in_progress_finishes(tc):
    tc.put("home/settings.yaml", "drain_seconds: 600")
    dataset = Dataset(tc).define()
    dataset.create(id="first", status="new")
    with closing(sqlite3.connect(dataset.get()["location"]["path"])) as location, ThreadPoolExecutor() as threads:
        location.execute("BEGIN IMMEDIATE")
        write = threads.submit(dataset.create, id="slow", status="new")
        wait_until(lambda: open_requests(dataset.api) == 1)
        pid = start_draining(tc, dataset.api)
        location.rollback()
        assert write.result()["id"] == "slow"
    wait_until(lambda: has_ended(pid))
    assert [event["body"]["id"] for event in dataset.wait_for(dataset.subs, 2)] == ["first", "slow"]


@pytest.mark.parametrize("ending", ["deadline", "second signal", "server stop"])
def test_an_attempt_that_is_cut_short_resumes(tc, ending):
    plan, gate = start_slow_plan(tc, f"drain_seconds: {1 if ending == 'deadline' else 600}")
    pid = tc.pid()
    if ending == "deadline":
        os.kill(pid, signal.SIGTERM)
    elif ending == "second signal":
        os.kill(start_draining(tc, Api(tc)), signal.SIGTERM)
    else:
        tc("server", "stop")
    wait_until(lambda: has_ended(pid))
    gate.open()
    assert attempts(tc, plan) == {"src/load": 1, "w/slow": 2, "w/next": 1}
    assert tc.json("topic", "read", "_failures") == []


def test_the_systemd_unit_runs_a_server_that_ends_cleanly(tc, pytestconfig):
    lines = (pytestconfig.rootpath / "examples/systemd/tablecast.service").read_text().splitlines()
    unit = dict(line.split("=", 1) for line in lines if "=" in line and not line.startswith("#"))
    program, *arguments = unit["ExecStart"].split()
    with subprocess.Popen([os.path.basename(program), *arguments], env=tc.environment) as server:
        try:
            status = wait_until(lambda: tc("server", "status", "-o", "json", code=None).stdout)
            assert json.loads(status)["pid"] == server.pid
        finally:
            server.terminate()
    assert server.returncode == 0
