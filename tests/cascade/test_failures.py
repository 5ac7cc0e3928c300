from support.pipelines import Feed, Gate, history, sink_rows, sqlite_sink, transformer, wait_for_status
from support.product import python_file, run_errors, run_statuses, wait_until


def fragile_chain(tc, options=""):
    feed, gate = Feed(tc), Gate(tc)
    steps = python_file(
        transformer("fragile", ["src/t"], gate.fail_if_shut + "return a", options),
        transformer("after", ["fragile"]),
        transformer("beside", ["src/t"]),
    )
    tc.apply(feed.files | {"w/steps.py": steps})
    return feed, gate


def test_a_failure_blocks_only_what_depends_on_it_and_recover_resumes(tc):
    feed, gate = fragile_chain(tc)
    plan = feed.publish(1, code=8)
    runs = {run["function"]: run for run in plan["runs"]}
    assert run_statuses(plan) == {
        "src/load": "committed",
        "w/fragile": "failed",
        "w/after": "blocked",
        "w/beside": "committed",
    }
    assert runs["w/fragile"]["attempts"] == 1
    assert "w/steps.py:8: AssertionError: the gate is shut" in runs["w/fragile"]["error"]
    assert runs["w/after"]["reason"] == "blocked by w/fragile, which failed"
    gate.open()
    recovered = tc.json("plan", "recover", plan["id"])
    assert (recovered["id"], recovered["status"], run_errors(recovered)) == (plan["id"], "succeeded", "")


def test_a_later_run_makes_a_failure_final_and_recovering_it_opens_a_plan(tc):
    feed, gate = fragile_chain(tc)
    failed = feed.publish(1, code=8)["id"]
    gate.open()
    feed.publish(2)
    assert tc.json("plan", "recover", failed)["id"] != failed
    assert tc.json("plan", "get", failed)["status"] == "failed"
    assert history(tc, "w/after") == [[(2,)], [(2,)]]


def test_a_hold_keeps_later_runs_until_it_is_canceled_or_succeeds(tc):
    feed, gate = fragile_chain(tc, "on_failure='hold'")
    first = feed.publish(1, code=8)["id"]
    second = feed.publish(2, code=8)
    held = {run["function"]: run["reason"] for run in second["runs"] if run["status"] == "held"}
    assert held == dict.fromkeys(["w/fragile", "w/after"], f"held by w/fragile, which failed in plan {first}")
    assert tc.json("plan", "cancel", first)["status"] == "canceled"
    wait_for_status(tc, second["id"], "w/fragile", "failed")
    gate.open()
    feed.publish(3)
    assert history(tc, "w/after") == [[(2,)], [(3,)]]


def test_an_update_after_a_restart_runs_once_on_the_version_that_failed(tc):
    feed = Feed(tc)
    tc.apply(feed.files | {"w/f.py": python_file(transformer("f", ["src/t"], "return 1 / 0"))})
    plan = feed.publish(1, code=8)["id"]
    tc.kill()
    fixed = tc.put("project/w/f.py", python_file(transformer("f", ["src/t"])))
    tc("fn", "update", "w/f", "--path", f"{fixed}::f")
    tc("plan", "monitor", plan)
    assert history(tc, "w/f") == [[(1,)]]
    assert len(tc.json("plan", "list")) == 1


def test_a_restart_resumes_a_plan_and_shows_nothing_of_the_lost_attempt(tc):
    feed, gate = Feed(tc), Gate(tc)
    body = "ctx.set_attr('runs', ctx.get_attr('runs', 0) + 1)\nprint('waiting')\n" + gate.wait + "return a"
    tc.apply(feed.files | {"w/f.py": python_file(transformer("f", ["src/t"], body), transformer("g", ["f"]))})
    plan = feed.start(1)
    for stop in (tc.kill, lambda: tc("server", "stop")):
        wait_until(lambda: "waiting" in tc("plan", "logs", plan).stdout)
        stop()
        assert tc.versions("w/f") == []
    gate.open()
    tc("plan", "monitor", plan)
    assert history(tc, "w/g") == [[(1,)]]
    assert tc.json("fn", "state", "w/f")["attributes"] == {"runs": 1}


def test_cancel_and_delete_stop_a_running_attempt(tc):
    feed, gate = Feed(tc), Gate(tc)
    tc.apply(feed.files | sqlite_sink(tc, ["src/t"], body=gate.wait + "return a"))
    gate.open()
    feed.publish(1)
    gate.shut()
    running, waiting, last = feed.start(2), feed.start(3), feed.start(4)
    assert run_statuses(tc.json("plan", "cancel", running))["out/write"] == "canceled"
    tc("fn", "delete", "out/write", "--confirm", "delete")
    gate.open()
    assert [tc.json("plan", "get", plan)["status"] for plan in (waiting, last)] == ["canceled", "canceled"]
    assert list(run_statuses(feed.publish(5))) == ["src/load"]
    assert sink_rows(tc) == [(1,)]


def test_outputs_commit_together_or_not_at_all(tc):
    feed = Feed(tc)
    file = python_file("""
        @transformer(["src/t"], ["good", "bad"])
        def both(t):
            return t.select(m=col("n") + 1), t.select(id="n", ID="n")
    """)
    tc.apply(feed.files | {"w/f.py": file})
    assert "Table 'w/bad': Columns 'id' and 'ID' differ only in case" in run_errors(feed.publish(1, code=8))
    assert tc.versions("w/good") == []


def test_state_skips_a_bad_batch_and_replays(tc):
    feed = Feed(tc)
    body = "assert a is None or 2 not in a.collect()['n']\nreturn a"
    tc.apply(feed.files | sqlite_sink(tc, ["src/t@NEW"], body=body))
    feed.publish(1)
    feed.publish(2, code=8)
    held = feed.publish(3, code=8)["id"]
    tc("fn", "state", "out/write", "--cursor", "src/t@HEAD^")
    tc("plan", "recover", held)
    assert sink_rows(tc) == [(1,), (3,)]
    assert tc.json("fn", "state", "out/write", "--cursor", "src/t@HEAD^")["cursors"][0]["number"] == 2
    tc.trigger("out/write")
    assert sink_rows(tc) == [(1,), (3,), (3,)]
    assert "has no cursor" in tc("fn", "state", "src/load", "--cursor", "t@HEAD", code=1).stderr


def test_deleting_a_function_lets_the_rest_of_its_plan_go_on(tc):
    feed, gate = Feed(tc), Gate(tc)
    steps = python_file(
        transformer("slow", ["src/t"], gate.wait + "return a"),
        transformer("gone", ["slow"]),
        transformer("kept", ["slow"]),
    )
    tc.apply(feed.files | {"w/steps.py": steps})
    plan = feed.start(1)
    tc("fn", "delete", "w/gone", "--confirm", "delete")
    gate.open()
    wait_for_status(tc, plan, "w/kept", "committed")
    assert run_statuses(tc.json("plan", "get", plan))["w/gone"] == "canceled"
