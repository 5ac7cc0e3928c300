"""The manual's examples of pipelines run as printed. Those of batch connectors run beside those connectors' tests."""

from contextlib import closing

from confluent_kafka import Producer

from support.kafka import MockKafka
from support.manual import blocks, example_files, examples, moved, shell
from support.product import connection_file, python_file, wait_until


def publisher(**tables):
    parameters = ", ".join(tables)
    return python_file(f"""
        from tablecast.conn.dev import Data, DataGenSrc

        @publisher(DataGenSrc([Data(columns) for columns in {list(tables.values())}]), {list(tables)})
        def load({parameters}):
            return {parameters}
    """)


def wait_for_rows(tc, table, rows):
    wait_until(lambda: tc.versions(table) and tc.data(table) == rows)


def test_the_tutorial_gives_what_it_shows(tc):
    tc("server", "start")
    for language, text in blocks("docs/tutorial.md"):
        if language == "sh":
            output = shell(tc, text)
        elif language == "text":
            assert output.endswith(text)
        else:
            tc.put(text.split()[1], text)


def test_the_readme_delivers_to_mysql(tc, mysql):
    mysql("create database readme")
    tc("init", "shop")
    (tc.folder / "shop/reports/sum_orders.py").unlink()
    (tc.folder / "shop/warehouse/write_totals.py").unlink()
    tc.put("shop/reports/f.py", *examples("README.md", "python"))
    tc.put("shop/reports/conn.yaml", type(mysql)(mysql.port, "readme").connection())
    tc("run", "shop")
    assert mysql("select * from readme.totals order by 1") == [("Ada", 165), ("Grace", 80), ("Linus", 60)]


def test_the_command_line(tc):
    start, pin, set_state = examples("docs/cli.md", "sh")
    assert "165" in shell(tc, start)
    shell(tc, set_state)
    assert tc.json("fn", "state", "shop/load_orders")["attributes"] == {
        "last_id": 1200,
        "since": {"$date": "2026-01-30"},
    }
    shell(tc, pin)
    assert tc.json("table", "list") == []


def test_changes(tc):
    page = "docs/changes.md"
    tc.put("p/shop/conn.yaml", connection_file("localfile:LocalFileSrc", base_path=tc.folder / "data"))
    tc.put("p/shop/f.py", *examples(page, "python"))
    tc.put("p/reports/revenue.sql", "select count(*) as n from shop.customers")
    for rows in ["1,Ada\n"] * 7 + ["1,Ada L.\n2,Grace\n"]:
        tc.put("data/customers.csv", "id,name\n" + rows)
        tc("run", "p")
    assert tc.data("shop/newcomers") == [(2, "Grace")]
    diff, lineage, files = (shell(tc, script) for script in examples(page, "sh"))
    assert diff.count("Grace") == 2
    assert "shop/customers" in lineage
    assert ".parquet" in files


def test_sql(tc):
    tables = {"orders": {"store": [1, 1, 2], "amount": [30, -7, 5]}}
    regions = {"store": [1, 2], "region": ["north", "south"]}
    tc.apply(
        {"sales/f.py": publisher(**tables), "reports/f.py": publisher(regions=regions)} | example_files("docs/sql.md")
    )
    for function in ("reports/load", "sales/load", "sales/load"):
        tc.trigger(function)
    assert sorted(tc.data("reports/totals")) == [("north", 23), ("south", 5)]
    counts, summary, refunds = (shell(tc, line) for line in examples("docs/sql.md", "sh")[0].splitlines())
    assert sorted(counts.splitlines()[1:]) == ["1,2", "2,1"]
    assert "amount" in summary
    assert "-7" in refunds and "30" not in refunds


