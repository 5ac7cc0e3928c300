import itertools
import json
import os
import shutil
import sqlite3
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from support.datasets import Api, Dataset
from support.pipelines import Feed, history, transformer
from support.product import Product, python_file, wait_until


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A stopped server's folder, and its backup. Each version of `w/all` builds on the one before."""
    tc = Product(tmp_path_factory.mktemp("original"))
    tc.put("home/settings.yaml", "port: 0\nwarm_workers: 1\ninline_kb: 0\nupkeep_seconds: 0\n")
    try:
        feed = Feed(tc)
        tc.apply(feed.files | {"w/all.py": python_file(transformer("all", ["src/t", "all"], "return concat([b, a])"))})
        for number in (1, 2, 3):
            feed.publish(number)
        tc.files = [Path(version["files"][0]).name for version in tc.json("table", "versions", "src/t", "--files")]
        tc.ids = {table: [version["id"] for version in tc.versions(table)] for table in ("src/t", "w/all")}
        dataset = Dataset(tc).define()
        dataset.create(id="o1", status="new")
        tc.dataset = "datasets/" + Path(dataset.get()["location"]["path"]).name
        tc("server", "backup", "backup")
    finally:
        tc("server", "stop")
    return tc


def flip_a_bit(file, at=40):
    content = bytearray(file.read_bytes())
    content[at] ^= 1
    file.write_bytes(content)


def spoil_a_page(file):
    with file.open("r+b") as content:
        content.seek(file.stat().st_size - 4096)
        content.write(b"\xff" * 4096)


def truncate(file):
    file.write_bytes(file.read_bytes()[:-1])


def empty(file):
    file.write_bytes(b"")


def damage_found(tc, *backup):
    return {damage["file"]: damage for damage in tc.json("server", "verify", *backup, code=1)["damaged"]}


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_restored_server_has_it_all(original, elsewhere):
    backup = original.folder / "backup"
    before = contents(backup)
    assert "All are whole" in elsewhere("server", "verify", backup).stdout
    assert "Restored" in elsewhere("server", "restore", backup).stdout
    assert contents(backup) == before
    for folder in (backup, elsewhere.home):
        private = [folder, *(path for path in folder.rglob("*") if path.is_file())]
        assert [path for path in private if stat.S_IMODE(path.stat().st_mode) & 0o077] == []
    for name in ("settings.yaml", "token", "secret.key"):
        assert (elsewhere.home / name).read_bytes() == (original.home / name).read_bytes()
    assert elsewhere.json("server", "verify")["damaged"] == []
    elsewhere("server", "status", code=1)

    elsewhere.trigger("src/load")
    assert history(elsewhere, "w/all")[-2:] == [[(1,), (2,), (3,)], [(1,), (2,), (3,), (3,)]]
    assert elsewhere.json("server", "verify")["damaged"] == []


@pytest.mark.parametrize(
    ("harm", "problem"), [(flip_a_bit, "checksum is wrong"), (truncate, "bytes, not"), (Path.unlink, "is missing")]
)
def test_verify_names_a_damaged_file_and_every_version_that_needs_it(original, tc, harm, problem):
    shutil.copytree(original.home, tc.home)
    file = f"store/{original.files[1]}"
    harm(tc.home / file)
    found = damage_found(tc)
    assert list(found) == [file]
    assert problem in found[file]["problem"]
    affected = [("src/t", 1), ("w/all", 1), ("w/all", 2)]
    assert {(v["table"], v["version"]) for v in found[file]["versions"]} == {
        (table, original.ids[table][index]) for table, index in affected
    }
    assert f"w/all@{original.ids['w/all'][2]} (version 3)" in tc("server", "verify", code=1).stdout


