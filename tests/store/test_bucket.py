"""Tables in a bucket: the cache, damage, outages and gc."""

import polars as pl
import pytest

from support.datasets import Dataset
from support.file_stores import ACCESS_KEY, SECRET_KEY
from support.pipelines import Feed, history, sink_rows, sqlite_sink, transformer, wait_for_status
from support.product import python_file, run_errors, run_statuses, wait_until
from support.remains import files_with
from support.store_bucket import cached, empty_cache

pytestmark = pytest.mark.usefixtures("loose_files")

DOUBLE = {"w/f.py": python_file(transformer("double", ["src/t"], "return a.select(col('n') * 2)"))}
# A row of a kilobyte that does not compress, for each of the input's first number.
NOISE = """
import random
count = a.collect().item(0, 0)
source = random.Random(count)
return pl.DataFrame({'id': range(count), 'noise': [source.randbytes(1000) for _ in range(count)]})
"""


def files_of(tc, table):
    return [uri.removeprefix(tc.bucket.uri) for uri in tc.json("table", "versions", table, "--files")[-1]["files"]]


def test_a_hop_writes_through_and_reads_nothing_back(tc, bucket, bucket_proxy):
    bucket.attach(tc, endpoint=bucket_proxy.endpoint)
    feed = Feed(tc)
    tc.apply(feed.files | DOUBLE)
    feed.publish(1, 2)
    assert tc.data("w/double") == [(2,), (4,)]
    assert bucket.keys("files/") == cached(tc) == {*files_of(tc, "src/t"), *files_of(tc, "w/double")}
    assert pl.read_parquet(bucket.get(*files_of(tc, "w/double"))).rows() == [(2,), (4,)]

    tc.kill()
    assert tc.json("sql", "select sum(n)::int as n from w.double") == [{"n": 6}]
    assert bucket_proxy.count("PUT .*/files/") == 2 and bucket_proxy.count("(GET|HEAD) .*/files/") == 0


def test_the_standard_variables_serve_and_reach_no_worker_or_log(tc, bucket):
    bucket.attach(tc, credentials=None)
    assert "AWS_ACCESS_KEY_ID" in tc("server", "start", code=1).stderr
    tc.environment |= {"AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": "the-wrong-one"}
    refusal = tc("server", "start", code=1).stderr
    assert "SignatureDoesNotMatch" in refusal and "the-wrong-one" not in refusal
    tc.environment["AWS_SECRET_ACCESS_KEY"] = SECRET_KEY
    feed = Feed(tc)
    body = "import os\nreturn pl.DataFrame({'value': list(os.environ.values())})"
    tc.apply(feed.files | {"w/f.py": python_file(transformer("seen", ["src/t"], body))})
    feed.publish(1)
    assert not {(ACCESS_KEY,), (SECRET_KEY,)} & set(tc.data("w/seen"))
    assert not files_with(tc, SECRET_KEY)


def test_bad_settings_are_refused_by_name(tc, bucket):
    for settings, message in [
        ({"bucket": None}, "'store' needs a 'bucket'"),
        ({"bucket": "s3://data"}, "'bucket' must be a bucket's name"),
        ({"bucket": "no-such-bucket"}, "NoSuchBucket"),
        ({"prefix": "a/*"}, "'prefix' must be a path"),
        ({"cache_bm": 1}, "Did you mean 'cache_mb'?"),
        ({"cache_mb": -1}, "'cache_mb' must be a whole number"),
        ({"credentials": {"access_key_id": "a", "secret_access_key": "hunter2"}}, "must name an environment variable"),
        ({"credentials": {"access_key_id": "a", "secret_access_key": "$env:NOT_SET"}}, "NOT_SET, which is not set"),
        ({"worker_credentials": "own", "role_seconds": 900}, "'role_seconds' applies only with"),
    ]:
        bucket.attach(tc, **settings)
        refusal = tc("server", "start", code=1).stderr
        assert message in refusal and "hunter2" not in refusal


