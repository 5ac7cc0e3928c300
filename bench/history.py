"""Whether a server with a long history and many functions costs more than a new one, and whether its memory grows."""

import argparse
import re
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from bench.harness import Result, Server, report, seconds_of, throwaway_server
from bench.hop import HOPS, SOURCE, STEP, hop_seconds
from tablecast import Client

MOST = 1.25
TURNS = 15
CHAIN = {"chain/chain.py": SOURCE + "".join(STEP.format(hop, hop + 1) for hop in range(HOPS))}
# Returning its input untouched, it commits a version and writes no file.
COPY = """
@tc.transformer(["t{0}"], ["t{1}"])
def step{1}(rows):
    return rows
"""
COPIES = 47
COLLECTIONS = 20  # With the chain, 1,001 functions.


def resident_mb(pid: int) -> float:
    return int(re.findall(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def grow(server: Server, runs: int) -> list[Result]:
    """Each run commits one version. The measured chain gets its share of them."""
    copies = SOURCE + "".join(COPY.format(step, step + 1) for step in range(COPIES))
    server.apply({f"other{number}/f.py": copies for number in range(COLLECTIONS)})
    publishers = ["chain/start", *(f"other{number}/start" for number in range(COLLECTIONS))]
    client, done, memory = Client(home=server.home), 0, []
    pid = server.pid()  # Only once, as `server status` adds up every version, which fills a cache of its own.
    for fifth in range(1, 6):
        while done < runs * fifth / 5:
            for publisher in publishers:
                client.trigger(publisher)
            done += HOPS + 1 + COLLECTIONS * (COPIES + 1)
        memory.append(resident_mb(pid))
    measured = ", ".join(f"{mb:.0f}" for mb in memory) + " MB"
    return [Result(f"Memory after each fifth of {done:,} runs", measured, "flat", memory[-1] <= 1.1 * memory[0])]


def start_seconds(server: Server) -> float:
    server.run("server", "stop")
    seconds = seconds_of(lambda: server.run("server", "start"))
    time.sleep(1.5)  # Its workers start behind it, and would slow the other server's turn.
    return seconds


def command(*words: str) -> Callable[[Server], float]:
    return lambda server: median(seconds_of(lambda: server.run(*words)) for _ in range(5))


COSTS = {
    "A hop": lambda server: hop_seconds(server, "chain/start"),
    "Listing a collection's tables": command("table", "list", "--coll", "chain"),
    "Listing its functions": command("fn", "list", "--coll", "chain"),
    "Listing ten plans": command("plan", "list", "--limit", "10"),
    "Start-up": start_seconds,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100_000)
    runs = parser.parse_args().runs
    with throwaway_server() as small, throwaway_server() as large:
        for server in (small, large):
            server.apply(CHAIN)
        results = grow(large, runs)
        for what, cost in COSTS.items():
            turns = [(cost(small), cost(large)) for _ in range(TURNS + 1)][1:]
            new, old = (median(column) for column in zip(*turns, strict=True))
            measured = f"{old * 1000:.1f} ms against {new * 1000:.1f} ms, {old / new:.2f} x"
            results.append(Result(what, measured, f"{MOST} x", old <= MOST * new))
    report(results)


if __name__ == "__main__":
    main()
