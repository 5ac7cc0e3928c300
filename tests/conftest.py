pytest_plugins = ["support.databases", "support.product", "support.stand_in"]
