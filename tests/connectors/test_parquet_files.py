"""Outside Parquet files, and the values that libraries are known to change without a word."""

import decimal
import io
import uuid
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest


def parquet(**columns):
    saved = io.BytesIO()
    pq.write_table(pa.table(columns), saved)
    return saved.getvalue()


def through_polars(files, pattern):
    files.source(f"[{pattern!r}]", "concat(files).collect()")


@pytest.mark.parametrize(
    ("array", "kind", "value"),
    [
        (pa.array([decimal.Decimal("1.10")], pa.decimal256(50, 2)), "string", "1.10"),
        (pa.array([0], pa.timestamp("us", "+05:30")), "timestamp[us, UTC]", "1970-01-01T00:00:00Z"),
        (pa.array([1500], pa.duration("ms")), "duration[ms]", "PT1.500S"),
        (pa.array([uuid.UUID(int=1).bytes], pa.uuid()), "string", str(uuid.UUID(int=1))),
        (pa.array(['{"a": 1}'], pa.json_()), "string", '{"a": 1}'),
        (
            pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8())),
            "list<struct<key: string, value: int8>>",
            [{"key": "k", "value": 1}],
        ),
        (
            pa.ListArray.from_arrays([0, 1], pa.StructArray.from_arrays([pa.array([bytes(16)], pa.uuid())], ["id"])),
            "list<struct<id: string>>",
            [{"id": str(uuid.UUID(int=0))}],
        ),
        (
            pa.MapArray.from_arrays([0, 1], ["k"], pa.array([b"\xff" * 16], pa.uuid())),
            "list<struct<key: string, value: string>>",
            [{"key": "k", "value": "ffffffff-ffff-ffff-ffff-ffffffffffff"}],
        ),
    ],
    ids=["long decimal", "fixed offset", "duration", "uuid", "json", "map", "nested uuid", "map of uuids"],
)
def test_an_awkward_type_arrives_exactly(local_files, array, kind, value):
    local_files.put("t.parquet", parquet(v=array))
    through_polars(local_files, "t.parquet")
    assert local_files.load() == [(value,)]
    assert local_files.schema() == {"v": kind}


@pytest.mark.parametrize(
    "array",
    [
        pa.array([0, 1], pa.timestamp("ns", "UTC")),
        pa.array([0, 1], pa.time64("ns")),
        pa.array([0, 86_400_000_000], pa.time64("us")),
        pa.array([b"ok", b"\xff"]).view(pa.string()),
    ],
    ids=["zoned nanoseconds", "nanosecond time", "24:00", "not utf-8"],
)
def test_a_value_that_would_change_is_refused(local_files, array):
    assert "t.parquet: Column 'v', row 2" in local_files.refusal("t.parquet", parquet(v=array))


def test_names_that_differ_in_case_are_refused(local_files):
    assert "differ only in case" in local_files.refusal("t.parquet", parquet(id=[1], ID=[2]))


def test_a_damaged_file_is_named(files):
    error = files.refusal("t.parquet", parquet(a=[1])[:-3])
    assert "t.parquet: Parquet magic bytes not found" in error
    assert error.count(".parquet") == 1


def test_differing_schemas_widen_and_are_not_cast_to_the_first(files):
    files.put("a.parquet", parquet(n=[1], s=[None]))
    files.put("b.parquet", parquet(s=["x"], n=[1.5]))
    through_polars(files, "*.parquet")
    assert files.load() == [(1.0, None), (1.5, "x")]

    files.put("c.parquet", parquet(n=[2**53 + 1], s=["y"]))
    assert "c.parquet: Column 'n', row 1" in files.failure()


def test_a_folder_named_like_a_partition_changes_no_column(files):
    files.put("a=9/t.parquet", parquet(a=[1]))
    through_polars(files, "*/t.parquet")
    assert files.load() == [(1,)]


def test_a_version_outlives_a_rewrite_of_its_file(files):
    assert files.read("t.parquet", parquet(a=[1])) == [(1,)]
    files.put("t.parquet", parquet(a=[2]))
    assert files.tc.data(files.table) == [(1,)]
    assert files.load() == [(2,)]


def test_int96_timestamps_keep_their_nanoseconds_or_their_far_dates(local_files):
    def as_int96(**columns):
        saved = io.BytesIO()
        pq.write_table(pa.table(columns), saved, use_deprecated_int96_timestamps=True, store_schema=False)
        return saved.getvalue()

    fine, far = pa.array([None, 123_456_789], pa.timestamp("ns")), [None, datetime(1, 1, 1)]
    assert local_files.read("t.parquet", as_int96(v=fine)) == [(None,), ("1970-01-01T00:00:00.123456789",)]
    assert local_files.read("t.parquet", as_int96(v=far)) == [(None,), ("0001-01-01T00:00:00",)]
    assert "'a' has nanoseconds, and column 'b' has dates" in local_files.refusal("t.parquet", as_int96(a=fine, b=far))
