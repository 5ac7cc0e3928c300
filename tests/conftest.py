pytest_plugins = [
    "support.product",
    "support.databases",
    "support.warehouses",  # Before the plugins that import it.
    "support.datasets",
    "support.data_api",
    "support.file_stores",
    "support.stand_in",
    "support.streams",
    "support.snowflake",
]
