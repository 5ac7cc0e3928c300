"""History is stored as differences, and every version reads back with the same rows in the same order."""

import random
import sqlite3
from contextlib import closing

import pytest

from support.mixed_load import COUNTER
from support.pipelines import transformer
from support.product import python_file, wait_until
from support.storage import Client, catalog_value, stored_bytes

# Each run changes, drops and adds a few rows.
WHOLE = """
    @transformer(["t"], ["big"])
    def big(t):
        n = t.extract_one()["n"]
        ids = pl.int_range(n, {rows} + 2 * n, eager=True).alias("id").to_frame()
        rows = ids.with_columns(text=col("id").hash(1).cast(pl.String), mark=(col("id") % 5_000 == n) * n)
        return {order}
"""


def define(tc, rows=30_000, order="rows", settings="upkeep_seconds: 0\n"):
    tc.put(tc.home / "settings.yaml", settings)
    tc.apply({"src/f.py": python_file(COUNTER, WHOLE.format(rows=rows, order=order))})
    return Client(tc)


@pytest.mark.also_on_s3
@pytest.mark.parametrize(
    ("order", "most"), [("rows", 2), ("rows.sample(fraction=1, shuffle=True, seed=n)", 6)], ids=["ordered", "shuffled"]
)
def test_a_table_that_is_recomputed_costs_what_changed(tc, order, most):
    client = define(tc, order=order)
    client.trigger("src/count")
    one = stored_bytes(tc)
    client.trigger("src/count", times=19)
    before = client.history("src/big")

    tc("server", "gc")
    assert stored_bytes(tc) < most * one
    assert client.history("src/big") == before
    tc.kill()
    assert Client(tc).history("src/big") == before
    tc("server", "verify")


def test_upkeep_packs_by_itself(tc):
    client = define(tc, settings="upkeep_seconds: 1\n")
    client.trigger("src/count", times=10)
    # The newest change stays whole for a while.
    wait_until(lambda: len(list(tc.home.glob("store/*.parquet"))) == 2)
    assert tc.json("sql", 'select max(mark) as mark from "src/big@INITIAL~2"') == [{"mark": 3}]


def test_a_long_chain_has_whole_files_along_it(tc):
    client = define(tc, rows=12_000, order="rows.sample(fraction=1, shuffle=True, seed=n)")
    for _ in range(12):
        client.trigger("src/count")
        tc("server", "gc")
    assert catalog_value(tc, "select max(chain_links) from files") == 3
    assert 1 < catalog_value(tc, "select count(*) from files where form = 0 and row_count >= 12000") < 6


TYPED = """
    from datetime import date, datetime, time, timedelta, timezone
    from decimal import Decimal
    import random

    def row(key):
        chance = random.Random(key)
        values = {
            "flag": chance.random() < 0.5, "small": chance.randrange(100), "real": chance.choice([-0.0, 0.0, 1.5]),
            "text": "é" * chance.randrange(5), "bytes": chance.randbytes(40), "day": date(2026, 1, 1 + key % 28),
            "price": Decimal(key) / 100, "clock": time(key % 24), "span": timedelta(seconds=key),
            "at": datetime(2026, 1, 1, tzinfo=timezone.utc) + timedelta(microseconds=key),
            "list": [key, None][: key % 3], "pair": {"a": key, "b": ["x"] * (key % 2)}, "nothing": None,
        }
        return {name: None if chance.random() < 0.1 else value for name, value in values.items()}

    SCHEMA = pl.DataFrame([row(key) for key in range(200)]).cast({"price": pl.Decimal(12, 2), "small": pl.Int8}).schema

    @transformer(["t"], ["typed"])
    def typed(t):
        n = t.extract_one()["n"]
        chance = random.Random(n)
        keys = [key for key in range(300) if chance.random() < 0.95] + [7] * n + [1_000 + n]
        keys[:20] = chance.sample(keys[:20], 20)
        rows = pl.DataFrame([row(key) for key in keys[: 0 if n == 4 else None]], schema=SCHEMA)
        return rows.drop("flag") if n in (7, 8) else rows
"""


def test_every_type_survives_with_repeated_rows_an_empty_version_and_other_columns(tc):
    tc.apply({"src/f.py": python_file(COUNTER, TYPED)})
    client = Client(tc)
    client.trigger("src/count", times=11)
    before = client.history("src/typed")
    tc("server", "gc")
    assert catalog_value(tc, "select count(distinct file) from file_sources where ordinal = 1") >= 4
    assert client.history("src/typed") == before


RANDOM = """
    import random
    import tablecast as tc

    @transformer(["t", "own@HEAD~3"], ["own"], keys={"own": ["id"]}, trigger_by=["t"])
    def own(t, earlier):
        n = t.extract_one()["n"]
        chance = random.Random(SEED * 1_000 + n)
        rows = lambda ids: pl.DataFrame({"id": ids, "v": [f"{i % 50} {chance.random() < 0.02}" for i in ids]})
        match chance.choice(["append", "append", "upsert", "upsert", "delete", "whole", "back", "same"]):
            case "append":
                return tc.append(rows(list(range(10_000 * n, 10_000 * n + chance.choice([1, 3_000])))))
            case "upsert":
                return tc.upsert(rows(chance.sample(range(4_000), chance.choice([2, 500]))))
            case "delete":
                return tc.apply_changes(rows(chance.sample(range(4_000), 30)).with_columns(_op=lit("d")))
            case "back" if earlier is not None:
                return earlier
        return rows(list(range(4_000)))

    @transformer(["own"], ["copy"])
    def copy(own):
        return own
"""


