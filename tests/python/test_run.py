"""A run's inputs, results and failures."""

import random
from datetime import date

import polars as pl
import pytest

from support.python_worker import step

REWRITE = step("return t.select(pl.all())")


@pytest.mark.parametrize(
    "expression, parts",
    [
        ("a", [0]),
        ("concat([b, None, concat([a, a])])", [1, 0, 0]),
        ("concat([a, b.select(col('n') * 2), pl.DataFrame({'n': [5]}), b])", [0, [(4,), (5,)], 1]),
        ("concat([a, b], how='diagonal')", [0, 1]),
        ("concat([a, b.rename({'n': 'm'})], how='diagonal')", [[(1, None), (None, 2)]]),
        ("concat([a, b.cast(pl.Float64)], how='vertical_relaxed')", [[(1.0,), (2.0,)]]),
        ("concat([a, b], how='align')", [[(1,), (2,)]]),
        ("concat([a, b]).head(1)", [[(1,)]]),
        ("a.clear()", [[]]),
        ("TableFrame.empty()", []),
        ("a.collect()", [[(1,)]]),
        ("__import__('pandas').DataFrame({'n': [7]})", [[(7,)]]),
        ("a.collect().to_arrow()", [[(1,)]]),
    ],
)
def test_only_new_rows_are_written(worker, expression, parts):
    scans = [worker.scan({"n": [1]}), worker.scan({"n": [2]})]
    assert worker.parts(step(f"return {expression}", "a, b"), scans) == parts


@pytest.mark.parametrize("frame", ["t", "concat([t, t])"])
@pytest.mark.parametrize(
    "change",
    [
        "x.__init__({'n': [9]})",
        "x.__setstate__(pl.LazyFrame({'n': [9]}).serialize())",
        "x = __import__('copy').copy(x).select(n=lit(9))",
        "x = __import__('pickle').loads(__import__('pickle').dumps(x)).select(n=lit(9))",
    ],
)
def test_a_changed_frame_never_passes_for_an_untouched_one(worker, frame, change):
    assert worker.rows(step(f"x = {frame}\n{change}\nreturn x")) == [(9,)]


def test_a_frame_kept_from_an_earlier_run_is_not_taken_for_this_runs_input(worker):
    code = worker.code(step("return globals().setdefault('kept', t)"))
    assert worker.parts(code, [worker.scan({"n": [1]})]) == [0]
    assert worker.parts(code, [worker.scan({"n": [2]})]) == [[(1,)]]


def test_a_scan_with_deleted_keys_is_reused_only_in_first_place(worker):
    scan = worker.scan({"n": [1, 2]}, worker.layer(deleted={"n": [1]}))
    assert worker.parts(step("return concat([t, t])"), [scan]) == [0, [(2,)]]


@pytest.mark.parametrize("seed", range(5))
def test_layers_read_like_a_list_that_is_edited_in_order(worker, seed):
    chance = random.Random(seed)
    schema = {"a": pl.Int64, "b": pl.String, "layer": pl.Int64}

    def some_rows(layer):
        return [
            {"a": chance.choice([None, *range(9)]), "b": chance.choice([None, *"xyz"]), "layer": layer} for _ in "12"
        ]

    model, layers = [], []
    for number in range(40):
        added, deleted = some_rows(number), some_rows(number)
        keys = chance.choice([[], ["a"], ["a", "b"], ["b", "a"]])
        model = [row for row in model if not (keys and any(all(row[k] == d[k] for k in keys) for d in deleted))] + added
        deletions = pl.DataFrame(deleted, schema).select(keys) if keys else None
        layers.append(worker.layer(pl.DataFrame(added, schema), deletions))
    scan = worker.scan(pl.DataFrame(schema=schema), *layers)
    assert worker.rows(REWRITE, [scan]) == [tuple(row.values()) for row in model]


@pytest.mark.parametrize("key", ["*", "^.*$", "added_in"])
def test_a_key_may_have_any_name(worker, key):
    scan = worker.scan({"n": [5, 6], key: [1, 2]}, worker.layer(deleted={key: [1]}))
    ((written,),) = worker.run(step("return t.head(9)"), [scan])["results"]
    assert written.to_dicts() == [{"n": 6, key: 2}]


def test_an_empty_scan_has_its_schema(worker):
    schema = {"d": pl.Decimal(9, 2), "s": pl.Struct({"at": pl.List(pl.Datetime("ns", "UTC"))})}
    ((written,),) = worker.run(REWRITE, [worker.scan(pl.DataFrame(schema=schema))])["results"]
    assert (written.schema, len(written)) == (schema, 0)


