pytest_plugins = ["support.product"]
