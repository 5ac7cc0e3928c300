"""Direct SQL on the embedded location: its guards, and its capture."""

import base64
import random
import sqlite3
import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from support.datasets import Dataset
from support.product import wait_until

TYPES = {
    "count": "integer",
    "ratio": "number",
    "price": "decimal(6,2)",
    "flag": "boolean",
    "day": "date",
    "at": "datetime",
    "blob": "binary",
    "doc": "json",
    "text": "string",
}
TAKEN = [
    ("price", 12.5, "12.50"),
    ("price", -9999, "-9999.00"),
    ("price", "0.100", "0.10"),
    ("flag", True, True),
    ("day", "2024-02-29 00:00:00", "2024-02-29"),
    ("at", "2026-01-30", "2026-01-30T00:00:00Z"),
    ("at", "2026-01-30 12:34", "2026-01-30T12:34:00Z"),
    ("at", "2026-01-30T12:34:56.5Z", "2026-01-30T12:34:56.500Z"),
    ("at", "2026-01-30 12:34:56.123456+01:00", "2026-01-30T11:34:56.123456Z"),
    ("at", "2026-01-30 12:34:56.120000000-0530", "2026-01-30T18:04:56.120Z"),
    ("doc", ' {"a": [1]} ', {"a": [1]}),
    ("text", 5, "5"),
]
REFUSED = {
    "id": ["", "x" * 256],
    "count": ["five", 1.5],
    "ratio": [float("inf"), "x"],
    "price": ["10000", "0.001", "1e2", "007", ".5", "5.", "--5", "1.2.3", "", "1\0x"],
    "flag": [2, "yes"],
    "day": ["2026-02-30", "30/01/2026", "2026-01-30 12:00:00", "0000-01-01", 20260130],
    "at": ["2026-01-30 24:00", "2026-01-30 12", "2026-01-30 12:00:00.1234567", "2026-01-30 12:00 UTC", 1769774400],
    "blob": ["text"],
    "doc": ["{a}", ""],
}


def captured(tc, *arguments, **options):
    return Dataset(tc).define(*arguments, source="all", **options)


def changes(shop):
    def brief(side):
        return side and (side["id"], side["status"], side["version"])

    shop.capture()
    return [(brief(event["body"]["before"]), brief(event["body"]["after"])) for event in shop.events(shop.subs)]


def test_what_people_write_is_taken_and_what_cannot_be_read_is_not(shared_tc):
    shop = captured(shared_tc, {"Thing": TYPES})
    with closing(shop.database.connect()) as database:
        for number, (name, value, expected) in enumerate(TAKEN):
            database.execute(f"insert into Thing (id, {name}) values ('{number}', ?)", [value])
            assert shop("GET", f"/Thing/{number}").body[name] == expected
        for name, values in REFUSED.items():
            for value in values:
                with pytest.raises(sqlite3.IntegrityError, match=name):
                    database.execute(f"update Thing set {name} = ? where id = '0'", [value])
    assert len(shop.wait_for(shop.subs, len(TAKEN))) == len(TAKEN)


def test_text_is_taken_only_if_it_is_utf8(shared_tc):
    shop, chance = Dataset(shared_tc).define({"Thing": TYPES}), random.Random(5)
    pieces = [character.encode() for character in "a\x7f\x80é\u07ff\u0800\ufffd\ufffe\uffff🙂\U0010ffff"] * 6
    pieces += [b"\0", b"\x80", b"\xc3", b"\xe9", b"\xff", b"\xc0\xaf", b"\xe0\x82\xa9", b"\xed\xa0\x80", b"\xf0\x9f"]
    pieces += [b"\xf4\x90\x80\x80", b"\xf8\x88\x80\x80\x80"]
    statements = [
        "insert or replace into Thing (id) values (cast(? as text))",
        "update Thing set text = cast(? as text) where id = 'a'",
        """update Thing set doc = '"' || cast(? as text) || '"' where id = 'a'""",
    ]
    shop.create("Thing", id="a")
    with closing(shop.database.connect()) as database:
        database.execute("begin")
        for _ in range(3_000):
            text = b"".join(chance.choices(pieces, k=chance.randint(1, 9)))
            if b"\0" not in text and text.decode(errors="ignore").encode() == text:
                database.execute(chance.choice(statements), [text])
                continue
            with pytest.raises(sqlite3.IntegrityError, match="must be UTF-8"):
                database.execute(chance.choice(statements), [text])


