"""Past one machine: a hop on Ray, a group-by larger than a worker's memory, and the limits of the one server."""

import argparse
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from bench.cluster import PeakMemory, minio_and_cluster, server_on_bucket
from bench.harness import Result, Server, report, run_seconds, seconds_of, throwaway_server
from bench.hop import HOPS, SOURCE, STEP, hop_seconds
from tablecast import Client

MEMORY_MB = 512
ROW_BYTES = 32
GROUPS = 1000
CALLERS = 8

GROUP_BY = """
import numpy as np
import tablecast as tc
from tablecast.conn.dev import Data, DataGenSrc

@tc.publisher(DataGenSrc([Data({{"n": [1]}})]), ["seed"])
def seed(rows):
    return rows

def widen(batch):
    ids = batch["id"]
    noise = np.random.default_rng(int(ids[0]))
    return {{"id": ids, "key": ids % {groups}, "a": noise.random(len(ids)), "b": noise.random(len(ids))}}

@tc.transformer(["seed"], ["large"], engine="ray")
def generate(_):
    import ray.data
    return ray.data.range({rows}, override_num_blocks={blocks}).map_batches(widen, batch_size=None)

@tc.transformer(["large"], ["by_ray"], trigger_by=[], engine="ray")
def by_ray(large):
    return large.groupby("key", num_partitions=2).sum(["id", "a", "b"])

@tc.transformer(["large"], ["by_polars"], trigger_by=[])
def by_polars(large):
    return large.group_by("key").agg(tc.col("id").sum().alias("sum(id)"), tc.col("a").sum(), tc.col("b").sum())
"""
COPY = """
@tc.transformer(["t0"], {tables!r}, trigger_by=[])
def copy{number}(rows):
    return (rows,) * {count}
"""


def hops(share: float) -> list[Result]:
    """The three take turns, so that all meet the same disk. The first turn warms them up."""
    with (
        throwaway_server() as local,
        minio_and_cluster(local.folder, num_cpus=1) as (minio, cluster),
        server_on_bucket(minio, {}) as on_bucket,
        server_on_bucket(minio, cluster.settings()) as on_ray,
    ):
        servers = {"local": local, "local, with the store on S3": on_bucket, "on Ray": on_ray}
        for server in servers.values():
            server.apply({"chain/chain.py": SOURCE + "".join(STEP.format(hop, hop + 1) for hop in range(HOPS))})
        rounds = range(1 + max(1, round(7 * share)))
        turns = [[hop_seconds(server, "chain/start") for server in servers.values()] for _ in rounds][1:]
    times = [median(column) for column in zip(*turns, strict=True)]
    return [
        Result(f"A hop, {name}", f"{seconds * 1000:.1f} ms, {seconds / times[0]:.1f} x local")
        for name, seconds in zip(servers, times, strict=True)
    ]


