"""The example on each database's page runs as printed, but for where its connections point."""

import re
from pathlib import Path

PAGES = Path(__file__).parents[2] / "docs" / "connectors"


def test_the_example_runs(tc, database):
    page = (PAGES / f"{database.system}.md").read_text()
    database(*re.search(r"```sql\n(.*?)```", page, re.DOTALL)[1].splitlines())
    tc.environment["DATABASE_PASSWORD"] = "unused"
    tc.apply(dict(re.findall(r"```(?:yaml|python)\n# (\S+)\n(.*?)```", page, re.DOTALL)))
    tc.apply({"shop/connection.yaml": database.connection("Src"), "warehouse/connection.yaml": database.connection()})
    tc("run", "project")
    tc("run", "project")
    rows = database("select customer, total from sales order by customer")
    assert [(customer, str(total)) for customer, total in rows] == [("Ada", "19.99"), ("Grace", "5.00")]
