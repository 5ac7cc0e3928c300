"""A cascade of ten hops, and a publish-transform-deliver pipeline, on Tablecast, Dagster and Airflow.

Each is timed from the end of its first step to the end of its last, so that how a run is first launched does not count.
Tabsdata is left out: see docs/performance.md.
"""

import argparse
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from statistics import median

import polars as pl

from bench import peer_servers
from bench.harness import Result, Server, connection_file, report, seconds_between, throwaway_server
from bench.hop import SOURCE, STEP
from bench.peer_pipelines.steps import CHAINS
from bench.wide import wide_rows

HOPS = 10
ORDERS = 100_000
ROUNDS = 3
PEERS = {"Dagster": peer_servers.dagster, "Airflow": peer_servers.airflow}
MODES = {"triggered": "each step triggered by the last", "single": "all steps in one run"}
PUBLISH = """
import tablecast as tc
from tablecast.conn.localfile import LocalFileSrc

@tc.publisher(LocalFileSrc(["orders.csv"]), ["orders"])
def publish(orders: tc.TableFrameSpec):
    return orders

@tc.transformer(["orders"], ["totals"])
def transform(orders):
    return orders.group_by("customer").agg(tc.col("quantity").sum())
"""
DELIVER = """
import tablecast as tc
from tablecast.conn.sqlite import SQLiteDest

@tc.subscriber(SQLiteDest(["totals"], "replace"), ["pipeline/totals"])
def deliver(totals):
    return totals
"""


def check_delivered(folder: Path, quantity: int) -> None:
    with closing(sqlite3.connect(folder / "out.db")) as database:
        if (found := database.execute("SELECT sum(quantity) FROM totals").fetchone()[0]) != quantity:
            raise RuntimeError(f"{folder.name} delivered {found}, not {quantity}")


def own_seconds(server: Server) -> list[float]:
    server.apply(
        {
            "cascade/f.py": SOURCE + "".join(STEP.format(hop, hop + 1) for hop in range(HOPS)),
            "pipeline/f.py": PUBLISH,
            "pipeline/conn.yaml": connection_file("localfile:LocalFileSrc", base_path=server.folder / "shared"),
            "out/f.py": DELIVER,
            "out/conn.yaml": connection_file("sqlite:SQLiteDest", path=server.folder / "out.db"),
        }
    )

    def seconds(publisher: str) -> float:
        runs = server.trigger(publisher)["runs"]
        return seconds_between(runs[0]["ended"], runs[-1]["ended"])

    return [median([seconds(name) for _ in range(16)][1:]) for name in ("cascade/start", "pipeline/publish")]


def peer_seconds(launch: peer_servers.Launch, folder: Path, chain: str, mode: str) -> float:
    first, *_, last = (folder / f"{step}.ended" for step in CHAINS[chain])
    last.unlink(missing_ok=True)
    launch(f"{chain}_{mode}")
    give_up = time.monotonic() + 300
    while not last.exists():
        if time.monotonic() > give_up:
            raise RuntimeError(f"{chain}_{mode} did not end:\n{(folder / 'servers.log').read_text()[-4000:]}")
        time.sleep(0.2)
    time.sleep(1)  # For it to close the run.
    return float(last.read_text()) - float(first.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", nargs="*", choices=list(PEERS), help="all of them, if none is named")
    with throwaway_server() as server:
        (shared := server.folder / "shared").mkdir()
        orders = wide_rows(ORDERS).with_columns(pl.col("customer") % 1000).collect()
        orders.write_csv(shared / "orders.csv")
        quantity = int(orders["quantity"].sum())
        own = own_seconds(server)
        check_delivered(server.folder, quantity)
        results = [Result("Tablecast", f"a hop {own[0] / HOPS * 1000:.1f} ms; the pipeline {own[1] * 1000:.0f} ms")]
        for name in parser.parse_args().peers or PEERS:
            (folder := shared / name.lower()).mkdir()
            with PEERS[name](folder) as launch:
                peer_seconds(launch, folder, "pipeline", "triggered")  # Warms it up.
                for mode, how in MODES.items():
                    hops, rest = (median(peer_seconds(launch, folder, c, mode) for _ in range(ROUNDS)) for c in CHAINS)
                    check_delivered(folder, quantity)
                    measured = f"a hop {hops / HOPS * 1000:,.0f} ms, {hops / own[0]:.0f} x; "
                    measured += f"the pipeline {rest * 1000:,.0f} ms, {rest / own[1]:.0f} x"
                    results.append(Result(f"{name}, {how}", measured, "a hop 100 x", hops >= 100 * own[0]))
    report(results)


if __name__ == "__main__":
    main()
