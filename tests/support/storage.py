"""Makes long histories quickly, and looks at how they are stored."""

import io
import sqlite3
import urllib.request
from contextlib import closing
from pathlib import Path

import polars as pl

from .datasets import Api


def catalog_value(tc, query):
    with closing(sqlite3.connect(f"file:{tc.home}/catalog.db?mode=ro", uri=True)) as catalog:
        return catalog.execute(query).fetchone()[0]


def stored_bytes(tc):
    """What the tables take, in the store and in the catalog."""
    return sum(table["bytes"] for table in tc.json("server", "status")["storage"]["tables"])


class Client:
    def __init__(self, tc):
        self.tc, self.api = tc, Api(tc)
        self.url = tc.json("server", "status")["url"] + "/api/v1/projects/default"
        self.token = (tc.home / "token").read_text().strip()

    def trigger(self, function, times=1, status="succeeded"):
        collection, name = function.split("/")
        for _ in range(times):
            _, plan = self.api(
                "POST", f"/api/v1/projects/default/collections/{collection}/functions/{name}/trigger", {}
            )
            _, plan = self.api("GET", f"/api/v1/projects/default/plans/{plan['id']}?wait=60")
            assert plan["status"] == status, plan
        return plan

    def rows(self, reference):
        """All of them, in order, as one text."""
        table, version = reference.split("@")
        collection, name = table.split("/")
        request = urllib.request.Request(
            f"{self.url}/collections/{collection}/tables/{name}/download?version={version}",
            headers={"Authorization": f"Bearer {self.token}"},
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return as_text(reply.read())

    def history(self, table):
        return {version["number"]: self.rows(f"{table}@{version['id']}") for version in self.tc.versions(table)}

    def rows_of_files(self, names):
        (name,) = names
        return as_text((self.tc.bucket.fetch(name, self.tc.folder) if self.tc.bucket else Path(name)).read_bytes())


def as_text(parquet):
    frame = pl.read_parquet(io.BytesIO(parquet))
    return f"{frame.schema} {frame.height} {hash(repr(frame.rows()))}"
