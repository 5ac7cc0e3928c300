"""Snowflake as a dataset's location. Its requests are slow, so only chosen tests of locations run on it too."""

import re

import pytest

from .warehouses import WAREHOUSES

ACCOUNTS = [name for name in WAREHOUSES if "snowflake" in name]


class SnowflakeLocation:
    """As `datasets.Location`, in a new schema. It is its own `database`."""

    type = "snowflake"

    def __init__(self, account):
        self.schema = account.in_new_schema()
        self.fields = {"type": self.type} | self.schema.spec
        self.database = self
        self.datasets = []

    def quote(self, name):
        return f'"{name}"'

    def __call__(self, *statements):
        """Returns the last one's rows."""
        return [self.schema(re.sub(r'"\w+"', lambda name: name[0].upper(), text)) for text in statements][-1]


# Marks a test that takes the fixture `location`.
also_on_snowflake = pytest.mark.parametrize(
    "location", ["embedded", "postgres", "pgbouncer", "mysql", "mariadb", *ACCOUNTS], indirect=True
)
