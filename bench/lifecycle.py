"""What a clone, a preview, a table's checks and an erase cost, each beside its baseline."""

import argparse
import itertools
from collections.abc import Callable, Sequence
from statistics import median

import polars as pl

from bench.harness import Result, Server, connection_file, report, run_seconds, seconds_of, throwaway_server

TURNS = 5
TABLES = 200
CUSTOMERS = 100_000
SAME = 1.25  # What noise allows of two times that should be equal.

# Each table has other values, so that no two can share a file.
NARROW = """
import polars as pl
import tablecast as tc
from tablecast.conn.dev import Data, DataGenSrc

@tc.publisher(DataGenSrc([Data({{"n": [0]}})]), [f"t{{number}}" for number in range({tables})])
def load(unused):
    rows = pl.LazyFrame().select(n=pl.int_range({rows}))
    return tuple(rows.select(pl.col("n") + number) for number in range({tables}))
"""
LOAD = """
import tablecast as tc
from tablecast.conn.localfile import LocalFileSrc

@tc.publisher(LocalFileSrc(["{table}.parquet"]), ["{table}"], {options})
def {table}(rows: tc.TableFrameSpec):
    return rows
"""
CHECKS = """[
    tc.Check("amount > 0", on_fail="{on_fail}"),
    "email like '%@%'",
    "count(*) >= 100",
    tc.Unique(["id"]),
    tc.References("raw/customers", {{"customer_id": "id"}}),
]"""
# `{edit}` is a number that differs in each turn.
MARTS = {
    "marts/daily.sql": "-- keys: [day, status]\n"
    "select placed::date as day, status, sum(amount) + {edit} as total from raw.orders group by all",
    "marts/by_customer.sql": "-- keys: [customer_id]\n"
    "select customer_id, count(*) as orders, sum(amount) + {edit} as total from raw.orders group by all",
    "marts/by_country.sql": "-- keys: [country]\nselect country, avg(amount) + {edit} as mean\n"
    "from raw.orders o join raw.customers c on c.id = o.customer_id group by all",
}
ROW_FOR_ROW = {"marts/priced.sql": "-- keys: [id]\nselect *, amount + {edit} as gross from raw.orders"}
# Appends 100 rows to the table, in each run but the first.
GROW = """
import polars as pl
import tablecast as tc

@tc.transformer(["{table}", "raw/orders"], ["{table}"], trigger_by=None, {options})
def {table}(own, orders, ctx):
    ctx.set_attr("runs", runs := ctx.get_attr("runs", 0) + 1)
    return orders if own is None else tc.concat([own, orders.head(100).with_columns(pl.col("id") + runs * 10**9)])
"""
# Each version is written whole, and differs from the last in ten rows.
REVISE = """
import polars as pl
import tablecast as tc

@tc.transformer(["raw/orders"], ["orders"], trigger_by=None, keys={"orders": ["id"]})
def revise(orders, ctx):
    ctx.set_attr("runs", runs := ctx.get_attr("runs", 0) + 1)
    return orders.with_columns(pl.col("quantity") + (pl.col("id") % 200_000 < runs))
"""


def write_orders(server: Server, rows: int, seed: int = 0, bad_every: int = 0) -> None:
    def drawn(column: int, choices: int) -> pl.Expr:
        return (pl.col("id").hash(seed * 10 + column) % choices).cast(pl.Int64)

    sign = pl.when(pl.col("id") % bad_every == 0).then(-1).otherwise(1) if bad_every else 1
    pl.LazyFrame().select(id=pl.int_range(rows)).with_columns(
        customer_id=drawn(0, CUSTOMERS),
        placed=pl.from_epoch(1_700_000_000 + drawn(1, 365 * 86_400)),
        status=drawn(2, 4).replace_strict(dict(enumerate(["placed", "paid", "shipped", "returned"]))),
        quantity=1 + drawn(3, 9),
        amount=sign * (1 + drawn(4, 50_000)) / 100,
        email=pl.format("customer{}@example.com", drawn(0, CUSTOMERS)),
        reference=pl.format("R-{}", drawn(5, 10**12)),
    ).sink_parquet(server.folder / "data/orders.parquet")


def source(server: Server, collection: str, table: str, options: str = "") -> dict[str, str]:
    return {
        f"{collection}/conn.yaml": connection_file("localfile:LocalFileSrc", base_path=server.folder / "data"),
        f"{collection}/{table}.py": LOAD.format(table=table, options=options),
    }


def load_shop(server: Server, rows: int) -> None:
    (server.folder / "data").mkdir()
    customers = pl.select(id=pl.int_range(CUSTOMERS)).with_columns(country=pl.format("C{}", pl.col("id") % 50))
    customers.write_parquet(server.folder / "data/customers.parquet")
    write_orders(server, rows)
    server.apply(source(server, "raw", "customers") | source(server, "raw", "orders"))
    for table in ("customers", "orders"):
        server.trigger(f"raw/{table}")


def compare(what: str, turns: Sequence[tuple[float, float]], most: float | None = None) -> Result:
    """Each turn has the time and its baseline. The first only warms up."""
    cost, baseline = (median(column) for column in zip(*turns[1:], strict=True))
    measured = f"{cost * 1000:,.0f} ms against {baseline * 1000:,.0f} ms, {cost / baseline:.2f} x"
    return Result(what, measured, f"{most} x", cost <= most * baseline) if most else Result(what, measured)


