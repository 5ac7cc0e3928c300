"""What the tests of all warehouses need from each. A service joins by adding its fixture's name to EMULATED."""

import os
from abc import ABC, abstractmethod

import pytest

from .endpoints import sql_outlet
from .fault_proxy import answer
from .product import run_errors, unused_port

# Session fixtures that give a Warehouse behind a FaultProxy.
EMULATED = ["bigquery", "databricks", "snowflake"]
# Session fixtures for real accounts, each with the variable that turns it on.
_LIVE = {
    "live_bigquery": "TABLECAST_TEST_BIGQUERY_KEY",
    "live_databricks": "TABLECAST_TEST_DATABRICKS_HOST_URL",
    "live_snowflake": "TABLECAST_TEST_SNOWFLAKE_ACCOUNT",
}
WAREHOUSES = EMULATED + [fixture for fixture, variable in _LIVE.items() if variable in os.environ]


class Warehouse(ABC):
    """One empty schema. It has what `sql_outlet` and the contract's adapter need of a database."""

    system: str  # The module in tablecast.conn.
    prefix: str  # Of its class names.
    schema: str  # The connection's own, as a table's name may be qualified.
    has_transactions = True
    quote = '"'
    integer, text = "BIGINT", "STRING"  # For DDL.
    proxy = None  # A FaultProxy, unless the account is live.

    @abstractmethod
    def connection(self, **fields):
        """A connection file, with these fields changed."""

    @abstractmethod
    def __call__(self, statement):
        """Runs it in the schema, past the proxy, and returns a list of tuples of Python values."""

    @abstractmethod
    def tables(self):
        """The names of the schema's tables, in lower case."""

    @abstractmethod
    def staged_files(self):
        """Names of the files that deliveries have left."""

    @abstractmethod
    def ignore_case(self, ignores):
        """Sets the schema's default collation, for the text columns of new tables."""

    def applying(self, table):
        """A pattern for the request that makes appended rows visible in `table`."""
        return rf"(?i)INSERT INTO \S*\b{table}\b"

    def broken_connection(self):
        return self.connection(endpoint=f"http://127.0.0.1:{unused_port()}")

    def has_table(self, name):
        return name.lower() in self.tables()

    def leftovers(self):
        staged = [name for name in self.tables() if name.startswith("tablecast_") and name != "tablecast_deliveries"]
        return staged + self.staged_files()

    def drop_leftovers(self):
        for name in self.leftovers():
            self(f"drop table {name}")

    def land_unseen(self, outlet, table, *frames):
        """Appends to `table`, but the service then refuses every request, so the run fails with its outcome unknown."""

        def land(exchange):
            exchange.path = exchange.path.replace("async=true", "async=false")
            exchange.pass_on()
            self.proxy.on("", answer(403), times=100)

        self.proxy.on(self.applying(table), land)
        assert "Cannot tell yet" in run_errors(outlet.send(*frames, code=8))
        self.proxy.reset()

    def outlet(self, tc, tables, settings="", **options):
        if not self.has_transactions and "transactional" not in settings:
            settings = f"transactional=False, {settings}"
        return sql_outlet(tc, self, tables, settings, **options)


@pytest.fixture(params=WAREHOUSES)
def warehouse(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=EMULATED)
def emulated(request):
    """A warehouse whose `proxy` is free for this test. Every fault that the test asks for must come to pass."""
    warehouse = request.getfixturevalue(request.param)
    warehouse.proxy.reset()
    yield warehouse
    assert warehouse.proxy.reset() == 0
