"""examples/orders works as its README says."""

import shutil
import subprocess
import sys

from support.checkout import CHECKOUT
from support.databases import Sqlite
from support.datasets import Api
from support.product import unused_port, wait_until

EXAMPLE = CHECKOUT / "examples" / "orders"


def test_a_paid_order_reaches_the_webhook_and_the_warehouse(tc):
    shutil.copytree(EXAMPLE, tc.folder / "orders", ignore=shutil.ignore_patterns("*.db*"))
    port, printed = unused_port(), tc.folder / "printed"
    tc.environment["PACKING_URL"] = f"http://127.0.0.1:{port}"
    with (
        printed.open("w") as output,
        subprocess.Popen([sys.executable, EXAMPLE / "packing.py", str(port)], stdout=output) as packing,
    ):
        try:
            tc("apply", "orders")
            api, orders = Api(tc), "/data/default/shop/Order"
            assert api("POST", orders, {"id": "o1", "customer": "Ada", "status": "new", "total": "12.50"}).status == 201
            assert api("PATCH", f"{orders}/o1", {"status": "paid"}).status == 200
            assert wait_until(printed.read_text) == "Pack order o1 for Ada\n"
        finally:
            packing.terminate()

    warehouse = Sqlite(tc.folder / "orders/orders.db")
    rows = wait_until(lambda: warehouse.has_table("revenue") and warehouse("select * from revenue"))
    assert [(customer, count, float(revenue)) for customer, count, revenue in rows] == [("Ada", 1, 12.5)]
    assert tc.json("apply", "orders")["changes"] == []
