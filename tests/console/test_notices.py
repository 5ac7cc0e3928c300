"""What the console points out: runs' warnings, and a server that is paused."""

import shutil

from playwright.sync_api import expect

from support.pipelines import prepare_a_warning


def test_runs_plans_and_functions_with_warnings_are_marked(console):
    prepare_a_warning(console.tc, "a")
    plan = console.tc.trigger("a/load")["id"]
    console.open("default")
    expect(console.card("a/changes").get_by_role("img", name="1 warning")).to_be_visible()
    expect(console.card("a/load").get_by_role("img", name="warning")).to_have_count(0)
    console.link("Plans").click()
    expect(console.rows("Plans")).to_have_count(2)
    expect(console.rows("Plans").get_by_role("img", name="1 warning")).to_have_count(1)
    console.link(plan[:8]).click()
    expect(console.rows("Runs").nth(1).get_by_role("img", name="1 warning")).to_be_visible()
    expect(console.region("Warnings")).to_contain_text("The column 'n' changed to a type")


def test_a_restored_server_says_that_it_is_paused_until_it_is_resumed(console):
    tc, banner = console.tc, console.page.get_by_role("complementary", name="Paused")
    tc("server", "backup", "backup")
    tc("server", "stop")
    shutil.rmtree(tc.home)
    tc("server", "restore", "backup")
    tc("server", "start", "--port", console.url.rpartition(":")[2])
    console.open("default")
    expect(banner).to_contain_text("tablecast server resume")
    tc("server", "resume")
    expect(banner).to_have_count(0)
