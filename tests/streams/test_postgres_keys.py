"""A DEFERRABLE key, which two rows may hold for a moment."""

import os
import random

import pytest

from support.streams import OP

SEED = int(os.environ.get("TABLECAST_SEED", "1"))
TABLE = "create table {t} (id int primary key deferrable initially deferred, v text, n int)"
LARGE = "(select string_agg(md5(n::text), '') from generate_series(1, 500) n)"


@pytest.fixture
def capture(postgres_capture):
    return postgres_capture


def test_shifted_keys_are_deleted_before_they_are_inserted(capture):
    capture.sql(TABLE, "insert into {t} values (1, 'a'), (2, 'b')")
    capture.start()
    capture.sql("update {t} set id = id + 1", "update {t} set v = 'c' where id = 3")
    assert [(row[OP], row["id"], row["v"]) for row in capture.changes(7)[2:]] == [
        ("d", 1, "a"),
        ("d", 2, "b"),
        ("i", 2, "a"),
        ("i", 3, "b"),
        ("u", 3, "c"),
    ]


@pytest.mark.parametrize("mirror", [False, True])
def test_any_transaction_merges_to_the_sources_rows(capture, mirror):
    print(f"TABLECAST_SEED={SEED}")
    chance = random.Random(SEED)
    capture.sql(TABLE, f"insert into {{t}} select n, {LARGE}, n from generate_series(0, 7) n")
    capture.start(mirror=mirror)

    def statement():
        a, b = chance.randrange(8), chance.randrange(8)
        one = f"ctid = (select ctid from {{t}} where id = {a} order by ctid {chance.choice(['asc', 'desc'])} limit 1)"
        return chance.choice(
            [
                f"update {{t}} set id = (id + {a}) % 8",
                f"update {{t}} set id = {b} where {one}",
                f"update {{t}} set n = {b} where {one}",
                f"insert into {{t}} values ({a}, 'new', {b}), ({b}, {LARGE}, {a})",
                f"delete from {{t}} where {one}",
            ]
        )

    for _ in range(4):
        for _ in range(5):
            twin = f"delete from {{t}} a using {{t}} b where a.id = b.id and a.ctid {chance.choice('<>')} b.ctid"
            capture.sql("begin", *(statement() for _ in range(6)), twin, "commit")
        capture.wait_until_copied()
    capture.sql(
        "begin",
        "insert into {t} values (20)",
        "set constraints all immediate",
        "truncate {t}",
        "insert into {t} values (21)",
        "commit",
    )
    capture.wait_until_copied()
    assert capture.snapshots() == 1


def test_a_transaction_too_large_to_reorder_gives_a_snapshot(capture):
    capture.sql(TABLE)
    capture.start(body="return t.with_columns(col('v').str.len_bytes())")
    capture.sql("insert into {t} select n, repeat('x', 1000000) from generate_series(1, 70) n")
    capture.wait_until_copied(columns="id, length(v) as v")
    assert capture.ops(0)[0] == ("t", None)