@pytest.mark.parametrize(
    "annotation, argument, expected",
    [
        ("", [0, None], "[[1], None]"),
        ("", None, "None"),
        (": TableFrameSpec", [1, None, 0], "[2, 1]"),
        (": TableFrameSpec", [None], "None"),
        (": 'TableFrame'", [], "None"),
        (": TableFramesSpec", 0, "[[1]]"),
        (": TableFramesSpec", None, "[]"),
    ],
)
def test_an_argument_takes_the_shape_of_its_annotation(worker, annotation, argument, expected):
    body = (
        "show = lambda x: None if x is None else [*map(show, x)] if type(x) is list else [*x.collect()['n']]\n"
        "return pl.DataFrame({'shape': [str(show(t))]})"
    )
    scans = [worker.scan({"n": [1]}), worker.scan({"n": [2]})]
    assert worker.rows(step(body, "t" + annotation), scans, [argument]) == [(expected,)]


def test_versions_with_other_schemas_are_concatenated_only_if_no_value_changes(worker):
    code = step("return t", "t: TableFrameSpec")
    later = worker.scan({"m": ["x"], "n": [1.5]})
    assert worker.rows(code, [worker.scan({"n": [1]}), later], [[0, 1]]) == [(1.0, None), (1.5, "x")]
    message = worker.failure(code, [worker.scan({"n": [2**53 + 1]}), later], [[0, 1]])
    assert "column 'n' has Int64 values that Float64 would change" in message
    dates, numbers = worker.scan({"n": [[{"on": date(2026, 1, 1)}]]}), worker.scan({"n": [[{"on": 1}]]})
    assert "column 'n' has List(Struct({'on': Date})) values" in worker.failure(code, [dates, numbers], [[0, 1]])


def test_each_slot_has_its_own_result(worker):
    results = worker.run(step("return None, t, t.head(1), t.tail(1)", outputs=4), results=4)["results"]
    assert results[:2] == [None, [{"scan": 0}]]
    assert [part.rows() for (part,) in results[2:]] == [[(1,)], [(2,)]]


@pytest.mark.parametrize(
    "body, outputs, message",
    [
        ("return t, t", 1, "w/f.py:5: 'f' returned 2 results, but has 1 output table"),
        ("pass", 2, "w/f.py:5: 'f' returned None, but has 2 output tables"),
        ("return t, 7", 2, "w/f.py:5: 'f' returned int as result 2, but a result must be None, a TableFrame or"),
        ("return [t, t]", 2, "w/f.py:5: 'f' returned list, but"),
        ("return pl.DataFrame({'o': [object()]})", 1, "w/f.py:5: Column 'o': a table cannot hold the type Object"),
        ("return t.select('nope')", 1, 'w/f.py:5: ColumnNotFoundError: unable to find column "nope"'),
        ("return t.select(lit('x').cast(int))", 1, "w/f.py:5: InvalidOperationError: conversion from `str`"),
        ("return t.select(col('n').map_elements(lambda n: n / 0, float))", 1, "w/f.py:7: ZeroDivisionError"),
        ("raise SystemExit(0)", 1, "w/f.py:7: The code called sys.exit(0)"),
        ("raise KeyboardInterrupt", 1, "w/f.py:7: KeyboardInterrupt"),
        ("raise ValueError('\\udc80' + 'x' * 10**6)", 1, "w/f.py:7: ValueError: ?xxx"),
        ("return f(t)", 1, "w/f.py:7: RecursionError"),
        ("import pyarrow as pa; pl.from_arrow(pa.array([1], pa.decimal256(50)))", 1, "w/f.py:7: PanicException"),
    ],
)
def test_a_failure_names_the_users_line(worker, body, outputs, message):
    failure = worker.failure(step(body, outputs=outputs), results=outputs)
    assert failure.startswith(message)
    assert len(failure) < 5_000
    assert ".parquet" not in failure


def test_a_traceback_holds_only_the_users_frames(worker):
    files = {
        "w/f.py": step("import rules\ntry: rules.parse()\nexcept ValueError as error: raise KeyError('k') from error"),
        "lib/rules.py": "import json\ndef parse(): json.loads('{')",
    }
    error = worker.run(files)["error"]
    assert error["message"] == "w/f.py:9: KeyError: 'k'"
    assert [line.strip() for line in error["traceback"].splitlines() if line.startswith("  File")] == [
        'File "w/f.py", line 8, in f',
        'File "lib/rules.py", line 2, in parse',
        'File "w/f.py", line 9, in f',
    ]
    assert "def parse(): json.loads('{')" in error["traceback"]
