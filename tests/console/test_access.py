"""Logging in, roles, and how the console is served."""

import http.client
import json
import subprocess

import pytest
from playwright.sync_api import expect

from support.pipelines import Feed
from support.product import wait_until

PASSWORD = "correct horse battery"


@pytest.fixture(scope="module")
def tc(shared_tc):
    feed = Feed(shared_tc)
    shared_tc.apply(feed.files)
    for number in range(3):
        feed.publish(number)
    shared_tc("project", "create", "private")
    for role in ["reader", "application", "developer"]:
        command = ["tablecast", "user", "create", role, "--role", role, "--proj", "default"]
        subprocess.run(command, env=shared_tc.environment, input=PASSWORD, text=True, check=True)
    return shared_tc


def fetch(tc, path, token=None):
    connection = http.client.HTTPConnection(tc.json("server", "status")["url"].removeprefix("http://"))
    connection.request("GET", path, headers={"Authorization": f"Bearer {token}"} if token else {})
    with connection.getresponse() as reply:
        return reply.status, reply.headers, reply.read()


def test_ui_opens_a_link_that_logs_in_once(tc, console, monkeypatch):
    opener = tc.put("opener", f'#!/bin/sh\necho "$1" > {tc.folder}/part && mv {tc.folder}/part {tc.folder}/opened\n')
    opener.chmod(0o755)
    monkeypatch.setitem(tc.environment, "BROWSER", str(opener))
    printed = tc("ui", "--proj", "private").stdout
    wait_until((tc.folder / "opened").exists)
    link = (tc.folder / "opened").read_text().strip()
    assert link in printed

    console.page.goto(link)
    console.shows("This project has no functions yet")
    assert console.page.url == f"{console.url}/#/private"
    assert console.page.evaluate("document.cookie") == ""
    console.button("Log out").click()
    console.titled("Log in to Tablecast")
    console.page.goto(link)
    console.shows("That link has expired, or was used before.")
    assert "private" in tc("ui", "--proj", "privat", code=5).stderr


def test_a_deep_link_survives_the_login(tc, console):
    console.page.goto(f"{console.url}/#/default/tables/src/t?tab=schema")
    console.log_in("developer", "not the password")
    expect(console.page.get_by_role("alert")).to_be_visible()
    console.log_in("developer", PASSWORD)
    expect(console.rows("Schema")).to_have_text(["1nint64"])
    console.open("default?fn=src/load")
    expect(console.button("Trigger")).to_be_enabled()


def test_a_reader_can_look_but_not_act(tc, console):
    console.page.goto(f"{console.url}/#/default?fn=src/load")
    console.log_in("reader", PASSWORD)
    expect(console.button("Trigger")).to_be_disabled()
    expect(console.button("Disable")).to_be_disabled()
    expect(console.page.get_by_label("Project").locator("option")).to_have_text(["default"])
    console.open("private/tables")
    console.shows("Your role does not allow this")


def test_an_application_sees_only_topics_until_its_token_is_revoked(tc, console):
    token = tc.json("token", "create", "--user", "application")
    console.page.goto(console.url)
    console.button("Use a token").click()
    console.page.get_by_label("Token").fill(token["token"])
    console.button("Log in").click()
    console.titled("Topics")
    expect(console.page.get_by_role("navigation").get_by_role("link")).to_have_text(["Topics"])
    tc("token", "revoke", token["id"], "--user", "application")
    console.titled("Log in to Tablecast")


def test_only_the_consoles_own_files_are_served_without_a_login(tc):
    status, headers, _ = fetch(tc, "/")
    assert status == 200
    policy = headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none';") and "unsafe" not in policy and "frame-ancestors 'none'" in policy
    assert b"react" in fetch(tc, "/console/licenses.txt")[2]
    for name in ["missing.js", "..", "..%2Fweb%2Findex.html", "%2Fetc%2Fpasswd", "index.html%00"]:
        assert fetch(tc, f"/console/{name}")[0] == 404
    assert fetch(tc, "/api/v1/projects/default/graph")[0] == 401


def test_the_browser_refuses_to_take_text_for_markup(tc, console):
    console.open("default")
    attempt = "() => { try { document.body.innerHTML = '<b>x</b>' } catch (error) { return error.name } }"
    assert console.page.evaluate(attempt) == "TypeError"
    wait_until(lambda: console.page.evaluate("1") and console.faults)
    assert "TrustedHTML" in console.faults.pop()


def test_histories_can_be_read_from_their_newest_end(tc):
    token = tc.json("auth", "token")["token"]

    def read(route):
        return json.loads(fetch(tc, f"/api/v1/projects/default{route}", token)[2])

    plans = [plan["id"] for plan in tc.json("plan", "list")]
    assert [version["number"] for version in read("/collections/src/tables/t/versions?limit=2")] == [2, 3]
    assert [run["plan"] for run in read("/collections/src/functions/load/runs?limit=2")] == plans[:2]
    graph = read("/graph")
    assert [(node["name"], node["run"]["plan"]) for node in graph["functions"]] == [("src/load", plans[0])]
    assert read(f"/graph?wait=1&revision={graph['revision']}") == graph
