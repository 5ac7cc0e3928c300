import polars as pl

from tablecast.api import TableFrameSpec, transformer
from tablecast.tableframe import TableFrame, col


@transformer(input_tables=["raw/vendors"], output_tables=["vendors"])
def clean_vendors(vendors: TableFrame) -> TableFrameSpec:
    """Keeps the active vendors, with tidy names."""
    return vendors.filter(col("active") == 1).select(
        "id", col("name").str.strip_chars(), col("country").str.to_uppercase()
    )


@transformer(input_tables=["raw/orders", "raw/items"], output_tables=["orders"])
def price_orders(orders: TableFrame, items: TableFrame) -> TableFrameSpec:
    """Keeps each paid order once, and works out what it is worth."""
    prices = items.select("sku", "vendor_id", col("price").cast(pl.Decimal(10, 2)))
    return (
        orders.filter(col("status").str.to_lowercase() == "paid")
        .unique("id")
        .with_columns(col("sku").str.to_uppercase(), col("day").str.to_date("%Y-%m-%d"))
        .join(prices, on="sku")
        .select("id", "day", "sku", "vendor_id", "quantity", amount=col("price") * col("quantity"))
        .sort("id")
    )