def group_by(share: float) -> list[Result]:
    rows = round(share * 4 * MEMORY_MB * 2**20 / ROW_BYTES)
    with (
        throwaway_server() as beside,
        minio_and_cluster(beside.folder, num_cpus=2, object_store_memory=MEMORY_MB * 2**19) as (minio, cluster),
        server_on_bucket(minio, {**cluster.settings(), "worker_memory_mb": MEMORY_MB}) as server,
    ):
        server.apply({"big/f.py": GROUP_BY.format(rows=rows, groups=GROUPS, blocks=max(2, rows // 500_000))})
        written = run_seconds(server.trigger("big/seed"), "big/generate")
        size = f"{rows:,} rows, {rows * ROW_BYTES / 2**20:,.0f} MiB in memory"
        results = [Result(f"Ray Data writes {size}", f"{written:.1f} s")]
        for name, what in {"by_ray": "Ray Data", "by_polars": "Polars on one node"}.items():
            with PeakMemory(cluster.process.pid) as peak:
                seconds = run_seconds(server.trigger(f"big/{name}"), f"big/{name}")
            (found,) = server.json("sql", f'SELECT count(*) AS n, sum("sum(id)")::bigint AS ids FROM big.{name}')
            if found != {"n": GROUPS, "ids": rows * (rows - 1) // 2}:
                raise RuntimeError(f"{what} gave the wrong groups: {found}")
            measured = f"{seconds:.1f} s; largest process {peak.mb:.0f} MiB"
            results.append(Result(f"Group-by, {what}", measured, f"{MEMORY_MB} MiB", peak.mb < MEMORY_MB))
        return [*results, Result("The server's peak memory", f"{server.peak_memory_mb():.0f} MiB")]


def plans(share: float) -> list[Result]:
    """Each is a publisher and a transformer. Every caller has a pipeline of its own."""
    each = max(1, round(500 * share))
    with throwaway_server() as server:
        server.apply({f"c{caller}/f.py": SOURCE + STEP.format(0, 1) for caller in range(CALLERS)})

        def call(caller: int) -> None:
            client = Client(home=server.home)
            for _ in range(each):
                client.trigger(f"c{caller}/start")

        def rate(callers: int) -> float:
            with ThreadPoolExecutor(callers) as threads:
                return callers * each / seconds_of(lambda: list(threads.map(call, range(callers))))

        return [Result(f"Plans of two runs, from {n} at once", f"{rate(n):.0f} a second") for n in (1, CALLERS)]


def costs(server: Server, size: str, listing: list[str]) -> list[Result]:
    client = Client(home=server.home)
    plan = median(seconds_of(lambda: client.trigger("c/start")) for _ in range(21))
    listed = seconds_of(lambda: server.run(*listing))
    memory = server.peak_memory_mb()
    server.run("server", "stop")
    start = seconds_of(lambda: server.run("server", "start"))
    catalog = (server.home / "catalog.db").stat().st_size / 2**20
    measured = f"a plan {plan * 1000:.1f} ms; {' '.join(listing[:2])} {listed:.2f} s; start {start:.2f} s"
    return [Result(size, f"{measured}; catalog {catalog:.0f} MiB; memory {memory:.0f} MiB")]


def copier(number: int, count: int) -> str:
    """It returns its input untouched, so that its versions cost no files."""
    return COPY.format(number=number, count=count, tables=[f"t{number}_{index}" for index in range(count)])


def versions(share: float) -> list[Result]:
    tables, results, made = 50, [], 0
    with throwaway_server() as server:
        server.apply({"c/f.py": SOURCE + STEP.format(0, 1) + copier(0, tables)})
        server.trigger("c/start")
        for runs in (max(1, round(most * share)) for most in (20, 400, 4000)):
            client = Client(home=server.home)
            for _ in range(runs - made):
                client.trigger("c/copy0")
            made = runs
            results += costs(server, f"{runs * tables:,} versions, {runs:,} a table", ["table", "versions", "c/t0_0"])
    return results


def tables(share: float) -> list[Result]:
    """Ten to a function, and a hundred functions to a collection."""
    results = []
    with throwaway_server() as server:
        server.apply({"c/f.py": SOURCE + STEP.format(0, 1)})
        for collections in (max(1, round(most * share)) for most in (1, 10, 50)):
            source = SOURCE + "".join(copier(number, 10) for number in range(100))
            server.apply({f"many{number}/f.py": source for number in range(collections)})
            edit = seconds_of(lambda: (server.run("fn", "disable", "c/step1"), server.run("fn", "enable", "c/step1")))
            size = f"{collections * 1000:,} tables"
            results += [*costs(server, size, ["table", "list"]), Result(f"{size}: an edit", f"{edit * 500:.0f} ms")]
    return results


PARTS = {part.__name__: part for part in (hops, group_by, plans, versions, tables)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=list(PARTS), help="all of them, if none is named")
    parser.add_argument("--share", type=float, default=1, help="of the usual sizes")
    arguments = parser.parse_args()
    report([result for name in arguments.parts or PARTS for result in PARTS[name](arguments.share)])
