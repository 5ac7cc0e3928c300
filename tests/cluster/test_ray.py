"""The cascade on a Ray cluster of two nodes, in short. One server and one cluster serve all of it."""

import os
import signal
from pathlib import Path

import pytest

from support.changing_table import ChangingTable, refresh_of
from support.datasets import Api, Dataset
from support.endpoints import unique
from support.file_stores import SECRET_KEY
from support.manual import examples, moved
from support.pipelines import Feed, Gate, history, sink_rows, sqlite_sink, transformer
from support.product import Product, children, has_ended, python_file, run_errors, run_statuses, unused_port, wait_until
from support.ray_cluster import NODES
from support.store_bucket import StoreBucket, cached
from support.wheels import LOCAL, wheel

ON_SECOND = "resources={'cpus': 3}"  # More than the head has.
SAY_PID = "import os\nprint('pid', os.getpid())\n"
COUNT_RUNS = "ctx.set_attr('runs', ctx.get_attr('runs', 0) + 1)\n"


@pytest.fixture(scope="module")
def tc(tmp_path_factory, minio, ray_cluster):
    product = Product(tmp_path_factory.mktemp("on_ray"))
    StoreBucket(minio).attach(product, outage_seconds=2)
    ray_cluster.attach(product)
    for name, content in wheel("greeting", "1.0").items():
        product.put(f"project/{name}", content)
    yield product
    product("server", "stop", code=None)


def pipeline(tc, *functions, files=None):
    """A feed in a collection of its own, with `functions` beside it."""
    feed = Feed(tc, unique("c"))
    own = {f"{feed.collection}/{name}": content for name, content in (files or {}).items()}
    tc.apply(feed.files | own | {f"{feed.collection}/steps.py": python_file(*functions)})
    return feed, feed.collection


def run_of(tc, plan, function):
    return next(run for run in tc.json("plan", "get", plan)["runs"] if run["function"] == function)


def logs_of(tc, plan):
    return {log["function"].partition("/")[2]: log["text"] for log in tc.json("plan", "logs", plan)}


def running_pid(tc, plan):
    """Of the function `f`, which has begun with SAY_PID."""
    return int(wait_until(lambda: logs_of(tc, plan).get("f", "").partition("pid ")[2], 90).split()[0])


def driver_pid(tc):
    (pid,) = (pid for pid, name in children(tc.pid()).items() if name != "tablecast-sql")
    return pid


def test_a_cascade_goes_from_source_to_destination_and_results_bypass_the_server(tc):
    feed, c = pipeline(
        tc,
        transformer("double", ["t"], "return a.select(n=col('n') * 2)", ON_SECOND),
        transformer("copy", ["t"]),
        transformer("both", ["double", "copy"], "return concat([a, b]).sort('n')", "keys={'both': ['n']}"),
        transformer("all", ["all", "both"], COUNT_RUNS + "return concat([a, b])"),
    )
    before = cached(tc)
    feed.publish(1)
    assert tc.bucket.keys("files/") and not tc.bucket.keys("files/") & cached(tc) - before
    tc.apply(sqlite_sink(tc, [f"{c}/both"], "if_table_exists='sync', keys={'sink': ['n']}", "return a.head(9)"))
    feed.publish(2)
    assert history(tc, f"{c}/all") == [[(1,), (2,)], [(1,), (2,), (2,), (4,)]]
    assert sorted(sink_rows(tc)) == [(2,), (4,)]
    assert tc.json("fn", "state", f"{c}/all")["attributes"] == {"runs": 2}
    tc("server", "verify")
    wait_until(lambda: not tc.bucket.keys("staging/"))


def test_changes_flow_through_functions(tc):
    by_groups = "return a.group_by('g').agg(col('v').sum())"
    functions = python_file(
        "import tablecast as tc",
        transformer("copy", ["t@CHANGES"], "return tc.apply_changes(a)", "keys={'copy': ['id']}"),
        transformer("latest", ["t@CHANGES"], "return tc.upsert(a)", "keys={'latest': ['id']}"),
        transformer("sums", ["t"], by_groups, "incremental_by=['g']"),
        transformer("log", ["sums"], "return tc.append(a.filter(expr='g < 2'))", "engine='ray'"),
    )
    table = ChangingTable(tc)
    tc.apply(table.files | {"src/steps.py": functions})
    table.fill(2_000)
    assert refresh_of(table.send(("u", 0, 0, 7), ("d", 3, None, None)), "src/sums") == "incremental"
    assert sorted(tc.data("src/copy")) == sorted(tc.data("src/t"))
    assert sorted(tc.data("src/latest"))[3] == (3, 1, 3, "d")
    assert sorted(tc.data("src/log")) == [(0, 1), (0, 8), (1, 2), (1, 5)]