def test_the_least_recently_used_file_leaves_the_cache(tc, bucket):
    bucket.attach(tc, cache_mb=1)
    feed = Feed(tc)
    tc.apply(feed.files | {"w/f.py": python_file(transformer("noise", ["src/t"], NOISE))})
    files = []
    for rows in [400, 401, 402]:
        feed.publish(rows)
        files += files_of(tc, "w/noise")
        tc("table", "data", "w/noise@INITIAL", "--len", 1)
    assert cached(tc) & set(files) == {files[0], files[2]}
    assert tc.json("sql", 'select count(noise) as n from w."noise@HEAD^"') == [{"n": 401}]
    assert cached(tc) & set(files) == {files[0], files[1]}


def test_a_table_larger_than_the_cache_is_read_whole_or_in_ranges(tc, bucket, bucket_proxy):
    bucket.attach(tc, cache_mb=1, endpoint=bucket_proxy.endpoint)
    feed = Feed(tc)
    size = transformer("size", ["noise"], "return a.select(col('noise').bin.size().sum())")
    tc.apply(feed.files | {"w/f.py": python_file(transformer("noise", ["src/t"], NOISE), size)})
    feed.publish(10_000)
    [file] = files_of(tc, "w/noise")
    assert tc.data("w/size") == [(10_000_000,)]
    assert bucket_proxy.count(f"PUT .*{file}.*partNumber") == 2 and file not in cached(tc)

    statuses = []

    def note(forward):
        statuses.append((reply := forward())[0])
        return reply

    bucket_proxy.at(f"GET .*{file}", note, times=100)
    assert tc.json("sql", "select max(id) as id from w.noise") == [{"id": 9_999}]
    assert tc.json("table", "data", "w/noise", "--offset", 9_000, "--len", 1)[0]["id"] == 9_000
    assert set(statuses) == {206}

    def cut_short(forward):
        status, headers, body = forward()
        return status, headers, body[: len(body) // 2]

    bucket_proxy.faults.clear()
    bucket_proxy.at(f"GET .*{file}", cut_short, times=2)
    tc("table", "download", "w/noise", "--file", "noise.parquet")
    assert (tc.folder / "noise.parquet").read_bytes() == bucket.get(file)
    assert file not in cached(tc)


def test_damage_is_mended_in_the_cache_and_named_in_the_bucket(tc, bucket):
    bucket.attach(tc)
    feed = Feed(tc)
    tc.apply(feed.files | DOUBLE)
    feed.publish(1)
    [file] = files_of(tc, "src/t")
    tc.kill()
    copy = tc.home / "store" / file.removeprefix("files/")
    copy.write_bytes(bytes(copy.stat().st_size))
    assert tc.data("src/t") == [(1,)]

    empty_cache(tc)
    bucket.damage(file)
    assert f"{bucket.uri}{file} is damaged" in run_errors(tc.trigger("w/double", code=8))
    bucket.remove(file)
    assert f"{bucket.uri}{file} is missing" in tc("table", "data", "src/t", code=1).stderr
    assert "is missing" in tc("table", "download", "src/t", "--file", "t.csv", code=1).stderr
    assert cached(tc) == set()


@pytest.fixture
def ledger(tc):
    """Each publication is appended to a table, and to a database."""
    feed = Feed(tc)
    total = transformer("total", ["src/t@NEW", "total"], "return concat([b, *a])")
    feed.files |= {"w/f.py": python_file(total)} | sqlite_sink(tc, ["src/t@NEW"])
    return feed


def test_a_run_sits_out_an_outage_a_lost_reply_and_a_kill(tc, bucket, bucket_proxy, ledger):
    bucket.attach(tc, endpoint=bucket_proxy.endpoint)
    tc.apply(ledger.files)
    bucket_proxy.at("PUT .*/files/", lambda forward: forward() and None)
    ledger.publish(1)
    assert len(bucket.keys("files/")) == 1

    bucket_proxy.is_down = True
    ledger.file.write_text("n\n2\n")
    plan = tc.json("fn", "trigger", "src/load", "--no-wait")["id"]
    tries = len(bucket_proxy.requests)
    wait_until(lambda: len(bucket_proxy.requests) > tries + 3)
    tc.kill()
    assert run_statuses(tc.json("plan", "get", plan))["src/load"] == "running"
    assert history(tc, "src/t") == [[(1,)]]
    empty_cache(tc)
    bucket_proxy.is_down = False
    assert tc.json("plan", "monitor", plan)["status"] == "succeeded"
    assert tc.data("w/total") == sink_rows(tc) == [(1,), (2,)]


def test_a_longer_outage_is_a_passing_fault(tc, bucket, bucket_proxy, ledger):
    bucket.attach(tc, endpoint=bucket_proxy.endpoint, cache_mb=0, outage_seconds=0)
    tc.apply(ledger.files)
    ledger.publish(1)

    def last_before_the_outage(forward):
        bucket_proxy.is_down = True
        return forward()

    bucket_proxy.at("PUT .*/files/", last_before_the_outage)
    plan = ledger.start(2)
    for function in ["w/total", "out/write"]:
        wait_for_status(tc, plan, function, "failed")
    assert f"The store {bucket.uri}: The request to 127.0.0.1" in run_errors(tc.json("plan", "get", plan))
    assert bucket.uri in tc("table", "data", "src/t", code=1).stderr
    bucket_proxy.is_down = False
    ledger.publish(3)
    assert tc.data("w/total") == sink_rows(tc) == [(1,), (2,), (3,)]


def test_a_dataset_takes_writes_during_an_outage_and_its_table_catches_up(tc, bucket, bucket_proxy):
    bucket.attach(tc, endpoint=bucket_proxy.endpoint, cache_mb=0, outage_seconds=0)
    shop = Dataset(tc).define()
    shop.create(id="a", status="new")
    wait_until(lambda: set(shop.table()) == {"a"})
    bucket_proxy.is_down = True
    shop.create(id="b", status="new")
    shop("DELETE", "/Order/a")
    wait_until(lambda: "failed" in [plan["status"] for plan in tc.json("plan", "list")])
    shop.create(id="c", status="new")
    bucket_proxy.is_down = False
    wait_until(lambda: set(shop.table()) == {"b", "c"})
    assert tc.versions(f"{shop.name}/Order")[-1]["rows"] == 2


def test_canceling_does_not_wait_for_the_store(tc, bucket, bucket_proxy):
    bucket.attach(tc, endpoint=bucket_proxy.endpoint, outage_seconds=3600)
    feed = Feed(tc)
    tc.apply(feed.files | DOUBLE | {"w/copy.sql": "select * from src.t"})
    feed.publish(1)
    feed.file.write_text("n\n2\n3\n")
    empty_cache(tc)
    bucket_proxy.is_down = True
    for function, table in [("src/load", "src/t"), ("w/double", "w/double"), ("w/copy", "w/copy")]:
        bucket_proxy.requests.clear()
        plan = tc.json("fn", "trigger", function, "--no-wait")["id"]
        wait_until(lambda: bucket_proxy.requests)
        tc("plan", "cancel", plan)
        assert tc.json("plan", "get", plan)["status"] == "canceled" and len(tc.versions(table)) == 1


def test_gc_frees_old_versions_orphans_and_uploads_but_not_an_upload_under_way(tc, bucket, bucket_proxy):
    bucket.attach(tc, endpoint=bucket_proxy.endpoint)
    feed = Feed(tc)
    tc.apply(feed.files | {"w/f.py": python_file(transformer("noise", ["src/t"], NOISE))})
    feed.publish(1)
    old = files_of(tc, "w/noise")[0]
    collections = []

    def collect_first(forward):
        collections.append(tc.json("server", "gc")["files"])
        return forward()

    bucket_proxy.at("POST .*uploadId", collect_first)
    feed.publish(9_000)
    assert collections == [1], "only the first version of src/t, which it packed"
    assert bucket_proxy.count("POST .*uploads") == 1

    kept = bucket.keys("") - {old} | {"files/notes.txt"}
    for key in ["files/notes.txt", f"files/{'A' * 26}.parquet", f"staging/{'B' * 26}/0.parquet"]:
        bucket.put(key, b"12345")
    bucket.begin_upload(f"files/{'C' * 26}.parquet")
    freed = len(bucket.get(old)) + 10
    tc("table", "update", "w/noise", "--keep", 1)
    assert tc.json("server", "gc").items() >= {"versions": 1, "files": 3, "bytes": freed}.items()
    assert bucket.keys("") == kept and bucket.uploads() == set() and old not in cached(tc)
