"""Concurrent transfers between accounts, while the server is killed and the source restarts."""

import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pymysql

from support.databases import Sqlite
from support.product import python_file, wait_until

SEED = int(os.environ.get("TABLECAST_SEED", "1"))
TABLES = ("checking", "savings")
ACCOUNTS = 20
TOTAL = 100 * ACCOUNTS * len(TABLES)
SUBSCRIBER = """
    from tablecast.conn.sqlite import SQLiteDest
    KEYS = dict(checking=["id"], savings=["id"])
    @subscriber(SQLiteDest(["checking", "savings"], "sync", keys=KEYS), ["{0}/checking", "{0}/savings"])
    def write(checking, savings):
        return checking, savings
"""


def transfer(capture, chance):
    """The statements of one transaction. Rows are locked in one order, so that none deadlocks."""
    amount = chance.randint(-50, 50)
    first, second = sorted(chance.sample([(capture[table], n) for table in TABLES for n in range(ACCOUNTS)], 2))
    yield "begin"
    yield f"update {first[0]} set balance = balance - {amount} where id = {first[1]}"
    yield f"update {second[0]} set balance = balance + {amount} where id = {second[1]}"
    yield "rollback" if chance.random() < 0.1 else "commit"


def keep_transferring(capture, seed, done):
    chance = random.Random(seed)
    while not done.wait(0.05):
        try:
            with closing(capture.database.connect()) as connection:
                while not done.wait(0.01):
                    for statement in transfer(capture, chance):
                        connection.cursor().execute(statement)
        except (psycopg.OperationalError, pymysql.OperationalError, pymysql.InterfaceError):
            pass  # The source is restarting.


def test_every_version_has_the_same_total(capture):
    print(f"TABLECAST_SEED={SEED}")
    tc, chance, done = capture.tc, random.Random(SEED), threading.Event()
    for table in TABLES:
        capture.sql(f"create table {capture[table]} (id int primary key, balance int not null)")
        capture.sql(f"insert into {capture[table]} values " + ", ".join(f"({n}, 100)" for n in range(ACCOUNTS)))
    destination = Sqlite(tc.folder / f"{capture.name}.db")
    files = capture.files(TABLES, mirror=True, batch="batch_min_secs=0.05") | {
        f"{capture.name}_out/conn.yaml": destination.connection(),
        f"{capture.name}_out/write.py": python_file(SUBSCRIBER.format(capture.name)),
    }
    faults = [tc.kill, tc.kill, tc.kill, capture.database.restart, lambda: capture.database.restart(crash=True)]
    chance.shuffle(faults)

    def versions():
        return [tc.versions(f"{capture.name}/{table}") for table in TABLES]

    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(keep_transferring, capture, chance.random(), done) for _ in range(3)]
        try:
            tc.apply(files)
            for fault in faults:
                count = len(versions()[0])
                wait_until(lambda count=count: len(versions()[0]) > count + 1)
                time.sleep(chance.random() * 0.3)
                fault()
        finally:
            done.set()
    for writer in writers:
        writer.result()

    def is_replicated(table):
        source = capture.sql(f"select id, balance from {capture[table]} order by id")
        return destination.has_table(table) and destination(f"select id, balance from {table} order by id") == source

    capture.wait_until_following()
    wait_until(lambda: all(map(is_replicated, TABLES)))

    # A table that a batch does not change gets no version from it.
    sums_by_plan = {}
    for table, table_versions in zip(TABLES, versions(), strict=True):
        for version in table_versions:
            rows = tc.data(f"{capture.name}/{table}@{version['id']}")
            assert sorted(n for n, _ in rows) == list(range(ACCOUNTS))
            sums_by_plan.setdefault(version["plan"], {})[table] = sum(balance for _, balance in rows)
    sums = {}
    for plan in reversed(tc.json("plan", "list", "--limit", 10_000)):
        if plan["id"] in sums_by_plan:
            sums |= sums_by_plan.pop(plan["id"])
            assert sum(sums.values()) == TOTAL
    assert not sums_by_plan
