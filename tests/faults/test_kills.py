"""Kills the server at random while several clients work. `./dev soak` sets TABLECAST_KILLS to 1,000."""

import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from support.mixed_load import MixedLoad
from support.product import Product

KILLS = int(os.environ.get("TABLECAST_KILLS", "8"))
KILLS_BETWEEN_CHECKS = 100


def kill_under_load(load, chance):
    load.connect()
    killed, pid = threading.Event(), load.tc.pid()

    def repeat(step, pause):
        while not killed.is_set():
            killed.wait(pause if step() else 0.05)

    steps = [(load.publish, 0), (load.collect_garbage, 0.3)]
    steps += [(partial(load.write_object, dataset), 0.1) for dataset in load.datasets]
    steps += [(partial(load.transact, dataset), 0.3) for dataset in load.datasets]
    with ThreadPoolExecutor(len(steps)) as threads:
        clients = [threads.submit(repeat, *step) for step in steps]
        # Half come while it recovers from the last. The others wait for warm workers, so as to meet every kind of work.
        if chance.random() < 0.5:
            load.publish()
        killed.wait(chance.uniform(0, 0.25))
        load.tc.kill(pid)
        killed.set()
        for client in clients:
            client.result()


def test_kills_under_mixed_load_lose_and_double_nothing(tmp_path, postgres):
    tc, chance = Product(tmp_path), random.Random(1)
    load = MixedLoad(tc, postgres)
    try:
        load.define()
        for kills in range(1, KILLS + 1):
            kill_under_load(load, chance)
            if kills % KILLS_BETWEEN_CHECKS and kills != KILLS:
                continue
            tally = load.settled_tally(120)
            counts = f"{tally.rows:,} rows checked, {len(tally.lost)} lost, {len(tally.doubled)} doubled"
            print(f"\n{kills:,} kills, {len(load.acknowledged):,} acknowledged steps: {counts}", flush=True)
            assert tally.is_clean and tally.rows, tally
            tc("server", "verify")
    finally:
        load.datasets[-1].delete(code=None)  # Frees its replication slot.
        tc("server", "stop", code=None)
