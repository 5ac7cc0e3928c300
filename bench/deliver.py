"""Wide rows into MySQL and PostgreSQL, beside each one's own bulk load from a ready file, and beside other tools."""

import argparse
import os
import platform
import subprocess
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import polars as pl

from bench.databases import create_wide_table, database_server, run_client
from bench.harness import Result, Server, peer_python, report, seconds_of, throwaway_server
from bench.wide import wide_rows
from tests.support.databases import PASSWORD, USER
from tests.support.product import unused_port

ROUNDS = 3
TARGETS = {"mysql": 1.1, "postgres": 1.2}
PEERS = {
    "mysql": ["dlt from Parquet", "Sling", "Polars over SQLAlchemy"],
    "postgres": ["dlt from Parquet", "dlt from CSV", "Sling", "Polars over SQLAlchemy"],
}
# Later releases of Sling are not on PyPI, only a script that downloads them.
PEER_PACKAGES = [
    "dlt[postgres,parquet,sqlalchemy]==1.31.*",
    "adbc-driver-postgresql==1.13.*",
    f"sling-linux-{'arm64' if platform.machine() == 'aarch64' else 'amd64'}==1.4.11",
    f"polars=={pl.__version__}",
    "pandas==3.*",
    "pymysql==1.*",
]

PUBLISHER = """
import polars as pl
import tablecast as tc
from tablecast.conn.dev import Data, DataGenSrc

@tc.publisher(DataGenSrc([Data({{"unused": [0]}})]), ["wide"])
def publish(unused):
    return pl.scan_parquet("{0}")
"""
SUBSCRIBER = """
import tablecast as tc
from tablecast.conn.{0} import {1}Dest

@tc.subscriber({1}Dest(["wide"]), ["rows/wide"], trigger_by=[])
def write(rows):
    return rows
"""


class Contest:
    """Loads of the same rows into one database. Each starts from an empty table, and is checked afterwards."""

    def __init__(self, server: Server, database: Any) -> None:
        self.server, self.database = server, database
        self.rows = pl.scan_parquet(server.folder / "wide.parquet")
        self.totals = self.rows.select(pl.len(), pl.sum("amount")).collect().rows()

    def checked(self, load: Callable[[], float]) -> float:
        create_wide_table(self.database)
        seconds = load()
        if (found := self.database("select count(*), sum(amount) from wide")) != self.totals:
            raise RuntimeError(f"The table holds {found}, not {self.totals}")
        return seconds

    def bulk_statement(self) -> str:
        """Makes the ready file, and returns the statement that loads it."""
        file = self.server.folder / "ready"
        if self.database.system == "mysql":
            self.rows.sink_csv(file, separator="\t", include_header=False)
            return f"load data local infile '{file}' into table wide character set utf8mb4"
        run_client(self.database, f"\\copy wide to '{file}' (format binary)")
        return f"\\copy wide from '{file}' (format binary)"

    def bulk_seconds(self, statement: str) -> float:
        return self.checked(lambda: seconds_of(lambda: run_client(self.database, statement)))

    def own_seconds(self) -> float:
        return self.checked(lambda: seconds_of(lambda: self.server.trigger(f"{self.database.system}/write")))

    def peer_seconds(self, python: Path, tool: str) -> float:
        folder = self.server.folder
        # Sling has no switch for its update check, so all web traffic is sent to a closed port.
        nowhere = f"http://127.0.0.1:{unused_port()}"
        environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "HTTP_PROXY": nowhere, "HTTPS_PROXY": nowhere}
        environment |= {"RUNTIME__DLTHUB_TELEMETRY": "false", "SLING_DISABLE_TELEMETRY": "true"}
        environment |= {"AWS_EC2_METADATA_DISABLED": "true", "SLING_DIRECT_INSERT": "true"}
        address = f"{USER}:{PASSWORD}@127.0.0.1:{self.database.port}/shop"
        command = [python, "-P", Path(__file__).with_name("peer_loads.py"), tool, self.database.system, address, folder]

        def load() -> float:
            if tool.startswith("dlt"):
                self.database("drop table wide")  # It wants a table of its own making.
            done = subprocess.run(list(map(str, command)), env=environment, cwd=folder, capture_output=True, text=True)
            if done.returncode:
                raise RuntimeError(f"{tool} failed:\n{done.stderr}")
            return float(done.stdout.split()[-1])

        return self.checked(load)


def measure(server: Server, database: Any, peers: Path | None) -> list[Result]:
    system, contest = database.system, Contest(server, database)
    subscriber = SUBSCRIBER.format(system, database.prefix)
    server.apply({f"{system}/connection.yaml": database.connection(), f"{system}/write.py": subscriber})
    contest.own_seconds()  # Warms both servers up, and creates the ledger.
    statement = contest.bulk_statement()
    turns = [(contest.bulk_seconds(statement), contest.own_seconds()) for _ in range(ROUNDS)]
    bulk, ours = (median(column) for column in zip(*turns, strict=True))

    def result(what: str, seconds: float, target: str = "", met: bool | None = None) -> Result:
        return Result(f"{database.prefix}: {what}", f"{seconds:.2f} s, {seconds / bulk:.2f} x", target, met)

    results = [result("bulk load of a ready file", bulk)]
    results.append(result("Tablecast", ours, f"{TARGETS[system]} x", ours <= TARGETS[system] * bulk))
    if system == "mysql":
        database("set global local_infile = off")
        results.append(result("Tablecast, local_infile off", contest.own_seconds()))
        database("set global local_infile = on")
    if peers:
        for tool in PEERS[system]:
            seconds = contest.peer_seconds(peers, tool)
            results.append(result(tool, seconds, "slower than Tablecast", seconds > ours))
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--no-peers", action="store_true", help="leave out dlt, Sling and Polars")
    options = parser.parse_args()
    peers = None if options.no_peers else peer_python("delivery", *PEER_PACKAGES)
    results = []
    with throwaway_server() as server:
        wide_rows(options.rows).sink_parquet(server.folder / "wide.parquet")
        wide_rows(options.rows).sink_csv(server.folder / "wide.csv")
        server.apply({"rows/publish.py": PUBLISHER.format(server.folder / "wide.parquet")})
        server.trigger("rows/publish")
        for system in TARGETS:
            with database_server(system, server.folder) as database:
                results += measure(server, database, peers)
    report(results)


if __name__ == "__main__":
    main()