def test_following_changes(tc):
    page = "docs/incremental.md"
    orders = {
        "id": [1, 2, 3],
        "store": [1, 1, 2],
        "customer_id": [7, 7, 8],
        "amount": [30, -7, 5],
        "currency": ["EUR"] * 3,
    }
    regions = {"store": [1, 2], "region": ["north", "south"]}
    by_groups, copy = ("import tablecast as tc\n" + text for text in examples(page, "python"))
    tc.apply(
        {"sales/f.py": publisher(rates={"currency": ["EUR"], "rate": [2]}, orders=orders), "sales/spend.py": by_groups}
        | {"reports/f.py": publisher(regions=regions), "reports/copy.py": copy}
        | example_files(page)
    )
    for function in ("reports/load", "sales/load", "sales/load"):
        tc.trigger(function)
    assert sorted(tc.data("reports/spend")) == [("north", 2, "23"), ("south", 1, "5")]
    assert sorted(tc.data("sales/spend")) == [(7, 46), (8, 10)]
    assert sorted(tc.data("reports/order_copy")) == tc.data("sales/orders")
    assert list(tc.schema("reports/store_history")) == ["store", "region", "valid_from", "valid_to"]


def test_retention(tc):
    tc.apply({"raw/f.py": publisher(orders={"id": [1]})})
    for _ in range(12):
        tc.trigger("raw/load")
    shell(tc, "".join(examples("docs/storage.md", "sh")))
    assert len(tc.versions("raw/orders")) == 10


def test_a_stream_from_postgres(tc, postgres):
    postgres("create database streams_page")
    shop = type(postgres)(postgres.port, "streams_page")
    shop("create table orders (id int primary key)", "insert into orders values (1)")
    shop("create table users (id int primary key, password_hash text)", "insert into users values (1, 'x')")
    shop("create table plans (valid_until date primary key)", "insert into plans values ('infinity')")
    (script,), blocks = (examples("docs/streams.md", language) for language in ("sh", "python"))
    function, source = blocks[0], next(block for block in blocks if "exclude_columns" in block)
    tc.apply({"source/conn.yaml": shop.connection("CdcStreamSrc"), "source/f.py": function})
    try:
        wait_for_rows(tc, "source/orders", [(1,)])
        # The snapshot can commit while the stream is still starting.
        wait_until(lambda: tc.json("fn", "get", "source/orders")["stream"]["state"] == "following")
        assert "following" in shell(tc, script)
        shop("insert into orders values (2)")
        wait_for_rows(tc, "source/orders", [(1,), (2,)])
        chosen = """
            @stream_publisher(source, ["orders"])
            def orders(users, plans):
                return plans.filter(col("valid_until").is_not_null()).select("valid_until", n=lit(len(users.columns)))
        """
        tc.apply({"source/f.py": python_file(source, chosen)})
        wait_for_rows(tc, "source/orders", [("infinity", 5)])
    finally:
        tc("fn", "delete", "source/orders", "--confirm", "delete")  # Frees its replication slot.


def test_a_stream_from_mysql(tc, mysql_with_binlog):
    mysql_with_binlog("create database streams_page", "create database crm")
    shop = type(mysql_with_binlog)(mysql_with_binlog.port, "streams_page")
    shop(*(f"create table {table} (id int primary key)" for table in ("orders", "crm.people")))
    function = examples("docs/connectors/mysql.md", "python")[-1]
    tc.apply({"shop/conn.yaml": shop.connection("CdcStreamSrc"), "shop/f.py": function})
    shop("insert into orders values (1)", "insert into crm.people values (2)")
    wait_for_rows(tc, "shop/orders", [(1,)])
    wait_for_rows(tc, "shop/people", [(2,)])


def test_a_stream_from_kafka(tc):
    (connection,), (function,) = (examples("docs/connectors/kafka.md", language) for language in ("yaml", "python"))
    with closing(MockKafka()) as kafka:
        for topic in ("clicks", "bad_clicks"):
            kafka.create_topic(topic)
        producer = Producer({"bootstrap.servers": kafka.servers})
        for message in ("no JSON", '{"user": 7, "page": "/"}'):
            producer.produce("clicks", message, partition=0)
        assert producer.flush(30) == 0
        producer.close()
        tc.apply({"web/conn.yaml": moved(connection, {"kafka1:9092,kafka2:9092": kafka.servers}), "web/f.py": function})
        wait_until(lambda: tc.versions("web/clicks"))
        assert [(row["user"], row["page"]) for row in tc.json("table", "data", "web/clicks")] == [(7, "/")]
        assert [message.value() for message in kafka.messages("bad_clicks")] == [b"no JSON"]
        tc("server", "stop")
