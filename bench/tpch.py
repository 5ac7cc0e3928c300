"""TPC-H through `tablecast sql`, beside a warm DuckDB on the same Parquet files; then a much-changed table."""

import argparse
import json
import time
from statistics import geometric_mean

import polars as pl

from bench import tpch_data
from bench.harness import Result, Server, report, throwaway_server

ROUNDS = 3
LOOKUP = "select * from lineitem where l_orderkey = 3000001"
SCANS = {
    "one column": "select sum(l_extendedprice) from lineitem",
    "five columns": "select l_returnflag, sum(l_quantity), sum(l_extendedprice * (1 - l_discount)), "
    "max(l_shipdate) from lineitem group by all",
}


def ask(server: Server, query: str) -> tuple[float, str]:
    start = time.perf_counter()
    output = server.run("sql", query, "-o", "json")
    return time.perf_counter() - start, output


def compare(
    server: Server, duckdb: tpch_data.DuckDB, name: str, query: str, rounds: int = ROUNDS
) -> tuple[float, float]:
    """Our best time and DuckDB's, taken in turns."""
    ours, theirs = zip(*((ask(server, query), duckdb.run(query)) for _ in range(rounds)), strict=True)
    tpch_data.check_answer(name, json.loads(ours[0][1]), theirs[0][1])
    return min(seconds for seconds, _ in ours), min(seconds for seconds, _ in theirs)


def beside(ours: float, theirs: float) -> str:
    return f"{1000 * ours:.0f} ms, {ours / theirs:.2f} x DuckDB's {1000 * theirs:.0f} ms"


def measure_queries(server: Server, scale: float) -> list[Result]:
    with tpch_data.duckdb() as duckdb:
        duckdb.read_store(server)
        times = {
            f"Q{n}": compare(server, duckdb, f"Q{n}", query) for n, query in enumerate(tpch_data.queries(scale), 1)
        }
        lookup = compare(server, duckdb, "The lookup", LOOKUP, rounds=10)
    ours, theirs = (geometric_mean(column) for column in zip(*times.values(), strict=True))
    return [
        *(Result(name, beside(*pair), "2 x", pair[0] <= 2 * pair[1]) for name, pair in times.items()),
        Result("Geometric mean", beside(ours, theirs), "1.15 x", ours <= 1.15 * theirs),
        Result("A lookup by l_orderkey", beside(*lookup), "3 x", lookup[0] <= 3 * lookup[1]),
    ]


def measure_changed_table(server: Server, scale: float, changes: int) -> list[Result]:
    """Each change updates five rows and deletes five, anywhere in the table."""
    first = server.json("table", "versions", "tpch/lineitem")[-1]["id"]
    rows = pl.read_parquet(tpch_data.data_folder(scale) / "lineitem.parquet").sample(10 * changes, seed=1, shuffle=True)
    for batch in rows.iter_slices(10):
        changed = batch.with_columns(l_comment=pl.lit("changed"), _op=pl.Series(["u", "d"] * 5))
        changed.write_parquet(server.folder / "data/lineitem.parquet")
        server.trigger("tpch/load_lineitem")
    results = []
    for name, scan in SCANS.items():
        texts = (scan.replace("from lineitem", f'from "lineitem@{first}"'), scan)
        before, after = map(min, zip(*([ask(server, text)[0] for text in texts] for _ in range(8)), strict=True))
        measured = f"{1000 * after:.0f} ms, {after / before:.2f} x the {1000 * before:.0f} ms before"
        results.append(Result(f"A scan of {name} after {changes:,} changes", measured, "1.3 x", after <= 1.3 * before))
    return results


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--changes", type=int, default=1_000)
    arguments = parser.parse_args()
    with throwaway_server() as running:
        tpch_data.load(running, arguments.scale)
        all_results = measure_queries(running, arguments.scale)
        if arguments.changes:
            all_results += measure_changed_table(running, arguments.scale, arguments.changes)
    report(all_results)
