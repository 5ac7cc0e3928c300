"""The example on each warehouse's page runs as printed, but for where its connection points."""

import json
import re
from pathlib import Path

import pytest

from support.product import python_file
from support.warehouses import EMULATED

PAGES = Path(__file__).parents[2] / "docs" / "connectors"
SHOP = """
    from tablecast.conn.dev import Data, DataGenSrc

    @publisher(DataGenSrc([Data({"id": [1, 2]})]), ["orders"])
    def read(orders):
        return orders
"""


@pytest.mark.parametrize("warehouse", EMULATED, indirect=True)
def test_the_example_runs(tc, warehouse, bigquery, snowflake_key):
    page = (PAGES / f"{warehouse.system}.md").read_text()
    tc.environment |= {"BIGQUERY_KEY": json.dumps(bigquery.key), "DATABRICKS_TOKEN": "unused"}
    tc.environment["SNOWFLAKE_PRIVATE_KEY"] = snowflake_key
    files = dict(re.findall(r"```(?:yaml|python)\n# (\S+)\n(.*?)```", page, re.DOTALL))
    tc.apply(files | {"shop/read.py": python_file(SHOP), "warehouse/connection.yaml": warehouse.connection()})
    tc("run", "project")
    assert warehouse("select id from orders order by id") == [(1,), (2,)]
    tc.apply(files, "--dry-run")  # So that the page's own connection is checked, and never used.
