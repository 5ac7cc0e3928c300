"""A server that is left running: what its history costs, whether retention keeps it flat, and what an outage does."""

import argparse
import http.client
import json
import random
import re
import sqlite3
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import linear_regression, mean, median, quantiles
from threading import Event
from typing import Any
from urllib.parse import urlsplit

from bench import capture
from bench.databases import create_wide_table, run_client
from bench.harness import Result, Server, connection_file, report, seconds_of, throwaway_server
from bench.hop import SOURCE, STEP
from bench.wide import wide_rows
from tests.support.databases import postgres_server

ROWS = 100_000
UPDATES_PER_SECOND = 50
MB = 1_000_000
SHOP = {
    "source/follow.py": capture.PUBLISHER.format(mirror=True),
    "mart/large.py": """
import tablecast as tc

@tc.transformer(["source/wide"], ["large"])
def large(rows):
    return rows.filter(tc.col("quantity") >= 30)
""",
    "mart/totals.sql": "select status, count(*) as orders, sum(quantity) as quantity from large group by status",
    "mart/shares.sql": """
select id, status, large.quantity, totals.orders from large join totals using (status) where amount > 990000
""",
    "out/write.py": """
import tablecast as tc
from tablecast.conn.postgres import PostgresDest

@tc.subscriber(PostgresDest(["shares"], "sync", keys={"shares": ["id"]}), ["mart/shares"])
def write(rows):
    return rows
""",
}
COUNTER = """
import polars as pl
import tablecast as tc
from tablecast.conn.dev import Data, DataGenSrc

@tc.publisher(DataGenSrc([Data({{"n": [0]}})]), ["t"])
def count(_, ctx):
    ctx.set_attr("n", n := ctx.get_attr("n", 0) + 1)
    return {rows}
"""


class Api:
    """One connection that stays open, so that starting a command is no part of what is timed."""

    def __init__(self, server: Server) -> None:
        self._connection = http.client.HTTPConnection(urlsplit(server.json("server", "status")["url"]).netloc)
        self._headers = {"Authorization": f"Bearer {(server.home / 'token').read_text().strip()}"}

    def __call__(self, method: str, path: str, body: object = None) -> bytes:
        text = None if body is None else json.dumps(body)
        self._connection.request(method, "/api/v1/projects/default" + path, text, self._headers)
        reply = self._connection.getresponse()
        content = reply.read()
        if reply.status >= 300:
            raise RuntimeError(f"{path}: {content!r}")
        return content

    def trigger(self, collection: str, function: str) -> Any:
        """The plan, once it can go no further."""
        plan = json.loads(self("POST", f"/collections/{collection}/functions/{function}/trigger", {}))
        return json.loads(self("GET", f"/plans/{plan['id']}?wait=60"))


@dataclass(frozen=True)
class Sample:
    minute: float
    disk_mb: float
    files: int
    catalog_mb: float
    memory_mb: float


