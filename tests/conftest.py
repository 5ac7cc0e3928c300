pytest_plugins = ["support.product", "support.databases", "support.stand_in"]