def stored_bytes(server: Server) -> int:
    """The catalog counts by its pages in use, as the size of its log says nothing of what it holds."""
    pages, free, size = (
        int(server.catalog_rows(f"PRAGMA {name}")[0][0]) for name in ("page_count", "freelist_count", "page_size")
    )
    files = sum(file.stat().st_size for file in (server.home / "store").rglob("*") if file.is_file())
    return files + (pages - free) * size


def clone(scale: float) -> list[Result]:
    few, many = (max(1, int(rows * scale) // TABLES) for rows in (100_000, 100_000_000))
    settings = {"upkeep_seconds": 0}  # Packing would change the size of the store.
    with throwaway_server(settings) as small, throwaway_server(settings) as large:
        for server, rows in ((small, few), (large, many)):
            server.apply(
                {f"c{number}/load.py": NARROW.format(tables=TABLES // 10, rows=rows + number) for number in range(10)}
            )
            for number in range(10):
                server.trigger(f"c{number}/load")

        def seconds(server: Server, turn: int) -> float:
            return seconds_of(lambda: server.run("project", "create", f"clone{turn}", "--from", "default"))

        before = stored_bytes(large)
        turns = [(seconds(large, turn), seconds(small, turn)) for turn in range(3 * TURNS + 1)]
        megabytes = (stored_bytes(large) - before) / len(turns) / 1e6
        assert len(large.json("table", "list", "--proj", "clone0")) == TABLES
    return [
        compare(f"Cloning {TABLES} tables of {many * TABLES:,} rows, against {few * TABLES:,}", turns, SAME),
        Result(
            "Space that such a clone takes", f"{megabytes:.2f} MB, of {before / 1e6:,.0f} MB", "1 MB", megabytes < 1
        ),
    ]


def preview(scale: float) -> list[Result]:
    rows, results = int(5_000_000 * scale), []
    with throwaway_server() as server:
        load_shop(server, rows)
        (server.folder / "project/marts").mkdir()
        for what, models in (("three aggregating marts", MARTS), ("a row-for-row model", ROW_FOR_ROW)):
            turns = []
            for edit in range(TURNS + 1):
                for name, query in models.items():
                    (server.folder / "project" / name).write_text(query.format(edit=edit))
                trying = seconds_of(lambda: server.run("preview", "project"))
                turns.append((trying, seconds_of(lambda: server.run("apply", "project", "--build"))))
            results.append(compare(f"Previewing {what} of {rows:,} rows, against building", turns, 1.2))
    return results


def checks(scale: float) -> list[Result]:
    rows, seeds, results = int(10_000_000 * scale), itertools.count(1), []

    def checked(table: str, on_fail: str) -> str:
        return f"checks={{'{table}': {CHECKS.format(on_fail=on_fail)}}}"

    with throwaway_server() as server:

        def seconds(function: str, failures: int | None) -> float:
            plan = server.trigger(function)
            failed = [check["failed"] for run in plan["runs"] for check in run["checks"]]
            assert failed == [] if failures is None else (len(failed), sum(failed)) == (5, failures), plan
            return run_seconds(plan, function)

        def commit(collection: str, failures: int | None) -> float:
            write_orders(server, rows, next(seeds), 1000 if failures else 0)  # New rows, so that no file is shared.
            return seconds(f"{collection}/orders", failures)

        load_shop(server, rows)
        server.apply(
            source(server, "plain", "orders")
            | source(server, "passing", "orders", checked("orders", "fail"))
            | source(server, "sifted", "orders", checked("orders", "quarantine"))
            | {"grown/plain.py": GROW.format(table="plain", options="")}
            | {"grown/checked.py": GROW.format(table="checked", options=checked("checked", "fail"))}
        )
        bad = len(range(0, rows, 1000))
        turns = [(commit("passing", 0), commit("sifted", bad), commit("plain", None)) for _ in range(TURNS + 1)]
        what = f"A commit of {rows:,} rows with five checks, against none"
        results.append(compare(what, [(passing, plain) for passing, _, plain in turns], 1.25))
        results.append(compare(f"The same, quarantining {bad:,}", [(sifted, plain) for _, sifted, plain in turns]))
        changes = [(seconds("grown/checked", 0), seconds("grown/plain", None)) for _ in range(TURNS + 1)]
        results.append(compare("Adding 100 rows to that table with the checks, against none", changes))
    return results


def erase(scale: float) -> list[Result]:
    rows, versions = int(2_000_000 * scale), 20
    with throwaway_server() as server:
        load_shop(server, rows)
        server.apply({"kept/revise.py": REVISE})
        writing = seconds_of(lambda: [server.trigger("kept/revise") for _ in range(versions)])
        server.run("server", "gc")

        def seconds(person: int) -> float:
            command = ("table", "erase", "kept/orders", "--where", f"id = {person}", "--confirm", "delete")
            return seconds_of(lambda: server.run(*command))

        turns = [(seconds(person), writing) for person in range(TURNS + 1)]
        left = server.json("sql", 'select count(*) as n from "kept/orders@INITIAL"')
        assert left == [{"n": rows - len(turns)}], left
    return [compare(f"Erasing a row from {versions} versions of {rows:,} rows, against writing them", turns)]


PARTS: dict[str, Callable[[float], list[Result]]] = {part.__name__: part for part in (clone, preview, checks, erase)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every count of rows")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"There is no part named {min(unknown)}")
    report([result for part in arguments.parts or PARTS for result in PARTS[part](arguments.scale)])


if __name__ == "__main__":
    main()
