"""What the store offers workers on other machines. boto3 plays the worker."""

import io
import json
import random
import subprocess
from pathlib import Path

import boto3
import polars as pl
import pytest
from botocore.config import Config
from botocore.exceptions import ClientError

from support.file_stores import ACCESS_KEY, SECRET_KEY
from support.product import wait_until


def parquet(frame):
    frame.write_parquet(file := io.BytesIO(), compression="uncompressed")
    return file.getvalue()


SMALL = parquet(pl.DataFrame({"id": [1, 2, 3]}))


@pytest.fixture(scope="module")
def large():
    noise = random.Random(1)
    return parquet(pl.DataFrame({"id": range(1200), "noise": [noise.randbytes(10_000) for _ in range(1200)]}))


class Attempt:
    def __init__(self, tc, bucket, single_copy_bytes):
        tc.write_store_setting()
        self.bucket = bucket
        self.process = subprocess.Popen(
            ["staging_driver", tc.home, str(single_copy_bytes)],
            env=tc.environment,
            text=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.folder = self("stage").removeprefix(bucket.uri)

    def ask(self, step, **fields):
        print(json.dumps({"step": step} | fields), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def __call__(self, step, **fields):
        reply = self.ask(step, **fields)
        assert "error" not in reply, reply["error"]
        return reply["result"]

    def write(self, name, content):
        """Returns what a worker would report."""
        self.bucket.put(self.folder + name, content)
        digest = subprocess.check_output(["xxhsum", "-H2"], input=content).split()[0].decode()
        return {"name": name, "bytes": len(content), "checksum": f"xxh3-128:{digest}"}


@pytest.fixture
def start(tc, bucket):
    attempts = []

    def start(single_copy_bytes=5_000_000_000, **settings):
        bucket.attach(tc, **settings)
        attempts.append(Attempt(tc, bucket, single_copy_bytes))
        return attempts[-1]

    yield start
    for attempt in attempts:
        attempt.process.communicate(timeout=30)
        assert attempt.process.returncode == 0


@pytest.mark.parametrize(("single_copy_bytes", "parts"), [(5_000_000_000, 0), (5 << 20, 3)])
def test_a_file_is_checked_and_adopted_without_passing_through(
    start, bucket, bucket_proxy, large, single_copy_bytes, parts
):
    received = []

    def measure(forward):
        received.append(len((reply := forward())[2]))
        return reply

    attempt = start(single_copy_bytes, endpoint=bucket_proxy.endpoint)
    bucket_proxy.at("GET .*/staging/", measure, times=100)
    assert attempt("inspect", **attempt.write("part=0/a.parquet", large)) == 1200
    attempt("check_keys", keys=["id"])
    stored, local = attempt("adopt")
    assert 0 < sum(received) < len(large) / 50
    assert bucket_proxy.count("PUT .*/files/.*partNumber") == parts
    key = stored.removeprefix(bucket.uri)
    assert bucket.keys("files/") == {key}

    attempt.write("part=0/a.parquet", SMALL)
    assert bucket.get(key) == Path(local.removeprefix("file://")).read_bytes() == large
    attempt("end")
    wait_until(lambda: not bucket.keys("staging/"))


@pytest.mark.parametrize("single_copy_bytes", [5_000_000_000, 5 << 20])
def test_a_file_that_changes_after_inspection_is_not_adopted(start, bucket, large, single_copy_bytes):
    attempt = start(single_copy_bytes)
    attempt("inspect", **attempt.write("a.parquet", large))
    bucket.damage(attempt.folder + "a.parquet")
    changed = f"unavailable: {bucket.uri}{attempt.folder}a.parquet changed after its worker reported it"
    assert attempt.ask("check_keys", keys=["id"]) == attempt.ask("adopt") == {"error": changed}
    assert bucket.keys("files/") == bucket.uploads() == set()


def test_a_wrong_report_is_refused(start):
    attempt = start()
    report = attempt.write("a.parquet", SMALL)
    for change, message in [
        ({"name": "../a.parquet"}, "outside its folder"),
        ({"name": "b.parquet"}, "is not the file of"),
        ({"bytes": 7}, "is not the file of 7 bytes"),
        ({"checksum": "md5:00"}, "malformed checksum"),
        (attempt.write("text.parquet", b"not Parquet at all"), "invalid: text.parquet: "),
    ]:
        assert message in attempt.ask("inspect", **(report | change))["error"]


def test_credentials_read_the_store_and_write_only_the_attempts_folder(start, tc, bucket):
    attempt = start()
    keys = attempt("access")
    assert keys["expires"] and keys["id"] != ACCESS_KEY and keys["secret"] != SECRET_KEY
    worker = boto3.client(
        "s3",
        endpoint_url=bucket.minio.endpoint,
        region_name="us-east-1",
        aws_access_key_id=keys["id"],
        aws_secret_access_key=keys["secret"],
        aws_session_token=keys["token"],
        config=Config(proxies={}),
    )

    def at(key):
        return {"Bucket": bucket.name, "Key": bucket.prefix + key}

    bucket.put("files/a.parquet", SMALL)
    bucket.put("staging/other/a.parquet", SMALL)
    shared = attempt("share", path=str(tc.put("input.parquet", SMALL))).removeprefix(bucket.uri)
    for key in ["files/a.parquet", shared]:
        assert worker.get_object(**at(key))["Body"].read() == SMALL
    worker.upload_fileobj(io.BytesIO(bytes(9 << 20)), **at(attempt.folder + "in-parts"))
    assert worker.list_objects_v2(Bucket=bucket.name, Prefix=bucket.prefix + attempt.folder)["KeyCount"] == 2
    for call, key in [
        (worker.put_object, "files/a.parquet"),
        (worker.put_object, "files/new.parquet"),
        (worker.delete_object, "files/a.parquet"),
        (worker.put_object, "store.json"),
        (worker.put_object, "staging/other/a.parquet"),
        (worker.get_object, "staging/other/a.parquet"),
    ]:
        with pytest.raises(ClientError, match="AccessDenied"):
            call(**at(key))


def test_a_service_without_sts_is_an_error_that_names_the_choices(start, bucket_proxy):
    bucket_proxy.at("POST /$", lambda _: (501, [("Content-Length", "0")], b""))
    error = start(sts_endpoint=bucket_proxy.endpoint).ask("access")["error"]
    assert error.startswith("invalid: STS gave no credentials") and "'worker_credentials'" in error


def test_workers_can_bring_their_own_credentials(start):
    assert start(worker_credentials="own")("access") is None


def test_workers_can_be_given_keys_that_the_settings_name(start, tc):
    tc.environment["WORKER_SECRET"] = "theirs"
    attempt = start(worker_credentials={"access_key_id": "workers", "secret_access_key": "$env:WORKER_SECRET"})
    assert attempt("access") == {"id": "workers", "secret": "theirs", "token": "", "expires": False}


def test_gc_spares_the_folder_of_a_running_attempt_only(start, bucket):
    attempt = start()
    lost = f"staging/{'A' * 26}/"
    for folder in [attempt.folder, lost, "staging/not-ours/"]:
        bucket.put(folder + "a.parquet", SMALL)
        bucket.begin_upload(folder + "b.parquet")
    assert attempt("gc") == 1
    assert bucket.keys("staging/") == {attempt.folder + "a.parquet", "staging/not-ours/a.parquet"}
    assert bucket.uploads() == {attempt.folder + "b.parquet", "staging/not-ours/b.parquet"}
