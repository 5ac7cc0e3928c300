pytest_plugins = [
    "support.product",
    "support.databases",
    "support.datasets",
    "support.data_api",
    "support.file_stores",
    "support.snowflake",
    "support.stand_in",
    "support.streams",
    "support.warehouses",
]
