"""Each change makes its events once, and reaches its table, whatever happens between the write and the event."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPException
from threading import Event

from support.datasets import ORDER, Dataset
from support.product import wait_until


def write_until(ended, api, path, prefix):
    """Ends early if the server does. Returns the ids that were acknowledged."""
    written = []
    with suppress(OSError, HTTPException):
        while not ended.is_set():
            status, body = api("POST", path, {"id": f"{prefix}-{len(written)}", "status": "new"})
            assert status == 201, body
            written.append(body["id"])
    return written


def while_writing(shop, prefix, work):
    """Returns a list of ids from each of three writers."""
    ended, api = Event(), shop.api
    with ThreadPoolExecutor() as pool:
        path = f"/data/default/{shop.name}/Order"
        writers = [pool.submit(write_until, ended, api, path, f"{prefix}-{n}") for n in range(3)]
        try:
            work()
        finally:
            ended.set()
    return [writer.result() for writer in writers]


def assert_each_heard_once(shop, series):
    shop.capture()
    stored = [key for (key,) in shop.sql('select id from "Order"')]
    heard = [event["body"]["id"] for event in shop.events(shop.subs)]
    assert stored
    assert sorted(heard) == sorted(stored) == sorted(shop.table())
    for written in series:
        own = set(written)
        assert [key for key in heard if key in own] == written


def test_kills_between_writes_and_events(tc, location):
    shop, chance, series = Dataset(tc, location).define(), random.Random(5), []

    def kill():
        time.sleep(chance.uniform(0.05, 0.3))
        shop.kill_server()

    for turn in range(4):
        series += while_writing(shop, turn, kill)
    assert_each_heard_once(shop, series)


def test_a_kill_within_the_events_of_one_large_transaction(tc):
    shop = Dataset(tc).define(source="all")
    numbers = "with recursive n (i) as (select 1 union all select i + 1 from n where i < 20000)"
    shop.sql(f"""{numbers} insert into "Order" (id, status) select i, 'new' from n""")
    shop.api("GET", f"/api/v1/projects/default/topics/{shop.subs}/events?limit=1&wait=30")
    shop.kill_server()
    assert_each_heard_once(shop, [[str(number) for number in range(1, 20_001)]])


def test_writers_go_on_through_captures_snapshots_and_new_definitions(tc, location):
    shop = Dataset(tc, location).define()

    def disturb():
        for turn in range(2):
            shop.capture()
            shop.apply({"Order": ORDER["Order"] | {f"extra{n}": "string" for n in range(turn + 1)}})
            shop.capture("--full")

    assert_each_heard_once(shop, while_writing(shop, "w", disturb))


def test_kills_of_either_side_between_writes_and_their_capture(tc, logged):
    shop, chance, series = Dataset(tc, logged).define(source="all"), random.Random(6), []

    def kill():
        time.sleep(chance.uniform(0.05, 0.3))
        shop.kill_server()

    for turn in range(3):
        series += while_writing(shop, turn, kill)
        shop.sql(f"""insert into "Order" (id, status) values ('sql-{turn}', 'new')""")
    logged.server.restart()
    shop.sql("""insert into "Order" (id, status) values ('last', 'new')""")
    wait_until(lambda: "last" in shop.table())
    assert_each_heard_once(shop, series)


def test_direct_sql_is_heard_once_through_snapshots_and_new_definitions(shared_tc, logged):
    shop, ended, written = Dataset(shared_tc, logged).define(source="all"), Event(), []

    def write():
        with closing(shop.database.connect()) as connection:
            while not ended.wait(0.005):
                written.append(str(len(written)))
                statement = f"insert into {shop.database.quote('Order')} (id, status) values (%s, 'new')"
                connection.cursor().execute(statement, written[-1:])

    with ThreadPoolExecutor() as pool:
        writer = pool.submit(write)
        try:
            shop.capture("--full")
            shop.apply({"Order": ORDER["Order"] | {"extra": "string"}}, source="all")
            shop.apply({"Item": {"name": "string"}} | ORDER, source="all")
            shop.capture("--full")
        finally:
            ended.set()
    writer.result()
    assert_each_heard_once(shop, [written])


def test_writers_go_on_while_capture_is_switched(shared_tc, logged):
    shop = Dataset(shared_tc, logged).define()

    def switch():
        for source in ("all", "api", "all", "api"):
            shop.apply(source=source)

    assert_each_heard_once(shop, while_writing(shop, "w", switch))


def test_events_do_not_wait_for_held_plans(tc):
    shop = Dataset(tc)
    broken = f"""-- on_failure: hold\nselect cast(status as integer) as n from {shop.name}."Order\""""
    shop.apply(files={"w/broken.sql": broken})
    shop.create(status="not a number")
    wait_until(lambda: "failed" in {plan["status"] for plan in tc.json("plan", "list")})
    for count in range(2, 9):
        shop.create(status="not a number")
        assert len(shop.wait_for(shop.subs, count)) == count