def test_a_running_server_finds_the_same_and_refuses_to_back_it_up(original, tc):
    shutil.copytree(original.home, tc.home)
    flip_a_bit(tc.home / "store" / original.files[0])
    (tc.home / original.dataset).unlink()
    stopped = damage_found(tc)
    tc("server", "start")
    assert damage_found(tc) == stopped
    shutil.copy(original.home / original.dataset, tc.folder / "kept.db")
    tc("server", "stop")
    for leftover in tc.home.glob("datasets/*"):
        leftover.unlink()
    (tc.folder / "kept.db").rename(tc.home / original.dataset)
    assert original.files[0] in tc("server", "backup", "backups/one", code=6).stderr
    assert list((tc.folder / "backups").iterdir()) == []


@pytest.mark.parametrize("harm", [spoil_a_page, empty, Path.unlink])
@pytest.mark.parametrize("file", ["catalog.db", "events.db", "dataset"])
def test_verify_checks_each_database_without_a_server(original, tc, file, harm):
    shutil.copytree(original.home, tc.home)
    file = original.dataset if file == "dataset" else file
    harm(tc.home / file)
    assert list(damage_found(tc)) == [file]


@pytest.mark.parametrize("harm", [lambda file: flip_a_bit(file, 0), truncate, Path.unlink])
def test_verify_checks_the_key(original, tc, harm):
    shutil.copytree(original.home, tc.home)
    harm(tc.home / "secret.key")
    assert list(damage_found(tc)) == ["secret.key"]


@pytest.mark.parametrize("harm", [lambda file: flip_a_bit(file, -1), Path.unlink])
@pytest.mark.parametrize("file", ["catalog.db", "token", "dataset", "store"])
def test_a_damaged_backup_restores_nothing(original, tc, file, harm):
    backup = shutil.copytree(original.folder / "backup", tc.folder / "backup")
    file = {"dataset": original.dataset, "store": f"store/{original.files[2]}"}.get(file, file)
    harm(backup / file)
    assert f"{file} is damaged" in tc("server", "restore", backup, code=1).stderr
    assert list(tc.home.iterdir()) == []
    assert list(damage_found(tc, backup)) == [file]


@pytest.mark.parametrize(
    ("change", "message"),
    [({"files": []}, "It is damaged"), ({"format": 2}, "Use a later release"), (None, "not a finished backup")],
)
def test_a_backup_needs_a_sound_manifest(original, tc, change, message):
    manifest = shutil.copytree(original.folder / "backup", tc.folder / "backup") / "backup.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change)) if change else manifest.unlink()
    assert message in tc("server", "restore", "backup", code=1).stderr
    assert not tc.home.exists()


def test_nothing_is_overwritten(original, tc):
    backup = original.folder / "backup"
    tc("server", "restore", "nowhere", code=5)
    tc("server", "verify", code=5)
    note = tc.put("home/notes.txt", "mine")
    assert "is not empty: it has notes.txt" in tc("server", "restore", backup, code=6).stderr
    assert list(tc.home.iterdir()) == [note]

    tc("server", "start")
    assert "Another server is using" in tc("server", "restore", backup, code=6).stderr
    assert "of another data folder" in tc("server", "backup", backup, code=6).stderr
    assert "inside the data folder" in tc("server", "backup", "home/backup", code=1).stderr
    assert "must be absolute" in Api(tc)("POST", "/api/v1/server/backup", {"path": "here"}).body["message"]
    (tc.folder / "empty").mkdir()
    assert tc.json("server", "backup", "empty/")["path"] == str(tc.folder / "empty")


