"""A disk that fills up or fails in the middle of mixed work, and one that changes what it holds."""

import errno
import os
import random

import pytest

from support.mixed_load import MixedLoad
from support.pipelines import Feed, sink_rows, sqlite_sink, transformer
from support.power_cuts import preload_faulty_disk
from support.product import Product, python_file, run_errors, wait_until

OUTAGES = int(os.environ.get("TABLECAST_OUTAGES", "4"))


@pytest.fixture
def tc(tmp_path):
    product = Product(tmp_path)
    yield product
    product("server", "stop", code=None)


@pytest.mark.parametrize("error", ["ENOSPC", "EIO"])
def test_a_failing_disk_loses_and_doubles_nothing(tc, error):
    load, fault, chance = MixedLoad(tc), tc.folder / "fault", random.Random(error)
    preload_faulty_disk(tc, load.disk, fault=fault)
    load.define()
    for _ in range(OUTAGES):
        fault.write_text(f"{getattr(errno, error)} {chance.randrange(1500)}")
        while load.round():
            pass
        fault.unlink()
        # A server whose commit failed halts, and may be doing so still.
        wait_until(lambda: tc("project", "list", code=None).returncode == 0)
        load.connect()
        assert load.round() or load.round()
        assert (tally := load.settled_tally()).is_clean, tally
        tc("server", "verify")


def test_a_server_that_cannot_write_says_so_when_it_starts(tc):
    tc("server", "start")
    tc("server", "stop")
    preload_faulty_disk(tc, tc.home / "catalog.db", fault=tc.put("fault", f"{errno.ENOSPC} 0"))
    assert "disk" in tc("project", "create", "--name", "p", code=1).stderr
    (tc.folder / "fault").unlink()
    assert [project["name"] for project in tc.json("project", "list")] == ["default"]


@pytest.mark.parametrize("damage", ["changed", "cut short", "gone"])
def test_a_damaged_file_fails_whatever_reads_it_and_a_copy_mends_it(tc, loose_files, damage):
    feed, readers = Feed(tc), ["src/python", "src/query", "out/write"]
    files = {
        "src/f.py": python_file(transformer("python", ["t"], "return a.select(col('n') + 0)", "trigger_by=[]")),
        "src/query.sql": "-- trigger_by: []\nselect sum(n) as n from t",
    }
    tc.apply(feed.files | files | sqlite_sink(tc, ["src/t"], decorator_options="trigger_by=[]"))
    numbers = [random.Random(n).getrandbits(62) for n in range(1000)]
    feed.publish(*numbers)
    (file,) = tc.home.glob("store/*.parquet")
    sound = file.read_bytes()
    tc("server", "stop")
    file.unlink()
    if damage != "gone":
        file.write_bytes(sound[:2000] + (b"?" + sound[2001:] if damage == "changed" else b""))

    assert "src/t@" in tc("server", "verify", code=1).stdout
    plans = [tc.trigger(reader, code=8) for reader in readers]
    assert all(file.name in run_errors(plan) for plan in plans), plans
    assert file.name in tc("table", "data", "src/t", code=1).stderr

    feed.publish(*numbers)
    assert tc.data("src/t") == [(number,) for number in numbers]

    file.write_bytes(sound)
    for plan in plans:
        tc("plan", "recover", plan["id"])
    assert tc.data("src/python") == sink_rows(tc) == [(number,) for number in numbers]
