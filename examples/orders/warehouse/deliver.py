from tablecast.api import TableFrameSpec, subscriber
from tablecast.conn.sql import SQLDest


@subscriber(
    destination=SQLDest(tables=["revenue"], if_table_exists="sync", keys={"revenue": ["customer"]}),
    input_tables=["reports/revenue"],
)
def deliver(revenue: TableFrameSpec) -> TableFrameSpec:
    """Sends only the customers whose figures changed."""
    return revenue
