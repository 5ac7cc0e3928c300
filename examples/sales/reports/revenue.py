from tablecast.api import TableFrameSpec, transformer
from tablecast.tableframe import TableFrame, col


@transformer(input_tables=["sales/orders", "sales/vendors"], output_tables=["revenue"])
def sum_revenue(orders: TableFrame, vendors: TableFrame) -> TableFrameSpec:
    """Revenue by month and vendor. It runs once per publication, after both of its inputs."""
    return (
        orders.join(vendors, left_on="vendor_id", right_on="id")
        .group_by(month=col("day").dt.truncate("1mo"), vendor=col("name"))
        .agg(orders=col("id").len(), revenue=col("amount").sum())
        .sort("month", "vendor")
    )
