"""A dataset with a property of every type, and a client that can send it any bytes and headers."""

import http.client
import json
from contextlib import closing
from dataclasses import dataclass
from decimal import Decimal
from urllib.parse import urlsplit

import pytest

from .datasets import ORDER, Dataset

SCHEMAS = {
    **ORDER,
    "Sample": {
        "text": "string",
        "whole": "integer",
        "real": "number",
        "exact": "decimal(38,18)",
        "flag": "boolean",
        "day": "date",
        "moment": "datetime",
        "bytes": "binary",
        "doc": "json",
    },
}


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    text: str

    @property
    def json(self):
        """With fractions as decimals, so that no digit goes unseen."""
        return json.loads(self.text, parse_float=Decimal)

    def ok(self, status=200):
        assert self.status == status, self.text
        return self.json if self.text else None

    def refusal(self, status):
        assert self.status == status, self.text
        assert self.json["code"]
        return self.json["message"]


class DataApi:
    def __init__(self, tc, schemas=SCHEMAS):
        self.dataset = Dataset(tc).define(schemas)
        self.path = f"/data/default/{self.dataset.name}"
        self.url = self.dataset.api.url + self.path
        self.token = self.dataset.api.token

    def connect(self):
        return http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=60)

    def send(self, connection, method, path, body=None, headers=None):
        """A dict or a list is sent as JSON, a string as it is, and an iterator in chunks."""
        body = json.dumps(body) if isinstance(body, dict | list) else body
        usual = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        connection.request(
            method, self.path + path, body.encode() if isinstance(body, str) else body, usual | (headers or {})
        )
        reply = connection.getresponse()
        return Reply(reply.status, reply.headers, reply.read().decode())

    def __call__(self, method, path, body=None, headers=None):
        with closing(self.connect()) as connection:
            return self.send(connection, method, path, body, headers)

    def has(self, key, schema="Order"):
        return self("GET", f"/{schema}/{key}").status == 200

    def graphql(self, query, **variables):
        return self("POST", "/_graphql", {"query": query, "variables": variables})

    def data(self, query, **variables):
        reply = self.graphql(query, **variables).ok()
        assert list(reply) == ["data"], reply
        return reply["data"]


@pytest.fixture(scope="module")
def api(shared_tc):
    return DataApi(shared_tc)
