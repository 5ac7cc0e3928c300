from tablecast.api import TableFrameSpec, publisher
from tablecast.conn.localfile import LocalFileSrc


@publisher(
    source=LocalFileSrc(paths=["vendors.csv", "items.csv", "orders.csv"]),
    output_tables=["vendors", "items", "orders"],
)
def load(
    vendors: TableFrameSpec, items: TableFrameSpec, orders: TableFrameSpec
) -> tuple[TableFrameSpec, TableFrameSpec, TableFrameSpec]:
    """Publishes the three files as they are."""
    return vendors, items, orders
