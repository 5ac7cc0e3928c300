"""Datasets for tests: defined through `apply`, written over HTTP, and heard through their topics."""

import http.client
import itertools
import json
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import pytest

from .databases import Sqlite
from .product import wait_until
from .snowflake_location import ACCOUNTS, SnowflakeLocation

ORDER = {"Order": {"status": "string!", "total": "integer"}}
_serial = itertools.count(1)


def dataset_file(schemas=ORDER, location=None, **sections):
    """`schemas` gives each one's properties. `sections` are notifications and subscriptions."""
    spec = {"location": location or {"type": "embedded"}}
    spec["schemas"] = {name: {"properties": properties} for name, properties in schemas.items()}
    return json.dumps({"kind": "datasetDef", "apiVersion": "1.0", "spec": spec | sections}, default=str, indent=1)


class Reply(NamedTuple):
    status: int
    body: Any


class Api:
    """The server's TCP port. Safe from any thread; make another after a restart."""

    def __init__(self, tc):
        self.token = tc("auth", "token").stdout.strip()
        self.url = tc.json("server", "status")["url"]

    def __call__(self, method, path, body=None):
        """`body` is sent as it is if it is bytes, and else as JSON."""
        connection = http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=120)
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        try:
            connection.request(method, path, body if isinstance(body, bytes | None) else json.dumps(body), headers)
            response = connection.getresponse()
            return Reply(response.status, json.loads(response.read() or "null"))
        finally:
            connection.close()


class Location:
    """Where one dataset's objects live: embedded, or in a new database of its own on `server`."""

    def __init__(self, server=None):
        self.type = server.system if server else "embedded"
        self.fields = {"type": self.type}
        self.server, self.database = server, None
        self.datasets = []
        if server:
            name = f"dataset_{next(_serial)}"
            server(f"create database {name}")
            self.database = type(server)(server.port, name)
            self.fields |= self.database.spec()


class Dataset:
    """A dataset with a name of its own, so that many can share a server. Its topics are `notes` and `subs`."""

    def __init__(self, tc, location=None):
        self.tc, self.location = tc, location or Location()
        self.location.datasets.append(self)
        self.name = f"shop{next(_serial)}"
        self.notes, self.subs = f"{self.name}_notes", f"{self.name}_subs"
        self.drop = tc.folder / f"{self.name}-drop"  # Its one data location.
        self.drop.mkdir()
        self._api = None

    def file(self, schemas=ORDER, rules=({},), source="api", location=None, **sections):
        """`location` adds to the location's fields. `sections` replace the usual notifications and subscriptions."""
        usual = {
            "notifications": {"enabled": True, "topic": self.notes},
            "subscriptions": {"enabled": True, "topic": self.subs, "source": source, "subscriptions": rules},
        }
        fields = self.location.fields | {"dataLocations": [self.drop]} | (location or {})
        return dataset_file(schemas, fields, **usual | sections)

    def apply(self, *arguments, files=None, flags=(), code=0, **options):
        """Applies a project folder of its own, with `file(...)` and any other `files`. Returns the command's result."""
        for name, content in {f"{self.name}/dataset.yaml": self.file(*arguments, **options), **(files or {})}.items():
            self.tc.put(f"{self.name}-project/{name}", content)
        return self.tc("apply", f"{self.name}-project", *flags, code=code)

    def define(self, *arguments, **options):
        self.apply(*arguments, **options)
        return self

    @property
    def api(self):
        self._api = self._api or Api(self.tc)
        return self._api

    def kill_server(self):
        self.tc.kill()
        self._api = None

    def __call__(self, method, path, body=None):
        """`path` is below the dataset's own, such as "/Order/o1"."""
        return self.api(method, f"/data/default/{self.name}{path}", body)

    def create(self, schema="Order", **fields):
        status, body = self("POST", f"/{schema}", fields)
        assert status == 201, body
        return body

    def transact(self, rows, operation="UPSERT", schema="Order"):
        """Runs a bulk transaction on `rows` to its end, and returns its report."""
        folder = self.drop / str(next(_serial))
        (folder / schema).mkdir(parents=True)
        (folder / schema / "rows.json").write_text("".join(json.dumps(row) + "\n" for row in rows))
        action = {"operation": operation, "locationUri": folder.as_uri(), "format": "JSON"}
        status, started = self("POST", "/_transactions", {"actions": [action]})
        assert status == 202, started
        wait_until(lambda: self("GET", f"/_transactions/{started['id']}").body["status"] != "RUNNING")
        return self("GET", f"/_transactions/{started['id']}").body

    def get(self):
        return self.api("GET", f"/api/v1/projects/default/datasets/{self.name}").body

    @property
    def database(self):
        return self.location.database or Sqlite(self.get()["location"]["path"])

    def sql(self, *statements):
        """Runs SQL directly on the location. Names in double quotes work on each."""
        database = self.database
        return database(*(statement.replace('"', database.quote("")[0]) for statement in statements))

    def capture(self, *flags, code=0):
        """Returns once all that has been written is in the topics and the tables."""
        return self.tc("dataset", "capture", self.name, *flags, code=code)

    def delete(self, code=0):
        self.tc("collection", "delete", "--name", self.name, "--confirm", "delete", code=code)

    def events(self, topic):
        return self.tc.json("topic", "read", topic)

    def wait_for(self, topic, count):
        """Its events, once there are at least `count`."""
        wait_until(lambda: len(self.events(topic)) >= count)
        return self.events(topic)

    def table(self, schema="Order"):
        """The versioned table's rows, by id."""
        if not self.tc.versions(f"{self.name}/{schema}"):
            return {}
        return {row["id"]: row for row in self.tc.json("table", "data", f"{self.name}/{schema}", "--len", 100_000)}


@pytest.fixture(params=["embedded", "postgres", "pgbouncer", "mysql", "mariadb"])
def location(request):
    """A new, empty location of each kind."""
    if request.param in ACCOUNTS:
        return SnowflakeLocation(request.getfixturevalue(request.param))
    return Location(None if request.param == "embedded" else request.getfixturevalue(request.param))


def _capturing(request):
    servers = {"postgres": "postgres", "mysql": "mysql_with_binlog", "mariadb": "mariadb"}
    location = Location(request.getfixturevalue(servers[request.param]) if request.param in servers else None)
    yield location
    # A server has few replication slots, and keeps a log file for each reader.
    for shop in location.datasets if location.database else []:
        shop.delete(code=None)


@pytest.fixture(params=["embedded", "postgres", "mysql"])
def capturing(request):
    """The same, on servers that are set up for change capture. Ask for it after the Tablecast server."""
    yield from _capturing(request)


@pytest.fixture(params=["postgres", "mysql", "mariadb"])
def logged(request):
    """Those of them that capture from the database's log."""
    yield from _capturing(request)
