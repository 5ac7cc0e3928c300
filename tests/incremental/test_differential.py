"""Random queries over random histories: each version that a transformer keeps up to date equals a full run's."""

import math
import os
import random
import shutil
from collections import Counter
from decimal import Decimal

import polars as pl

from support.product import Product, connection_file, python_file
from support.random_queries import TABLES, random_query

REFRESHES = int(os.environ.get("TABLECAST_REFRESHES", "1500"))
SEED = int(os.environ.get("TABLECAST_SEED", "1"))
QUERIES, ROUNDS, KEYS = 50, 15, 90
COLUMNS = {"k": pl.Int64, "g": pl.Int64, "s": pl.String, "v": pl.Decimal(18, 2), "x": pl.Float64}
POISON = "poison"
LOAD = python_file("""
    import tablecast as tc
    from tablecast.conn.localfile import LocalFileSrc
    @publisher(LocalFileSrc(["a.parquet", "b.parquet", "c.parquet"]), ["a", "b", "c"], keys={"a": ["k"], "b": ["k"]})
    def load(a, b, c):
        return tc.apply_changes(a[0]), tc.apply_changes(b[0]), c[0]
""")


class Source:
    """`a` and `b` are published as changes by key. `c` is published whole, has no key, and repeats rows."""

    def __init__(self, tc, chance):
        self.tc, self.chance = tc, chance
        self.folder = tc.put("in/a.parquet", "").parent
        self.tables = {"a": {}, "b": {}}
        self.whole = [self.row(chance.randrange(KEYS)) for _ in range(KEYS // 2)] * 2
        self.has_extra_column = False

    def row(self, key):
        pick = self.chance.choice
        floats = [
            None,
            0.0,
            0.1,
            0.1,
            1e300,
            -1e300,
            1e-9,
            self.chance.uniform(-9, 9),
            pick([math.nan, math.inf, 2.5, 2.5]),
        ]
        group = None if self.chance.random() < 0.05 else self.chance.randrange(KEYS // 2)
        return (
            key,
            group,
            pick([None, "a", "b", "B"]),
            pick([None, *(Decimal(n) / 4 for n in range(0, 40, 3))]),
            pick(floats),
        )

    def changes(self, rows):
        changes = []
        for _ in range(self.chance.choice([0, 1, 2, 5])):
            key, kind = self.chance.randrange(KEYS), self.chance.randrange(6)
            if kind == 0 and key in rows:  # Its key changes.
                changes += [("d", rows[key]), ("i", (self.chance.randrange(KEYS), *rows[key][1:]))]
            elif kind == 1 and key in rows:  # Its group is emptied.
                changes += [("d", row) for row in rows.values() if row[1] == rows[key][1]]
            else:
                changes.append(("d" if kind == 2 else "u", self.row(key)))
        return changes

    def publish(self, *, reload=False, poison=False):
        for name, rows in self.tables.items():
            changes = self.changes(rows)
            if reload:
                changes = [("t", (None,) * 5), *(("i", rows.get(key) or self.row(key)) for key in range(KEYS))]
            changes.append(("u", (KEYS, 0, POISON, None, None)) if poison else ("d", self.row(KEYS)))
            for op, row in changes:
                rows.pop(row[0], None)
                rows |= {row[0]: row} if op in "iu" else {}
            frame = pl.DataFrame([(*row, op) for op, row in changes], {**COLUMNS, "_op": pl.String}, orient="row")
            frame.with_columns([pl.lit(1).alias("extra")] * self.has_extra_column).write_parquet(
                self.folder / f"{name}.parquet"
            )
        for _ in range(self.chance.choice([0, 0, 1, 3])):
            self.whole[self.chance.randrange(len(self.whole))] = self.chance.choice(
                [self.row(self.chance.randrange(KEYS)), self.whole[0]]
            )
        pl.DataFrame(self.whole, COLUMNS, orient="row").write_parquet(self.folder / "c.parquet")
        return self.tc.trigger("src/load", 8 if poison else 0)


def files_of(queries):
    files = {}
    for name, query in queries.items():
        files[f"w/{name}.sql"] = query
        files[f"w/{name}_full.sql"] = "-- refresh: full\n" + query
    return files


def differing(tc, names):
    checks = [
        f"select '{name}' as name from ((from w.{name} except all from w.{name}_full) union all (from "
        f"w.{name}_full except all from w.{name}))"
        for name in names
    ]
    return {row["name"] for row in tc.json("sql", " union ".join(checks))}


def follow_one_history(tc, seed, tally):
    chance = random.Random(seed)
    queries = {}
    for number in range(QUERIES):
        # Some read others' results, which are stored as changes with no keys.
        tables = TABLES + [f"w.q{n}" for n in range(min(number, 10))] * (number % 4 == 3)
        queries[f"q{number}"] = random_query(chance, 1 if number < 10 else chance.choice([1, 2, 2, 3]), tables)
    queries["fails"] = (
        f"select g, count(*) as n from src.a where case s when '{POISON}' then error('poisoned') else "
        f"true end group by g"
    )
    source = Source(tc, chance)
    files = {"src/conn.yaml": connection_file("localfile:LocalFileSrc", base_path=source.folder), "src/load.py": LOAD}
    tc.apply(files | files_of(queries))
    tc("collection", "update", "src", "--keep", 1)
    tc("collection", "update", "w", "--keep", 1)
    source.publish(reload=True)
    events = ["kill", "gc", "failure", "columns", "code"]
    events += [None] * (ROUNDS - len(events))
    chance.shuffle(events)
    for event in events:
        if event == "kill":
            tc.kill()
        elif event == "gc":
            tc("server", "gc")
        elif event == "failure":
            source.publish(poison=True)
        elif event == "code":
            queries["q20"] = random_query(chance, 2)
            tc.apply(files_of(queries))
        source.has_extra_column ^= event == "columns"
        plan = source.publish(reload=event == "columns")
        for run in plan["runs"]:
            name = run["function"].removeprefix("w/")
            if name in queries:
                assert "failed" not in (run["refresh_reason"] or ""), (seed, run["refresh_reason"], queries[name])
                tally[run["refresh_reason"] or "incremental"] += 1
        wrong = differing(tc, queries)
        assert not wrong, f"TABLECAST_SEED={seed}, after {event}: {min((queries[name] for name in wrong), key=len)}"


def test_every_version_equals_a_full_run(tmp_path):
    tally = Counter()
    for seed in range(SEED, SEED + math.ceil(REFRESHES / (QUERIES * ROUNDS))):
        tc = Product(tmp_path / str(seed))
        tc.put("home/settings.yaml", "sql_incremental_rows: 0\n")
        try:
            follow_one_history(tc, seed, tally)
        finally:
            tc("server", "stop", code=None)
        shutil.rmtree(tc.folder)
    print(f"\n{tally.total():,} refreshes:", *(f"\n{count:8,} {reason}" for reason, count in tally.most_common()))
    assert tally["incremental"] > 0.75 * tally.total()
