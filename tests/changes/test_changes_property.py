"""Applying @CHANGES to the old version gives the new one, and no smaller set of changes would."""

import datetime as dt
import random
from collections import Counter
from decimal import Decimal

import polars as pl
import pytest

from support.endpoints import unique
from support.pipelines import transformer
from support.product import python_file

NAN = float("nan")
# Few values, chosen to be easily mistaken for each other. Where a column has several types, each holds all its values.
COLUMNS = {
    "number": ([pl.Int8, pl.Int64, pl.UInt32], [0, 1, 100]),
    "float": ([pl.Float64], [0.0, -0.0, NAN, -NAN, float("inf"), 1e-300]),
    "single": ([pl.Float32, pl.Float64], [0.5, NAN]),
    "left": ([pl.String], ["", "a", "ab", "\0"]),
    "right": ([pl.String], ["", "b", "null"]),
    "bytes": ([pl.Binary], [b"", b"\0", b"\0\0"]),
    "flag": ([pl.Boolean], [True, False]),
    "money": ([pl.Decimal(5, 2), pl.Decimal(38, 2)], [Decimal("0.00"), Decimal("-0.01")]),
    "moment": ([pl.Datetime("ms", "UTC"), pl.Datetime("us", "UTC")], [dt.datetime(2026, 1, 1, tzinfo=dt.UTC)]),
    "day": ([pl.Date], [dt.date(1970, 1, 1), dt.date(1, 1, 1)]),
    "lists": ([pl.List(pl.List(pl.Float64))], [[], [None], [[]], [[], []], [[NAN]], [[1.0], [2.0]], [[1.0, 2.0]]]),
    "record": (
        [pl.Struct({"a": pl.Int64, "b": pl.List(pl.String)})],
        [{"a": None, "b": None}, {"a": 0, "b": []}, {"a": 0, "b": [""]}, {"a": 0, "b": [None]}],
    ),
}


def random_versions(rng, keyed, count):
    def value(name):
        return rng.choice([None, *COLUMNS[name][1]])

    def new_row():
        return {"id": rng.randrange(40 if keyed else 2)} | {name: value(name) for name in COLUMNS}

    rows, schema = [], None
    for _ in range(count):
        if schema is None or rng.random() < 0.3:
            names = rng.sample(list(COLUMNS), rng.randint(1, 5))
            schema = {name: rng.choice(COLUMNS[name][0]) for name in names} | {"id": rng.choice([pl.Int32, pl.Int64])}
        rows = [dict(row) for row in rows if rng.random() < 0.85] if rng.random() < 0.9 else []
        for row in rng.sample(rows, len(rows) // 3):
            name = rng.choice([name for name in schema if name != "id"])
            row[name] = value(name)
        rows += [new_row() for _ in range(rng.randrange(12))]
        rows = list({row["id"]: row for row in rows}.values()) if keyed else rows + rows[: rng.randrange(3)]
        rng.shuffle(rows)
        yield pl.DataFrame(
            {name: pl.Series([row[name] for row in rows], dtype=dtype) for name, dtype in schema.items()}
        )


def bag(rows, columns):
    return Counter(repr([row.get(name) for name in columns]) for row in rows)


@pytest.mark.parametrize("seed", range(6))
def test_changes_lead_from_each_version_to_the_next(shared_tc, seed):
    tc, keyed, name = shared_tc, seed % 2 == 0, unique("c")
    source, result = tc.folder / f"{name}-in.parquet", tc.folder / f"{name}-out.parquet"
    publisher = f"""
        from tablecast.conn.dev import *
        @publisher(DataGenSrc([Data({{"n": [0]}})]), ["t"], keys={ ({"t": ["id"]} if keyed else None) })
        def publish(unused):
            return pl.read_parquet({str(source)!r})
    """
    tc.apply({f"{name}/f.py": python_file(publisher, transformer("changes", ["t@CHANGES"]))})
    old = []
    for frame in random_versions(random.Random(seed), keyed, 25):
        frame.write_parquet(source)
        tc.trigger(f"{name}/publish")
        tc("table", "download", f"{name}/changes", "--file", result)
        changes = pl.read_parquet(result)
        assert changes.drop("_op").schema == frame.schema
        columns, new = frame.columns, frame.to_dicts()
        deleted, inserted, updated = (changes.filter(_op=op).to_dicts() for op in "diu")
        came, went = bag(new, columns) - bag(old, columns), bag(old, columns) - bag(new, columns)
        assert bag(inserted + updated, columns) == came
        if keyed:
            old_ids, new_ids = ({row["id"] for row in rows} for rows in (old, new))
            assert {row["id"] for row in inserted} == new_ids - old_ids
            assert bag(deleted, columns) == bag([row for row in old if row["id"] not in new_ids], columns)
        else:
            assert (bag(deleted, columns), updated) == (went, [])
        old = new
