"""examples/replicate works as its README says."""

import pytest

from support.checkout import CHECKOUT
from support.databases import PASSWORD, USER, postgres_server
from support.product import wait_until

EXAMPLE = CHECKOUT / "examples" / "replicate"


@pytest.mark.also_on_s3
def test_mysql_follows_postgres(tc, mysql):
    def is_replicated():
        revenue = "select c.id, name, count(*), sum(total) from orders join customers c on c.id = customer group by 1"
        sources = {"customers": "select * from customers", "orders": "select * from orders", "revenue": revenue}
        return all(
            mysql.has_table(f"replica.{table}")
            and mysql(f"select * from replica.{table} order by 1") == shop(f"{query} order by 1")
            for table, query in sources.items()
        )

    with postgres_server("--fsync=off", "--wal-level=logical") as shop:
        shop((EXAMPLE / "shop.psql").read_text())
        mysql("drop database if exists replica", "create database replica")
        tc.environment |= {"POSTGRES_URI": shop.uri(), "POSTGRES_USER": USER, "POSTGRES_PASSWORD": PASSWORD}
        tc.environment |= {"MYSQL_URI": mysql.uri().replace("/shop", "/replica"), "MYSQL_USER": USER}
        tc.environment |= {"MYSQL_PASSWORD": PASSWORD}
        tc.put("home/settings.yaml", "sql_incremental_rows: 0\n")
        tc("apply", EXAMPLE)
        tc("connection", "check", "--coll", "shop")
        wait_until(is_replicated)

        shop("insert into customers values (3, 'Édith')", "update orders set customer = 3, total = 7.5 where id = 11")
        shop("delete from orders where id = 10")
        wait_until(is_replicated)

        assert [run for run in tc.json("trx", "list") if run["refresh"] == "incremental"]

        # The slot goes even though PostgreSQL is down at the time, and the server restarts before it is back.
        shop.crash()
        tc("fn", "delete", "shop/follow", "--confirm", "delete")
        tc.kill()
        shop.start()
        tc("server", "start")
        wait_until(lambda: not shop("select 1 from pg_replication_slots union select 1 from pg_publication"))
