"""What the person on call does: finds a failure, reads a function's history, and acts once."""

import json
import os
import re
import signal
from urllib.request import Request, urlopen

from playwright.sync_api import expect

from support.endpoints import unique
from support.pipelines import Feed, Gate, transformer
from support.product import python_file, wait_until


class Project:
    """A new project: the publisher src/load, and `functions` in the collection w."""

    def __init__(self, console, *functions):
        self.tc, self.name = console.tc, unique("p")
        self.url, self.token = f"{console.url}/api/v1/projects/{self.name}", self.tc.json("auth", "token")["token"]
        self.tc("project", "create", self.name)
        self.feed = Feed(self.tc)
        for file, content in (self.feed.files | {"w/steps.py": python_file(*functions)}).items():
            self.tc.put(f"{self.name}/{file}", content)
        self.tc("apply", self.name, "-P", self.name)

    def call(self, route, body=None):
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        with urlopen(Request(self.url + route, None if body is None else json.dumps(body).encode(), headers)) as reply:
            return json.load(reply)

    def start(self, collection="src", function="load"):
        return self.call(f"/collections/{collection}/functions/{function}/trigger", {})["id"]

    def run(self, *function):
        return self.call(f"/plans/{self.start(*function)}?wait=60")


def test_a_failure_is_found_behind_thousands_of_plans(console):
    gate, page = Gate(console.tc, unique()), console.page
    project = Project(console, transformer("fragile", ["src/t"], f"{gate.fail_if_shut}return a"))
    failed = project.run()["id"]
    gate.open()
    project.run("w", "fragile")
    for _ in range(2009):  # A restore is the cheapest plan, as it needs no worker.
        last = project.call("/collections/w/tables/fragile/restore", {"version": "INITIAL"})["id"]
    assert project.call(f"/plans/{last}?wait=60")["status"] == "succeeded"

    console.open(f"{project.name}/plans")
    console.shows("The newest 200 plans. There are more.")
    for first in project.call("/plans?limit=3000")[200::200]:
        console.button("Next page").click()
        expect(console.column("Plans", 0).first).to_have_text(first["id"][:8])
    console.shows("11 older plans. There are no more.")
    page.get_by_label("Function").select_option("w/fragile")
    page.get_by_label("Status").select_option("failed")
    expect(console.column("Plans", 3)).to_have_text(["w/fragile"])
    console.link(failed[:8]).click()
    expect(page.get_by_role("alert")).to_contain_text("the gate is shut")
    page.go_back()
    expect(console.column("Plans", 0)).to_have_text([failed[:8]])

    console.open(f"{project.name}/functions/w/fragile")
    expect(page.get_by_role("figure", name="Durations").get_by_role("link")).to_have_count(200)
    expect(console.region("Time spent")).to_contain_text("computing")
    page.get_by_label("Status").select_option("failed")
    expect(console.rows("Runs")).to_have_text([re.compile("the gate is shut")])
    page.get_by_label("Until").fill("2001-01-01T00:00")
    console.shows("No run matches the filters")
    console.link("Code").click()
    expect(console.region("Code")).to_contain_text("def fragile(")

    published, broken = project.call(f"/plans/{failed}")["runs"]
    for prefix, label, title in [
        (failed[:8].swapcase(), "Plan", failed[:8]),
        (broken["id"][:8], "Run", failed[:8]),
        (published["outputs"][0]["version"][:8], "Version", "src/t"),
    ]:
        console.link("Tables").click()
        page.keyboard.type("/")
        page.keyboard.type(prefix)
        page.get_by_role("dialog").get_by_role("option", name=label).click()
        console.titled(title)


def test_a_failure_that_holds_needs_attention_until_its_function_commits(console):
    gate, page = Gate(console.tc, unique()), console.page
    project = Project(console, transformer("fragile", ["src/t"], f"{gate.fail_if_shut}return a", "on_failure='hold'"))
    failed, _, held = [project.run()["id"] for _ in range(3)]
    console.open(f"{project.name}/functions?filter=failed")
    expect(console.column("Functions", 0)).to_have_text(["w/fragile"])
    console.open(f"{project.name}/attention")
    expect(console.region("Failures")).to_contain_text(re.compile("holds 2 later runs.*the gate is shut", re.S))
    expect(page.get_by_role("link", name=re.compile(r"^Attention \d"))).to_be_visible()
    console.link("Show the code").click()
    expect(console.region("Code")).to_contain_text("def fragile(")

    console.open(f"{project.name}/plans/{held}")
    console.link("w/fragile").click()
    console.fact("Waits for").get_by_role("link").click()
    expect(page).not_to_have_url(re.compile(held))
    console.open(f"{project.name}/plans/{failed}")
    console.titled(failed[:8])
    gate.open()
    console.button("Recover").click()
    console.shows("will fail again if the cause remains")
    page.get_by_role("dialog").get_by_role("button", name="Recover").click()
    expect(console.fact("Runs")).to_have_text("2 committed")
    expect(console.button("Recover")).to_have_count(0)
    console.open(f"{project.name}/attention")
    console.shows("Nothing needs attention")


