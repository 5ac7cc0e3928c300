"""Thousands of small frames stack without a wide union, which costs Polars the square of its width."""

import polars as pl
import pytest

from support.python_worker import step
from tablecast.tableframe import col, concat
from tablecast.tableframe._stacking import WIDEST_UNION
from tablecast.worker.annotations import Wants
from tablecast.worker.inputs import Inputs

COUNT = 300
SHAPES = {
    "equal": lambda n: {"n": [n, None], "^.*$": ["a", "b"]},
    "widening": lambda n: {"n": [n if n < 100 else n + 0.5]},
    "alternating": lambda n: {"n": [n, n]} if n % 2 else {"^.*$": ["a"], "n": [n + 0.5]},
    "some empty": lambda n: pl.DataFrame({"n": [n], f"c{n % 3}": [True]}).head(n % 2),
    "decimals": lambda n: pl.DataFrame({"n": [n]}).cast(pl.Decimal(9, n % 3)),
}
QUERIES = [
    lambda t: t,
    lambda t: t.filter(col("n") > 150),
    lambda t: t.filter(col("n") > 150).head(3),
    lambda t: t.head(290).filter(col("n") > 140),
    lambda t: t.head(290).filter(col("n") > 140).head(2),
    lambda t: t.filter(col("n") > 150).select(pl.nth(0)).slice(2, 3),
    lambda t: t.slice(140, 9),
    lambda t: t.head(0),
    lambda t: t.tail(3),
    lambda t: t.select(pl.nth(-1)),
    lambda t: t.select(pl.len()),
    lambda t: t.select("n").join(t.select("n"), on="n", maintain_order="left"),
]


@pytest.mark.parametrize("shape", SHAPES)
def test_many_frames_read_as_their_rows_do(worker, shape):
    tables = [pl.DataFrame(SHAPES[shape](n)) for n in range(COUNT)]
    inputs = Inputs([worker.scan(table) for table in tables])
    whole = inputs.argument("t", Wants.FRAME, list(range(COUNT)))
    expected = concat([concat(tables[n : n + 20], "diagonal_relaxed") for n in range(0, COUNT, 20)], "diagonal_relaxed")
    expected = expected.collect().lazy()
    assert whole.explain().count("SCAN") <= WIDEST_UNION
    assert whole.schema == expected.collect_schema()
    for query in QUERIES:
        for engine in ("streaming", "in-memory"):
            assert query(whole).collect(engine=engine).rows() == query(expected).collect().rows()


@pytest.mark.parametrize("change", ["f", "f.filter(col('n') >= 0)", "f.select(col('n').cast(pl.Int32))"])
def test_a_function_may_change_each_frame_before_it_stacks_them(worker, change):
    body = f"whole = concat([{change} for f in t])\nassert whole.explain().count('SCAN') == 1\nreturn whole.head(99)"
    scans = [worker.scan({"n": [n]}) for n in range(50)]
    assert worker.rows(step(body), scans, [[*range(50), 0]]) == [(n,) for n in [*range(50), 0]]


def test_many_untouched_frames_are_not_written(worker):
    scans, every = [worker.scan({"n": [n]}) for n in range(50)], list(range(50))
    assert worker.parts(step("return t", "t: TableFrameSpec"), scans, [every]) == every
    body = "return concat([concat(t), *(f.select(-col('n')) for f in t)])"
    assert worker.parts(step(body), scans, [every]) == [*every, [(-n,) for n in every]]


def test_a_large_frame_among_many_is_still_streamed(worker):
    scans = [worker.scan({"n": [n], f"c{n % 2}": [n]}) for n in range(50)]
    scans[20] = worker.scan({"n": range(200_000)})
    whole = Inputs(scans).argument("t", Wants.FRAME, list(range(50)))
    assert whole.explain().count("Parquet SCAN") == 1
    assert whole.collect()["n"].to_list() == [*range(20), *range(200_000), *range(21, 50)]


@pytest.mark.parametrize(
    "change, message",
    [
        ("f.select(col('n').map_elements(lambda n: 1 / n, float))", "w/f.py:7: ZeroDivisionError"),
        ("f.select((col('n') * 9).cast(pl.Int8))", "w/f.py:5: InvalidOperationError: conversion from `i64`"),
    ],
)
def test_a_failure_in_one_of_many_frames_fails_the_run(worker, change, message):
    scans = [worker.scan({"n": [n]}) for n in range(50)]
    failure = worker.failure(step(f"return concat([{change} for f in t])"), scans, [list(range(50))])
    assert failure.startswith(message)
