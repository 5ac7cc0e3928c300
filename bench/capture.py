"""Change capture on PostgreSQL: the time from a commit to its event and to another database, and catching up."""

import argparse
import json
import os
import random
import re
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from statistics import median, quantiles
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

from bench.databases import create_wide_table, run_client
from bench.harness import Result, Server, report, seconds_of, throwaway_server
from bench.wide import wide_rows
from tests.support.databases import PASSWORD, USER, postgres_server

SMALL_ROWS = 10_000
CHANGES_PER_SECOND = 1_000
CHANGES_PER_TRANSACTION = 10
WARM_UP_SECONDS = 3
FIRST_NUMBER = 1_000  # Above every quantity that a table starts with.
BACKLOG_TRANSACTION = 100
PUBLISHER = """
import tablecast as tc
from tablecast.conn.postgres import PostgresCdcStreamSrc

@tc.stream_publisher(PostgresCdcStreamSrc(["wide"], "bench", "full", mirror={mirror}), ["wide"])
def follow(rows):
    return rows
"""
SUBSCRIBER = """
import tablecast as tc
from tablecast.conn.postgres import PostgresDest

@tc.subscriber(PostgresDest(["replica"], "sync", keys={"replica": ["id"]}), ["source/wide"])
def write(rows):
    return rows
"""
# Notes when each delivery that updates rows commits, and the last change that it holds.
ARRIVALS = """
create table arrivals (last bigint);
create function note_arrival() returns trigger language plpgsql as
  'begin insert into arrivals select max(quantity) from changed having count(*) > 0; return null; end';
create trigger arrival after update on replica referencing new table as changed
  for each statement execute function note_arrival()
"""


def wait_until(condition: Callable[[], object]) -> None:
    give_up = time.monotonic() + 600
    while not condition():
        if time.monotonic() > give_up:
            raise RuntimeError("The stream did not get there")
        time.sleep(0.05)


def wait_for_plans(server: Server) -> None:
    server.trigger("source/follow")
    wait_until(lambda: all(plan["status"] == "succeeded" for plan in server.json("plan", "list", "--limit", 5)))


@contextmanager
def servers() -> Iterator[tuple[Server, Any]]:
    settings = ["--wal-level=logical", "--track-commit-timestamp=on"]
    with throwaway_server() as server, postgres_server(*settings, parent=server.folder) as database:
        yield server, database


@contextmanager
def source(rows: int) -> Iterator[tuple[Server, Any]]:
    with servers() as (server, database):
        file = server.folder / "wide.csv"
        wide_rows(rows).sink_csv(file, include_header=False)
        create_wide_table(database)
        run_client(database, f"\\copy wide from '{file}' (format csv)")
        file.unlink()
        database("alter table wide add primary key (id)", "vacuum (freeze, analyze) wide", "checkpoint")
        yield server, database


def write_steadily(
    database: Any, rows: int, seconds: int, key_type: str = "bigint", value: str = "%s"
) -> list[tuple[int, float]]:
    """Updates random rows. Returns the number that each transaction wrote in `quantity`, and when it was sent."""
    chance, sent = random.Random(1), []
    per_second = CHANGES_PER_SECOND // CHANGES_PER_TRANSACTION
    with closing(database.connect()) as connection:
        start = time.monotonic()
        for turn in range((WARM_UP_SECONDS + seconds) * per_second):
            time.sleep(max(0, start + turn / per_second - time.monotonic()))
            number, ids = FIRST_NUMBER + turn, chance.sample(range(rows), CHANGES_PER_TRANSACTION)
            sent.append((number, time.time()))
            connection.execute(
                f"update wide set quantity = {value} where id = any(%s::bigint[]::{key_type}[])", (number, ids)
            )
    return sent[WARM_UP_SECONDS * per_second :]


def hear(server: Server, last: int) -> dict[int, float]:
    """When the last event of each transaction came, by its number."""
    url = server.json("server", "status")["url"] + "/api/v1/projects/default/topics/changes/stream"
    request = Request(url, headers={"Authorization": f"Bearer {server.run('auth', 'token').strip()}"})
    heard, left = {}, CHANGES_PER_TRANSACTION
    with build_opener(ProxyHandler({})).open(request, timeout=60) as lines:
        while left:
            if numbers := re.findall(rb'"quantity":(\d+)', lines.readline()):
                heard[int(numbers[-1])] = time.time()
                left -= int(numbers[-1]) == last
    return heard


def event_latency(seconds: int) -> Result:
    """Of direct SQL on a dataset's location."""
    with servers() as (server, database), ThreadPoolExecutor() as pool:
        spec = {
            "location": {"type": "postgres", "enableEvents": True, **database.spec()},
            "schemas": {"wide": {"properties": {"quantity": "integer", "status": "string", "note": "string"}}},
            "notifications": {"topic": "changes"},
        }
        server.apply({"shop/dataset.yaml": json.dumps({"kind": "datasetDef", "apiVersion": "1.0", "spec": spec})})
        rows = f"select i, 0, 'new', md5(i::text) from generate_series(0, {SMALL_ROWS - 1}) as i"
        database(f"insert into wide (id, quantity, status, note) {rows}", "vacuum analyze wide")
        server.run("dataset", "capture", "shop")
        transactions = (WARM_UP_SECONDS + seconds) * CHANGES_PER_SECOND // CHANGES_PER_TRANSACTION
        hearing = pool.submit(hear, server, FIRST_NUMBER + transactions - 1)
        sent = write_steadily(database, SMALL_ROWS, seconds, "text")
        heard = hearing.result()
    delays = [1_000 * (heard[number] - start) for number, start in sent]
    p99 = quantiles(delays, n=100)[-1]
    return Result("Commit to event", f"p50 {median(delays):.0f} ms, p99 {p99:.0f} ms", "100 ms", p99 < 100)