def sample(server: Server, pid: int, start: float) -> Sample:
    sizes = []
    for file in server.home.rglob("*"):
        with suppress(FileNotFoundError):
            sizes += [file.stat().st_blocks * 512] if file.is_file() else []
    memory = int(re.findall(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024
    catalog = (server.home / "catalog.db").stat().st_size
    return Sample((time.monotonic() - start) / 60, sum(sizes) / MB, len(sizes), catalog / MB, memory / MB)


@contextmanager
def shop(settings: dict[str, object], keep: str = "all") -> Iterator[tuple[Server, Any]]:
    """A mirror, a filter that Python computes in full, a group-by, a join and a sync."""
    with (
        throwaway_server(settings) as server,
        postgres_server("--wal-level=logical", parent=server.folder) as database,
    ):
        file = server.folder / "wide.csv"
        wide_rows(ROWS).sink_csv(file, include_header=False)
        create_wide_table(database)
        run_client(database, f"\\copy wide from '{file}' (format csv)")
        database("alter table wide add primary key (id)", "vacuum (freeze, analyze) wide")
        project = {"kind": "projectDef", "apiVersion": "1.0", "spec": {"keep": keep}}
        connections = {"source/conn.yaml": database.connection("CdcStreamSrc"), "out/conn.yaml": database.connection()}
        server.apply(SHOP | connections | {"tablecast.yaml": json.dumps(project)})
        capture.wait_for_plans(server)
        yield server, database
        capture.wait_for_plans(server)
        wanted = "select sum(quantity) from wide where quantity >= 30 and amount > 990000"
        if database(wanted) != database("select sum(quantity) from shares"):
            raise RuntimeError("The destination differs from its source")


@contextmanager
def steady_updates(database: Any) -> Iterator[None]:
    def update(stop: Event) -> None:
        chance, start, turn = random.Random(1), time.monotonic(), 0
        with closing(database.connect()) as connection:
            while not stop.wait(start + (turn := turn + 1) / UPDATES_PER_SECOND - time.monotonic()):
                change = (chance.randrange(100), chance.randrange(ROWS))
                connection.execute("update wide set quantity = %s where id = %s", change)

    stop = Event()
    with ThreadPoolExecutor(1) as pool:
        updating = pool.submit(update, stop)
        try:
            yield
        finally:
            stop.set()
        updating.result()


def watch(server: Server, database: Any, minutes: float) -> list[Sample]:
    """A sample every few seconds under load, and one more when upkeep has had two rounds after it."""
    pid, start = server.pid(), time.monotonic()
    samples = [sample(server, pid, start)]
    with steady_updates(database):
        while samples[-1].minute < minutes:
            time.sleep(3)
            samples.append(sample(server, pid, start))
    time.sleep(25)
    return [*samples, sample(server, pid, start)]


def history(minutes: float) -> list[Result]:
    with shop({}) as (server, database):
        first, *_, last = samples = watch(server, database, minutes)
        ((plans,),) = server.catalog_rows("select count(*) from plans")
    growth, files = (last.disk_mb - first.disk_mb) / minutes, (last.files - first.files) / minutes
    return [
        Result("Plans", f"{plans / minutes:,.0f} a minute"),
        Result("All history kept", f"{growth:.1f} MB a minute", "15 MB", growth < 15),
        Result("  of that, the catalog", f"{(last.catalog_mb - first.catalog_mb) / minutes:.1f} MB a minute"),
        Result("  files", f"{files:.1f} a minute", "20", files < 20),
        Result("  largest, before packing", f"{max(each.disk_mb for each in samples):,.0f} MB"),
    ]


def retention(minutes: float) -> list[Result]:
    with shop({}, keep="2m") as (server, database):
        late = [each for each in watch(server, database, minutes)[:-1] if each.minute >= minutes / 2]
    results = []
    for name, field in (("disk", "disk_mb"), ("catalog", "catalog_mb"), ("memory", "memory_mb")):
        values = [getattr(each, field) for each in late]
        drift = linear_regression([each.minute for each in late], values).slope * minutes / 2 / mean(values)
        measured = f"{mean(values):,.1f} MB, {drift:+.0%} over the second half"
        results.append(Result(f"With keep: 2m, {name}", measured, "+10%", drift <= 0.1))
    return results


def hop_p99_ms(settings: dict[str, object], seconds: float) -> float:
    """Of a chain of small functions beside the shop."""
    with shop(settings, keep="30s") as (server, database), steady_updates(database):
        server.apply({"chain/chain.py": SOURCE + "".join(STEP.format(hop, hop + 1) for hop in range(10))})
        api, end, hops = Api(server), time.monotonic() + seconds, []
        api.trigger("chain", "start")
        while time.monotonic() < end:
            hops += [sum(run["seconds"].values()) for run in api.trigger("chain", "start")["runs"][1:]]
            time.sleep(0.2)
    return 1_000 * float(quantiles(hops, n=100)[-1])


def hops(minutes: float) -> list[Result]:
    seconds = min(minutes * 60, 90)
    without, usual = hop_p99_ms({"upkeep_seconds": 0}, seconds), hop_p99_ms({}, seconds)
    measured = f"{usual:.1f} ms against {without:.1f} ms, {usual / without:.2f} x"
    return [Result("A hop's p99 with upkeep", measured, "1.5 x", usual <= 1.5 * without)]


def old_versions(_minutes: float) -> list[Result]:
    rows = f"""pl.int_range({ROWS}, eager=True).alias("id").to_frame().with_columns(
        text=pl.col("id").hash(1).cast(pl.String), mark=(pl.col("id") % 10_000 < n) * pl.col("id"))"""
    with throwaway_server() as server:
        server.apply({"src/count.py": COUNTER.format(rows=rows)})
        api = Api(server)
        for _ in range(1_000):
            api.trigger("src", "count")

        def read_seconds(version: str) -> float:
            server.run("server", "gc")  # It also drops what earlier reads unpacked.
            query = f'select sum(id), sum(length(text)), sum(mark) from "src/t@{version}"'
            return seconds_of(lambda: server.run("sql", query))

        ((links,),) = server.catalog_rows("select max(chain_links) from files")
        turns = [(read_seconds("HEAD"), read_seconds("INITIAL")) for _ in range(8)][1:]
        size = server.json("server", "status")["storage"]["tables"][0]["bytes"]
    newest, oldest = (median(column) for column in zip(*turns, strict=True))
    measured = f"{oldest * 1_000:.0f} ms against {newest * 1_000:.0f} ms, {oldest / newest:.1f} x"
    return [
        Result("1,000 versions", f"{size / MB:.1f} MB, in chains of up to {links}"),
        Result("Reading the oldest", measured, "5 x", oldest <= 5 * newest),
    ]


def outage(commits: int) -> list[Result]:
    """A sibling's delay is from the opening of each plan to its delivery."""
    subscriber = """
import tablecast as tc
from tablecast.conn.{0} import *

@tc.subscriber({1}Dest(["log"]), ["src/t@NEW"])
def write(rows: tc.TableFrameSpec):
    return rows
"""
    with throwaway_server() as server, postgres_server(parent=server.folder) as database:
        server.apply(
            {
                "src/count.py": COUNTER.format(rows='pl.DataFrame({"n": [n]})'),
                "down/conn.yaml": database.connection(),
                "down/write.py": subscriber.format("postgres", "Postgres"),
                "up/conn.yaml": connection_file("sqlite:SQLiteDest", path=server.folder / "out.db"),
                "up/write.py": subscriber.format("sqlite", "SQLite"),
            }
        )
        api = Api(server)

        def commit(count: int) -> float:
            with closing(sqlite3.connect(f"file:{server.home}/catalog.db?mode=ro", uri=True)) as catalog:
                delays = []
                for _ in range(count):
                    plan = json.loads(api("POST", "/collections/src/functions/count/trigger", {}))["id"]
                    query = """select r.ended - p.opened from plans p join runs r on r.plan = p.key
                        join functions f on f.key = r.function join collections c on c.key = f.collection
                        where p.id = ? and c.name = 'up' and r.closed"""
                    while not (delay := catalog.execute(query, (plan,)).fetchall()):
                        time.sleep(0.001)
                    delays.append(delay[0][0] / 1_000)
                return float(median(delays[-500:]))

        usual = commit(600)
        capture.wait_until(lambda: database("select count(*) from log") == [(600,)])
        database.crash()
        early, late = commit(1_000), commit(commits - 1_000)
        database.start()
        wanted = [(commits + 600, commits + 600)]
        catching_up = seconds_of(
            lambda: capture.wait_until(lambda: database("select max(n) from log") == [(commits + 600,)])
        )
        is_exact = database("select count(*), count(distinct n) from log") == wanted
    return [
        Result("A sibling's delay", f"{usual:.1f} ms"),
        Result("  1,000 commits into an outage", f"{early:.1f} ms"),
        Result(f"  {commits:,} commits into it", f"{late:.1f} ms", "no more", late <= 1.1 * max(usual, early)),
        Result("Catching up by itself", f"{catching_up:.0f} s", "each row once", is_exact),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="history, retention, hops, old_versions or outage; by default all")
    parser.add_argument("--minutes", type=float, default=20, help="of the load, for history and again for retention")
    parser.add_argument("--commits", type=int, default=50_000, help="during the outage")
    options = parser.parse_args()
    parts: dict[str, Callable[[float], list[Result]]] = {
        part.__name__: part for part in (history, retention, hops, old_versions)
    }
    parts["outage"] = lambda _: outage(options.commits)
    if unknown := set(options.parts) - parts.keys():
        parser.error(f"There is no part {unknown.pop()}")
    report([result for name in options.parts or parts for result in parts[name](options.minutes)])


if __name__ == "__main__":
    main()
