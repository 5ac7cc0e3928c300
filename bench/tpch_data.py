"""TPC-H's tables and queries, from DuckDB's own generator, and a DuckDB to compare with."""

import json
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bench.harness import Server, connection_file, peer_python

TABLES = ["customer", "lineitem", "nation", "orders", "part", "partsupp", "region", "supplier"]
KEYS = {"lineitem": ["l_orderkey", "l_linenumber"], "orders": ["o_orderkey"]}

_GENERATE = """
import importlib.resources, json, sys, duckdb
database = duckdb.connect(config={"autoinstall_known_extensions": False})
database.execute("set enable_progress_bar = false")
database.load_extension(str(next(importlib.resources.files("duckdb_extension_tpch").rglob("*.duckdb_extension"))))
database.execute(f"call dbgen(sf={sys.argv[1]})")
for (table,) in database.sql("show tables").fetchall():
    database.execute(f"copy {table} to '{table}.parquet'")
json.dump([query for _, query in database.sql("from tpch_queries()").fetchall()], open("queries.json", "w"))
"""
# Answers a query on each line with its time and its rows, spelled as Tablecast's JSON has them.
_ANSWER = """
import json, sys, time, duckdb
database = duckdb.connect(config={"autoinstall_known_extensions": False})
database.execute("set enable_progress_bar = false")
for line in sys.stdin:
    start = time.perf_counter()
    rows = database.execute(json.loads(line)).fetchall()
    print(json.dumps([time.perf_counter() - start, rows], default=str), flush=True)
"""
_PUBLISHER = """
import tablecast as tc
from tablecast.conn.localfile import LocalFileSrc

@tc.publisher(LocalFileSrc(["{table}.parquet"]), ["{table}"], keys={keys})
def load_{table}(files):
    (rows,) = files
    return tc.apply_changes(rows) if "_op" in rows.collect_schema() else rows
"""


def _python() -> Path:
    return peer_python("tpch", "duckdb==1.5.1", "duckdb-extension-tpch==1.5.1")


def data_folder(scale: float) -> Path:
    """A Parquet file for each table. The first use makes them."""
    python = _python()
    folder = python.parent.parent / f"scale-{scale:g}"
    if not (folder / "queries.json").exists():
        folder.mkdir(exist_ok=True)
        subprocess.run([python, "-c", _GENERATE, str(scale)], cwd=folder, check=True)
    return folder


def queries(scale: float) -> list[str]:
    return [query.strip().removesuffix(";") for query in json.loads((data_folder(scale) / "queries.json").read_text())]


def publisher(table: str) -> str:
    return _PUBLISHER.format(table=table, keys={table: KEYS[table]} if table in KEYS else None)


def load(server: Server, scale: float) -> None:
    """Publishes the tables as the collection `tpch`. A later file in `data/` with an `_op` column changes its table."""
    inbox = server.folder / "data"
    inbox.mkdir()
    files = {"tpch/connection.yaml": connection_file("localfile:LocalFileSrc", base_path=inbox)}
    server.apply(files | {f"tpch/load_{table}.py": publisher(table) for table in TABLES})
    for table in TABLES:
        (inbox / f"{table}.parquet").write_bytes((data_folder(scale) / f"{table}.parquet").read_bytes())
        server.trigger(f"tpch/load_{table}")


class DuckDB:
    """One warm process."""

    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self._process = process

    def run(self, query: str) -> tuple[float, list[list[Any]]]:
        """The seconds that it took, and its rows."""
        assert self._process.stdin and self._process.stdout
        print(json.dumps(query), file=self._process.stdin, flush=True)
        seconds, rows = json.loads(self._process.stdout.readline())
        return seconds, rows

    def read_store(self, server: Server, tables: Sequence[str] = TABLES) -> None:
        """Makes each table a view of the Parquet files that the server gives for its newest version."""
        for table in tables:
            files = server.json("table", "versions", f"tpch/{table}@HEAD", "--files")[-1]["files"]
            self.run(f"create or replace view {table} as from read_parquet({files!r})")


@contextmanager
def duckdb() -> Iterator[DuckDB]:
    with subprocess.Popen(
        [_python(), "-c", _ANSWER], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        yield DuckDB(process)


def check_answer(name: str, ours: Sequence[Mapping[str, Any]], theirs: Sequence[Sequence[Any]]) -> None:
    """A sum of integers is text to us, as it is a decimal."""
    if [[str(value) for value in row.values()] for row in ours] != [[str(value) for value in row] for row in theirs]:
        raise RuntimeError(f"{name}: our answer is not DuckDB's")
