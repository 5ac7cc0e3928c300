"""The example on each warehouse's page runs as printed, but for where its connection points."""

import json

import pytest

from support.manual import example_files
from support.product import python_file
from support.warehouses import EMULATED

SHOP = """
    from tablecast.conn.dev import Data, DataGenSrc

    @publisher(DataGenSrc([Data({"id": [1, 2]})]), ["orders"])
    def read(orders):
        return orders
"""


@pytest.mark.parametrize("warehouse", EMULATED, indirect=True)
def test_the_example_runs(tc, warehouse, bigquery, snowflake_key):
    tc.environment |= {"BIGQUERY_KEY": json.dumps(bigquery.key), "DATABRICKS_TOKEN": "unused"}
    tc.environment["SNOWFLAKE_PRIVATE_KEY"] = snowflake_key
    files = example_files(f"docs/connectors/{warehouse.system}.md")
    tc.apply(files | {"shop/read.py": python_file(SHOP), "warehouse/connection.yaml": warehouse.connection()})
    tc("run", "project")
    assert warehouse("select id from orders order by id") == [(1,), (2,)]
    tc.apply(files, "--dry-run")  # So that the page's own connection is checked, and never used.
