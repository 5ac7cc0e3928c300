"""The example on each database's page runs as printed, but for where its connections point."""

from support.manual import example_files, examples


def test_the_example_runs(tc, database):
    page = f"docs/connectors/{database.system}.md"
    database(*examples(page, "sql")[0].splitlines())
    tc.environment["DATABASE_PASSWORD"] = "unused"
    tc.apply(example_files(page))
    tc.apply({"shop/connection.yaml": database.connection("Src"), "warehouse/connection.yaml": database.connection()})
    tc("run", "project")
    tc("run", "project")
    rows = database("select customer, total from sales order by customer")
    assert [(customer, str(total)) for customer, total in rows] == [("Ada", "19.99"), ("Grace", "5.00")]
