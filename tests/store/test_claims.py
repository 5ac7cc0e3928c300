"""One data folder to one prefix, and moving a store into a bucket."""

import shutil
import subprocess
import threading

import pytest

from support.pipelines import Feed, history
from support.product import Product, has_ended, wait_until
from support.store_bucket import StoreBucket, cached, empty_cache

pytestmark = pytest.mark.usefixtures("loose_files")


@pytest.fixture
def store_kind():
    return "folder"  # Each test attaches its own bucket.


@pytest.fixture
def other(tmp_path):
    (tmp_path / "other").mkdir()
    product = Product(tmp_path / "other")
    yield product
    product("server", "stop", code=None)


def publish(tc, *numbers):
    feed = Feed(tc)
    tc.apply(feed.files)
    for number in numbers:
        feed.publish(number)
    return feed


def refusal(tc):
    return tc("server", "start", code=1).stderr


def test_two_folders_cannot_share_a_prefix(tc, other, bucket):
    bucket.attach(tc)
    publish(tc, 1)
    bucket.attach(other)
    assert f"{bucket.uri} belongs to another data folder" in refusal(other)
    assert "belongs to another data folder" in other("server", "claim-store", code=1).stderr
    bucket.remove("store.json")
    assert "already holds files" in refusal(other)
    bucket.attach(other, prefix=bucket.prefix + "staging")
    publish(other, 2)
    assert "claim-store" in tc("server", "gc", code=1).stderr

    tc("server", "stop")
    tc("server", "claim-store")
    assert tc.json("server", "gc")["files"] == 0
    empty_cache(other)
    assert other.data("src/t") == [(2,)]


def test_a_folder_does_not_start_on_the_wrong_store(tc, bucket, minio):
    bucket.attach(tc)
    publish(tc, 1)
    tc("server", "stop")
    tc.store_setting = None
    (tc.home / "settings.yaml").unlink()
    assert f"files are in {bucket.uri}, but" in refusal(tc)
    (wrong := StoreBucket(minio)).attach(tc)
    assert f"files are in {bucket.uri}, and the store in the settings, {wrong.uri}" in refusal(tc)
    assert "has none of this data folder's files" in tc("server", "claim-store", code=1).stderr
    assert wrong.keys("") == set()

    for key in bucket.keys(""):
        wrong.put(key, bucket.get(key))
    empty_cache(tc)
    assert tc.data("src/t") == [(1,)]


def test_a_copy_of_a_folder_must_take_the_store_over(tc, other, bucket):
    bucket.attach(tc)
    publish(tc, 1)
    shutil.copytree(tc.home, other.home, ignore=shutil.ignore_patterns("*.sock", "scratch", "*.parquet"))
    bucket.attach(other)
    assert "last used by another copy" in refusal(other)
    assert other.json("server", "claim-store") == {"store": bucket.uri, "moved": True, "missing": 0}
    publish(other, 2)

    assert "last used by another copy" in tc("server", "gc", code=1).stderr
    tc("server", "stop")
    assert "last used by another copy" in refusal(tc)
    empty_cache(other)
    assert history(other, "src/t") == [[(1,)], [(2,)]]


def test_a_lost_reply_while_claiming_shuts_nobody_out(tc, bucket, bucket_proxy):
    bucket.attach(tc, endpoint=bucket_proxy.endpoint, outage_seconds=0)
    bucket_proxy.at("PUT .*store.json", lambda forward: forward() and None, times=2)
    assert "The request to" in refusal(tc)
    assert "The request to" in refusal(tc)
    publish(tc, 1)
    assert tc.data("src/t") == [(1,)]


