"""examples/sales works as its README says."""

import shutil
import sqlite3
from contextlib import closing
from decimal import Decimal

from support.checkout import CHECKOUT
from support.databases import PASSWORD, USER
from support.product import connection_file

EXAMPLE = CHECKOUT / "examples" / "sales"
REVENUE = [
    ("2026-01-01", "Casa del Té", "26.70"),
    ("2026-01-01", "Harbour Roasters", "72.50"),
    ("2026-01-01", "Northern Mill", "40.80"),
    ("2026-02-01", "Casa del Té", "71.40"),
    ("2026-02-01", "Harbour Roasters", "116.00"),
    ("2026-02-01", "Northern Mill", "36.05"),
]
QUERY = "SELECT month, vendor, revenue FROM revenue ORDER BY 1, 2"


def as_text(rows):
    return [(str(month), vendor, f"{Decimal(str(revenue)):.2f}") for month, vendor, revenue in rows]


def test_sales_reach_sqlite_and_then_mysql(tc, mysql):
    shutil.copytree(EXAMPLE, tc.folder / "sales", ignore=shutil.ignore_patterns("*.db*"))
    tc("run", "sales")
    with closing(sqlite3.connect(tc.folder / "sales/sales.db")) as database:
        assert as_text(database.execute(QUERY)) == REVENUE
    assert tc.json("apply", "sales")["changes"] == []

    mysql("CREATE DATABASE sales")
    uri = f"mysql://127.0.0.1:{mysql.port}/sales"
    tc.environment |= {"MYSQL_URI": uri, "MYSQL_USER": USER, "MYSQL_PASSWORD": PASSWORD}
    tc("collection", "update", "warehouse", "--conn-file", "sales/conn-mysql.yaml")
    tc.trigger("warehouse/deliver")
    assert as_text(mysql("USE sales", QUERY)) == REVENUE


def test_a_subscriber_written_for_tabsdata_registers_with_tdk(tc, mysql):
    shutil.copytree(EXAMPLE, tc.folder / "sales", ignore=shutil.ignore_patterns("*.db*"))
    tc("run", "sales")
    mysql("CREATE DATABASE copies")
    spec = mysql.spec() | {"uri": f"mysql://127.0.0.1:{mysql.port}/copies"}
    tc.put("conn.yaml", connection_file("mysql:MySQLDest", **spec).replace("tablecast.", "tabsdatak."))
    tc.put(
        "copy/retired-sub.py",
        "import tabsdatak.api.tableframe as tdf\n"
        "from tabsdatak.api import TableFrameSpec, subscriber\n"
        "from tabsdatak.conn.mysql import MySQLDest\n"
        "@subscriber(destination=MySQLDest(tables=['retired', 'unwritten']), input_tables=['raw/vendors'])\n"
        "def retired(vendors: TableFrameSpec):\n"
        "    return vendors.filter(tdf.col('active') == 0), None\n",
    )
    tc("collection", "create", "--name", "copies", "--conn-file", "conn.yaml", program="tdk")
    tc("fn", "register", "--coll", "copies", "--path", "copy/retired-sub.py::retired", program="tdk")
    tc("fn", "trigger", "--coll", "raw", "--name", "load", program="tdk")
    assert mysql("SELECT name FROM copies.retired") == [("Old Spice Route",)]
    assert not mysql.has_table("copies.unwritten")
