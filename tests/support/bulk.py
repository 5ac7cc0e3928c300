"""A dataset whose bulk transactions a test spells out action by action."""

import json
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from .data_api import SCHEMAS as API_SCHEMAS
from .data_api import Reply
from .datasets import ORDER, Dataset
from .endpoints import unique
from .product import wait_until

STARTED, COMPLETED = "TransactionStartedEvent", "TransactionCompletedEvent"
SCHEMAS = ORDER | {"Customer": {}}
EVERY_TYPE = API_SCHEMAS["Sample"]


class Bulk:
    def __init__(self, tc, schemas=SCHEMAS, location=None, **fields):
        """`fields` add to those of the location."""
        self.dataset = Dataset(tc, location).define(schemas, location=fields)
        self.tc, self.name, self.drop = tc, self.dataset.name, self.dataset.drop

    def __call__(self, method, path, body=None):
        status, answer = self.dataset(method, path, body)
        return Reply(status, None, json.dumps(answer))

    def action(self, operation, form="JSON", files=None, **rows):
        """On a new folder that holds `files`, by path, and each named schema's `rows` as JSON lines."""
        folder = self.drop / unique("a folder ")
        lines = {f"{schema}/rows.json": "\n".join(map(json.dumps, rows[schema])) + "\n" for schema in rows}
        for name, content in (lines | (files or {})).items():
            self.tc.put(folder / name, content)
        return {"operation": operation, "locationUri": folder.as_uri(), "format": form}

    def folder(self, action):
        return Path(url2pathname(urlsplit(action["locationUri"]).path))

    def start(self, *actions, **request):
        return self("POST", "/_transactions", {"actions": actions} | request).ok(202)["id"]

    def report(self, key):
        return self("GET", f"/_transactions/{key}").ok()

    def wait(self, key):
        wait_until(lambda: self.report(key)["status"] != "RUNNING", seconds=60)
        return self.report(key)

    def transact(self, *actions, **request):
        return self.wait(self.start(*actions, **request))

    def succeed(self, *actions):
        report = self.transact(*actions)
        assert (report["status"], report["error"]) == ("SUCCESS", None)
        return report

    def failure(self, *actions):
        report = self.transact(*actions)
        assert report["status"] == "FAILURE"
        return report["error"]["message"]

    def objects(self, schema):
        return self("GET", f"/{schema}?sort=id").ok()["items"]

    def orders(self):
        return {item["id"]: (item["status"], item["total"], item["version"]) for item in self.objects("Order")}

    def versioned_orders(self):
        return {key: (row["status"], row["total"], row["version"]) for key, row in self.dataset.table().items()}

    def events(self):
        return [(event["event"], event["body"]) for event in self.dataset.events(self.dataset.notes)]
