"""A value is the same by a query, by a snapshot and by the binary log."""

import json
import random
import struct

from support.product import python_file, wait_until
from support.streams import OLD

MANY_LABELS = ", ".join(f"'l{n}'" for n in range(300))
MANY_MEMBERS = ", ".join(f"'m{n}'" for n in range(64))
# A type, then values as SQL.
CORPUS = [
    ("year", "0", "1901", "2155"),
    ("tinyint", "-128", "127"),
    ("tinyint unsigned", "255"),
    ("bit(1)", "0", "1"),
    ("smallint", "-32768"),
    ("smallint unsigned", "65535"),
    ("mediumint", "-8388608", "8388607"),
    ("mediumint unsigned", "16777215"),
    ("int", "-2147483648"),
    ("int(12) unsigned zerofill", "4294967295"),
    ("bigint", "-9223372036854775808"),
    ("bigint unsigned", "18446744073709551615"),
    ("boolean", "2"),
    ("bit(9)", "257"),
    ("bit(64)", "18446744073709551615"),
    ("float", "0.1", "-1.1754944e-38", "16777216"),
    ("float(7,3)", "1234.567"),
    ("double", "0.30000000000000004", "-1.7976931348623157e308"),
    ("decimal(1,0)", "0", "-9"),
    ("decimal(9,9)", "0.000000001", "-0.999999999", "0"),
    ("decimal(10,2) unsigned zerofill", "0.5", "12345678.9"),
    ("decimal(38,18)", "2418474.1033662776", "-" + "9" * 20 + "." + "9" * 18),
    ("decimal(65,30)", "1.1", "-0.5", "0", "9" * 35 + "." + "9" * 30),
    ("decimal(40,0) zerofill", "1000000000", "0"),
    ("date", "'0001-01-01'", "'9999-12-31'", "'2024-02-29'"),
    *((f"time({n})", "'00:00:00'", f"'23:59:59.{'123456'[:n]}0'") for n in range(7)),
    *((f"datetime({n})", f"'1969-12-31 23:59:59.{'123456'[:n]}0'", "'9999-12-31 23:59:59'") for n in range(7)),
    *((f"timestamp({n}) null", f"'2038-01-18 22:14:07.{'123456'[:n]}0'", "'1969-12-31 19:00:01'") for n in range(7)),
    ("geometry", "st_geomfromtext('polygon((0 0, 1 0, 1 1, 0 0))')"),
    ("char(5)", "'a  '", "''", "' é😀'"),
    ("char(255)", "repeat('😀', 255)", "'a'"),
    ("binary(4)", "x'610000'", "''", "x'ff2020'"),
    ("varchar(63)", "'a  '", "'a\\0b'"),
    ("varchar(64)", "'é'"),
    ("varbinary(300)", "x'00ff00'", "''"),
    ("point", "point(1.5, -2)"),
    *((f"{size}text", "'é'", "repeat('x', 255)") for size in ("tiny", "", "medium", "long")),
    *((f"{size}blob", "x'00ff'") for size in ("tiny", "", "medium", "long")),
    ("varchar(9) character set latin1", "'é€'", "x'819d'"),
    ("char(3) character set cp1250", "'Ł '", "x'81'"),
    ("text character set koi8r", "'да'"),
    ("varchar(9) character set swe7", "'Ä'"),
    ("varchar(9) character set sjis", "'表a'", "'a\\\\~'"),
    ("char(9) character set gbk", "'中 '"),
    ("char(4) character set utf16", "'a😀 '", "''", "'†'"),
    ("char(4) character set utf32", "'a '"),
    ("varchar(4) character set ucs2", "'ab'"),
    ("varchar(9) character set utf8mb3", "'€'"),
    ("enum('a', 'it''s', 'é') character set latin1", "'é'", "'it''s'", "'no such label'"),
    ("enum('a', 'é') character set utf16", "'é'"),
    ("enum('a', 'b') character set binary", "'b'"),
    (f"enum({MANY_LABELS})", "'l299'"),
    ("set('a', 'b', '😀')", "'😀,a'", "''"),
    ("set('', 'b')", "3", "2", "1"),
    (f"set({MANY_MEMBERS})", "'m0,m63'"),
    ("json", """'{"b": [1, 2.50, null], "a": "é"}'""", "'null'"),
    ("bigint as (c1 * 2) stored", "default"),
    ("varchar(30) as (concat('é', c1)) virtual", "default"),
    ("int unsigned invisible", "4000000000"),
]
ONLY_MYSQL = [("vector(2)", "string_to_vector('[1, 2.5]')"), ("varchar(4) character set gb18030", "'😀中'")]
ONLY_MARIADB = [
    ("uuid", "'123e4567-e89b-12d3-a456-426655440000'", "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'"),
    ("inet4", "'10.0.0.0'", "'255.1.2.3'"),
    ("inet6", "'::'", "'::1'", "'1:0:2:3:4:5:6:7'", "'::ffff:1.2.3.4'", "'::1.2.3.4'", "'1:0:0:2:0:0:0:0'"),
    ("varchar(9) collate utf8mb4_uca1400_ai_ci", "'é'"),
    ("text unique", "null"),
]
DOCUMENTS = [
    """'[true, false, null, {}, [], "", {"": {"a": [[]]}}]'""",
    "'[0, -1, 32767, 32768, -32769, 65535, 65536, 2147483648, -9223372036854775808, 18446744073709551615]'",
    "'[0.0, -0.0, 1.0, 1e14, 1e15, 1e16, 1e-15, 1e-16, 1.5e300, 5e-324, 1234567890123456.7, 1234567890123456e0]'",
    "json_array(concat(char(0, 1, 8, 9, 10, 11, 12, 13, 31, 34, 47, 92, 127 using utf8mb4), 'é😀'))",
    """json_object('a"b', 1, 'é', cast(7 as unsigned), 'k', cast(70000 as unsigned))""",
    "json_object('big', repeat('x', 70000), 'n', json_array(-70000, 70000, 1, true, repeat('y', 70000)))",
    "json_array(1.50, -0.001, 0.0, 12345678901234567890123.456, cast(5 as decimal(10, 0)))",
    "json_array(date '2026-01-30', time '-838:59:58.5', timestamp '2026-01-30 12:34:56.000001', time '00:00:01')",
    "json_array(x'', x'00ff', cast(repeat('z', 57) as binary), cast(repeat('z', 200) as binary), b'101')",
    "cast(1.50 as json)",
    "'\"text\"'",
    "concat(repeat('[', 100), repeat(']', 100))",
]


