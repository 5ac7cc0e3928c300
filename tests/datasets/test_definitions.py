"""Dataset files: how they are read, and what is refused."""

import pytest

from support.databases import PASSWORD
from support.datasets import Api, Dataset, Location

HEAD = "kind: datasetDef\napiVersion: '1.0'\nspec:\n"
SCHEMAS = "  schemas: {Order: {properties: {status: string}}}\n"
START = HEAD + SCHEMAS  # Four lines.
RULE = START + "  subscriptions:\n    topic: t\n    subscriptions:\n      - {}\n      - "  # The second is on line 9.
AS_PEOPLE_WRITE_IT = """\
kind: datasetDef
apiVersion: '1.0'
spec:
  location: {enableEvents: False}
  schemas:
    Order:
      properties: {status: string!, a: decimal(10,2), b: decimal(12, 0)!, c: 'decimal(3,1)'}
    Line:
      properties:
        price: decimal(10,2)!  # exact
  subscriptions:
    enabled: true
    topic: $env:TOPIC
    subscriptions:
      - {schemas: [Order], filter: "status == 'new'", context: {n: 1, text: '1', zip: 007, ok: true, a b: str:$env:X}}
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_yaml_as_people_write_it(shared_tc, encoding):
    name = encoding.replace("-", "_")
    shared_tc.environment["TOPIC"] = name
    shared_tc.put("written.yaml", AS_PEOPLE_WRITE_IT.replace("\n", "\r\n").encode(encoding))
    shared_tc("collection", "create", name, "--conn-file", "written.yaml")
    assert shared_tc.json("dataset", "get", name)["schemas"] == {
        "Order": {"status": "string!", "a": "decimal(10,2)", "b": "decimal(12,0)!", "c": "decimal(3,1)"},
        "Line": {"price": "decimal(10,2)!"},
    }
    assert Api(shared_tc)("POST", f"/data/default/{name}/Order", {"status": "new", "b": "1"}).status == 201
    shared_tc("dataset", "capture", name)
    [event] = shared_tc.json("topic", "read", name)
    assert event["body"]["context"] == {"n": 1, "text": "1", "zip": "007", "ok": True, "a b": "$env:X"}


def schemas(text):
    return f"{HEAD}  schemas:\n    Good: {{properties: {{}}}}\n    {text}\n"  # `text` is on line 6.


BAD_FILES = {
    "3: 'schemas' is required": HEAD + "  location: {}\n",
    "4: A dataset needs at least one schema": HEAD + "  schemas: {}\n",
    "5: 'locaton' is not supported in spec. Did you mean 'location'?": START + "  locaton: {}\n",
    "5: 'schemas' is given twice": START + SCHEMAS,
    "5: A dataset file has no 'type' here": START + "type: embedded\n",
    "6: 'Good' and 'good' differ only in case": schemas("good: {properties: {}}"),
    "6: A schema's name cannot start with '_'": schemas("_Own: {properties: {}}"),
    "6: 'my order'": schemas("my order: {properties: {}}"),
    "6: 'properties' is required": schemas("Order: {}"),
    "6: 'a' and 'A' differ only in case": schemas("Order: {properties: {a: string, A: string}}"),
    "6: Every object has 'id' already": schemas("Order: {properties: {ID: string}}"),
    "6: 'text' is not a type": schemas("Order: {properties: {a: text}}"),
    "6: A decimal is written decimal(p,s)": schemas("Order: {properties: {a: decimal(50,2)}}"),
    "6: A value is missing, or holds punctuation": schemas("Order: {properties: {a: !string }}"),
    "8: 'a' needs a type": schemas("Order:\n      properties:\n        a:"),
    "6: There are 201 names here": schemas(f"Order: {{properties: { {f'p{n}': 'string' for n in range(201)} }}}"),
    "5: 'uri' is not supported in spec.location": START + "  location: {uri: x}\n",
    "5: 'enableEvents' must be true or false": START + "  location: {enableEvents: maybe}\n",
    "5: 'captureInterval' needs 'enableEvents: true'": START + "  location: {captureInterval: 1h}\n",
    "5: 'captureInterval' must be a time": START + "  location: {enableEvents: true, captureInterval: 60}\n",
    "5: 'dataLocations' must be a list": START + "  location: {dataLocations: ./drop}\n",
    "5: The environment variable NOT_SET is not set": START + "  location: {type: mysql, uri: $env:NOT_SET}\n",
    "5: Notifications need a 'topic'": START + "  notifications: {enabled: true}\n",
    "5: 'source' must be api or all": START + "  subscriptions: {topic: t, source: sql}\n",
    "5: The rule needs a 'topic'": START + "  subscriptions: {subscriptions: [{}]}\n",
    "9: There is no schema 'Ordr'. Did you mean 'Order'?": RULE + "schemas: [Ordr]\n",
    "9: 'INSERT' is not a kind of operation": RULE + "operations: [INSERT]\n",
    "9: An empty 'operations' matches nothing": RULE + "operations: []\n",
    "9: The filter, on Order: ": RULE + "filter: colour == 'red'\n",
    "9: 'when' is not supported": RULE + "when: always\n",
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_bad_file_is_refused_with_its_line(shared_tc, message):
    shared_tc.put("bad/refused/dataset.yaml", BAD_FILES[message])
    assert f"bad/refused/dataset.yaml:{message}" in shared_tc("apply", "bad", code=1).stderr
    shared_tc("collection", "get", "refused", code=5)


def test_a_data_location_cannot_reach_into_the_data_folder(shared_tc):
    assert "data folder" in Dataset(shared_tc).apply(location={"dataLocations": [shared_tc.home]}, code=1).stderr


def test_two_datasets_cannot_disagree_on_a_topic(shared_tc):
    Dataset(shared_tc).apply(notifications={"topic": {"name": "common", "retention": "1d"}})
    other = Dataset(shared_tc)
    assert "common" in other.apply(notifications={"topic": {"name": "common", "retention": "2d"}}, code=1).stderr
    other.apply(notifications={"topic": {"name": "common", "retention": "1d"}})


def test_a_relative_data_location_is_not_code(shared_tc):
    shop = Dataset(shared_tc)
    options = {"location": {"dataLocations": ["./drop"]}}
    shop.apply(files={f"{shop.name}/ids.sql": 'select id from "Order"'}, **options)
    assert "No changes" in shop.apply(files={f"{shop.name}/drop/Order/new.csv": "id\n1\n"}, **options).stdout


def test_secrets_are_neither_shown_nor_stored_in_the_clear(tc, postgres):
    shop = Dataset(tc, Location(postgres))
    tc.environment["HOOK"] = "http://127.0.0.1:1/hidden-path"
    shop.apply(notifications={"topic": {"id": "hook", "webhook": "$secret:HOOK"}})
    commands = [["dataset", "get", shop.name], ["dataset", "list"], ["collection", "list"], ["fn", "list"]]
    shown = "".join(tc(*command, "-o", "json").stdout for command in [*commands, ["connection", "check", shop.name]])
    shown += shop.apply(rules=[{"schemas": [f"secret:{PASSWORD}"]}], code=1).stderr
    shown += "".join(file.read_text("latin-1") for file in tc.home.glob("*.*") if file.is_file())
    assert PASSWORD not in shown
    assert "hidden-path" not in shown
    assert shop.get()["location"]["uri"] == shop.location.database.uri()
    assert [(tc.home / name).stat().st_mode & 0o077 for name in ("events.db", "datasets")] == [0, 0]
