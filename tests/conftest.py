pytest_plugins = [
    "support.product",
    "support.databases",
    "support.datasets",
    "support.data_api",
    "support.file_stores",
    "support.stand_in",
    "support.store_bucket",
    "support.streams",
    "support.warehouses",
    # Each comes after those that it imports.
    "support.snowflake",
    "support.bigquery",
    "support.databricks",
]
