"""A dataset in BigQuery: in the emulator, or with TABLECAST_TEST_BIGQUERY_KEY set, in a live project."""

import base64
import json
import os
import subprocess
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
from .snowflake import openssl
from .warehouses import Warehouse

_PACKAGES = [
    "bqemulator==1.4.0",
    "duckdb==1.5.6",
    "sqlglot==30.11.0",
    "fastapi==0.168.4",
    "pyarrow==27.0.0",
    "numpy==2.5.4",
]
_READERS = {
    "INTEGER": int,
    "FLOAT": float,
    "NUMERIC": Decimal,
    "BIGNUMERIC": Decimal,
    "BOOLEAN": lambda text: text == "true",
    "BYTES": base64.b64decode,
    "DATE": date.fromisoformat,
}


def _encoded(content):
    return base64.urlsafe_b64encode(content).rstrip(b"=")


def _log_in(key, folder):
    now = int(time.time())
    claims = {"iss": key["client_email"], "aud": key["token_uri"], "iat": now, "exp": now + 3600}
    claims["scope"] = "https://www.googleapis.com/auth/bigquery"
    signed = b".".join(_encoded(json.dumps(part).encode()) for part in [{"alg": "RS256", "typ": "JWT"}, claims])
    (folder / "claims").write_bytes(signed)
    command = ["openssl", "dgst", "-sha256", "-sign", "/dev/stdin", folder / "claims"]
    signature = subprocess.run(command, input=key["private_key"].encode(), capture_output=True, check=True).stdout
    assertion = (signed + b"." + _encoded(signature)).decode()
    form = f"grant_type=urn:ietf:params:oauth:grant-type:jwt-bearer&assertion={assertion}"
    return call_json("POST", key["token_uri"], body=form)["access_token"]


class BigQuery(Warehouse):
    system, prefix = "bigquery", "BigQuery"
    quote, integer = "`", "INT64"

    def __init__(self, url, key, folder, proxy=None):
        """Creates a dataset. The tests' own requests go to `url`."""
        self.key, self.proxy, self.project = key, proxy, key["project_id"]
        self.url, self.token = f"{url}/bigquery/v2/projects/{self.project}", _log_in(key, folder)
        self.schema = f"tablecast_{uuid.uuid4().hex[:12]}"
        self.dataset = {"projectId": self.project, "datasetId": self.schema}
        self.request("POST", "/datasets", {"datasetReference": self.dataset, "location": "US"})

    def request(self, method, path, body=None):
        return call_json(method, self.url + path, self.token, body)

    def connection(self, **fields):
        spec = {"credentials": {"service_account_key": json.dumps(self.key)}, "dataset": self.schema}
        if self.proxy:
            spec["endpoint"] = self.proxy.url
        return connection_file("bigquery:BigQueryDest", **spec | fields)

    def __call__(self, statement):
        query = {"query": statement, "useLegacySql": False, "defaultDataset": self.dataset}
        job = self.request("POST", "/jobs", {"configuration": {"query": query}})
        name = job["jobReference"]["jobId"]
        while job["status"]["state"] != "DONE":
            time.sleep(0.5)
            job = self.request("GET", f"/jobs/{name}?location=US")
        assert "errorResult" not in job["status"], job["status"]
        pages = [self.request("GET", f"/queries/{name}?location=US")]
        while "pageToken" in pages[-1]:
            pages.append(self.request("GET", f"/queries/{name}?location=US&pageToken={pages[-1]['pageToken']}"))
        readers = [_READERS.get(field["type"], str) for field in pages[0].get("schema", {}).get("fields", [])]
        return [
            tuple(None if cell["v"] is None else read(cell["v"]) for read, cell in zip(readers, row["f"], strict=True))
            for page in pages
            for row in page.get("rows", [])
        ]

    def tables(self):
        listed = self.request("GET", f"/datasets/{self.schema}/tables?maxResults=1000")
        return [table["tableReference"]["tableId"].lower() for table in listed.get("tables", [])]

    def ignore_case(self, ignores):
        self(f"alter schema {self.schema} set default collate '{'und:ci' if ignores else ''}'")

    def staged_files(self):
        return []  # Files go straight into load jobs.


@pytest.fixture(scope="session")
def bigquery(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("bigquery"), unused_port()
    private_key = openssl("genpkey", "-algorithm", "RSA")
    (folder / "key.pub").write_text(openssl("pkey", "-pubout", given=private_key))
    python = emulator_environment("bqemulator", *_PACKAGES) / "python"
    command = [python, "-P", Path(__file__).with_name("bigquery_emulator.py"), str(port), "key.pub"]
    with running_emulator(command, port, folder, OTEL_SDK_DISABLED="true"), closing(FaultProxy(port)) as proxy:
        key = {"type": "service_account", "project_id": "shop", "client_email": "loader@shop.iam.example"}
        key |= {"private_key": private_key, "token_uri": f"{proxy.url}/token"}
        yield BigQuery(f"http://127.0.0.1:{port}", key, folder, proxy)


@pytest.fixture(scope="session")
def live_bigquery(tmp_path_factory):
    """Works in a dataset of its own, and drops it."""
    key = json.loads(os.environ["TABLECAST_TEST_BIGQUERY_KEY"])
    project = BigQuery("https://bigquery.googleapis.com", key, tmp_path_factory.mktemp("bigquery"))
    yield project
    project.request("DELETE", f"/datasets/{project.schema}?deleteContents=true")