def by_snapshot_and_log(capture, columns, rows):
    """Checks that the rows come alike both ways, and as the old values of an update. Returns them as dicts."""
    names = [f"c{i}" for i in range(len(columns))]
    definitions = ", ".join(f"{name} {kind}" for name, kind in zip(names, columns, strict=True))

    def insert(first):
        values = ", ".join(f"({first + n}, 0, {', '.join(row)})" for n, row in enumerate(rows))
        capture.database("set sql_mode = ''", f"insert into {capture['t']} (id, n, {', '.join(names)}) values {values}")

    capture.database(f"create table {capture['t']} (id int primary key, n int, {definitions}) row_format=dynamic")
    insert(0)
    capture.start()
    insert(len(rows))
    capture.sql("set sql_mode = ''", f"update {{t}} set n = 1 where id < {len(rows)}")
    changes = capture.changes(3 * len(rows))

    def cells(part, prefix=""):
        return [{name: row[prefix + name] for name in names} for row in changes[part * len(rows) :][: len(rows)]]

    assert cells(1) == cells(0)
    assert cells(2) == cells(0)
    assert cells(2, OLD) == cells(0)
    return cells(0)


def test_every_type_is_the_same_by_query_snapshot_and_log(binlog):
    corpus = CORPUS + (ONLY_MARIADB if binlog.is_mariadb else ONLY_MYSQL)
    rows = [[values[n % len(values)] for _, *values in corpus] for n in range(6)]
    rows.append(["default" if value == "default" else "null" for value in rows[0]])
    logged = by_snapshot_and_log(binlog, [kind for kind, *_ in corpus], rows)

    tc, names = binlog.tc, ", ".join(logged[0])
    query = f"""
        from tablecast.conn.mysql import MySQLSrc
        @publisher(MySQLSrc(["select {names} from {binlog["t"]} where id < {len(rows)} order by id"]), ["t"])
        def read(t):
            return t
    """
    out = f"{binlog.name}_out"
    tc.apply({f"{out}/conn.yaml": binlog.database.connection("Src"), f"{out}/read.py": python_file(query)})
    tc.trigger(f"{out}/read")
    assert tc.json("table", "data", f"{out}/t") == logged
    assert tc.schema(f"{out}/t").items() <= tc.schema(f"{binlog.name}/t").items()


def test_json_is_the_text_that_the_server_prints(mysql_capture):
    chance = random.Random(1)
    numbers = [struct.unpack("d", struct.pack("Q", chance.getrandbits(62)))[0] for _ in range(200)]
    numbers += [float(f"{chance.random():.{digits}f}e{power}") for digits in (1, 15, 17) for power in range(-20, 21)]
    documents = [*DOCUMENTS, f"'{json.dumps(numbers)}'"]
    logged = by_snapshot_and_log(mysql_capture, ["json"], [[document] for document in documents])
    assert json.loads(logged[-1]["c0"]) == numbers


def test_a_timestamp_is_its_instant_whatever_the_zone(binlog):
    (row,) = by_snapshot_and_log(binlog, ["timestamp null", "datetime"], [["'2026-01-30 12:34:56'"] * 2])
    assert (row["c0"][11:19], row["c1"][11:19]) == ("17:34:56", "12:34:56")


def test_impossible_dates_are_null_with_one_counted_warning(binlog):
    rows = [["'0000-00-00'"] * 3, ["'2025-00-15'", "'2025-01-00 01:02:03'", "null"]]
    logged = by_snapshot_and_log(binlog, ["date", "datetime(3)", "timestamp null"], rows)
    assert {value for row in logged for value in row.values()} == {None}
    plans = {version["plan"] for version in binlog.tc.versions(f"{binlog.name}/t")}
    logs = "".join(binlog.tc("plan", "logs", plan).stdout for plan in plans)
    assert logs.count("Warning") == logs.count("Warning: Read 5 impossible dates as null") == 2


def test_a_time_outside_the_day_is_named_by_log_and_by_snapshot(binlog):
    binlog.sql("create table {t} (id int primary key, span time(3))")
    binlog.start()
    binlog.sql("insert into {t} values (1, '-01:02:03.450')")
    refusal = "Column 'span', row 1: -PT3723.450S does not fit time"
    assert refusal in binlog.error()
    assert refusal in binlog.tc("fn", "trigger", binlog.function, "--full", code=8).stderr


def test_a_row_larger_than_a_packet_arrives(binlog):
    binlog.sql("set global max_allowed_packet = 67108864", "create table {t} (id int primary key, body longtext)")
    binlog.start(body="return t.select(col('body').str.len_bytes())")
    binlog.sql("insert into {t} values (1, repeat('x', 17000000))")
    wait_until(lambda: binlog.rows() == [{"body": 17_000_000}])
