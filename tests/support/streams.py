"""Stream publishers on a database, in terms that do not depend on which."""

import itertools
import shutil
from contextlib import closing, suppress

import pymysql
import pytest

from .databases import MariaDB
from .product import python_file, wait_until

OP, TX, OLD = "@td.cdc.meta.op", "@td.cdc.meta.tx", "@td.cdc.data.col.old."
_numbers = itertools.count(1)


class Python(str):
    """An option that goes into the function's file as it is."""

    def __repr__(self):
        return str(self)


class Capture:
    """A collection whose stream publisher `follow` follows tables of their own.

    Tables have short names. In SQL, `{t}` stands for the source table of the output `t`.
    """

    long_text = "text"  # A column type that holds 100 kB.

    def __init__(self, tc, database):
        self.tc, self.database = tc, database
        self.name = f"capture{next(_numbers)}"
        self.function = f"{self.name}/follow"
        self._versions = {}

    def more_options(self):
        """The source's options that only this database has."""
        return {}

    def lose_log(self):
        """Makes the source forget the changes that the stream, which is disabled, has not read."""
        raise NotImplementedError

    def __getitem__(self, table):
        return f"{self.name}_{table}"

    def sql(self, *statements):
        return self.database(*(statement.format_map(self) for statement in statements))

    def files(self, tables=("t",), *, start_from="full", body=None, batch="", connection=None, **options):
        """`options` go to the source, but for `source_tables`, which names its tables outright."""
        sources = options.pop("source_tables", [self[table] for table in tables])
        options = {"tables": sources, "start_from": start_from} | self.more_options() | options
        parameters = ", ".join(tables)
        lines = "".join(f"\n    {line}" for line in (body or f"return {parameters}").splitlines())
        source = f"{self.database.prefix}CdcStreamSrc"
        return {
            f"{self.name}/conn.yaml": self.database.connection("CdcStreamSrc", **connection or {}),
            f"{self.name}/follow.py": python_file(
                f"from tablecast.conn.{self.database.system} import {source}",
                f"@stream_publisher({source}(**{options!r}), {list(tables)!r}, {batch})\n"
                f"def follow({parameters}):{lines}\n",
            ),
        }

    def apply(self, *arguments, code=0, **options):
        """Takes what `files` does."""
        return self.tc.apply(self.files(*arguments, **options), code=code)

    def start(self, *arguments, **options):
        """Applies, and waits until the stream follows the log with all that it has read stored."""
        self.apply(*arguments, **options)
        self.wait_until_following()

    def status(self):
        return self.tc.json("fn", "get", self.function)["stream"]

    def wait_until_following(self):
        def follows():
            status = self.status()
            assert status["state"] != "stopped", status["error"]
            return status["state"] == "following" and status["pending_rows"] == 0

        wait_until(follows)

    def error(self):
        """Waits until the stream has stopped, and says why."""
        return wait_until(lambda: (status := self.status())["state"] == "stopped" and status["error"])

    def disable(self):
        self.tc("fn", "disable", self.function)

    def enable(self):
        self.tc("fn", "enable", self.function)

    def snapshot_again(self):
        self.tc("fn", "trigger", self.function, "--full")

    def rows(self, table="t"):
        """Those of the newest version, as dicts."""
        return self._rows_of(f"{self.name}/{table}") if self.tc.versions(f"{self.name}/{table}") else []

    def history(self, table="t"):
        """The rows of each version, oldest first."""
        versions = self.tc.versions(f"{self.name}/{table}")
        for version in versions:
            if version["id"] not in self._versions:
                self._versions[version["id"]] = self._rows_of(f"{self.name}/{table}@{version['id']}")
        return [self._versions[version["id"]] for version in versions]

    def changes(self, count, table="t"):
        """Waits for this many changes, and returns all that have been published."""

        def has_enough():
            status = self.status()
            assert status["state"] != "stopped", status["error"]
            return sum(version["rows"] for version in self.tc.versions(f"{self.name}/{table}")) >= count

        wait_until(has_enough)
        return [row for version in self.history(table) for row in version]

    def ops(self, count, table="t"):
        """The same, as each change's op and id."""
        return [(row[OP], row["id"]) for row in self.changes(count, table)]

    def wait_for_mirror(self, expected, table="t"):
        """`expected` are tuples, sorted."""
        wait_until(lambda: sorted(tuple(row.values()) for row in self.rows(table)) == expected)

    def wait_until_copied(self, table="t", columns="*"):
        """Waits until the mirror, or the changes merged by id, have the source's rows. A null counts as no value."""

        def as_set(rows):
            return {frozenset((name, value) for name, value in row.items() if value is not None) for row in rows}

        with closing(self.database.connect()) as connection:
            cursor = connection.cursor()
            cursor.execute(f"select {columns} from {self[table]}")
            names = [column[0] for column in cursor.description]
            source = as_set(dict(zip(names, row, strict=True)) for row in cursor.fetchall())

        def is_copied():
            status = self.status()
            assert status["state"] != "stopped", status["error"]
            merged = {}
            for version in self.history(table):
                if version and OP not in version[0]:
                    merged.clear()
                for row in version:
                    if row.get(OP) == "t":
                        merged.clear()
                    elif row.get(OP) == "d":
                        merged.pop(row["id"], None)
                    else:
                        merged.setdefault(row["id"], {}).update(row)
            return as_set({name: row.get(name) for name in names} for row in merged.values()) == source

        wait_until(is_copied)

    def plans(self):
        plans = self.tc.json("plan", "list", "--limit", 10_000)
        return [plan["id"] for plan in plans if plan["function"] == self.function]

    def warnings(self):
        runs = (run for plan in self.plans() for run in self.tc.json("plan", "get", plan)["runs"])
        return "\n".join(warning for run in runs for warning in run["warnings"])

    def snapshots(self, table="t"):
        """How many the runs' logs tell of."""
        logs = "".join(self.tc("plan", "logs", plan).stdout for plan in self.plans())
        return logs.count(f"{self[table]}' has ") - logs.count(f"{self[table]}' has changed")

    def remove(self):
        """With the collection `<name>_out`, where a test may put subscribers."""
        for collection in (f"{self.name}_out", self.name):
            shutil.rmtree(self.tc.folder / "project" / collection, ignore_errors=True)
            deleted = self.tc("collection", "delete", "--name", collection, "--confirm", "delete", code=None)
            assert deleted.returncode in (0, 5), deleted.stderr

    def _rows_of(self, version):
        return self.tc.json("table", "data", version, "--len", 100_000)