def latencies_ms(rows: int, seconds: int) -> tuple[float, float]:
    """The median, and the 99th percentile."""
    with source(rows) as (server, database):
        server.apply(
            {
                "source/connection.yaml": database.connection("CdcStreamSrc"),
                "source/follow.py": PUBLISHER.format(mirror=True),
                "replica/connection.yaml": database.connection(),
                "replica/write.py": SUBSCRIBER,
            }
        )
        wait_for_plans(server)
        database("vacuum (freeze, analyze) replica", "update wide set quantity = 999 where id = 0")
        # The replica's own load is in the same log, and PostgreSQL must decode all of that first.
        wait_until(lambda: database("select quantity from replica where id = 0") == [(999,)])
        database(ARRIVALS, "checkpoint")
        os.sync()
        sent = write_steadily(database, rows, seconds)
        wait_until(lambda: database("select max(last) from arrivals") == [(sent[-1][0],)])
        arrivals = database(
            "select last, extract(epoch from pg_xact_commit_timestamp(xmin))::float8 from arrivals order by 1"
        )
        if database("select sum(quantity) from wide") != database("select sum(quantity) from replica"):
            raise RuntimeError("The replica differs from its source")
    delays = [1_000 * (next(at for last, at in arrivals if last >= number) - start) for number, start in sent]
    return median(delays), quantiles(delays, n=100)[-1]


def latency(rows: int, seconds: int) -> list[Result]:
    small, large = latencies_ms(SMALL_ROWS, seconds), latencies_ms(rows, seconds)
    ratio = large[1] / small[1]
    return [
        event_latency(seconds),
        *(
            Result(f"Commit to destination, {count:,} rows", f"p50 {p50:.0f} ms, p99 {p99:.0f} ms", "500 ms", p99 < 500)
            for count, (p50, p99) in ((SMALL_ROWS, small), (rows, large))
        ),
        Result("The larger table's p99", f"{ratio:.2f} x", "1.5 x", ratio <= 1.5),
    ]


def catch_up(changes: int, mirror: bool) -> Result:
    """Half of the changes are inserts, and half are updates."""
    with source(changes // 2) as (server, database):
        files = {"source/connection.yaml": database.connection("CdcStreamSrc")}
        server.apply(files | {"source/follow.py": PUBLISHER.format(mirror=mirror)})
        wait_for_plans(server)
        server.run("fn", "disable", "source/follow")
        database("select pg_create_logical_replication_slot('baseline', 'pgoutput')")
        step = BACKLOG_TRANSACTION // 2
        database(
            "set synchronous_commit = off",
            f"""do $$ begin for low in 0..{changes // 2 - 1} by {step} loop
                update wide set quantity = quantity + 1 where id >= low and id < low + {step};
                insert into wide select -1 - id, customer, quantity, status, note, amount, created, score
                  from wide where id >= low and id < low + {step};
                commit; end loop; end $$""",
        )
        [(end,)] = database("select pg_current_wal_insert_lsn()::text")
        database("vacuum analyze wide", "checkpoint")
        os.sync()

        command = ["pg_recvlogical", "-d", database.uri(), "-U", USER, "--slot=baseline", "--start", f"--endpos={end}"]
        command += ["-oproto_version=1", "-obinary=true", "-opublication_names=bench", "-f", server.folder / "stream"]
        baseline = seconds_of(lambda: subprocess.run(command, check=True, env=os.environ | {"PGPASSWORD": PASSWORD}))

        def is_done() -> bool:
            counts = [version["rows"] for version in server.json("table", "versions", "source/wide")]
            return bool((counts[-1] if mirror else sum(counts[1:])) == changes)

        start = time.perf_counter()
        server.run("fn", "enable", "source/follow")
        wait_until(is_done)
        ours = time.perf_counter() - start
        memory = server.peak_memory_mb()
    return Result(
        f"Catching up on {changes:,} changes, {'as a mirror' if mirror else 'as changes'}",
        f"{ours:.2f} s, {ours / baseline:.2f} x pg_recvlogical's {baseline:.2f} s; {memory:.0f} MB",
        "1.5 x",
        ours <= 1.5 * baseline,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000, help="of the larger table")
    parser.add_argument("--seconds", type=int, default=15, help="of changes, for each latency")
    parser.add_argument("--changes", type=int, default=1_000_000, help="in the backlog")
    parser.add_argument("--only", choices=["latency", "catch-up"])
    arguments = parser.parse_args()
    results = [] if arguments.only == "catch-up" else latency(arguments.rows, arguments.seconds)
    if arguments.only != "latency":
        results += [catch_up(arguments.changes, mirror) for mirror in (False, True)]
    report(results)