@pytest.mark.parametrize("meanwhile", ["gc", "kill"])
def test_a_backup_outlasts_gc_and_is_absent_after_a_kill(original, tc, meanwhile):
    shutil.copytree(original.home, tc.home)
    first, *others = (tc.home / "store" / name for name in original.files)
    content = first.read_bytes()
    first.unlink()
    os.mkfifo(first)  # The backup waits here for its content.
    tc("server", "start")
    with ThreadPoolExecutor() as threads:
        backup = threads.submit(tc, "server", "backup", "backup", code=None)
        with first.open("wb") as pipe:
            if meanwhile == "kill":
                tc.kill()
            else:
                for collection in ("w", "src"):
                    tc("collection", "delete", collection, "--confirm", "delete")
                assert tc.json("server", "gc")["versions"] == 6
                pipe.write(content)
    if meanwhile == "kill":
        assert backup.result().returncode == 1
        (unfinished,) = tc.folder.glob("backup*")
        assert unfinished.name.startswith("backup.unfinished-")
        assert "not a finished backup" in tc("server", "verify", unfinished, code=1).stderr
        return
    assert backup.result().returncode == 0
    assert tc.json("server", "verify", "backup")["damaged"] == []
    assert all(file.exists() for file in others)
    tc("server", "gc")
    assert not any(file.exists() for file in others)


def test_backups_taken_under_load_restore_to_servers_that_go_on(tc, elsewhere):
    tc.put("home/settings.yaml", "port: 0\nwarm_workers: 1\n")
    dataset = Dataset(tc)
    copy = transformer("copy", [f"{dataset.name}/Order"], "return a.select('id', 'total').sort('id')")
    dataset.define(files={"w/copy.py": python_file(copy)})
    for collection in ("w", dataset.name):
        tc("collection", "update", collection, "--keep", 1)
    api, done, serial, written = dataset.api, threading.Event(), itertools.count(), []

    def write():
        written.append(dataset.create(id=f"o{next(serial)}", status="new", total=1)["id"])

    def load_in_bulk():
        dataset.transact([{"id": f"b{next(serial)}", "status": "bulk", "total": 1}])

    def collect_garbage():
        assert api("POST", "/api/v1/server/gc").status == 200

    def repeat(work):
        while not done.wait(0.003):
            work()

    acknowledged = []
    with ThreadPoolExecutor() as threads:
        jobs = [threads.submit(repeat, work) for work in (write, write, load_in_bulk, collect_garbage)]
        try:
            wait_until(lambda: tc.versions("w/copy"))
            for number in range(4):
                wait_until(lambda: len(written) > 40 * (len(acknowledged) + 1))
                acknowledged.append(set(written))
                tc("server", "backup", f"backup{number}")
                assert tc.json("server", "verify")["damaged"] == []
        finally:
            done.set()
        for job in jobs:
            job.result()

    for number, promised in enumerate(acknowledged):
        elsewhere("server", "restore", f"backup{number}", "--resume")
        assert elsewhere.json("server", "verify")["damaged"] == []
        dataset.tc, dataset._api = elsewhere, None
        dataset.create(id="after", status="new", total=1)
        dataset.transact([{"id": "bulk-after", "status": "bulk", "total": 1}])
        dataset.capture()
        with closing(sqlite3.connect(dataset.get()["location"]["path"])) as location:
            versions = dict(location.execute('SELECT id, version FROM "Order"'))
        assert set(versions.values()) == {1}, "a bulk transaction was carried out twice"
        ids = sorted(versions)
        assert promised <= set(ids)
        assert sorted(dataset.table()) == ids
        wait_until(lambda ids=ids: elsewhere.data("w/copy") == [(id, 1) for id in ids])

        assert sorted(event["body"]["id"] for event in dataset.events(dataset.subs)) == [i for i in ids if i[0] != "b"]
        ends = [event["body"] for event in dataset.events(dataset.notes) if "Completed" in event["event"]]
        assert [end["status"] for end in ends] == ["SUCCESS"] * sum(id[0] == "b" for id in ids)
        assert "seems to have been restored" not in json.dumps(
            [
                dataset.api("GET", f"/api/v1/projects/default/plans/{plan['id']}/logs")
                for plan in elsewhere.json("plan", "list")
            ]
        )
        assert elsewhere.json("server", "verify")["damaged"] == []
        elsewhere("server", "stop")
        shutil.rmtree(elsewhere.home)
