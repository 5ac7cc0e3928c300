"""TPC-H's queries as transformers that follow small changes, beside DuckDB running each in full; then a live mart."""

import argparse
import json
import os
import re
import subprocess
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median, quantiles
from typing import Any

import polars as pl

from bench import capture, tpch_data
from bench.harness import Result, Server, connection_file, peer_python, report, throwaway_server

ORDERS = 25
ROUNDS = 5
# One run changes both tables, as a transaction of the source would.
CHANGE = """
import tablecast as tc
from tablecast.conn.localfile import LocalFileSrc

@tc.publisher(LocalFileSrc(["orders.parquet", "lineitem.parquet"]), ["orders", "lineitem"], keys={keys})
def load_orders(order_files, line_files):
    (orders,), (lines,) = order_files, line_files
    return (tc.apply_changes(orders), tc.apply_changes(lines)) if "_op" in orders.collect_schema() else (orders, lines)
"""


def bytes_in(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.iterdir() if file.is_file()) if folder.exists() else 0


class Shop:
    """A server with TPC-H's tables, and a transformer for each query that runs only when it is asked to."""

    def __init__(self, server: Server, scale: float) -> None:
        self.server = server
        self.queries = {f"q{number}": query for number, query in enumerate(tpch_data.queries(scale), 1)}
        self._folder = tpch_data.data_folder(scale)
        self._unused_keys = pl.read_parquet(self._folder / "orders.parquet")["o_orderkey"].shuffle(seed=1)
        inbox = server.folder / "data"
        inbox.mkdir()
        for table in tpch_data.TABLES:
            (inbox / f"{table}.parquet").write_bytes((self._folder / f"{table}.parquet").read_bytes())
        others = [table for table in tpch_data.TABLES if table not in tpch_data.KEYS]
        files = {f"tpch/{name}.sql": f"-- trigger_by: []\n{query}" for name, query in self.queries.items()}
        files |= {f"tpch/load_{table}.py": tpch_data.publisher(table) for table in others}
        files["tpch/load_orders.py"] = CHANGE.format(keys=tpch_data.KEYS)
        server.apply(files | {"tpch/connection.yaml": connection_file("localfile:LocalFileSrc", base_path=inbox)})
        for table in [*others, "orders"]:
            server.trigger(f"tpch/load_{table}")

    def change(self, orders: int) -> None:
        """Deletes that many orders with their lines, and adds copies of as many others under new keys."""
        gone, copied = self._unused_keys[:orders], self._unused_keys[orders : 2 * orders]
        self._unused_keys = self._unused_keys[2 * orders :]
        for table, (key, *_) in tpch_data.KEYS.items():
            rows = pl.scan_parquet(self._folder / f"{table}.parquet")
            deleted = rows.filter(pl.col(key).is_in(gone.implode())).with_columns(_op=pl.lit("d"))
            added = rows.filter(pl.col(key).is_in(copied.implode())).with_columns(pl.col(key) + 10**8, _op=pl.lit("i"))
            pl.concat([deleted, added]).sink_parquet(self.server.folder / f"data/{table}.parquet")
        self.server.trigger("tpch/load_orders")

    def refresh(self, name: str, *flags: str) -> tuple[float, Any]:
        """The run's time, commit and all, and the run."""
        run = self.server.json("fn", "trigger", f"tpch/{name}", *flags)["runs"][0]
        return sum(run["seconds"].values()), run

    def changing_queries(self) -> list[str]:
        return [name for name, query in self.queries.items() if re.search(r"\b(orders|lineitem)\b", query)]


@dataclass
class Refreshes:
    first_build: float
    first_refresh: float
    seconds: dict[str, float]
    reasons: dict[str, str | None]
    duckdb: dict[str, float]
    bytes_per_refresh: float
    cache_bytes: int


