"""A bulk UPSERT beside the location's own bulk load and upsert of the same CSV file into the same table.

./dev bench bulk [--rows N] [embedded] [postgres] [mysql]
"""

import argparse
import csv
import json
import os
import shutil
import sqlite3
import subprocess
import time
import urllib.request
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import polars as pl

from bench.databases import database_server, run_client
from bench.harness import Result, Server, report, seconds_of, throwaway_server
from bench.wide import wide_rows

LOCATIONS = ("embedded", "postgres", "mysql")
_PROPERTIES = {
    "customer": "integer",
    "quantity": "integer",
    "status": "string",
    "note": "string",
    "amount": "decimal(12,2)",
    "placed": "datetime",
    "score": "number",
}
_COLUMNS = ", ".join(["id", *_PROPERTIES])


def _write_rows(folder: Path, rows: int) -> Path:
    """Their ids are in no order."""
    file = folder / "Wide" / "rows.csv"
    file.parent.mkdir(parents=True)
    frame = wide_rows(rows).rename({"created": "placed"}).with_columns(pl.col("id").hash(0).cast(pl.String))
    frame.sink_csv(file, datetime_format="%Y-%m-%d %H:%M:%S%.6f")
    return file


def _upsert(server: Server, folder: Path) -> None:
    url = server.json("server", "status")["url"] + "/data/default/shop/_transactions"
    headers = {"Authorization": "Bearer " + (server.home / "token").read_text().strip()}
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    action = {"operation": "UPSERT", "locationUri": folder.as_uri(), "format": "CSV"}
    body = json.dumps({"actions": [action]}).encode()
    state = json.load(direct.open(urllib.request.Request(url, body, headers | {"Content-Type": "application/json"})))
    while state["status"] == "RUNNING":
        time.sleep(0.05)
        state = json.load(direct.open(urllib.request.Request(f"{url}/{state['id']}", headers=headers)))
    if state["status"] != "SUCCESS":
        raise RuntimeError(state["error"])


def _own_upsert(database: Any, sqlite_file: Path, file: Path) -> None:
    """Into `own`, through a temporary table. SQLite's loader is its shell, or without one a prepared statement."""
    now = "'2026-01-30 12:00:00.000001'"
    staging = f"create temporary table staged as select {_COLUMNS} from own limit 0"
    insert = f"insert into own ({_COLUMNS}, version, created, updated) select {_COLUMNS}, 1, {now}, {now} from staged"
    is_mysql = database is not None and database.system == "mysql"
    changes = ", ".join(f"{name} = {'staged' if is_mysql else 'excluded'}.{name}" for name in _PROPERTIES)
    changes += f", version = own.version + 1, updated = {now}"
    upsert = f"{insert} where true on conflict (id) do update set {changes}"
    if database is None and shutil.which("sqlite3"):
        load = f".import --csv --skip 1 --schema temp '{file}' staged"
        subprocess.run(
            ["sqlite3", "-bail", sqlite_file, "pragma synchronous = full", staging, load, upsert], check=True
        )
    elif database is None:
        with closing(sqlite3.connect(sqlite_file)) as connection, file.open(newline="") as lines:
            connection.execute("pragma synchronous = full")
            connection.execute(staging)
            next(rows := csv.reader(lines))
            connection.executemany(f"insert into staged values (?{', ?' * len(_PROPERTIES)})", rows)
            connection.execute(upsert)
            connection.commit()
    elif is_mysql:
        load = f"load data local infile '{file}' into table staged fields terminated by ',' ignore 1 lines"
        run_client(database, f"{staging}; {load}; {insert} on duplicate key update {changes}")
    else:
        run_client(database, f"{staging}; copy staged from '{file}' (format csv, header); {upsert}")


def _copy_table(server: Server, database: Any, sqlite_file: Path) -> None:
    """Makes `own` with the columns and the key of the dataset's table, and none of its triggers."""
    if database is None:
        with closing(sqlite3.connect(server.json("dataset", "get", "--name", "shop")["location"]["path"])) as source:
            (definition,) = source.execute("select sql from sqlite_schema where name = 'Wide'").fetchone()
        with closing(sqlite3.connect(sqlite_file, autocommit=True)) as copy:
            copy.execute("pragma journal_mode = wal")
            copy.execute(definition.replace("Wide", "own"))
    else:
        database(
            "create table own like Wide"
            if database.system == "mysql"
            else 'create table own (like "Wide" including all)'
        )


def _measure(location: str, rows: int) -> Result:
    with ExitStack() as stack:
        server = stack.enter_context(throwaway_server())
        database = None if location == "embedded" else stack.enter_context(database_server(location, server.folder))
        drop, sqlite_file = server.folder / "drop", server.folder / "own.db"
        half, whole = _write_rows(drop / "half", rows // 2), _write_rows(drop / "whole", rows)
        place = {"type": location, "dataLocations": [str(drop)]} | (database.spec() if database else {})
        spec = {"location": place, "schemas": {"Wide": {"properties": _PROPERTIES}}}
        server.apply({"shop/dataset.yaml": json.dumps({"kind": "datasetDef", "apiVersion": "1.0", "spec": spec})})
        _copy_table(server, database, sqlite_file)

        _upsert(server, drop / "half")
        _own_upsert(database, sqlite_file, half)
        os.sync()
        own = seconds_of(lambda: _own_upsert(database, sqlite_file, whole))
        os.sync()
        ours = seconds_of(lambda: _upsert(server, drop / "whole"))
        measured = f"{ours:.1f} s, {ours / own:.2f} times its own {own:.1f} s; {server.peak_memory_mb():.0f} MB"
    return Result(f"UPSERT of {rows:,} rows, half of them new: {location}", measured, "2 times", ours <= 2 * own)


def bulk_results(locations: Sequence[str] = ("embedded",), rows: int = 1_000_000) -> list[Result]:
    return [_measure(location, rows) for location in locations]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("locations", nargs="*", choices=LOCATIONS)
    arguments = parser.parse_args()
    report(bulk_results(arguments.locations or LOCATIONS, arguments.rows))
