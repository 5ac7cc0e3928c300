"""The executor's settings, and what `resources` and `engine` mean with no cluster."""

import os

import pytest

from support.pipelines import Feed, Gate, transformer
from support.product import python_file, run_errors, unused_port, wait_until

KEYS = "{access_key_id: a, secret_access_key: $env:HOME}"
STORE = f"store: {{bucket: tables, endpoint: 'http://127.0.0.1:1', credentials: {KEYS}}}\n"
RAY = "executor: ray\nray_address: 127.0.0.1:1\n"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (RAY, "'executor: ray' needs the store in a bucket"),
        ("executor: ray\n" + STORE, "'executor: ray' and 'ray_address' go together"),
        ("ray_address: 127.0.0.1:1\n", "'executor: ray' and 'ray_address' go together"),
        ("executor: spark\n", "settings.yaml:1: 'executor' must be one of: local, ray"),
        ("ray_address: ray://127.0.0.1:1\n", "settings.yaml:1: 'ray_address' must be the host and port"),
        (RAY + STORE + "warm_workers: 3\n", "'warm_workers' is for local workers"),
    ],
)
def test_settings_that_cannot_work_are_refused(tc, settings, message):
    tc.put("home/settings.yaml", settings)
    assert message in tc("server", "start", code=1).stderr


def test_a_python_without_ray_is_named(tc, bucket):
    bucket.attach(tc)
    tc.put("home/settings.yaml", f"executor: ray\nray_address: 127.0.0.1:{unused_port()}\n")
    assert "needs Tablecast installed with its extra [ray]" in tc.apply(Feed(tc).files, code=1).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("engine='ray'", "engine=\"ray\" needs 'executor: ray' in the server's settings"),
        ("engine='spark'", 'engine must be "polars" or "ray", not "spark"'),
        ("resources={'gpus': 1}", "'gpus' is not supported"),
        ("resources={'cpus': 0}", "'cpus' must be from 0.01 to 4096"),
        ("resources={'cpus': 4096}", "resources asks for 4096 'cpus', but the server's machine has"),
        ("resources={'memory': 512}", "'memory' is in bytes"),
        ("resources={'memory': 2**50}", "the server's setting worker_memory_mb allows"),
        ("resources={'memory': '1G'}", "'resources' must map names to numbers"),
    ],
)
def test_what_local_workers_cannot_honour_is_refused_by_name(shared_tc, options, message):
    files = Feed(shared_tc).files | {"w/f.py": python_file(transformer("f", ["src/t"], options=options))}
    error = shared_tc.apply(files, code=1).stderr
    assert "w/f.py:5" in error and message in error


def test_locally_memory_is_a_limit_and_cpus_are_reserved(tc):
    feed, gate = Feed(tc), Gate(tc)
    alone = tc.folder / "alone"
    body = f"import os\nos.mkdir('{alone}')\n{gate.wait}os.rmdir('{alone}')\nreturn a"
    greedy = "kept = []\nwhile True: kept.append(b'x' * 2**20)"
    steps = [transformer(name, ["src/t"], body, f"resources={{'cpus': {os.cpu_count()}}}") for name in ("f", "g")]
    steps.append(transformer("grows", ["src/t"], greedy, "resources={'memory': 300 * 2**20}"))
    tc.apply(feed.files | {"w/f.py": python_file(*steps)})
    plan = feed.start(1)
    wait_until(lambda: alone.exists() and run_errors(tc.json("plan", "get", plan)))
    gate.open()
    assert run_errors(tc.json("plan", "monitor", plan, code=8)) == (
        "Out of memory: it used over 300 MiB. The 'memory' in its resources raises that limit"
    )
