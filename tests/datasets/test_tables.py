"""A dataset's schemas as versioned tables."""

import pytest

from support.datasets import ORDER, Dataset
from support.product import wait_until


def test_a_table_follows_its_objects(shared_tc, location):
    shop = Dataset(shared_tc, location).define(ORDER | {"Unused": {}})
    assert shared_tc.versions(f"{shop.name}/Order") == []
    for key in "abc":
        shop.create(id=key, status="new", total=1)
    shop("PATCH", "/Order/a", {"total": 2})
    shop("DELETE", "/Order/b")
    wait_until(lambda: {key: row["total"] for key, row in shop.table().items()} == {"a": 2, "c": 1})
    assert list(shared_tc.schema(f"{shop.name}/Order")) == ["id", "status", "total", "version", "created", "updated"]
    assert [version["rows"] for version in shared_tc.versions(f"{shop.name}/Unused")] == [0]


def test_a_write_starts_a_cascade_within_and_beyond_its_collection(shared_tc):
    shop = Dataset(shared_tc)
    files = {
        f"{shop.name}/paid.sql": """select id, total from "Order" where status = 'paid'""",
        f"{shop.name}_reports/sums.sql": f"select sum(total) as total from {shop.name}.paid",
    }
    shop.apply(files=files)
    shop.create(status="new", total=1)
    shop.create(status="paid", total=2)
    sums = f"{shop.name}_reports/sums"
    wait_until(lambda: shared_tc.versions(sums) and [str(total) for (total,) in shared_tc.data(sums)] == ["2"])


def test_new_properties_and_schemas_are_made_in_place(shared_tc, location):
    shop = Dataset(shared_tc, location).define()
    shop.create(id="old", status="new", total=1)
    schemas = {"Customer": {"name": "string!"}, "Order": {"note": "string"} | ORDER["Order"]}
    assert f"update dataset {shop.name}" in shop.apply(schemas).stdout
    shop.create(id="new", status="new", note="hello")
    shop.create("Customer", id="c", name="Ada")
    shop.capture()
    assert {key: (row["note"], row["total"]) for key, row in shop.table().items()} == {
        "old": (None, 1),
        "new": ("hello", None),
    }
    assert shop.table("Customer")["c"]["name"] == "Ada"
    assert [event["body"]["id"] for event in shop.events(shop.subs)] == ["old", "new", "c"]


def test_a_new_snapshot_takes_in_what_was_not_captured(shared_tc, location):
    shop = Dataset(shared_tc, location).define()
    shop.create(id="api", status="new")
    shop.sql("""insert into "Order" (id, status) values ('sql', 'new')""")
    shop.capture("--full")
    assert set(shop.table()) == {"api", "sql"}
    assert len(shop.events(shop.subs)) == 1


@pytest.mark.parametrize(
    "command",
    [["delete", "--confirm", "delete"], ["disable"], ["update", "--new-name", "x"], ["update", "--reset-state"]],
)
def test_the_built_in_function_is_not_the_users_to_change(shared_tc, command):
    shop = Dataset(shared_tc).define()
    refusal = shared_tc("fn", command[0], f"{shop.name}/dataset-changes", *command[1:], code=6)
    assert f"is part of the dataset '{shop.name}'" in refusal.stderr


def test_no_other_function_can_write_its_tables(shared_tc):
    shop = Dataset(shared_tc).define()
    shared_tc("table", "delete", f"{shop.name}/Order", "--confirm", "delete", code=6)
    shop.apply(ORDER | {"Other": {}})
    refusal = shop.apply(ORDER | {"Other": {}}, files={f"{shop.name}/Other.sql": 'select id from "Order"'}, code=6)
    assert "a table has one writer" in refusal.stderr


def test_transact_waits_for_the_outcome(shared_tc):
    shop = Dataset(shared_tc).define()
    shared_tc.put(f"{shop.drop}/good/Order/rows.csv", "id,status\na,new\n")
    shared_tc.put(f"{shop.drop}/bad/Order/rows.csv", "id,status,total\nb,new,many\n")
    transact = ["dataset", "transact", shop.name]
    report = shared_tc.json(*transact, "--uri", f"{shop.drop.name}/good", "--format", "csv", "--context", '{"a": 1}')
    assert report["status"] == "SUCCESS"
    assert shared_tc.json(*transact, "--id", report["id"]) == report
    failure = shared_tc.json(*transact, "--uri", shop.drop / "bad", "--format", "CSV", code=8)
    assert "'total' cannot be 'many'" in failure["error"]["message"]
    assert shop.events(shop.notes)[0]["body"]["context"] == {"a": 1}
    wait_until(lambda: set(shop.table()) == {"a"})
