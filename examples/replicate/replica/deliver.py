from tablecast.api import TableFrameSpec, subscriber
from tablecast.conn.mysql import MySQLDest


@subscriber(
    destination=MySQLDest(["customers", "orders"], "sync", keys={"customers": ["id"], "orders": ["id"]}),
    input_tables=["shop/customers", "shop/orders"],
)
def deliver(customers: TableFrameSpec, orders: TableFrameSpec) -> tuple[TableFrameSpec, TableFrameSpec]:
    """Sends only the rows that changed, to both tables in one transaction."""
    return customers, orders


@subscriber(destination=MySQLDest(["revenue"], "sync", keys={"revenue": ["customer"]}), input_tables=["marts/revenue"])
def deliver_revenue(revenue: TableFrameSpec) -> TableFrameSpec:
    return revenue