def test_a_server_with_no_workers_of_its_own_is_healthy(tc):
    assert Api(tc)("GET", "/healthz") == (200, {"status": "ok"})


def test_a_refused_result_names_its_table(tc):
    feed, c = pipeline(tc, transformer("bad", ["t"], "return a.select(id=col('n'), ID=col('n'))"))
    assert f"Table '{c}/bad': Columns 'id' and 'ID'" in run_errors(feed.publish(1, code=8))


def test_logs_and_failures_read_as_they_do_locally(tc):
    feed, c = pipeline(
        tc,
        transformer("quiet", ["t"], "import os\nprint('out ☃')\nos.write(2, b'err\\n')\nreturn a"),
        transformer("loud", ["quiet"], "for _ in range(5000): print('x' * 1000)\nprint('last')\nreturn a"),
        transformer("raises", ["loud"], "return 1 / 0"),
        transformer("slow", ["loud"], "print('begun')\nwhile True: pass", "timeout=0.5"),
        transformer("dies", ["loud"], "import os; os.abort()", "retries=1"),
        transformer(
            "grows", ["loud"], "kept = []\nwhile True: kept.append(b'x' * 2**20)", "resources={'memory': 300 * 2**20}"
        ),
    )
    plan = feed.publish(1, code=8)
    runs = {run["function"].removeprefix(f"{c}/"): (run["error"], run["attempts"]) for run in plan["runs"]}
    assert runs["raises"] == (f"{c}/steps.py:20: ZeroDivisionError: division by zero", 1)
    assert runs["slow"] == ("Timed out: it ran past its timeout of 0.5 s", 1)
    assert runs["dies"] == ("The worker process died, with signal 6 (Aborted)", 2)
    assert runs["grows"] == ("Out of memory: it used over 300 MiB. The 'memory' in its resources raises that limit", 1)
    logs = logs_of(tc, plan["id"])
    assert logs["quiet"] == "out ☃\nerr\n" and logs["slow"].startswith("begun\n")
    assert logs["loud"].endswith("last\n") and "bytes of log left out" in logs["loud"]


def test_a_retry_and_metadata_come_back_from_a_node(tc):
    body = """
import tablecast
if ctx.physical_function_run_id.endswith("-1"):
    raise tablecast.Retry("busy", after=0.3)
ctx.add_metadata("project", ctx.project)
return a"""
    feed, _ = pipeline(tc, transformer("f", ["t"], body))
    run = feed.publish(1)["runs"][1]
    assert (run["attempts"], run["metadata"]) == (2, {"project": "default"})


def test_a_function_gets_its_code_and_requirements_but_no_secret(tc):
    body = "import greeting, os, rules\nprint(os.environ)\nreturn pl.DataFrame({'v': [greeting.VERSION + rules.OWN]})"
    files = {"rules.py": "OWN = '!'", "requirements.txt": LOCAL + "greeting"}
    feed, c = pipeline(tc, transformer("f", ["t"], body, ON_SECOND), files=files)
    log = logs_of(tc, feed.publish(1)["id"])["f"]
    assert tc.data(f"{c}/f") == [("1.0!",)]
    assert "PATH" in log and SECRET_KEY not in log and "of-the-node" not in log
    assert SECRET_KEY.encode() not in Path(f"/proc/{driver_pid(tc)}/environ").read_bytes()


def test_cancel_ends_a_running_function_and_one_that_no_node_fits(tc):
    feed, c = pipeline(
        tc,
        transformer("f", ["t"], SAY_PID + Gate(tc, "never").wait),
        transformer("huge", ["t"], options="resources={'cpus': 64}, timeout=0.01"),
    )
    plan = feed.start(1)
    pid = running_pid(tc, plan)
    wait_until(lambda: "Waiting for a Ray node with 64 CPUs" in logs_of(tc, plan).get("huge", ""))
    statuses = run_statuses(tc.json("plan", "cancel", plan))
    assert (statuses[f"{c}/f"], statuses[f"{c}/huge"]) == ("canceled", "canceled")
    wait_until(lambda: has_ended(pid))


def test_an_attempt_that_was_given_up_cannot_commit_when_it_ends(tc):
    gate = Gate(tc, "late")
    feed, c = pipeline(tc, transformer("f", ["t"], SAY_PID + gate.wait + COUNT_RUNS + "return a.select(m='n')"))
    plan = feed.start(1)
    running_pid(tc, plan)
    os.kill(driver := driver_pid(tc), signal.SIGSTOP)  # So that the node never hears of the cancellation.
    try:
        tc("plan", "cancel", plan)
        wait_until(lambda: not tc.bucket.keys("staging/"))
        gate.open()
        wait_until(lambda: tc.bucket.keys("staging/"))
    finally:
        os.kill(driver, signal.SIGCONT)
    feed.publish(2)
    assert history(tc, f"{c}/f") == [[(2,)]]
    assert tc.json("fn", "state", f"{c}/f")["attributes"] == {"runs": 1}
    tc("server", "gc")
    wait_until(lambda: not tc.bucket.keys("staging/"))