def test_stale_and_late_tables_and_failed_checks_need_attention(console):
    options = "checks={'picky': [Check('n > 0', on_fail='quarantine')]}, fresh_within={'picky': '1s'}"
    picky = transformer("picky", ["src/t"], "ctx.add_metadata('batch', 7)\nreturn a", options)
    project = Project(console, "from tablecast import Check", picky)
    project.run()
    console.tc.put(f"{project.name}/w/total.sql", "select n, count(*) as total from src.t group by n")
    console.tc("apply", project.name, "-P", project.name)
    console.open(f"{project.name}/attention")
    expect(console.region("Late tables")).to_contain_text("w/picky")
    expect(console.region("Stale tables")).to_contain_text("w/total")
    expect(console.region("Failed checks")).to_contain_text("1 row failed")
    console.button("Build").click()
    console.page.get_by_role("dialog").get_by_role("button", name="Build").click()
    console.shows("The build opened the plan")
    expect(console.region("Stale tables")).to_have_count(0)

    console.open(f"{project.name}/functions/w/total")
    expect(console.fact("Refresh")).to_have_text("full")
    expect(console.fact("Why in full")).not_to_be_empty()
    console.open(f"{project.name}/functions/w/picky")
    expect(console.fact("batch")).to_have_text("7")
    console.region("Checks").get_by_role("link", name="Rejected rows").click()
    console.titled("w/picky_rejected")


def test_an_action_happens_once_and_says_when_it_fails(console):
    project, page = Project(console), console.page
    console.open(f"{project.name}/functions/src/load")
    console.button("Trigger").dblclick(delay=150)
    expect(console.column("Runs", 1)).to_have_text(["committed"])

    page.route("**/trigger", lambda route: (route.fetch(), route.abort()), times=1)  # The reply is lost.
    console.button("Trigger").click()
    console.shows("It may have been done all the same.")
    console.button("Close").click()
    with page.expect_response("**/trigger"):
        console.button("Trigger").click()
    assert len(project.call("/plans")) == 2

    console.button("Disable").click()
    console.button("Enable").dblclick(delay=150)
    expect(console.button("Trigger")).to_be_enabled()
    assert len(project.call("/plans")) == 2


def test_a_running_log_is_followed_in_colour_and_a_canceled_run_keeps_its_time(console):
    first, never = Gate(console.tc, unique()), Gate(console.tc, unique())
    body = f"{first.wait}print('line\\n' * 200 + '\\x1b[31mred\\x1b[0m end', flush=True)\n{never.wait}"
    project = Project(console, transformer("slow", ["src/t"], body))
    project.start()
    console.open(f"{project.name}/functions/w/slow")
    console.shows("It has printed nothing.")
    first.open()
    expect(console.region("Run").locator("pre .bad")).to_have_text("red")
    expect(console.region("Run").locator("pre")).to_have_text(re.compile("line\\sred end$"))
    wait_until(lambda: console.region("Run").locator("> .stack").last.evaluate("box => box.scrollTop") > 0)

    console.fact("Plan").get_by_role("link").click()
    console.button("Cancel plan").click()
    console.page.get_by_role("dialog").get_by_role("button", name="Cancel plan").click()
    expect(console.rows("Runs").last).to_contain_text(re.compile(r"canceled(?!0 ms)[\d.]+ m?s"))
    expect(console.button("Cancel plan")).to_have_count(0)


def test_a_frozen_server_is_not_live(console):
    console.open("default")
    status, pid = console.page.locator(".sidebar output"), console.tc.pid()
    os.kill(pid, signal.SIGSTOP)
    try:
        expect(status).to_have_text("not answering")
        console.shows("may be out of date")
    finally:
        os.kill(pid, signal.SIGCONT)
    expect(status).to_have_text("live")


def test_an_expired_login_returns_to_the_same_place(console):
    page = console.page
    console.open("default/plans?status=failed")
    page.context.add_cookies([cookie | {"expires": 1} for cookie in page.context.cookies()])
    console.titled("Log in to Tablecast")
    console.button("Use a token").click()
    page.get_by_label("Token").fill(console.tc.json("auth", "token")["token"])
    console.button("Log in").click()
    expect(page.get_by_label("Status")).to_have_value("failed")
