from tablecast.api import TableFrameSpec, subscriber
from tablecast.conn.sql import SQLDest


@subscriber(
    destination=SQLDest(tables=["revenue", "vendors"], if_table_exists="replace"),
    input_tables=["reports/revenue", "sales/vendors"],
)
def deliver(revenue: TableFrameSpec, vendors: TableFrameSpec) -> tuple[TableFrameSpec, TableFrameSpec]:
    """Replaces both tables in one transaction, in whichever database this collection's connection names."""
    return revenue, vendors
