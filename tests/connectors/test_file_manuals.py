"""The examples on the file connectors' pages work as printed."""

import io

import polars as pl

from support.file_stores import ACCESS_KEY, SECRET_KEY
from support.manual import example_files

ORDERS = "id,total\n1,20\n2,350\n"


def example(page):
    return example_files(f"docs/connectors/{page}")


def test_local_files(tc):
    tc.apply(example("local-files.md") | {"inbox/orders-1.csv": ORDERS})
    tc("run", "project")
    [written] = (tc.folder / "project/outbox").iterdir()
    assert written.read_text() == '{"id":2,"total":350}\n'


def test_file_formats(tc):
    files = {"shop/connection.yaml": example("local-files.md")["shop/connection.yaml"]} | example("file-formats.md")
    tc.apply(files | {"inbox/prices.csv": "day;price\n31.01.2026;1.234,5\n01.02.2026;n/a\n"})
    tc("run", "project")
    assert tc.data("shop/prices") == [("2026-01-31", "1234.50"), ("2026-02-01", None)]


def test_s3(tc, minio):
    minio.client.create_bucket(Bucket="my-data")
    minio.client.put_object(Bucket="my-data", Key="inbox/orders-1.csv", Body=ORDERS)
    tc.environment |= {"AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": SECRET_KEY}
    files = {
        name: text.replace("spec:", f"spec:\n  endpoint: {minio.endpoint}") for name, text in example("s3.md").items()
    }
    assert sum(minio.endpoint in text for text in files.values()) == 2
    tc.apply(files)
    tc("run", "project")
    [written] = minio.client.list_objects_v2(Bucket="my-data", Prefix="archive/")["Contents"]
    content = minio.client.get_object(Bucket="my-data", Key=written["Key"])["Body"].read()
    assert pl.read_parquet(io.BytesIO(content)).rows() == [(1, 20), (2, 350)]
