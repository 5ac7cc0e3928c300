"""What the server says of its disk, and what it does when that fills."""

import os
import shutil
import subprocess
import time

import pytest

from support.access import Client
from support.datasets import Dataset
from support.pipelines import Feed, Gate, sink_rows, sqlite_sink, transformer, wait_for_status
from support.product import python_file, run_errors, run_statuses, wait_until

MIB = 1 << 20


class SmallDisk:
    """A file system in memory, in a mount namespace that the server and the test's commands enter."""

    def __init__(self, tc):
        self.tc, self.folder = tc, tc.folder / "disk"
        self.folder.mkdir()
        mount = f"mount -t tmpfs -o size=400m tmpfs {self.folder} && echo && exec sleep 600"
        self.holder = subprocess.Popen(["unshare", "-Urm", "sh", "-c", mount], stdout=subprocess.PIPE)
        assert self.holder.stdout.readline(), "cannot mount a tmpfs"
        self.seen = f"/proc/{self.holder.pid}/root{self.folder}"
        enter = (
            f'exec nsenter -t {self.holder.pid} -U -m --preserve-credentials -w"$PWD" {shutil.which("tablecast")} "$@"'
        )
        tc.put("bin/tablecast", f"#!/bin/sh\n{enter}\n").chmod(0o755)
        tc.environment |= {"PATH": f"{tc.folder}/bin:{os.environ['PATH']}", "TABLECAST_HOME": f"{self.folder}/home"}

    def leave(self, free_bytes):
        """The filler only grows, or the server could see the disk recover for a moment."""
        with open(f"{self.seen}/filler", "ab") as filler:
            if size := max(shutil.disk_usage(self.seen).free - free_bytes, 0):
                os.posix_fallocate(filler.fileno(), filler.tell(), size)

    def free(self):
        os.unlink(f"{self.seen}/filler")


@pytest.fixture
def disk(tc):
    small = SmallDisk(tc)
    yield small
    tc("server", "stop", code=None)
    small.holder.kill()
    small.holder.communicate()


def noise(rows):
    return "k\n" + "".join(f"x{os.urandom(16).hex()}\n" for _ in range(rows))


def storage(tc):
    return tc.json("server", "status")["storage"]


def disk_events(tc):
    return [event["event"] for event in tc.json("topic", "read", "_failures") if event["event"].startswith("Disk")]


def test_status_shows_what_takes_the_space_and_when_it_will_be_full(tc):
    large, small = Feed(tc, "large"), Feed(tc, "small")
    tc.apply(large.files | small.files)
    small.publish(1)
    large.publish_csv(noise(50_000))
    time.sleep(1.1)
    report = storage(tc)
    assert [table["table"] for table in report["tables"]] == ["large/t", "small/t"]
    assert report["tables"][0]["bytes"] == report["parts"]["store"] > MIB
    assert report["growth_bytes_per_day"] > MIB and report["full_at"]
    assert "large/t" in (shown := tc("server", "status").stdout) and "MiB" in shown


def test_a_filling_disk_warns_then_refuses_new_data_and_goes_on_by_itself(tc, disk):
    gate, feed, dataset = Gate(tc), Feed(tc), Dataset(tc)
    called = tc.folder / "called"
    body = f"open({str(called)!r}, 'w').close()\n{gate.wait}return a"
    functions = transformer("slow", ["t"], body), transformer("next", ["slow"])
    tc.apply(feed.files | {"src/f.py": python_file(*functions)} | sqlite_sink(tc, ["src/slow"]))
    dataset.define().create(status="new")
    disk.leave(60 * MIB)
    wait_until(lambda: disk_events(tc) == ["DiskFillingEvent"])
    owner = Client.owner(tc)
    assert "filling up" in owner("GET", "projects/default/attention").ok()["disk"]
    plan = feed.start(1)

    wait_until(called.exists)  # A run that has only just started may still need space to unpack its code.
    disk.leave(0)
    gate.open()
    wait_until(lambda: disk_events(tc) == ["DiskFillingEvent", "DiskFullEvent"])
    wait_for_status(tc, plan, "out/write", "committed")
    assert run_statuses(tc.json("plan", "get", plan))["src/next"] == "waiting"
    assert "takes no new data" in owner("GET", "projects/default/attention").ok()["disk"]
    assert "The disk is full" in tc("fn", "trigger", "src/load", code=None).stderr
    assert dataset("POST", "/Order", {"status": "new"}).status == 503
    assert len(dataset("GET", "/Order").body["items"]) == 1
    assert tc.data("src/slow") == sink_rows(tc) == [(1,)]
    assert dataset.api("GET", "/healthz").status == 503

    disk.free()
    wait_for_status(tc, plan, "src/next", "committed")
    dataset.create(status="new")
    wait_until(lambda: disk_events(tc)[2:] == ["DiskRecoveredEvent"])


def test_a_server_starts_and_frees_space_with_no_byte_left(tc, disk):
    feed = Feed(tc)
    tc.apply(feed.files)
    for _ in range(5):
        feed.publish_csv(noise(200_000))
    tc.kill()
    disk.leave(0)
    tc("collection", "update", "src", "--keep", 1)
    assert tc.json("server", "gc")["versions"] == 4
    feed.publish(1)


def test_a_result_that_does_not_fit_is_a_passing_fault(tc, disk):
    huge = "return pl.select(n=pl.int_range(10_000_000).hash())"
    feed = Feed(tc)
    tc.apply(feed.files | {"src/f.py": python_file(transformer("huge", ["t"], huge, "retries=0"))})
    disk.leave(40 * MIB)
    assert "No space left" in run_errors(feed.publish(1, code=8))
    failed = wait_until(lambda: [e for e in tc.json("topic", "read", "_failures") if e["event"] == "RunFailedEvent"])
    assert failed[0]["body"]["code"] == "unavailable"
