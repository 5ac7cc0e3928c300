"""Runs and queries share the setting memory_mb, and wait their turn."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.pipelines import Feed, Gate, transformer, wait_for_status
from support.product import has_ended, python_file, run_errors, run_statuses, wait_until

MEBIBYTE = 2**20
EVICTED = "It starts again once there is room"
LARGE = "select count(*) as n from (select distinct hash(range) from range(4000000))"  # Takes about 170 MiB.


def hold(mebibytes):
    return f"kept = b'x' * ({mebibytes} * 2**20)\n"


def mark(tc, name):
    """Code that adds a line with its process id to a file."""
    return f"import os\nwith open({str(tc.folder / name)!r}, 'a') as file: print(os.getpid(), file=file)\n"


def marks(tc, name):
    file = tc.folder / name
    return [int(pid) for pid in file.read_text().split()] if file.exists() else []


def start(tc, function):
    return tc.json("fn", "trigger", function, "--no-wait")["id"]


def prepare(tc, *functions):
    """Functions that read src/t, and run only when triggered."""
    tc.put("home/settings.yaml", "memory_mb: 600\nworker_memory_mb: 600\nsql_memory_mb: 350\n")
    feed = Feed(tc)
    tc.apply(feed.files)
    feed.publish(1)
    tc.apply(feed.files | {"w/f.py": python_file(*functions)})


def by_hand(name, body, options=""):
    return transformer(name, ["src/t"], body + "return a", f"trigger_by=[], {options}")


def finished_run(tc, plan, function):
    wait_for_status(tc, plan, function, "committed")
    [run] = tc.json("plan", "get", plan)["runs"]
    return tc.json("trx", "get", run["id"])


def log_of(tc, plan):
    return "".join(log["text"] for log in tc.json("plan", "logs", plan))


def test_the_younger_run_gives_way_and_small_work_goes_on(tc):
    many_rows = "import tablecast\na = tablecast.TableFrame.from_dict({'n': list(range(100_000))})\n"
    gate = Gate(tc)
    prepare(
        tc,
        by_hand("old", hold(350) + mark(tc, "old") + gate.wait),
        by_hand("young", mark(tc, "young") + hold(350) + gate.wait + many_rows, "timeout=30"),
        by_hand("small", ""),
    )
    old = start(tc, "w/old")
    wait_until(lambda: marks(tc, "old"))
    young = start(tc, "w/young")
    wait_until(lambda: marks(tc, "young") and has_ended(marks(tc, "young")[0]))
    tc.trigger("w/small")
    assert tc.json("sql", "select 1 as n") == [{"n": 1}]
    assert len(marks(tc, "young")) == 1
    gate.open()
    assert finished_run(tc, young, "w/young")["attempts"] == finished_run(tc, old, "w/old")["attempts"] == 1
    assert (len(marks(tc, "old")), len(marks(tc, "young"))) == (1, 2)
    assert EVICTED in log_of(tc, young)
    assert tc.json("sql", "select count(*) as n from w.young") == [{"n": 100_000}]


def test_declared_memory_is_waited_for_off_the_clock_and_the_wait_can_be_canceled(tc):
    gate = Gate(tc)
    declared = f"resources={{'memory': {400 * MEBIBYTE}}}"
    prepare(
        tc,
        by_hand("old", mark(tc, "old") + gate.wait, declared),
        by_hand("young", mark(tc, "young"), declared + ", timeout=2"),
        by_hand("canceled", mark(tc, "young"), declared),
        by_hand("pause", "import time\ntime.sleep(2.1)\n"),
    )
    start(tc, "w/old")
    wait_until(lambda: marks(tc, "old"))
    young, canceled = start(tc, "w/young"), start(tc, "w/canceled")
    tc.trigger("w/pause")
    tc("plan", "cancel", canceled)
    wait_for_status(tc, canceled, "w/canceled", "canceled")
    assert marks(tc, "young") == []
    gate.open()
    assert finished_run(tc, young, "w/young")["seconds"]["waiting"] > 2


def test_a_sql_transformer_gives_way_to_an_older_function(tc):
    gate = Gate(tc)
    feed = Feed(tc)
    tc.put("home/settings.yaml", "memory_mb: 600\nworker_memory_mb: 600\nsql_memory_mb: 350\n")
    other = Feed(tc, "other")
    old = transformer("old", ["other/t"], hold(480) + mark(tc, "old") + gate.wait + "return a")
    tc.apply(feed.files | other.files | {"w/f.py": python_file(old), "w/q.sql": f"{LARGE}, src.t"})
    other.start(1)
    wait_until(lambda: marks(tc, "old"))
    plan = feed.start(1)
    wait_until(lambda: EVICTED in log_of(tc, plan))
    assert run_statuses(tc.json("plan", "get", plan))["w/q"] == "running"
    gate.open()
    wait_for_status(tc, plan, "w/q", "committed")
    assert [row["n"] for row in tc.json("sql", "from w.q")] == [4_000_000]


def test_a_query_does_not_wait_for_ever_for_the_memory_of_the_function_that_asks_it(tc):
    tc.default_settings["sql_timeout_seconds"] = 5
    command = ["env", f"TABLECAST_HOME={tc.home}", shutil.which("tablecast"), "sql", LARGE]
    ask = f"import subprocess\nprint(subprocess.run({command!r}, capture_output=True).stderr)\n"
    prepare(tc, by_hand("asks", hold(480) + ask))
    assert "older work needed this query's share" in log_of(tc, tc.trigger("w/asks")["id"])


def test_queries_that_do_not_fit_together_all_answer(tc):
    tc.put("home/settings.yaml", "memory_mb: 512\nsql_memory_mb: 300\n")
    tc("server", "start")
    with ThreadPoolExecutor(5) as clients:
        assert list(clients.map(lambda _: tc.json("sql", LARGE), range(5))) == [[{"n": 4_000_000}]] * 5


def test_an_idle_worker_gives_way_first(tc):
    prepare(tc, by_hand("leaky", hold(300) + mark(tc, "leaky") + "import sys\nsys.kept = kept\n"))
    tc.trigger("w/leaky")
    [idle] = marks(tc, "leaky")
    assert not has_ended(idle)
    assert tc.json("sql", "select length(repeat('x', 300000000 + range)) as n from range(1)") == [{"n": 300_000_000}]
    wait_until(lambda: has_ended(idle))
    tc.trigger("w/leaky")


def test_a_reader_that_stalls_keeps_no_one_waiting(tc):
    prepare(tc, by_hand("large", hold(300), f"resources={{'memory': {500 * MEBIBYTE}}}"))
    command = ["tablecast", "sql", "from range(1000000000000)", "-o", "csv"]
    with subprocess.Popen(command, env=tc.environment, stdout=subprocess.PIPE) as client:
        try:
            client.stdout.readline()
            tc.trigger("w/large")
            assert client.poll() is None
        finally:
            client.kill()


def test_subprocesses_count_toward_a_functions_limit_and_peak(tc):
    def spawn(mebibytes, seconds):
        code = hold(mebibytes) + f"import time\ntime.sleep({seconds})"
        child = mark(tc, "child") + code
        return f"import subprocess, sys\nsubprocess.run([sys.executable, '-c', {child!r}], start_new_session=True)\n"

    fork = "import os, time\nif not (pid := os.fork()): time.sleep(0.5); os._exit(0)\nos.waitpid(pid, 0)\n"
    prepare(tc, by_hand("over", spawn(700, 60)), by_hand("within", spawn(300, 1)), by_hand("forks", hold(350) + fork))
    assert "Out of memory: it used over 600 MiB" in run_errors(tc.trigger("w/over", code=8))
    wait_until(lambda: has_ended(marks(tc, "child")[0]))
    assert finished_run(tc, start(tc, "w/within"), "w/within")["peak_memory_bytes"] > 300 * MEBIBYTE
    tc.trigger("w/forks")  # What a fork shares counts once.


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("worker_memory_mb: 2000", "'worker_memory_mb' is 2000, but 'memory_mb' allows all workers together 1000"),
        ("sql_memory_mb: 800", "a query's worker may hold 1128 MiB, but 'memory_mb' allows"),
    ],
)
def test_a_limit_above_the_budget_is_refused(tc, setting, message):
    tc.put("home/settings.yaml", f"memory_mb: 1000\n{setting}\n")
    started = subprocess.run(["tablecast", "server", "start"], env=tc.environment, capture_output=True, text=True)
    assert started.returncode != 0 and message in started.stderr
