"""for_pathway.py FOLDER QUERY ORDERS ROUNDS: keeps one of TPC-H's queries up to date in Pathway, and prints JSON.

It has no persistence, uses floats for decimals, and leaves out ORDER BY and LIMIT. All of that spares it work.
"""

import json
import os
import sys
import threading
import time
from collections.abc import Iterator
from datetime import date
from statistics import median
from typing import Any

import pathway as pw
import pyarrow.parquet

Row = dict[str, Any]
# One connector feeds all tables, so that a commit spans them. Each has these columns under these names.
NUMBERS = ["quantity", "price", "discount", "tax"]
COLUMNS = {
    "lineitem": {"key": "l_orderkey", "line": "l_linenumber", "day": "l_shipdate", "flag": "l_returnflag"}
    | {"status": "l_linestatus", "quantity": "l_quantity", "price": "l_extendedprice"}
    | {"discount": "l_discount", "tax": "l_tax"},
    "orders": {"key": "o_orderkey", "customer": "o_custkey", "day": "o_orderdate"},
    "customer": {"key": "c_custkey", "flag": "c_mktsegment"},
}
BLANK: Row = {"line": 0, "customer": 0, "day": 0, "flag": "", "status": ""} | dict.fromkeys(NUMBERS, 0.0)


def day(text: str) -> int:
    return date.fromisoformat(text).toordinal()


def read(folder: str, table: str) -> Iterator[Row]:
    for stored in pyarrow.parquet.read_table(
        f"{folder}/{table}.parquet", columns=list(COLUMNS[table].values())
    ).to_pylist():
        row: Row = BLANK | {name: stored[column] for name, column in COLUMNS[table].items()} | {"source": table}
        yield row | {name: float(row[name]) for name in NUMBERS} | {"day": row["day"] and row["day"].toordinal()}


def answer(query: str, rows: Any) -> Any:
    this, total = pw.this, pw.reducers.sum
    lines, orders, customers = (rows.filter(this.source == table) for table in COLUMNS)
    net = this.price * (1 - this.discount)
    if query == "q1":
        groups = lines.filter(this.day <= day("1998-09-02")).groupby(this.flag, this.status)
        others = {name: total(this[name]) for name in NUMBERS[:3]}
        return groups.reduce(value=total(net), charge=total(net * (1 + this.tax)), rows=pw.reducers.count(), **others)
    if query == "q6":
        lines = lines.filter((this.day >= day("1994-01-01")) & (this.day < day("1995-01-01")) & (this.quantity < 24))
        return lines.filter((this.discount >= 0.05) & (this.discount <= 0.07)).reduce(
            value=total(this.price * this.discount)
        )
    orders = orders.filter(this.day < day("1995-03-15"))
    orders = orders.join(customers.filter(this.flag == "BUILDING"), pw.left.customer == pw.right.key).select(
        pw.left.key, pw.left.day
    )
    lines = lines.filter(this.day > day("1995-03-15")).join(orders, pw.left.key == pw.right.key)
    lines = lines.select(pw.left.key, pw.right.day, pw.left.price, pw.left.discount)
    return lines.groupby(this.key, this.day).reduce(value=total(net))


class Feed(pw.io.python.ConnectorSubject):  # type: ignore[misc]
    def __init__(self, folder: str, tables: list[str], orders: int, rounds: int) -> None:
        super().__init__()
        self.rows = [row for table in tables for row in read(folder, table)]
        self.orders, self.rounds = orders, rounds
        self.is_done = threading.Event()

    def send(self, number: int, gone: list[Row], added: list[Row]) -> float:
        """The time until a marker that follows the rows has come out beside the result."""
        self.is_done.clear()
        start = time.perf_counter()
        for row in gone:
            self.delete(**row)
        for row in [*added, BLANK | {"source": "marker", "key": number}]:
            self.next(**row)
        self.commit()
        self.is_done.wait()
        return time.perf_counter() - start

    def run(self) -> None:
        first_build = self.send(-1, [], self.rows)
        by_order: dict[int, list[Row]] = {}
        for row in self.rows:
            by_order.setdefault(row["key"] if row["source"] != "customer" else -1, []).append(row)
        by_order.pop(-1, None)
        seconds = []
        for number in range(self.rounds):
            gone, copied = ([row for _ in range(self.orders) for row in by_order.popitem()[1]] for _ in range(2))
            seconds.append(self.send(number, gone, [row | {"key": row["key"] + 10**8} for row in copied]))
        print(json.dumps({"first_build": first_build, "refresh": median(seconds)}), flush=True)
        os._exit(0)


def main(folder: str, query: str, orders: str, rounds: str) -> None:
    feed = Feed(folder, list(COLUMNS) if query == "q3" else ["lineitem"], int(orders), int(rounds))
    kinds = {name: type(value) for name, value in (BLANK | {"source": "", "key": 0}).items()}
    columns = {
        name: pw.column_definition(dtype=kind, primary_key=name in ("source", "key", "line"))
        for name, kind in kinds.items()
    }
    rows = pw.io.python.read(feed, schema=pw.schema_builder(columns), autocommit_duration_ms=None)
    markers = rows.filter(pw.this.source == "marker").select(value=0.0)
    result = answer(query, rows).select(pw.this.value).concat_reindex(markers)
    pw.io.subscribe(result, lambda **_: None, on_time_end=lambda _: feed.is_done.set())
    pw.run(monitoring_level=pw.MonitoringLevel.NONE, default_logging=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