def test_whatever_passes_the_guards_can_be_read(shared_tc):
    shop = Dataset(shared_tc).define({"Thing": TYPES})
    chance, stored = random.Random(3), 0
    samples = [(name, value) for name, value, _ in TAKEN if name in ("price", "day", "at") and isinstance(value, str)]
    with closing(shop.database.connect()) as database:
        database.execute("begin")
        for number in range(8_000):
            name, text = chance.choice(samples)
            for _ in range(chance.randint(1, 2)):
                at = chance.randint(0, len(text))
                text = text[:at] + chance.choice(["", *"0369-+:. TZ"]) + text[at + chance.choice([0, 1, 1, 3]) :]
            with suppress(sqlite3.IntegrityError):
                stored += database.execute(f"insert into Thing (id, {name}) values ('{number}', ?)", [text]).rowcount
        database.execute("commit")
    assert stored > 500
    assert shop("GET", "/Thing?query=count%3D%3D1") == (200, {"items": [], "paging": None})


def test_doubles_and_blobs_are_captured_exactly(shared_tc):
    shop = captured(shared_tc, {"Thing": TYPES})
    chance = random.Random(7)
    rows = [(str(i), struct.unpack(">d", struct.pack(">Q", chance.randrange(0x7FF << 52)))[0]) for i in range(200)]
    rows = [(id, ratio, chance.randbytes(int(id))) for id, ratio in rows]
    with closing(shop.database.connect()) as database, database:
        database.execute("begin")
        database.executemany("insert into Thing (id, ratio, blob) values (?, ?, ?)", rows)
        database.execute("commit")
    heard = [event["body"]["after"] for event in shop.wait_for(shop.subs, len(rows))]
    assert [(row["id"], row["ratio"], base64.b64decode(row["blob"])) for row in heard] == rows


def test_each_statement_gives_one_change_for_each_row(shared_tc):
    shop = captured(shared_tc)
    into = 'into "Order" (id, status) values'
    shop.sql(
        f"insert {into} ('a', 'new')",
        """update "Order" set status = 'updated'""",
        f"insert or ignore {into} ('a', 'ignored')",
        f"insert or replace {into} ('a', 'replaced')",
        f"insert {into} ('a', 'upserted') on conflict (id) do update set status = excluded.status",
        """replace into "Order" (id, status, version) values ('a', 'numbered', 9)""",
        f"insert {into} ('b', 'other')",
        """update "Order" set id = 'c' where id = 'a'""",
        """update or replace "Order" set id = 'b' where id = 'c'""",
        "begin",
        f"insert {into} ('x', 'undone')",
        "rollback",
        'delete from "Order"',
        f"insert {into} ('b', 'again')",
    )
    assert changes(shop) == [
        (None, ("a", "new", 1)),
        (("a", "new", 1), ("a", "updated", 2)),
        (("a", "updated", 2), ("a", "replaced", 3)),
        (("a", "replaced", 3), ("a", "upserted", 4)),
        (("a", "upserted", 4), ("a", "numbered", 9)),
        (None, ("b", "other", 1)),
        (("a", "numbered", 9), None),
        (None, ("c", "numbered", 10)),
        (("b", "other", 1), None),
        (("c", "numbered", 10), None),
        (None, ("b", "numbered", 11)),
        (("b", "numbered", 11), None),
        (None, ("b", "again", 1)),
    ]


@pytest.mark.parametrize("recursive", ["off", "on"])
def test_the_changes_of_random_writers_replay_to_the_table(shared_tc, recursive):
    shop = captured(shared_tc)
    database = shop.database

    def write(seed):
        chance = random.Random(seed)
        id, other = chance.choices("abcde", k=2)
        if seed % 3 == 0:
            assert shop("PUT", f"/Order/{id}", {"status": str(seed)}).status == 200
            return
        into = f"""into "Order" (id, status) values ('{id}', '{seed}'), ('{other}', '{seed}')"""
        statements = [
            f"insert or ignore {into}",
            f"replace {into}",
            f"insert {into} on conflict do update set total = {seed}",
            f"""update or replace "Order" set id = '{other}' where id = '{id}'""",
            f"""update or ignore "Order" set id = '{other}', version = version + 2 where id = '{id}'""",
            f"""update "Order" set total = {seed} where id < '{id}'""",
            f"""delete from "Order" where id = '{id}'""",
        ]
        database(f"pragma recursive_triggers = {recursive}", chance.choice(statements))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(write, range(200)))
    shop.capture()
    replayed = {}
    for event in shop.events(shop.subs):
        id, before, after = (event["body"][key] for key in ("id", "before", "after"))
        assert replayed.pop(id, None) == before
        replayed |= {id: after} if after else {}
    assert replayed == {item["id"]: item for item in shop("GET", "/Order").body["items"]} == shop.table()