def measure_refreshes(shop: Shop) -> Refreshes:
    store, names = shop.server.home / "store", shop.changing_queries()
    first_build = sum(shop.refresh(name)[0] for name in shop.queries)
    shop.change(ORDERS)
    first_refresh = sum(shop.refresh(name)[0] for name in shop.queries)
    os.sync()
    rounds, stored = [], 0
    for _ in range(ROUNDS):
        shop.change(ORDERS)
        ((newest,),) = shop.server.catalog_rows("select max(key) from files")
        rounds.append({name: shop.refresh(name) for name in shop.queries})
        stored += shop.server.catalog_rows("select total(bytes) from files where key > ? and form < 2", newest)[0][0]
    full = {}
    with tpch_data.duckdb() as duckdb:
        duckdb.read_store(shop.server)
        for name, query in shop.queries.items():
            runs = [duckdb.run(query) for _ in range(2)]
            tpch_data.check_answer(name, shop.server.json("sql", f"from tpch.{name}"), runs[0][1])
            full[name] = min(seconds for seconds, _ in runs)
    return Refreshes(
        first_build,
        first_refresh,
        {name: median(each[name][0] for each in rounds) for name in names},
        {
            name: next((reason for each in rounds if (reason := each[name][1]["refresh_reason"])), None)
            for name in names
        },
        {name: full[name] for name in names},
        stored / ROUNDS / len(names),
        bytes_in(store / "hashes"),
    )


def growing_changes(shop: Shop, name: str) -> Iterator[Result]:
    shop.server.apply({"tpch/twin.sql": f"-- trigger_by: []\n-- refresh: full\n{shop.queries[name]}"})
    for orders in (250, 2_500, 10_000, 25_000, 100_000):
        shop.change(orders)
        shop.refresh("twin")  # The first reader of a version finds its deleted rows, whichever way it runs.
        (seconds, run), (full, _) = shop.refresh(name), shop.refresh("twin")
        measured = f"{1000 * seconds:.0f} ms, {run['refresh']}; {1000 * full:.0f} ms with refresh: full"
        yield Result(f"{name}, {2 * orders:,} orders changed", measured)


def measure_tpch() -> list[Result]:
    with throwaway_server() as server:
        small = measure_refreshes(Shop(server, 0.1))
    with throwaway_server() as server:
        shop = Shop(server, 1)
        large = measure_refreshes(shop)
        growing = list(growing_changes(shop, "q3"))
    ours, theirs, at_small = (geometric_mean(each.values()) for each in (large.seconds, large.duckdb, small.seconds))
    ways = {name: reason or "incremental" for name, reason in large.reasons.items()}
    incremental = sum(reason is None for reason in large.reasons.values())
    return [
        *(
            Result(name, f"{1000 * seconds:.0f} ms; DuckDB {1000 * large.duckdb[name]:.0f} ms; {ways[name]}")
            for name, seconds in large.seconds.items()
        ),
        Result("Incremental", f"{incremental} of {len(large.reasons)}", "17", incremental >= 17),
        Result(
            "A refresh, geometric mean",
            f"{1000 * ours:.1f} ms, {theirs / ours:.1f} x as fast as {1000 * theirs:.0f} ms",
            "5 x",
            theirs >= 5 * ours,
        ),
        Result(
            "Against scale 0.1", f"{ours / at_small:.2f} x {1000 * at_small:.1f} ms", "1.5 x", ours <= 1.5 * at_small
        ),
        Result("Stored by a refresh", f"{large.bytes_per_refresh / 1000:.1f} kB"),
        Result("First build of all 22", f"{large.first_build:.1f} s"),
        Result(
            "First refresh of all, with its indexes",
            f"{large.first_refresh:.1f} s; {large.cache_bytes / 1e6:,.0f} MB of them",
        ),
        *growing,
    ]


def measure_pathway(scale: float = 0.1) -> list[Result]:
    """Its licence, the Business Source License, allows this. It sends telemetry only when it has a key or a server."""
    with throwaway_server() as server:
        ours = measure_refreshes(Shop(server, scale)).seconds
    # It cannot import the newest OpenTelemetry.
    packages = ["pathway==0.33.0", "opentelemetry-sdk==1.37.0", "opentelemetry-exporter-otlp-proto-grpc==1.37.0"]
    command = [peer_python("pathway", *packages), Path(__file__).parent / "peer_pipelines/for_pathway.py"]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PATHWAY_")}
    results = []
    for name in ("q1", "q3", "q6"):
        arguments = [tpch_data.data_folder(scale), name, ORDERS, ROUNDS]
        theirs = json.loads(subprocess.check_output([*command, *map(str, arguments)], env=environment))
        measured = f"{1000 * ours[name]:.1f} ms; Pathway {1000 * theirs['refresh']:.1f} ms"
        results.append(Result(f"{name} at scale {scale}", f"{measured}, after {theirs['first_build']:.0f} s to load"))
    return results


