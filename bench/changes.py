"""Whether the cost follows what changed: a diff, a sync, an append, and a SQL hop."""

import argparse
import subprocess
from pathlib import Path
from statistics import mean, median

from bench import sql_hop
from bench.databases import database_server
from bench.harness import Result, Server, report, run_seconds, seconds_of, throwaway_server
from bench.ingest import duckdb_python

ROUNDS = 3
APPENDS = 48

# Each run's table differs from the last in 0.1% of its rows, all over it: half updated, a quarter each deleted and
# inserted. Only one set of rows is ever off the base, and it takes turns with none.
CHANGING = """
import polars as pl
import tablecast as tc
from tablecast.conn.dev import Data, DataGenSrc
from wide import wide_rows

@tc.publisher(DataGenSrc([Data({{"unused": [0]}})]), ["wide"], keys={{"wide": ["id"]}})
def publish(unused, ctx):
    ctx.set_attr("changed", changed := not ctx.get_attr("changed", True))
    lot = pl.col("id") % 4000
    rows = wide_rows({0} + ({0} // 4000 if changed else 0))
    if not changed:
        return rows
    kept = rows.filter((lot != 7) | (pl.col("id") >= {0}))
    return kept.with_columns(pl.col("quantity") + lot.is_in([1500, 3000]).cast(pl.Int64))
"""
SUBSCRIBERS = """
import tablecast as tc
from tablecast.conn.mysql import MySQLDest

@tc.subscriber(MySQLDest(["synced"], "sync", keys={"synced": ["id"]}), ["rows/wide"], trigger_by=[])
def sync(rows):
    return rows

@tc.subscriber(MySQLDest(["replaced"], "replace"), ["rows/wide"], trigger_by=[])
def replace(rows):
    return rows
"""
APPENDING = """
import tablecast as tc
from wide import wide_rows

@tc.transformer(["wide"], ["wide"])
def append(so_far, ctx):
    first = ctx.get_attr("rows", 0)
    ctx.set_attr("rows", first + (1000 if first else {0}))
    return tc.concat([so_far, wide_rows(ctx.get_attr("rows") - first, first)])
"""
DUCKDB_JOIN = """
import sys, time, duckdb
database = duckdb.connect(config={"autoinstall_known_extensions": False})
database.execute("set enable_progress_bar = false")
differs = " or ".join(
    f"a.{name} is distinct from b.{name}" for name in "id customer quantity status note amount created score".split()
)
start = time.perf_counter()
changed = database.execute(
    f"select coalesce(b.id, a.id) from read_parquet(?) a full join read_parquet(?) b on a.id = b.id where {differs}",
    [sys.argv[1].split(), sys.argv[2].split()],
).fetchall()
print(time.perf_counter() - start, len(changed))
"""


def apply(server: Server, files: dict[str, str]) -> None:
    server.apply(files | {"lib/wide.py": Path(__file__).with_name("wide.py").read_text()})


def measure_diff(rows: int) -> list[Result]:
    python = duckdb_python()
    with throwaway_server() as server:
        apply(server, {"rows/publish.py": CHANGING.format(rows)})
        for _ in range(2):
            server.trigger("rows/publish")
        server.run("server", "stop")  # So that the peak of memory is the diff's.
        files = [" ".join(version["files"]) for version in server.json("table", "versions", "rows/wide", "--files")]

        def join_seconds() -> float:
            seconds, changed = subprocess.check_output([python, "-c", DUCKDB_JOIN, *files], text=True).split()
            diff = server.json("table", "diff", "rows/wide", "--len", 0)
            if not int(changed) == diff["inserted"] + diff["updated"] + diff["deleted"] == rows // 1000:
                raise RuntimeError(f"DuckDB found {changed} changes, and we {diff}")
            return float(seconds)

        def diff_seconds(sample: int) -> float:
            return seconds_of(lambda: server.run("table", "diff", "rows/wide", "--len", sample))

        turns = [(join_seconds(), diff_seconds(5)) for _ in range(ROUNDS)]
        memory = server.peak_memory_mb()
        reader = "import tablecast as tc\n@tc.transformer(['wide@CHANGES'], ['changes'])\ndef read(c): return c\n"
        apply(server, {"rows/read.py": reader})
        server.run("fn", "state", "rows/read", "--cursor", "wide@HEAD^")
        frame = run_seconds(server.trigger("rows/read"), "rows/read")
    join, diff = (median(times) for times in zip(*turns, strict=True))
    return [
        Result(f"0.1% of {rows:,} rows: DuckDB's join on the key", f"{join:.2f} s"),
        Result("table diff", f"{diff:.2f} s, {join / diff:.1f} times as fast", "2 times", join >= 2 * diff),
        Result("A run that reads @CHANGES", f"{frame:.2f} s, {join / frame:.1f} times as fast"),
        Result("table diff: the server's peak memory", f"{memory:.0f} MB", "1,024 MB", memory < 1024),
    ]


def measure_sync(rows: int) -> list[Result]:
    with throwaway_server() as server, database_server("mysql", server.folder) as mysql:
        files = {"rows/publish.py": CHANGING.format(rows), "out/write.py": SUBSCRIBERS}
        apply(server, files | {"out/conn.yaml": mysql.connection()})

        def deliver(function: str) -> float:
            return seconds_of(lambda: server.trigger(f"out/{function}"))

        server.trigger("rows/publish")
        deliver("replace")
        deliver("sync")
        syncs = []
        for _ in range(ROUNDS):
            server.trigger("rows/publish")
            syncs.append(deliver("sync"))
        sync, replace = median(syncs), deliver("replace")
        totals = [mysql(f"select count(*), sum(id * quantity) from {table}") for table in ("synced", "replaced")]
        if totals[0] != totals[1]:
            raise RuntimeError(f"The two tables differ: {totals}")
    return [
        Result(f"0.1% of {rows:,} rows to MySQL: replace", f"{replace:.2f} s"),
        Result("sync", f"{sync:.2f} s, {replace / sync:.0f} times as fast", "20 times", replace >= 20 * sync),
    ]


def measure_append(rows: int) -> list[Result]:
    """Means, so that the appends which also compact count."""
    with throwaway_server() as server:
        apply(server, {"small/append.py": APPENDING.format(10_000), "large/append.py": APPENDING.format(rows)})
        functions = ("small/append", "large/append")
        turns = [[run_seconds(server.trigger(name), name) for name in functions] for _ in range(APPENDS + 1)][1:]
    small, large = (mean(times) for times in zip(*turns, strict=True))
    return [
        Result("Appending 1,000 rows to 10,000", f"{small * 1000:.1f} ms"),
        Result(f"To {rows:,}", f"{large * 1000:.1f} ms, {large / small:.2f} times", "2 times", large <= 2 * small),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000, help="a multiple of 40,000; sync takes a tenth")
    parser.add_argument("--only", choices=["diff", "sync", "append", "sql"])
    options = parser.parse_args()
    parts = {
        "diff": lambda: measure_diff(options.rows),
        "sync": lambda: measure_sync(options.rows // 10),
        "append": lambda: measure_append(options.rows),
        "sql": sql_hop.measure,
    }
    report([result for name, measure in parts.items() if options.only in (None, name) for result in measure()])


if __name__ == "__main__":
    main()
