"""A large CSV file to a table, beside DuckDB's own CSV-to-Parquet; then the same for PostgreSQL."""

import argparse
import os
import subprocess
from pathlib import Path
from statistics import median

from bench.harness import Result, Server, connection_file, peer_python, report, seconds_of, throwaway_server
from bench.ingest_postgres import ingest_postgres
from bench.wide import wide_rows

DUCKDB = "duckdb==1.5.1"
ROUNDS = 3

# Both sides find the layout and the types themselves, but for the decimal, which neither would choose.
PUBLISHER = """
import polars as pl
import tablecast as tc
from tablecast.conn.localfile import LocalFileSrc, SrcFileFormat

options = {"try_parse_dates": True, "schema_overrides": {"amount": pl.Decimal(12, 2)}}

@tc.publisher(LocalFileSrc(["wide.csv"], format_cfg={SrcFileFormat.CSV: options}), ["wide"])
def load(rows: tc.TableFrameSpec):
    return rows
"""
DUCKDB_COPY = """
import time, duckdb
database = duckdb.connect(config={"autoinstall_known_extensions": False})
database.execute("set enable_progress_bar = false")
start = time.perf_counter()
database.execute("copy (from read_csv('wide.csv', types={'amount': 'decimal(12,2)'})) to 'duckdb.parquet'")
print(time.perf_counter() - start)
"""


def duckdb_python() -> Path:
    return peer_python("duckdb", DUCKDB)


def duckdb_seconds(python: Path, folder: Path) -> float:
    """Without starting Python, and without a sync."""
    seconds = float(subprocess.check_output([python, "-c", DUCKDB_COPY], cwd=folder))
    (folder / "duckdb.parquet").unlink()
    return seconds


def measure_csv(server: Server, rows: int) -> list[Result]:
    python, folder, piece = duckdb_python(), server.folder / "data", 500_000
    folder.mkdir()
    with (folder / "wide.csv").open("wb") as file:
        for first in range(0, rows, piece):
            wide_rows(min(piece, rows - first), first).collect().write_csv(file, include_header=first == 0)
        os.fsync(file.fileno())
    server.apply(
        {"csv/conn.yaml": connection_file("localfile:LocalFileSrc", base_path=folder), "csv/load.py": PUBLISHER}
    )
    rounds = [(duckdb_seconds(python, folder), seconds_of(lambda: server.trigger("csv/load"))) for _ in range(ROUNDS)]
    if [version["rows"] for version in server.json("table", "versions", "csv/wide")] != [rows] * ROUNDS:
        raise RuntimeError("The table does not hold every row")

    theirs, ours = (median(times) for times in zip(*rounds, strict=True))
    memory = server.peak_memory_mb()
    return [
        Result(f"CSV, {rows:,} rows: DuckDB to Parquet", f"{theirs:.2f} s"),
        Result("CSV to a table", f"{ours:.2f} s, {ours / theirs:.2f} x", "1.2 x", ours <= 1.2 * theirs),
        Result("Server memory", f"{memory:.0f} MB", "512 MB", memory < 512),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--csv-only", action="store_true")
    arguments = parser.parse_args()
    with throwaway_server() as server:
        results = measure_csv(server, arguments.rows)
    report(results if arguments.csv_only else results + ingest_postgres(arguments.rows))


if __name__ == "__main__":
    main()
