import sqlite3
from contextlib import closing

import pytest

from support.pipelines import Feed, Gate, history, transformer
from support.product import python_file, run_errors, run_statuses

ON_CHANGE = "trigger_by=AllTablesTrigger(on='change')"


def fingerprints(tc):
    with closing(sqlite3.connect(tc.home / "catalog.db")) as catalog:
        return catalog.execute("SELECT count(sum_of_rows) FROM versions").fetchone()[0]


def test_only_different_rows_or_columns_fire(tc):
    feed = Feed(tc)
    steps = python_file(transformer("f", ["src/t"], options=ON_CHANGE), transformer("after", ["f"]))
    tc.apply(feed.files | {"w/f.py": steps})
    for csv, status in [
        ("n\n1\n1\n2\n", "committed"),
        ("n\n1\n1\n2\n", "skipped"),
        ("n\n2\n1\n1\n", "skipped"),
        ("n\n1\n2\n2\n", "committed"),
        ("m\n1\n2\n2\n", "committed"),
        ("m\n1.0\n2.0\n2.0\n", "committed"),
    ]:
        statuses = run_statuses(feed.publish_csv(csv))
        assert (statuses["w/f"], statuses["w/after"]) == (status, status), csv
    reason = feed.publish_csv("m\n2.0\n2.0\n1.0\n")["runs"][1]["reason"]
    assert reason == "no change: version 7 of src/t has the same rows as version 6"
    assert run_statuses(tc.trigger("w/f"))["w/f"] == "committed"


def test_a_change_that_a_failed_run_missed_still_fires(tc):
    feed, gate = Feed(tc), Gate(tc)
    tc.apply(
        feed.files | {"w/f.py": python_file(transformer("f", ["src/t"], gate.fail_if_shut + "return a", ON_CHANGE))}
    )
    gate.open()
    feed.publish(1)
    gate.shut()
    feed.publish(2, code=8)
    gate.open()
    feed.publish(2)
    assert history(tc, "w/f") == [[(1,)], [(2,)]]


def test_fingerprints_are_computed_only_where_needed(tc):
    feed = Feed(tc)
    tc.apply(feed.files | {"w/f.py": python_file(transformer("f", ["src/t"], options=ON_CHANGE))})
    for rows in ([1], [1], [1, 2]):
        feed.publish(*rows)
    assert fingerprints(tc) == 0
    feed.publish(2, 1)
    assert fingerprints(tc) == 2


def test_keys_must_be_there_unique_and_not_null(tc):
    feed = Feed(tc, options="keys={'t': ['id', 'part']}")
    tc.apply(feed.files)
    for csv, error in [
        ("id,part\n1,a\n1,b\n1,a\n", 'Rows 1 and 3 have the same key, id = 1, part = "a"'),
        ("id,part\n1,a\n2,\n", "Column 'part', row 2: a key cannot be null"),
        ("id,prat\n1,a\n", "There is no key column 'part'. Did you mean 'prat'?"),
    ]:
        assert f"Table 'src/t': {error}" in run_errors(feed.publish_csv(csv, code=8))
    assert tc.versions("src/t") == []
    assert "not an output table" in tc.apply(Feed(tc, options="keys={'u': ['id']}").files, code=1).stderr


@pytest.mark.also_on_s3
def test_changes_are_net_since_the_last_successful_run(tc):
    feed = Feed(tc, options="keys={'t': ['id']}")
    tc.apply(feed.files | {"w/f.py": python_file(transformer("f", ["src/t@CHANGES"], options="trigger_by=[]"))})
    tc.trigger("w/f")
    for batches in (["1,a\n2,b\n3,c"], ["1,x\n9,z", "1,a\n2,B\n4,d"], []):
        for rows in batches:
            feed.publish_csv(f"id,name\n{rows}\n")
        tc.trigger("w/f")
    assert history(tc, "w/f") == [
        [(1, "a", "i"), (2, "b", "i"), (3, "c", "i")],
        [(3, "c", "d"), (2, "B", "u"), (4, "d", "i")],
        [],
    ]
    assert tc.schema("w/f") == {"id": "int64", "name": "string", "_op": "string"}


def test_a_key_whose_type_changes_still_names_the_deleted_rows(tc):
    feed = Feed(tc, options="keys={'t': ['id']}")
    tc.apply(feed.files | {"w/f.py": python_file(transformer("f", ["src/t@CHANGES"]))})
    feed.publish_csv("id\n1\n2\n")
    feed.publish_csv("id\n1\nx\n")
    assert tc.data("w/f") == [("2", "d"), ("x", "i")]
    feed.publish_csv("id\n1\n")
    assert tc.data("w/f") == [("x", "d")]


@pytest.mark.also_on_s3
def test_table_diff_counts_samples_and_lists_schema_changes(tc):
    feed = Feed(tc, options="keys={'t': ['id']}")
    tc.apply(feed.files)
    feed.publish_csv("id,n,gone\n1,1,x\n2,2,x\n3,3,x\n")
    assert tc.json("table", "diff", "src/t")["inserted"] == 3
    feed.publish_csv("id,n,_op\n1,1.0,\n2,2.5,\n4,4.0,new\n5,5.0,new\n")
    diff = tc.json("table", "diff", "src/t", "--len", 1)
    assert (diff["inserted"], diff["updated"], diff["deleted"], diff["keys"]) == (2, 1, 1, ["id"])
    assert diff["schema_changes"] == [
        {"column": "n", "from": "int64", "to": "float64"},
        {"column": "_op", "from": None, "to": "string"},
        {"column": "gone", "from": "string", "to": None},
    ]
    assert [(row["id"], row["_op_"]) for row in diff["sample"]] == [(3, "d"), (2, "u"), (4, "i")]
    backwards = tc("table", "diff", "src/t@HEAD..INITIAL").stdout
    assert "From version 2 to version 1, by id: 1 inserted, 2 updated, 2 deleted" in backwards
    assert tc.json("table", "diff", "src/t", "--from", "HEAD", "--to", "HEAD")["sample"] == []


def test_keys_may_be_all_the_columns_in_another_order(tc):
    feed = Feed(tc, options="keys={'t': ['tag', 'flag', 'id']}")
    tc.apply(feed.files | {"w/f.py": python_file(transformer("f", ["src/t@CHANGES"]))})
    feed.publish_csv("id,flag,tag\n1,true,a\n2,true,a\n")
    feed.publish_csv("id,flag,tag\n2,true,a\n2,true,b\n")
    assert tc.data("w/f") == [(1, True, "a", "d"), (2, True, "b", "i")]
