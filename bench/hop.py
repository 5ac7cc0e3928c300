"""What a hop costs, beside the least that one could; what a command costs; and what an idle server costs."""

import argparse
import http.client
import json
import os
import sqlite3
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from statistics import median
from threading import Event
from urllib.parse import urlsplit

import polars as pl

from bench.harness import Result, Server, report, seconds_of, throwaway_server

HOPS = 40
ROWS = 100
ROUNDS = 15
LISTED_VERSIONS = 100_000

# Every run gives new values, so that no hop can share a file with the one before.
SOURCE = f"""
import tablecast as tc
from tablecast.conn.dev import Data, DataGenSrc

@tc.publisher(DataGenSrc([Data({{"n": range({ROWS}), "name": [f"row {{n}}" for n in range({ROWS})]}})]), ["t0"])
def start(rows, ctx):
    ctx.set_attr("runs", ctx.get_attr("runs", 0) + 1)
    return rows.with_columns(tc.col("n") + 1000 * ctx.get_attr("runs"))
"""
STEP = """
@tc.transformer(["t{0}"], ["t{1}"])
def step{1}(rows):
    return rows.filter(tc.col("n") >= 0).with_columns(tc.col("n") + 1)
"""


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    os.fsync(descriptor)
    os.close(descriptor)


def floor_seconds(parent: Path) -> float:
    """Warm Polars filters the rows Parquet to Parquet, then two fsyncs and one durable SQLite commit."""
    folder = parent / uuid.uuid4().hex
    folder.mkdir()
    pl.DataFrame({"n": range(ROWS), "name": [f"row {n}" for n in range(ROWS)]}).write_parquet(folder / "0")
    with closing(sqlite3.connect(folder / "catalog.db", isolation_level=None)) as catalog:
        catalog.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE versions (n)")
        start = time.perf_counter()
        for hop in range(HOPS):
            target = folder / str(hop + 1)
            pl.scan_parquet(folder / str(hop)).filter(pl.col("n") >= 0).sink_parquet(target)
            sync(target)
            sync(folder)
            catalog.execute("INSERT INTO versions VALUES (?)", (hop,))
        return (time.perf_counter() - start) / HOPS


def hop_seconds(server: Server, publisher: str) -> float:
    """The whole of `tablecast fn trigger`, as its user waits for it, over the runs of its plan."""
    start = time.perf_counter()
    output = server.run("fn", "trigger", publisher, "-o", "json")
    seconds = time.perf_counter() - start
    runs = json.loads(output)["runs"]
    if [run["rows"] for run in runs] != [ROWS] * (HOPS + 1):
        raise RuntimeError(f"The chain did not run whole: {runs}")
    return seconds / len(runs)


def hop_beside_floor(server: Server, publisher: str, what: str, most: float) -> list[Result]:
    """Floor and chain take turns, so that both meet the same disk. The first turn warms them up."""
    turns = [(floor_seconds(server.folder), hop_seconds(server, publisher)) for _ in range(ROUNDS + 1)][1:]
    floor, hop = (median(column) for column in zip(*turns, strict=True))
    return [
        Result("Floor of a hop", f"{floor * 1000:.2f} ms"),
        Result(what, f"{hop * 1000:.2f} ms, {hop / floor:.2f} x floor", f"{most} x", hop <= most * floor),
    ]


def add_long_history(server: Server) -> None:
    """Gives long/t0 its versions by copying the first in the catalog, as that many runs would take minutes."""
    server.apply({"long/long.py": SOURCE})
    server.trigger("long/start")
    server.run("server", "stop")
    with closing(sqlite3.connect(server.home / "catalog.db")) as catalog, catalog:
        catalog.execute(
            """WITH RECURSIVE numbers (n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM numbers WHERE n < ?)
            INSERT INTO versions (id, table_key, number, position, run, created, row_count, parent, key_columns, schema)
            SELECT substr(lower(hex(randomblob(32))), 1, length(id)), table_key, n, position, run, created + n,
                   row_count, key, key_columns, schema
            FROM numbers, (SELECT * FROM versions ORDER BY key DESC LIMIT 1)""",
            (LISTED_VERSIONS,),
        )
    server.run("server", "start")


def keep_listing(server: Server, url: str, stop: Event) -> list[float]:
    """How long each listing took. The reply is not parsed, so that the load is the server's."""
    headers = {"Authorization": f"Bearer {(server.home / 'token').read_text().strip()}"}
    seconds: list[float] = []
    while not stop.is_set():
        start = time.perf_counter()
        with closing(http.client.HTTPConnection(urlsplit(url).netloc)) as connection:
            connection.request("GET", "/api/v1/projects/default/collections/long/tables/t0/versions", headers=headers)
            reply = connection.getresponse().read()
        seconds.append(time.perf_counter() - start)
        if reply.count(b'"number"') != LISTED_VERSIONS:
            raise RuntimeError(f"The listing is not whole: {reply[:200]!r}")
    return seconds


def hop_beside_listing(server: Server, publisher: str) -> list[Result]:
    """Chains with and without the listing take turns. Each turn has several, so that they meet all its stages."""
    add_long_history(server)
    url = server.json("server", "status")["url"]
    hop_seconds(server, publisher)
    quiet: list[float] = []
    busy: list[float] = []
    listings: list[float] = []
    with ThreadPoolExecutor(1) as pool:
        for _ in range(5):
            quiet += [hop_seconds(server, publisher) for _ in range(ROUNDS)]
            stop = Event()
            listing = pool.submit(keep_listing, server, url, stop)
            try:
                busy += [hop_seconds(server, publisher) for _ in range(ROUNDS)]
            finally:
                stop.set()
            listings += listing.result()
    usual, hop = median(quiet), median(busy)
    measured = f"{hop * 1000:.2f} ms, {hop / usual:.2f} x usual"
    return [
        Result(f"Listing {LISTED_VERSIONS:,} versions", f"{median(listings) * 1000:.0f} ms"),
        Result("A hop between those listings", f"{usual * 1000:.2f} ms"),
        Result("A hop while they run in a loop", measured, "1.5 x", hop <= 1.5 * usual),
    ]


def processor_seconds(pid: int) -> float:
    """Of a process's threads and all its descendants."""
    total = 0.0
    for task in Path(f"/proc/{pid}/task").iterdir():
        total += int((task / "schedstat").read_text().split()[0]) / 1e9
        total += sum(processor_seconds(int(child)) for child in (task / "children").read_text().split())
    return total


def idle_share(pid: int, seconds: float = 20) -> float:
    """Over two rounds of upkeep, once two others have packed what was written before."""
    time.sleep(seconds)
    before = processor_seconds(pid)
    time.sleep(seconds)
    return max(processor_seconds(pid) - before, 0) / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--listing", action="store_true", help="also measure a hop while a long history is listed")
    options = parser.parse_args()
    with throwaway_server() as server:
        server.apply({"chain/chain.py": SOURCE + "".join(STEP.format(hop, hop + 1) for hop in range(HOPS))})
        results = hop_beside_floor(server, "chain/start", f"A hop, in a chain of {HOPS}", 1.25)
        call = median(seconds_of(lambda: server.run("table", "list")) for _ in range(50))
        results.append(Result("tablecast table list", f"{call * 1000:.1f} ms", "30 ms", call < 0.03))
        idle = idle_share(server.pid())
        results.append(Result("Idle server and workers", f"{idle:.3%} of a core", "0.1%", idle < 0.001))
        if options.listing:
            results += hop_beside_listing(server, "chain/start")
    report(results)


if __name__ == "__main__":
    main()
