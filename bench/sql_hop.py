"""What a hop through a SQL transformer costs, and what a server that has run some costs while idle."""

from bench.harness import Result, report, throwaway_server
from bench.hop import HOPS, SOURCE, hop_beside_floor, idle_share

STEP = "select n + 1 as n, name from t{} where n >= 0"


def measure() -> list[Result]:
    with throwaway_server() as server:
        server.apply({"chain/start.py": SOURCE} | {f"chain/t{hop + 1}.sql": STEP.format(hop) for hop in range(HOPS)})
        results = hop_beside_floor(server, "chain/start", f"A SQL hop, in a chain of {HOPS}", 3)
        idle = idle_share(server.pid())
        return [*results, Result("Idle server after SQL", f"{idle:.3%} of a core", "0.1%", idle < 0.001)]


if __name__ == "__main__":
    report(measure())
