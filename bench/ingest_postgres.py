"""PostgreSQL to a table, beside COPY TO a file."""

import argparse
from statistics import median

from bench.databases import create_wide_table, database_server, run_client
from bench.harness import Result, report, seconds_of, throwaway_server
from bench.wide import wide_rows

ROUNDS = 3
MOST_MEMORY_MB = 512
PUBLISHER = """
import tablecast as tc
from tablecast.conn.postgres import PostgresSrc

@tc.publisher(PostgresSrc(["select * from wide"]), ["wide"])
def read(rows):
    return rows
"""


def ingest_postgres(rows: int) -> list[Result]:
    with throwaway_server() as server, database_server("postgres", server.folder) as database:
        file = server.folder / "wide"
        wide_rows(rows).sink_csv(file, include_header=False)
        create_wide_table(database)
        run_client(database, f"\\copy wide from '{file}' (format csv)")
        database("vacuum freeze wide", "checkpoint")
        server.apply({"in/connection.yaml": database.connection("Src"), "in/read.py": PUBLISHER})

        def copy_seconds(form: str) -> float:
            file.unlink()
            return seconds_of(lambda: run_client(database, f"\\copy wide to '{file}' (format {form})"))

        turns = [
            (copy_seconds("text"), copy_seconds("binary"), seconds_of(lambda: server.trigger("in/read")))
            for _ in range(ROUNDS)
        ]
        if [version["rows"] for version in server.json("table", "versions", "in/wide")] != [rows] * ROUNDS:
            raise RuntimeError("Rows are missing from the table")
        memory = server.peak_memory_mb()
    text, binary, ours = (median(column) for column in zip(*turns, strict=True))
    best = min(text, binary)
    return [
        Result(f"PostgreSQL, {rows:,} rows: COPY TO a file", f"{text:.2f} s as text, {binary:.2f} s as binary"),
        Result("PostgreSQL to a table", f"{ours:.2f} s, {ours / best:.2f} x the faster", "1.3 x", ours <= 1.3 * best),
        Result("Server memory", f"{memory:.0f} MB", f"{MOST_MEMORY_MB} MB", memory < MOST_MEMORY_MB),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    report(ingest_postgres(parser.parse_args().rows))
