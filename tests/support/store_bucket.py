"""A server's store in a bucket of the tests' MinIO, and the ways to run any test on one.

`./dev test FILE --store=s3` runs that file's `tc` and `shared_tc` on a bucket. A test marked `also_on_s3` runs its `tc`
on both stores.
"""

import json
import os

import pytest

from support.endpoints import unique
from support.file_stores import ACCESS_KEY, SECRET_KEY
from support.s3_proxy import S3Proxy


class StoreBucket:
    prefix = "team/tables/"

    def __init__(self, minio):
        self.minio, self.client, self.name = minio, minio.client, unique("store")
        self.client.create_bucket(Bucket=self.name)
        self.uri = f"s3://{self.name}/{self.prefix}"

    def attach(self, tc, **settings):
        """From the server's next start. A setting of None is left out."""
        keys = {"access_key_id": ACCESS_KEY, "secret_access_key": "$env:STORE_SECRET"}
        store = {"bucket": self.name, "prefix": self.prefix, "endpoint": self.minio.endpoint, "credentials": keys}
        tc.environment = {name: value for name, value in tc.environment.items() if not name.startswith("AWS_")}
        tc.environment |= {"STORE_SECRET": SECRET_KEY, "AWS_EC2_METADATA_DISABLED": "true"}
        tc.store_setting = json.dumps({name: value for name, value in (store | settings).items() if value is not None})
        tc.bucket = self

    def keys(self, folder):
        """Without the prefix."""
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=self.name, Prefix=self.prefix + folder)
        return {item["Key"].removeprefix(self.prefix) for page in pages for item in page.get("Contents", [])}

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=self.prefix + key)["Body"].read()

    def fetch(self, uri, folder):
        (file := folder / uri.rpartition("/")[2]).write_bytes(self.get(uri.removeprefix(self.uri)))
        return file

    def put(self, key, content):
        self.client.put_object(Bucket=self.name, Key=self.prefix + key, Body=content)

    def remove(self, key):
        self.client.delete_object(Bucket=self.name, Key=self.prefix + key)

    def damage(self, key):
        content = bytearray(self.get(key))
        content[len(content) // 2] ^= 1
        self.put(key, bytes(content))

    def begin_upload(self, key):
        self.client.create_multipart_upload(Bucket=self.name, Key=self.prefix + key)

    def uploads(self):
        """MinIO lists those of every bucket, and each of this one's can be told by its parts."""
        found = set()
        for upload in self.client.list_multipart_uploads(Bucket=self.name).get("Uploads", []):
            try:
                self.client.list_parts(Bucket=self.name, Key=upload["Key"], UploadId=upload["UploadId"])
                found.add(upload["Key"].removeprefix(self.prefix))
            except self.client.exceptions.NoSuchUpload:
                pass
        return found


def cached(tc):
    return {f"files/{name}" for name in os.listdir(tc.home / "store") if name.endswith(".parquet")}


def empty_cache(tc):
    for file in (tc.home / "store").glob("*.parquet"):
        file.unlink()


def pytest_addoption(parser):
    parser.addoption("--store", choices=["folder", "s3"], default="folder", help="where servers keep their tables")


def pytest_configure(config):
    config.addinivalue_line("markers", "also_on_s3: run `tc` on a store in a bucket too")


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("also_on_s3"):
        metafunc.parametrize("store_kind", ["folder", "s3"])


@pytest.fixture
def store_kind(pytestconfig):
    return pytestconfig.getoption("store")


@pytest.fixture(scope="module")
def choose_store(request):
    def choose(tc, kind=None):
        if is_on_ray := request.config.getoption("executor") == "ray":
            request.getfixturevalue("ray_cluster").attach(tc)
        if is_on_ray or (kind or request.config.getoption("store")) == "s3":
            cache_mb = os.environ.get("TABLECAST_TEST_CACHE_MB")
            StoreBucket(request.getfixturevalue("minio")).attach(tc, cache_mb=cache_mb)

    return choose


@pytest.fixture
def bucket(minio):
    return StoreBucket(minio)


@pytest.fixture
def bucket_proxy(minio):
    proxy = S3Proxy(minio.port)
    yield proxy
    proxy.shutdown()
    proxy.server_close()
