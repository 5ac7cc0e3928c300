"""A schema in Databricks: in the emulator, or with TABLECAST_TEST_DATABRICKS_* set, in a live workspace."""

import base64
import os
import time
import uuid
from contextlib import closing
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest

from .emulators import emulator_environment, running_emulator
from .fault_proxy import FaultProxy
from .product import connection_file, unused_port
from .rest import call_json
from .warehouses import Warehouse

TOKEN = "a-token-for-the-emulator"
CLIENT = {"client_id": "loader", "client_secret": "a-secret-for-the-emulator"}
_PACKAGES = ["minilake==1.9.0", "duckdb==1.5.6", "sqlglot==30.11.0", "fastapi==0.168.4", "pyarrow==27.0.0"]
_READERS = dict.fromkeys(["BYTE", "SHORT", "INT", "LONG"], int) | {
    "FLOAT": float,
    "DOUBLE": float,
    "DECIMAL": Decimal,
    "BOOLEAN": lambda text: text == "true",
    "BINARY": base64.b64decode,
    "DATE": date.fromisoformat,
}


class Databricks(Warehouse):
    system, prefix = "databricks", "Databricks"
    has_transactions = False
    quote = "`"

    def __init__(self, spec, proxy=None):
        """Creates a schema and a volume. `spec` has the connection's other fields."""
        self.schema, self.catalog, self.proxy = f"tablecast_{uuid.uuid4().hex[:12]}", spec["catalog"], proxy
        self.spec = spec | {"schema": self.schema, "volume": "staging"} | ({"endpoint": proxy.url} if proxy else {})
        self.request("POST", "2.1/unity-catalog/schemas", {"catalog_name": self.catalog, "name": self.schema})
        volume = {"catalog_name": self.catalog, "schema_name": self.schema, "name": "staging", "volume_type": "MANAGED"}
        self.request("POST", "2.1/unity-catalog/volumes", volume)
        self.volume = f"2.0/fs/directories/Volumes/{self.catalog}/{self.schema}/staging"

    def request(self, method, path, body=None):
        return call_json(method, f"{self.spec['host_url']}/api/{path}", self.spec["token"], body)

    def connection(self, **fields):
        """A field that is given as None is left out."""
        spec = {name: value for name, value in (self.spec | fields).items() if value is not None}
        return connection_file("databricks:DatabricksDest", **spec)

    def __call__(self, statement):
        context = {name: self.spec[name] for name in ["warehouse_id", "catalog", "schema"]}
        reply = self.request("POST", "2.0/sql/statements", {"statement": statement} | context)
        path = f"2.0/sql/statements/{reply['statement_id']}"
        while reply["status"]["state"] in ("PENDING", "RUNNING"):
            time.sleep(0.5)
            reply = self.request("GET", path)
        assert reply["status"]["state"] == "SUCCEEDED", reply["status"]
        chunks = [reply.get("result", {})]
        while "next_chunk_index" in chunks[-1]:
            chunks.append(self.request("GET", f"{path}/result/chunks/{chunks[-1]['next_chunk_index']}"))
        readers = [_READERS.get(column["type_name"], str) for column in reply["manifest"]["schema"].get("columns", [])]
        return [
            tuple(None if text is None else read(text) for read, text in zip(readers, row, strict=True))
            for chunk in chunks
            for row in chunk.get("data_array", [])
        ]

    def tables(self):
        listed = self.request("GET", f"2.1/unity-catalog/tables?catalog_name={self.catalog}&schema_name={self.schema}")
        return [table["name"].lower() for table in listed.get("tables", [])]

    def staged_files(self):
        return [entry["name"] for entry in self.request("GET", self.volume).get("contents", [])]

    def ignore_case(self, ignores):
        self(f"alter schema {self.schema} default collation {'UTF8_LCASE' if ignores else 'UTF8_BINARY'}")

    def applying(self, table):
        return rf"COPY INTO \S*\b{table}\b"


@pytest.fixture(scope="session")
def databricks(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("databricks"), unused_port()
    python = emulator_environment("minilake", *_PACKAGES) / "python"
    script = Path(__file__).with_name("databricks_emulator.py")
    command = [python, "-P", script, str(port), TOKEN, ":".join(CLIENT.values())]
    settings = {
        "MINILAKE_DATA_DIR": str(folder / "data"),
        "MINILAKE_SERVICES": "files,unity_catalog",
        # So that it downloads no extension, pulls no image and starts no notebook.
        "MINILAKE_DUCKDB_EXTENSION_DIR": str(folder),
        "MINILAKE_SPARK_PREWARM": "0",
        "MINILAKE_NOTEBOOK": "0",
    }
    with running_emulator(command, port, folder, **settings), closing(FaultProxy(port)) as proxy:
        url = f"http://127.0.0.1:{port}"
        call_json("POST", f"{url}/api/2.1/unity-catalog/catalogs", TOKEN, {"name": "shop"})
        workspace = Databricks({"host_url": url, "token": TOKEN, "warehouse_id": "warehouse", "catalog": "shop"}, proxy)
        workspace.request("PUT", workspace.volume)
        yield workspace


@pytest.fixture(scope="session")
def live_databricks():
    """Works in a schema of its own, and drops it."""
    names = ["host_url", "token", "warehouse_id", "catalog"]
    workspace = Databricks({name: os.environ[f"TABLECAST_TEST_DATABRICKS_{name.upper()}"] for name in names})
    yield workspace
    workspace(f"drop schema {workspace.schema} cascade")
