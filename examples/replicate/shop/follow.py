from tablecast.api import TableFrameSpec, stream_publisher
from tablecast.conn.postgres import PostgresCdcStreamSrc

TABLES = ["customers", "orders"]


@stream_publisher(
    source=PostgresCdcStreamSrc(TABLES, replication_slot="replicate", start_from="full", mirror=True),
    output_tables=TABLES,
)
def follow(customers: TableFrameSpec, orders: TableFrameSpec) -> tuple[TableFrameSpec, TableFrameSpec]:
    """Gets each table's current contents. Returned untouched, only what changed is stored."""
    return customers, orders
