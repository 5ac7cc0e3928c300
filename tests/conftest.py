pytest_plugins = ["support.product", "support.stand_in"]