def test_a_killed_move_changes_nothing_and_the_next_goes_on(tc, bucket, bucket_proxy):
    feed = publish(tc, *range(5))
    assert "Stop it first" in tc("server", "move-store", code=6).stderr
    tc("server", "stop")
    assert "has no 'store'" in tc("server", "move-store", code=1).stderr
    bucket.attach(tc, endpoint=bucket_proxy.endpoint)
    assert "server move-store" in refusal(tc)

    killed = threading.Event()
    bucket_proxy.at("PUT .*/files/", lambda _: killed.wait(30) and None, times=2)
    with subprocess.Popen(["tablecast", "server", "move-store"], env=tc.environment) as command:
        wait_until(lambda: len(bucket.keys("files/")) == 3)
        with open(f"/proc/{command.pid}/task/{command.pid}/children") as children:
            mover = int(children.read())
        command.kill()
    wait_until(lambda: has_ended(mover))
    killed.set()
    assert "server move-store" in refusal(tc)

    setting, tc.store_setting = tc.store_setting, None
    (tc.home / "settings.yaml").unlink()
    feed.publish(5)
    tc("server", "stop")

    tc.store_setting = setting
    bucket.damage(min(bucket.keys("files/")))
    moved = tc.json("server", "move-store")
    assert (moved["files"], moved["uploaded"]) == (6, 4) and bucket.keys("files/") == cached(tc)
    empty_cache(tc)
    feed.publish(6)
    assert history(tc, "src/t") == [[(number,)] for number in range(7)]


def test_a_move_stops_at_damage_on_either_side(tc, bucket, bucket_proxy):
    publish(tc, 1)
    tc("server", "stop")
    bucket.attach(tc, endpoint=bucket_proxy.endpoint)
    [file] = (tc.home / "store").glob("*.parquet")
    content = file.read_bytes()
    file.write_bytes(content[::-1])
    assert f"{file} is damaged" in tc("server", "move-store", code=1).stderr
    file.write_bytes(content)

    def store_badly(forward):
        reply = forward()
        bucket.damage(f"files/{file.name}")
        return reply

    bucket_proxy.at("PUT .*/files/", store_badly)
    assert f"{bucket.uri}files/{file.name} is damaged" in tc("server", "move-store", code=1).stderr
    assert "server move-store" in refusal(tc)


def test_verify_reads_the_bucket_and_not_the_cache(tc, bucket, bucket_proxy):
    bucket.attach(tc, endpoint=bucket_proxy.endpoint, outage_seconds=0)
    publish(tc, 1, 2, 3)
    damaged, missing, whole = sorted(bucket.keys("files/"))
    (tc.home / "store" / whole.removeprefix("files/")).unlink()
    bucket.damage(damaged)
    bucket.remove(missing)
    assert bucket.uri in tc("server", "backup", "backup", code=6).stderr
    for _ in ["running", "stopped"]:
        marker = bucket.get("store.json")
        found = {item["file"]: item["problem"] for item in tc.json("server", "verify", code=1)["damaged"]}
        assert found == {bucket.uri + damaged: "Its checksum is wrong", bucket.uri + missing: "It is missing"}
        bucket_proxy.is_down = True
        outage = tc("server", "verify", code=1)
        assert "The request to" in outage.stderr and not outage.stdout
        bucket_proxy.is_down = False
        assert bucket.get("store.json") == marker
        tc("server", "stop")

    assert tc.json("server", "move-store")["uploaded"] == 2
    tc("server", "verify")


def test_a_backup_needs_no_bucket_and_can_take_its_old_one_over(tc, other, bucket):
    bucket.attach(tc)
    feed = publish(tc, 1, 2)
    empty_cache(tc)
    tc("server", "backup", backup := tc.folder / "backup")
    feed.publish(3)
    tc("table", "update", "src/t", "--keep", 2)
    tc("server", "gc")
    tc("server", "stop")

    other("server", "restore", backup)
    (other.home / "settings.yaml").unlink()
    assert history(other, "src/t") == [[(1,)], [(2,)]]
    other("server", "stop")

    bucket.attach(other)
    assert "server move-store" in refusal(other)
    assert "server claim-store" in other("server", "move-store", code=1).stderr
    assert "server move-store" in other("server", "claim-store").stdout
    assert other.json("server", "move-store")["uploaded"] == 2  # One had expired, and one was packed.
    empty_cache(other)
    assert history(other, "src/t") == [[(1,)], [(2,)]]
    assert "last used by another copy" in refusal(tc)
