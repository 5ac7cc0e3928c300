"""A backup to the place of an earlier one copies only what is new."""

import pytest

from support.pipelines import Feed
from support.product import Product

ROWS = 30_000


@pytest.fixture
def feed(tc):
    feed = Feed(tc)
    tc.apply(feed.files)
    feed.publish(*range(ROWS))
    tc("server", "backup", "backup")
    return feed


def files(tc):
    return {file.name: file.stat().st_ino for file in tc.folder.glob("backup/store/*")}


@pytest.mark.also_on_s3
def test_it_keeps_the_files_that_are_there_and_drops_those_that_are_gone(tc, feed):
    first = files(tc)
    feed.publish(*range(ROWS, 2 * ROWS))
    report = tc.json("server", "backup", "backup")
    assert report["files"] - report["copied_files"] == len(first) == 1
    assert first.items() < files(tc).items()

    tc("table", "update", "src/t", "--keep", 1)
    tc("server", "gc")
    tc("server", "backup", "backup")
    assert len(files(tc)) == 1 and first.keys().isdisjoint(files(tc))
    assert [path.name for path in tc.folder.glob("backup*")] == ["backup"]
    tc("server", "verify", "backup")


def test_a_damaged_file_there_is_copied_again(tc, feed):
    (file,) = tc.folder.glob("backup/store/*")
    file.write_bytes(file.read_bytes()[::-1])
    tc("server", "backup", "backup")
    tc("server", "verify", "backup")


def test_a_failed_backup_leaves_the_earlier_one(tc, feed):
    earlier = files(tc)
    feed.publish(*range(ROWS, 2 * ROWS))
    (new,) = (file for file in tc.home.glob("store/*.parquet") if file.name not in earlier)
    new.unlink()
    assert "damaged" in tc("server", "backup", "backup", code=None).stderr
    assert files(tc) == earlier
    tc("server", "verify", "backup")


def test_nothing_else_is_replaced(tc, feed):
    notes = tc.put("backup/notes.txt", "mine")
    assert "notes.txt is no part of the backup" in tc("server", "backup", "backup", code=None).stderr
    notes.unlink()

    (tc.folder / "other").mkdir()
    other = Product(tc.folder / "other")
    try:
        assert "of another data folder" in other("server", "backup", tc.folder / "backup", code=None).stderr
    finally:
        other("server", "stop")


def test_a_restored_copy_does_not_replace_the_backup_of_its_original(tc, feed, elsewhere):
    elsewhere("server", "restore", "backup")
    feed.publish(*range(ROWS, 2 * ROWS))
    tc("server", "backup", "backup")
    newer = files(tc)
    assert f"of the data folder at {tc.home}" in elsewhere("server", "backup", "backup", code=None).stderr
    assert files(tc) == newer
