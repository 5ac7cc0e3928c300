import pytest

from support.pipelines import Feed, Gate, history, transformer
from support.product import children, has_ended, python_file, run_errors, run_statuses, wait_until


@pytest.mark.parametrize(
    ("body", "options", "error", "attempts"),
    [
        ("import os; os.abort()", "retries=1", "The worker process died, with signal 6", 2),
        ("while True: pass", "timeout=0.5", "ran past its timeout of 0.5 s", 1),
        ("kept = []\nwhile True: kept.append(b'x' * 2**20)", "", "Out of memory: it used over 400 MiB", 1),
    ],
)
def test_a_worker_that_goes_wrong_fails_only_its_own_run(tc, body, options, error, attempts):
    tc.put("home/settings.yaml", "worker_memory_mb: 400\n")
    feed = Feed(tc)
    steps = python_file(transformer("wild", ["src/t"], body, options), transformer("tame", ["src/t"]))
    tc.apply(feed.files | {"w/f.py": steps})
    plan = feed.publish(1, code=8)
    assert error in run_errors(plan)
    assert {run["function"]: run["attempts"] for run in plan["runs"]}["w/wild"] == attempts
    assert run_statuses(plan)["w/tame"] == "committed"
    tc.trigger("w/tame")


def test_each_run_has_its_own_bounded_log(tc):
    feed = Feed(tc)
    steps = python_file(
        transformer("quiet", ["src/t"], "import sys\nprint('out')\nprint('err', file=sys.stderr)\nreturn a"),
        transformer(
            "loud", ["src/t"], "print('first')\nfor _ in range(5000): print('x' * 1000)\nprint('last')\nreturn a"
        ),
    )
    tc.apply(feed.files | {"w/f.py": steps})
    logs = {log["function"]: log["text"] for log in tc.json("plan", "logs", feed.publish(1)["id"])}
    assert logs["w/quiet"] == "out\nerr\n"
    assert logs["w/loud"].startswith("first\n") and logs["w/loud"].endswith("last\n")
    assert "bytes of log left out" in logs["w/loud"] and len(logs["w/loud"]) < 1.1 * 2**20


def test_modules_of_one_name_stay_apart_and_workers_get_no_secrets(tc):
    tc.environment["MYSQL_PASSWORD"] = "hunter2"
    tc.put("home/settings.yaml", "max_runs: 1\n")
    feed = Feed(tc)
    body = "import os, rules\nreturn pl.DataFrame({'owner': [rules.OWNER], 'leak': ['hunter2' in str(os.environ)]})"
    for name in "xy":
        tc.put(f"project/{name}/rules.py", f"OWNER = {name!r}")
        tc.put(f"project/{name}/f.py", python_file(transformer("f", ["src/t"], body)))
    tc.apply(feed.files)
    feed.publish(1)
    assert (tc.data("x/f"), tc.data("y/f")) == ([("x", False)], [("y", False)])


def test_a_chain_starts_no_process_and_workers_die_with_the_server(tc):
    feed, gate = Feed(tc), Gate(tc)
    chain = [transformer(f"t{n + 1}", [f"t{n}" if n else "src/t"], "return a.select(col('n') + 1)") for n in range(10)]
    stuck = transformer("stuck", ["src/t"], "print('stuck')\n" + gate.wait, "trigger_by=[]")
    tc.apply(feed.files | {"w/f.py": python_file(*chain, stuck)})
    workers = set(children(tc.pid()))
    feed.publish(0)
    assert tc.data("w/t10") == [(10,)]
    assert workers and set(children(tc.pid())) == workers
    plan = tc.json("fn", "trigger", "w/stuck", "--no-wait")["id"]
    wait_until(lambda: "stuck\n" in tc("plan", "logs", plan).stdout)
    tc.kill()
    wait_until(lambda: all(has_ended(pid) for pid in workers))


def test_slow_runs_get_more_workers(tc):
    feed = Feed(tc)
    meeting = tc.put("meeting/.keep", "").parent
    body = (
        f"import os, time\nopen({str(meeting)!r} + '/' + ctx.function_name, 'w').close()\n"
        f"while len(os.listdir({str(meeting)!r})) < 6: time.sleep(0.01)\nreturn a"
    )
    tc.apply(feed.files | {"w/f.py": python_file(*(transformer(f"f{n}", ["src/t"], body) for n in range(5)))})
    assert feed.publish(1)["status"] == "succeeded"


def test_untouched_frames_are_not_written_again(tc, loose_files):
    feed = Feed(tc)
    steps = python_file(transformer("copy", ["src/t"]), transformer("all", ["all", "copy"], "return concat([a, b])"))
    tc.apply(feed.files | {"w/f.py": steps})
    for n in (1, 2, 3):
        feed.publish(n)
    assert history(tc, "w/all") == [[(1,)], [(1,), (2,)], [(1,), (2,), (3,)]]
    assert len(list((tc.home / "store").iterdir())) == 3
    assert tc.json("table", "data", "w/all", "--offset", 1, "--len", 1) == [{"n": 2}]


def test_a_python_that_cannot_start_is_named(tc, pytestconfig):
    tc.put("home/settings.yaml", "python: /bin/false\n")
    cause = "The Ray driver ended" if pytestconfig.getoption("executor") == "ray" else "Python did not start"
    assert cause in tc.apply(Feed(tc).files, code=1).stderr
