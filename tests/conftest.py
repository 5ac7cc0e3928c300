pytest_plugins = [
    "support.product",
    "support.databases",
    "support.datasets",
    "support.file_stores",
    "support.stand_in",
    "support.streams",
]