MART = """-- keys: [customer]
select customer, region, count(*) as orders, sum(amount)::decimal(18,2) as amount, sum(quantity)::bigint as quantity
from source.wide join source.customers using (customer)
group by all
"""
MIRROR = (
    capture.PUBLISHER.format(mirror=True)
    .replace('["wide"]', '["wide", "customers"]')
    .replace("rows", "rows, customers")
)
SYNC = capture.SUBSCRIBER.replace('"id"', '"customer"').replace("source/wide", "marts/spend")
# Notes when each delivery commits, and by how much it raised the total.
ARRIVALS = """
create table arrivals (number serial, added bigint);
create function note_arrival() returns trigger language plpgsql as 'begin insert into arrivals (added)
  select (select sum(quantity) from after) - (select sum(quantity) from before); return null; end';
create trigger arrival after update on replica referencing old table as before new table as after
  for each statement execute function note_arrival()
"""


def private_megabytes(pids: Sequence[str]) -> float:
    """Without mapped files, whose pages are the kernel's cache."""
    return sum(int(re.findall(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) for pid in pids) / 1024


def measure_live_mart(rows: int, seconds: int) -> list[Result]:
    with capture.source(rows) as (server, database):
        database(
            "create table customers as select distinct customer, customer % 50 as region from wide",
            "alter table customers add primary key (customer)",
        )
        files = {
            "source/connection.yaml": database.connection("CdcStreamSrc"),
            "source/follow.py": MIRROR,
            "marts/spend.sql": MART,
        }
        server.apply(files | {"replica/connection.yaml": database.connection(), "replica/write.py": SYNC})
        capture.wait_for_plans(server)
        total = "select sum(quantity) from {}"
        database("vacuum (freeze, analyze) replica", "update wide set quantity = quantity + 1 where id < 100")
        expected = database(total.format("wide"))
        capture.wait_until(lambda: database(total.format("replica")) == expected)
        database(ARRIVALS, "checkpoint")
        os.sync()
        sent = capture.write_steadily(database, rows, seconds, value="quantity + 1 + 0 * %s")
        pids = [str(server.pid()), *subprocess.check_output(["pgrep", "-P", str(server.pid())], text=True).split()]
        memory = private_megabytes(pids)
        changes = (sent[-1][0] - capture.FIRST_NUMBER + 1) * capture.CHANGES_PER_TRANSACTION
        capture.wait_until(lambda: database("select sum(added) from arrivals") == [(changes,)])
        arrivals = database(
            "select sum(added) over (order by number), "
            "extract(epoch from pg_xact_commit_timestamp(xmin))::float8 from arrivals order by number"
        )
        if database(total.format("wide")) != database(total.format("replica")):
            raise RuntimeError("The mart differs from its source")
    due = [((number - capture.FIRST_NUMBER + 1) * capture.CHANGES_PER_TRANSACTION, start) for number, start in sent]
    delays = [1_000 * (next(at for added, at in arrivals if (added or 0) >= count) - start) for count, start in due]
    p99 = quantiles(delays, n=100)[-1]
    return [
        Result(
            f"Commit to a synced mart, over {rows:,} rows",
            f"p50 {median(delays):.0f} ms, p99 {p99:.0f} ms",
            "500 ms",
            p99 < 500,
        ),
        Result("The server and its workers then", f"{memory:.0f} MB", "1,000 MB", memory < 1_000),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["tpch", "mart", "pathway"], help="Pathway runs only when asked for")
    parser.add_argument("--rows", type=int, default=10_000_000, help="of the mart's mirror")
    parser.add_argument("--seconds", type=int, default=20, help="of changes to it")
    arguments = parser.parse_args()
    parts: dict[str, Callable[[], list[Result]]] = {
        "tpch": measure_tpch,
        "mart": lambda: measure_live_mart(arguments.rows, arguments.seconds),
        "pathway": measure_pathway,
    }
    report([result for part in ([arguments.only] if arguments.only else ["tpch", "mart"]) for result in parts[part]()])