class PostgresCapture(Capture):
    """Its slot and publication have its name."""

    def more_options(self):
        return {"replication_slot": self.name}

    def slot(self, columns="1"):
        return self.sql(f"select {columns} from pg_replication_slots where slot_name = '{self.name}'")

    def wait_until_slot_is_free(self):
        wait_until(lambda: self.slot("active") == [(False,)])

    def lose_log(self):
        self.wait_until_slot_is_free()
        self.sql(f"select pg_drop_replication_slot('{self.name}')")


class MySQLCapture(Capture):
    long_text = "mediumtext"

    @property
    def is_mariadb(self):
        return isinstance(self.database, MariaDB)

    def end_log_readers(self):
        """The source keeps a log file for a reader that has gone, until a heartbeat fails."""
        readers = "select id from information_schema.processlist where command like 'Binlog Dump%'"
        for (reader,) in self.sql(readers):
            with suppress(pymysql.OperationalError):
                self.sql(f"kill {reader}")
        wait_until(lambda: not self.sql(readers))

    def lose_log(self):
        self.end_log_readers()
        self.sql("flush binary logs")
        newest = self.sql("show binary logs")[-1][0]
        wait_until(lambda: len(self.sql(f"purge binary logs to '{newest}'", "show binary logs")) == 1)


@pytest.fixture
def mysql_capture(shared_tc, mysql_with_binlog):
    capture = MySQLCapture(shared_tc, mysql_with_binlog)
    yield capture
    capture.remove()


@pytest.fixture
def mariadb_capture(shared_tc, mariadb):
    capture = MySQLCapture(shared_tc, mariadb)
    yield capture
    capture.remove()


@pytest.fixture(params=["mysql", "mariadb"])
def binlog(request):
    """A capture on MySQL, and one on MariaDB."""
    return request.getfixturevalue(f"{request.param}_capture")


@pytest.fixture
def postgres_capture(shared_tc, postgres):
    capture = PostgresCapture(shared_tc, postgres)
    yield capture
    capture.remove()


@pytest.fixture(params=["postgres", "mysql", "mariadb"])
def capture(request):
    return request.getfixturevalue(f"{request.param}_capture")
