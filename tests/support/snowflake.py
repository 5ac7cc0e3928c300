"""A schema in Snowflake: in the emulator, or with TABLECAST_TEST_SNOWFLAKE_* set, in a live account."""

import gzip
import http.client
import json
import os
import subprocess
import time
import uuid
from contextlib import closing
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from .emulators import emulator_environment, running_emulator
from .endpoints import unique
from .fault_proxy import FaultProxy
from .product import connection_file, unused_port
from .warehouses import Warehouse

TOKEN = "a-token-for-the-emulator"
_PACKAGES = [
    "fakesnow==0.12.1",
    "duckdb==2.0.1",
    "sqlglot==30.22.0",
    "snowflake-connector-python==4.8.1",  # fakesnow cannot import version 5.
    "pyarrow==27.0.0",
]
_READERS = {
    "fixed": lambda text: Decimal(text) if "." in text else int(text),
    "real": float,
    "boolean": lambda text: text == "true",
    "binary": bytes.fromhex,
    "date": lambda text: date(1970, 1, 1) + timedelta(int(text)),
}


def openssl(*arguments, given=None):
    return subprocess.run(["openssl", *arguments], input=given, text=True, capture_output=True, check=True).stdout


class Snowflake(Warehouse):
    system, prefix = "snowflake", "Snowflake"

    def __init__(self, url, token, spec, proxy=None):
        """`spec` is the connection's. The tests' own statements go to `url`, with `token`."""
        self.url, self.token, self.spec, self.proxy = url, token, spec, proxy
        self.schema = spec["schema"]

    def in_new_schema(self):
        schema = f"{self.schema}_{unique()}"
        self(f"create schema {schema}")
        return Snowflake(self.url, self.token, self.spec | {"schema": schema}, self.proxy)

    def connection(self, **fields):
        return connection_file("snowflake:SnowflakeDest", **self.spec | fields)

    def __call__(self, statement):
        context = {
            name: self.spec[name].upper() for name in ["database", "schema", "role", "warehouse"] if name in self.spec
        }
        status, result = self._request("POST", "", json.dumps({"statement": statement} | context))
        while status == 202:
            time.sleep(0.5)
            status, result = self._request("GET", f"/{result['statementHandle']}")
        assert status == 200, result
        metadata, rows = result["resultSetMetaData"], result["data"]
        for part in range(1, len(metadata["partitionInfo"])):
            rows += self._request("GET", f"/{result['statementHandle']}?partition={part}")[1]["data"]
        readers = [_READERS.get(column["type"].lower(), str) for column in metadata["rowType"]]
        return [
            tuple(None if text is None else read(text) for read, text in zip(readers, row, strict=True)) for row in rows
        ]

    def _request(self, method, path, body=None):
        url = urlsplit(self.url)
        headers = {
            "authorization": f"Bearer {self.token}",
            "x-snowflake-authorization-token-type": "PROGRAMMATIC_ACCESS_TOKEN",
            "content-type": "application/json",
            "accept": "application/json",
            "user-agent": "tablecast-tests",
        }
        connect = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
        with closing(connect(url.netloc, timeout=120)) as server:
            server.request(method, f"/api/v2/statements{path}", body, headers)
            reply = server.getresponse()
            content = reply.read()
        return reply.status, json.loads(gzip.decompress(content) if reply.getheader("content-encoding") else content)

    def tables(self):
        return [row[1].lower() for row in self(f"show terse tables in schema {self.spec['database']}.{self.schema}")]

    def ignore_case(self, ignores):
        self(f"alter schema {self.schema} set default_ddl_collation = '{'en-ci' if ignores else ''}'")

    def staged_files(self):
        return []  # It has no stage.


@pytest.fixture(scope="session")
def snowflake_key():
    return openssl("genpkey", "-algorithm", "RSA")


@pytest.fixture(scope="session")
def snowflake(tmp_path_factory, snowflake_key):
    folder, port = tmp_path_factory.mktemp("snowflake"), unused_port()
    (folder / "key.pub").write_text(openssl("pkey", "-pubout", given=snowflake_key))
    python = emulator_environment("fakesnow", *_PACKAGES) / "python"
    command = [python, Path(__file__).with_name("snowflake_emulator"), str(port), "key.pub", TOKEN]
    with running_emulator(command, port, folder), closing(FaultProxy(port)) as proxy:
        spec = {"account": "myorg-test", "database": "sales", "schema": "loading", "endpoint": proxy.url}
        spec["credentials"] = {"user": "loader", "private_key": snowflake_key}
        yield Snowflake(f"http://127.0.0.1:{port}", TOKEN, spec, proxy)


@pytest.fixture(scope="session")
def live_snowflake():
    """Works in schemas of its own, and drops them."""
    spec = {
        name: os.environ[f"TABLECAST_TEST_SNOWFLAKE_{name.upper()}"] for name in ["account", "database", "warehouse"]
    }
    token = os.environ["TABLECAST_TEST_SNOWFLAKE_TOKEN"]
    spec |= {"schema": f"tablecast_{uuid.uuid4().hex[:12]}", "credentials": {"token": token}}
    account = Snowflake(f"https://{spec['account'].replace('_', '-')}.snowflakecomputing.com", token, spec)
    account(f"create schema {account.schema}")
    yield account
    for row in account(f"show terse schemas like '{account.schema}%' in database {spec['database']}"):
        account(f"drop schema {row[1]}")