def test_a_cluster_that_is_down_is_named(tmp_path, minio, ray_cluster):
    alone, address = Product(tmp_path), f"127.0.0.1:{unused_port()}"
    StoreBucket(minio).attach(alone)
    ray_cluster.attach(alone)
    alone.put("home/settings.yaml", f"ray_address: {address}\n")
    error = alone.apply(Feed(alone).files, code=None).stderr
    alone("server", "stop")
    assert f"Cannot reach the Ray cluster at {address}: Connection refused" in error


def test_ray_data_reads_tables_and_its_many_files_commit_as_one_version(tc):
    shop = Dataset(tc).define()  # For a table with deleted keys.
    shop.transact([{"id": f"o{n}", "status": "new", "total": n} for n in range(9)])
    shop("DELETE", "/Order/o1")
    shop("PATCH", "/Order/o2", {"total": 20})
    wait_until(lambda: tc.versions(f"{shop.name}/Order"))  # A query fails until there is one.
    wait_until(
        lambda: (20,) in [tuple(row.values()) for row in tc.json("sql", f'SELECT total FROM {shop.name}."Order"')]
    )
    steps = f"""
        import ray.data, rules

        @transformer(["t", "{shop.name}/Order"], ["labels", "orders", "same", "none"], ["t"], engine="ray")
        def spread(t: ray.data.Dataset, orders):
            return t.repartition(4).map(rules.label), orders.limit(99), t, t.limit(0)
    """
    rules = "import greeting\ndef label(row): return row | {'label': greeting.VERSION if row['n'] > 5 else None}"
    feed, c = pipeline(tc, steps, files={"rules.py": rules, "requirements.txt": LOCAL + "greeting"})
    feed.publish(*range(8))
    assert history(tc, f"{c}/labels") == [[(n, "1.0" if n > 5 else None) for n in range(8)]]
    assert tc.data(f"{c}/orders") == tc.data(f"{shop.name}/Order")
    assert tc.schema(f"{c}/orders") == tc.schema(f"{shop.name}/Order")
    assert history(tc, f"{c}/none") == [[]]
    labels, same, t = (tc.json("table", "versions", f"{c}/{name}", "--files")[0] for name in ("labels", "same", "t"))
    assert len(labels["files"]) == 4 and same["files"] == t["files"]
    tc("server", "verify")


def test_the_examples_of_the_manual(tc):
    decorator, on_ray_data = examples("docs/deployment.md", "python")
    decorator = moved(decorator, {"8 * 2**30": "2**29"})  # What a small machine has.
    tables = transformer("clicks", ["t"], "return a.select(page='n')"), transformer("events", ["t"])
    sessions = "import tablecast as tc\n" + decorator + "def sessions(events):\n    return events"
    feed, c = pipeline(tc, *tables, sessions, files={"on_ray_data.py": on_ray_data})
    feed.publish(1, 1, 2)
    assert sorted(tc.data(f"{c}/per_page")) == [(1, 2), (2, 1)]
    assert tc.data(f"{c}/sessions") == [(1,), (1,), (2,)]


@pytest.mark.parametrize("victim", ["bucket", "node", "driver"])
def test_a_loss_in_the_middle_of_a_run_loses_and_doubles_nothing(tc, minio, ray_cluster, victim):
    gate = Gate(tc, victim)
    body = SAY_PID + gate.wait + COUNT_RUNS + "return concat([a, *(new.select(col('n') * 10) for new in b)])"
    feed, c = pipeline(tc, transformer("f", ["f", "t@NEW"], body, f"{ON_SECOND}, retries=20"))
    gate.open()
    feed.publish(1)
    gate.shut()
    plan = feed.start(2)
    pid = running_pid(tc, plan)
    if victim == "bucket":
        minio.stop()
        try:
            gate.open()
            wait_until(lambda: run_of(tc, plan, f"{c}/f")["attempts"] > 1)
        finally:
            minio.start()
    else:
        ray_cluster.kill("second") if victim == "node" else os.kill(driver_pid(tc), signal.SIGKILL)
        wait_until(lambda: has_ended(pid))
        gate.open()
    if victim == "node":
        ray_cluster.add("second", **NODES["second"])
    tc("plan", "monitor", plan)
    assert run_of(tc, plan, f"{c}/f")["attempts"] > 1
    assert history(tc, f"{c}/f") == [[(10,)], [(10,), (20,)]]
    assert tc.json("fn", "state", f"{c}/f")["attributes"] == {"runs": 2}