def test_switching_capture_loses_no_change(shared_tc):
    shop = Dataset(shared_tc).define()
    shop.create(id="api", status="new")
    shop.sql("""insert into "Order" (id, status) values ('unseen', 'new')""")
    shop.apply(source="all", location={"captureInterval": "1h"})
    shop.sql("""insert into "Order" (id, status) values ('direct', 'new')""")
    shop.apply({"Order": {"note": "string", "total": "integer", "status": "string!"}})
    shop.create(id="last", status="new")
    assert [after for _, after in changes(shop)] == [(id, "new", 1) for id in ("api", "direct", "last")]
    assert set(shop.table()) == {"api", "unseen", "direct", "last"}


@pytest.mark.also_on_s3
def test_what_is_written_while_the_server_is_down_is_captured_once(tc):
    shop = captured(tc)
    database = shop.database
    shop.create(id="a", status="new")
    shop.kill_server()
    database("""update "Order" set status = 'paid'""")
    assert changes(shop) == [(None, ("a", "new", 1)), (("a", "new", 1), ("a", "paid", 2))]


def test_a_file_restored_from_a_backup_is_loaded_again(tc):
    shop = Dataset(tc).define()
    database = shop.database
    shop.create(id="kept", status="new")
    shop.capture()
    with closing(database.connect()) as live, closing(sqlite3.connect(":memory:")) as backup:
        live.backup(backup)
        shop.create(id="undone", status="new")
        shop.capture()
        shop.kill_server()
        backup.backup(live)
    shop.capture()
    shop.create(id="later", status="new")
    shop.capture()
    assert set(shop.table()) == {"kept", "later"}
    assert shop.events(shop.subs)[-1]["body"]["id"] == "later"


def test_bad_text_in_a_file_without_guards_stops_the_dataset_and_is_never_changed(shared_tc):
    shop = captured(shared_tc)
    shop.create(id="good", status="new")
    shop.capture()
    database = shop.database
    shop.kill_server()
    insert = (
        """insert into "Order" (id, status) values (cast(x'61ff' as text), 'new'), (cast(x'61fe' as text), 'new')"""
    )
    database("drop trigger _tablecast_utf8_insert_Order", "drop trigger _tablecast_utf8_update_Order", insert)
    assert "not UTF-8" in shop.capture(code=None).stderr
    wait_until(lambda: shop.get()["state"] == "stopped")
    assert list(shop.table()) == ["good"]
    assert "must be mended by SQL" in shop("GET", "/Order").body["message"]
    with pytest.raises(sqlite3.IntegrityError, match="must be UTF-8"):
        database(insert.replace("61", "62"))

    database("""update "Order" set id = hex(id) where id <> 'good'""")
    shop.capture("--full")
    assert set(shop.table()) == {"good", "61FF", "61FE"}


def test_json_with_too_long_a_number_is_shown_as_its_text(shared_tc):
    shop = Dataset(shared_tc).define({"Thing": TYPES})
    shop.sql("insert into Thing (id, doc) values ('a', '[12345678901234567890123]')")
    assert shop("GET", "/Thing/a").body["doc"] == "[12345678901234567890123]"
    shop.sql("update Thing set doc = json_array(1.0 / 3)")  # With 17 digits.
    assert shop("GET", "/Thing/a").body["doc"] == [1 / 3]


@pytest.mark.parametrize("loss", ["delete from _tablecast_state where name = 'epoch'", 'drop table "Order"'])
def test_a_full_capture_sets_up_what_the_location_has_lost(shared_tc, loss):
    shop = Dataset(shared_tc).define()
    shop.sql(loss)
    shop.capture("--full")
    shop.create(id="a", status="new")
    shop.capture()
    assert list(shop.table()) == ["a"]


def test_an_object_that_replace_removes_for_a_unique_index_leaves_the_table(shared_tc):
    shop = captured(shared_tc)
    shop.sql('create unique index totals on "Order" (total)')
    replace = """insert or replace into "Order" (id, status, total) values ('{}', 'new', 1)"""
    shop.sql(replace.format("a"))
    shop.capture()
    shop.sql(replace.format("b"))
    wait_until(lambda: list(shop.table()) == ["b"])
    database = shop.database
    shop.kill_server()
    database(replace.format("c"))
    shop.capture()
    assert list(shop.table()) == ["c"]
    assert [event["body"]["id"] for event in shop.events(shop.subs)] == ["a", "b", "c"]
