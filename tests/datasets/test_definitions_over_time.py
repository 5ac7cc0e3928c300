"""The life of a dataset: applied, changed, moved and dropped."""

import shutil
from pathlib import Path

import pytest

from support.databases import postgres_server
from support.datasets import ORDER, Dataset, Location
from support.product import connection_file, wait_until

PRUNE = ["--prune", "--confirm", "delete"]


def test_a_dry_run_changes_nothing_and_a_second_apply_has_nothing_to_do(shared_tc, location):
    shop = Dataset(shared_tc, location)
    shared_tc("dataset", "list")
    files = set((shared_tc.home / "datasets").glob("*.db"))
    assert f"create dataset {shop.name}" in shop.apply(flags=["--dry-run"]).stdout
    assert set((shared_tc.home / "datasets").glob("*.db")) == files
    assert not location.database or not location.database.has_table(location.database.quote("Order"))
    shared_tc("dataset", "get", shop.name, code=5)
    shop.apply()
    assert "No changes" in shop.apply().stdout
    assert shop.name in shared_tc("dataset", "list").stdout


def test_a_broken_function_keeps_the_dataset_as_it_was(shared_tc):
    shop = Dataset(shared_tc).define()
    shop.apply(ORDER | {"More": {}}, files={"w/broken.sql": "select * from nowhere"}, code=1)
    assert list(shop.get()["schemas"]) == ["Order"]
    assert not shop.database.has_table("More")


def test_a_location_that_refuses_keeps_every_dataset_as_it_was(shared_tc, postgres):
    shop, other = Dataset(shared_tc), Dataset(shared_tc, Location(postgres))
    wrong = other.file(location={"credentials": {"user": "app", "password": "wrong"}})
    assert f"{other.name}/dataset.yaml" in shop.apply(files={f"{other.name}/dataset.yaml": wrong}, code=1).stderr
    shared_tc("dataset", "get", shop.name, code=5)


@pytest.mark.parametrize(
    "schemas",
    [{"Other": {}}, {"Order": {"status": "string!"}}, {"Order": {"status": "string!", "total": "boolean"}}],
    ids=["schema", "property", "type"],
)
def test_a_change_that_would_lose_data_is_refused(shared_tc, schemas):
    shop = Dataset(shared_tc).define()
    order = shop.create(id="a", status="new", total=7)
    for flags in ([], [*PRUNE, "--dry-run"]):
        assert shop.apply(schemas, flags=flags, code=None).returncode in (1, 6)
    assert shop("GET", "/Order/a").body == order


def test_an_empty_schema_can_be_removed(shared_tc):
    shop = Dataset(shared_tc).define({"First": {}} | ORDER)
    shop.create(id="a", status="new")
    shop.apply()
    shop.create(id="b", status="new")
    shop.capture()
    assert set(shop.table()) == {"a", "b"}
    assert shop("POST", "/First", {}).status == 404


def test_only_an_empty_dataset_moves(shared_tc, postgres, mysql):
    shop = Dataset(shared_tc).define()
    file = Path(shop.get()["location"]["path"])
    shop.location = first = Location(postgres)
    shop.apply()
    assert not file.exists()
    shop.create(id="a", status="new")
    for elsewhere in (Location(), Location(postgres), Location(mysql)):
        shop.location = elsewhere
        assert "would leave the objects of 'Order' behind" in shop.apply(code=6).stderr

    shop.location = first
    shop.apply(location={"uri": first.database.uri().replace("postgresql:", "postgres:")})  # The same database.
    shop.create(id="b", status="new")
    shop.capture()
    assert set(shop.table()) == {"a", "b"}
    assert len(shop.events(shop.subs)) == 2


def test_a_renamed_dataset_goes_on(shared_tc):
    shop = Dataset(shared_tc).define()
    old = shop.name
    shop.create(status="new")
    shop.capture()
    shop.name = f"{old}_renamed"
    shared_tc("collection", "update", old, "--new-name", shop.name)
    shop.create(status="new")
    shop.capture()
    assert [event["dataset"] for event in shop.events(shop.subs)] == [old, shop.name]
    assert len(shop.table()) == 2
    assert shop.api("GET", f"/data/default/{old}/Order").status == 404


def test_a_deleted_dataset_takes_only_an_embedded_location_with_it(shared_tc, location):
    shop = Dataset(shared_tc, location).define()
    shop.create(id="a", status="new")
    shop.capture()
    file = shop.get()["location"]["path"]
    shared_tc("collection", "delete", shop.name, "--confirm", "delete")
    assert shop("GET", "/Order/a").status == 404
    assert not file or not list(Path(file).parent.glob(f"{Path(file).name}*"))

    shop.apply()
    assert set(shop.table()) == (set() if file else {"a"})
    assert len(shop.events(shop.subs)) == 1


def test_pruning_and_deleting_a_project_drop_datasets(tc):
    shop = Dataset(tc).define()
    project = tc.folder / f"{shop.name}-project"
    tc("project", "create", "other")
    shop.apply(flags=["--proj", "other"])
    tc("project", "delete", "other", "--confirm", "delete")
    assert list((tc.home / "datasets").glob("*.db")) == [Path(shop.get()["location"]["path"])]

    (project / shop.name / "dataset.yaml").write_text(connection_file("sqlite:SQLiteDest", path="../out.db"))
    assert "is a dataset, so it cannot have a connection" in tc("apply", project, code=6).stderr
    assert f"delete dataset {shop.name}" in tc("apply", project, *PRUNE).stdout
    assert tc.json("dataset", "list") == []
    assert list((tc.home / "datasets").iterdir()) == []

    shop.apply()
    shutil.rmtree(project / shop.name)
    tc("apply", project, *PRUNE)
    assert tc.json("collection", "list") == []


def test_applying_again_mends_a_lost_key(tc):
    shop = Dataset(tc).define()
    shop.create(id="a", status="new")
    shop.kill_server()
    (tc.home / "secret.key").unlink()
    assert "must be applied again" in shop("GET", "/Order/a").body["message"]
    shop.apply()
    assert shop("GET", "/Order/a").status == 200


def test_a_location_that_is_down_stops_nothing_else(tc):
    with postgres_server("--fsync=off") as server:
        away = Dataset(tc, Location(server)).define()
        shop = Dataset(tc).define()
        tc("server", "stop")
    shop.create(status="new")
    assert away("POST", "/Order", {"status": "new"}).status == 503
    wait_until(lambda: away.get()["state"] == "retrying" and away.get()["error"])
    away.capture(code=1)
    tc("collection", "delete", away.name, "--confirm", "delete")
    assert [dataset["name"] for dataset in tc.json("dataset", "list")] == [shop.name]
