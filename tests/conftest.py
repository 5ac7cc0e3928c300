pytest_plugins = ["support.product", "support.databases", "support.file_stores", "support.stand_in", "support.streams"]
