from support.pipelines import Feed, Gate, history, sink_rows, sqlite_sink, transformer, wait_for_status
from support.product import python_file, run_statuses, wait_until


def test_each_kind_of_trigger_watches_what_it_says(tc):
    feed, other = Feed(tc), Feed(tc, "other")
    steps = {
        "omitted": "",
        "all": "trigger_by=AllTablesTrigger()",
        "nothing": "trigger_by=[]",
        "subset": "trigger_by=TablesTrigger(tables=['other/t'])",
        "unread": "trigger_by=['subset']",
    }
    file = python_file(*(transformer(name, ["src/t", "other/t"], options=options) for name, options in steps.items()))
    tc.apply(feed.files | other.files | {"w/steps.py": file})
    assert set(run_statuses(feed.publish(1))) == {"src/load", "w/omitted", "w/all"}
    assert set(run_statuses(other.publish(1))) == {"other/load", "w/omitted", "w/all", "w/subset", "w/unread"}


def test_a_commit_triggers_even_if_identical_but_none_commits_nothing(tc):
    feed = Feed(tc)
    odd = transformer("odd", ["src/t"], "return a if a.extract_one()['n'] % 2 else None")
    tc.apply(feed.files | {"w/steps.py": python_file(odd, transformer("after", ["odd"]))})
    runs = [feed.publish(n)["runs"][-1] for n in (1, 1, 2)]
    assert [(run["status"], run["reason"]) for run in runs] == [
        ("committed", "w/odd committed version 1"),
        ("committed", "w/odd committed version 2"),
        ("skipped", "none of its trigger tables has a new version"),
    ]
    assert history(tc, "w/odd") == [[(1,)], [(1,)]]


def test_an_absent_input_is_none_and_an_empty_frame_is_data(tc):
    feed = Feed(tc)
    steps = python_file(
        transformer("absent", ["src/t@HEAD^"], "return pl.DataFrame({'absent': [a is None]})"),
        transformer("empty", ["src/t"], "return a.filter(col('n') < 0)"),
        transformer("after", ["empty"], "return a.select(pl.len(), col('n').sum())"),
        transformer("bare", ["src/t"], "return TableFrame.empty()"),
    )
    tc.apply(feed.files | {"w/steps.py": steps})
    feed.publish(1)
    feed.publish(2)
    assert history(tc, "w/absent") == [[(True,)], [(False,)]]
    assert (tc.schema("w/empty"), tc.data("w/empty"), tc.data("w/after")) == ({"n": "int64"}, [], [(0, 0)])
    assert (tc.schema("w/bare"), tc.data("w/bare")) == ({}, [])


def test_a_slow_reader_takes_each_commit_in_turn_and_a_diamond_stays_whole(tc):
    feed, gate = Feed(tc), Gate(tc)
    steps = python_file(
        transformer("fast", ["src/t"]),
        transformer("slow", ["src/t"], gate.wait + "return a"),
        transformer("both", ["fast", "slow"], "return a.join(b, how='cross')"),
    )
    tc.apply(feed.files | {"w/steps.py": steps})
    first, second = feed.start(1), feed.start(2)
    wait_for_status(tc, second, "w/fast", "committed")
    assert [run_statuses(tc.json("plan", "get", plan))["w/slow"] for plan in (first, second)] == ["running", "waiting"]
    gate.open()
    tc("plan", "monitor", second)
    assert history(tc, "w/both") == [[(1, 1)], [(2, 2)]]


def test_versions_that_commit_together_are_each_delivered_once(tc):
    feed, gate = Feed(tc), Gate(tc)
    tc.apply(feed.files | sqlite_sink(tc, ["src/t@NEW"], body=gate.wait + "return a"))
    plans = [feed.start(n) for n in (1, 2, 3)]
    gate.open()
    tc("plan", "monitor", plans[-1])
    tc.trigger("out/write")
    assert sink_rows(tc) == [(1,), (2,), (3,)]


def test_cron_ticks_across_a_restart_until_disabled(tc):
    feed = Feed(tc, options="trigger_by=CronTrigger('@every 1s')")
    tc.apply(feed.files)
    seen = len(wait_until(lambda: tc.versions("src/t")))
    tc.kill()
    wait_until(lambda: len(tc.versions("src/t")) > seen)
    assert {plan["cause"] for plan in tc.json("plan", "list")} == {"cron"}
    tc("fn", "disable", "src/load")
    assert "tablecast fn enable src/load" in tc("fn", "trigger", "src/load", code=6).stderr


def test_enabling_catches_up_once_on_what_was_missed_or_is_under_way(tc):
    feed, gate = Feed(tc), Gate(tc)
    slow = {"w/f.py": python_file(transformer("slow", ["src/t"], gate.wait + "return a"))}
    feed.files["src/load.py"] = feed.files["src/load.py"].replace("return t", f"exec({gate.wait!r}); return t")
    tc.apply(feed.files | slow | sqlite_sink(tc, ["w/slow"]))

    def enable():
        plans = tc.json("fn", "enable", "out/write")["plans"]
        gate.open()
        return [tc.json("plan", "monitor", plan)["cause"] for plan in plans]

    gate.open()
    feed.publish(1)
    tc("fn", "disable", "out/write")
    assert enable() == []
    tc("fn", "disable", "out/write")
    feed.publish(2)
    assert (enable(), sink_rows(tc)) == (["enable"], [(1,), (2,)])

    feed.file.write_text("n\n3\n")
    for first in ("src/load", "w/slow"):
        tc("fn", "disable", "out/write")
        gate.shut()
        plan = tc.json("fn", "trigger", first, "--no-wait")["id"]
        enable()
        tc("plan", "monitor", plan)
    assert sink_rows(tc) == [(1,), (2,), (3,), (3,)]

    tc("fn", "disable", "out/write")
    gate.shut()
    plan = tc.json("fn", "trigger", "w/slow", "--no-wait")["id"]
    (needless,) = tc.json("fn", "enable", "out/write")["plans"]
    tc("plan", "cancel", plan)
    assert tc.json("plan", "monitor", needless)["runs"][0]["status"] == "skipped"


def test_a_version_id_pins_an_input(tc):
    feed = Feed(tc)
    tc.apply(feed.files)
    feed.publish(1)
    pinned = tc.versions("src/t")[0]["id"]
    tc.apply({"w/steps.py": python_file(transformer("pinned", [f"src/t@{pinned}"]))})
    feed.publish(2)
    assert tc.data("w/pinned") == [(1,)]