@pytest.mark.parametrize(("seed", "inline_kb"), [(1, 64), (2, 4), (3, 0)])
def test_random_histories_read_the_same_whenever_they_are_packed_or_expired(tc, seed, inline_kb):
    tc.put(tc.home / "settings.yaml", f"upkeep_seconds: 0\ninline_kb: {inline_kb}\n")
    tc.apply({"src/f.py": python_file(COUNTER, f"SEED = {seed}", RANDOM)})
    client, chance, expected = Client(tc), random.Random(seed), {}
    for number in range(1, 61):
        client.trigger("src/count")
        expected[number] = client.rows("src/own@HEAD")
        if number == 40:
            tc("table", "update", "src/own", "--keep", 12)
        if chance.random() < 0.25:
            tc("server", "gc")
    tc("server", "gc")
    assert client.history("src/copy") == expected
    tc("table", "update", "src/copy", "--keep", 1)
    tc("server", "gc")
    assert client.history("src/own") == {number: expected[number] for number in range(49, 61)}
    tc("server", "verify")

    tc("collection", "delete", "--name", "src", "--confirm", "delete")
    tc("server", "gc")
    assert catalog_value(tc, "select count(*) from files") == 0
    assert list(tc.home.glob("store/*.*")) == []


def test_small_commits_make_no_files_and_end_in_one_pack(tc):
    tc.apply({"src/f.py": python_file(COUNTER)})
    client = Client(tc)
    for _ in range(3):
        client.trigger("src/count", times=20)
        assert list(tc.home.glob("store/*.parquet")) == []
        tc("server", "gc")
    assert catalog_value(tc, "select count(*) from files where form = 1") == 2
    assert tc.json("sql", 'select list(n) as n from "src/t@INITIAL..HEAD"') == [{"n": list(range(1, 61))}]


def test_functions_read_packed_versions(tc):
    client = define(tc)
    client.trigger("src/count", times=5)
    tc("server", "gc")
    marks = "return concat(a).select(col('mark').sum())"
    python = transformer("marks", ["big@NEW"], marks), transformer("first", ["big@INITIAL"], "return a")
    tc.apply({"src/g.py": python_file(*python), "src/total.sql": 'select sum(mark)::int as n from "big@INITIAL..HEAD"'})
    for function in ("marks", "first", "total"):
        tc.trigger(f"src/{function}")
    assert tc.data("src/marks") == tc.data("src/total") == [(7 * 15,)]
    assert tc.json("table", "diff", "src/big", "--from", "INITIAL", "--to", "INITIAL~1")["inserted"] == 2 + 6 + 6

    # Its one file is a packed one, which outlives its table.
    expected = client.rows("src/big@INITIAL")
    for function in ("marks", "first", "total"):
        tc("fn", "delete", f"src/{function}", "--confirm", "delete")
    tc("table", "update", "src/big", "--keep", 1)
    tc("server", "gc")
    assert client.rows("src/first@HEAD") == expected


@pytest.mark.also_on_s3
def test_listed_files_are_plain_and_stay_while_they_are_packed(tc):
    client = define(tc)
    client.trigger("src/count", times=2)
    tc("server", "gc")
    expected = client.history("src/big")
    packed, newest = (version["files"] for version in tc.json("table", "versions", "src/big", "--files"))
    read = client.rows_of_files
    assert [read(packed), read(newest)] == [expected[1], expected[2]]

    client.trigger("src/count")
    tc("server", "gc")
    assert read(newest) == expected[2]


@pytest.mark.parametrize("form", [1, 2], ids=["inlined", "packed"])
def test_damage_inside_the_catalog_is_found(tc, form):
    client = define(tc)
    client.trigger("src/count", times=2)
    tc("server", "gc")
    tc("server", "stop")
    with closing(sqlite3.connect(tc.home / "catalog.db")) as catalog, catalog:
        wanted = "select key, c.bytes from files join file_contents c on file = key where form = ? order by key"
        key, content = catalog.execute(wanted, (form,)).fetchone()
        damaged = content[:-6] + bytes([content[-6] ^ 1]) + content[-5:]
        catalog.execute("update file_contents set bytes = ? where file = ?", (damaged, key))

    ((damage),) = tc.json("server", "verify", code=1)["damaged"]
    (version,) = damage["versions"]
    assert "damaged" in tc("table", "data", f"{version['table']}@{version['version']}", code=1).stderr
    assert "damaged" in tc("server", "backup", tc.folder / "backup", code=None).stderr


def test_verify_names_the_versions_that_rest_on_a_lost_file(tc):
    client = define(tc)
    client.trigger("src/count", times=3)
    tc("server", "gc")
    (whole,) = tc.home.glob("store/*.parquet")
    whole.unlink()
    (damage,) = tc.json("server", "verify", code=1)["damaged"]
    assert [version["number"] for version in damage["versions"]] == [3, 2, 1]
    # A new version is not held up, and nor is upkeep.
    client.trigger("src/count")
    tc("server", "gc")
    assert tc.json("sql", 'select max(mark) as mark from "src/big"') == [{"mark": 4}]


def test_appending_to_a_version_with_deletions_is_compacted(tc):
    body = """
import tablecast as tc
rows = a.with_columns(v=col("n"))
return tc.upsert(rows.with_columns(n=lit(1, pl.Int64))) if a.extract_one()["n"] < 3 else tc.append(rows)"""
    tc.apply({"src/f.py": python_file(COUNTER, transformer("log", ["t"], body, "keys={'log': ['n']}"))})
    Client(tc).trigger("src/count", times=80)
    chain = """with recursive chain (key) as (
                 select max(key) from versions union select parent from versions join chain using (key))
               select count(*) from version_files where version in chain"""
    assert catalog_value(tc, chain) < 20
    assert len(tc.data("src/log")) == 79
