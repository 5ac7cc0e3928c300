"""Only an admin says where the server connects, by whichever route."""

import pytest

from support.access import Client
from support.datasets import ORDER, Dataset
from support.pipelines import Feed, transformer
from support.product import connection_file, python_file, unused_port


@pytest.fixture(scope="module")
def owner(shared_tc):
    return Client.owner(shared_tc)


@pytest.fixture(scope="module")
def developer(owner):
    return owner.add_user("developer", {"default": "developer"}).flags


@pytest.fixture(scope="module")
def admin(owner):
    return owner.add_user("admin", {"default": "admin"}).flags


def test_a_developer_applies_code_around_connections_but_cannot_touch_them(shared_tc, developer, admin):
    tc = shared_tc
    feed = Feed(tc)
    assert "Setting the connection of 'src' needs the role admin" in tc.apply(feed.files, *developer, code=4).stderr
    tc.apply(feed.files, *admin)
    tc.apply({"calc/f.py": python_file(transformer("copy", ["src/t"]))}, *developer)
    tc("run", "project", *developer)
    assert tc.data("calc/copy") == [(0,)]

    before = tc.json("collection", "list")
    elsewhere = tc.put("elsewhere.yaml", connection_file("localfile:LocalFileSrc", base_path=tc.folder / "project"))
    tc.put("empty/calc/f.py", python_file(transformer("copy", ["copy@HEAD"], options="trigger_by=None")))
    for command in (
        ("collection", "update", "src", "--conn-file", elsewhere),
        ("collection", "update", "calc", "--conn-file", elsewhere),
        ("collection", "create", "more", "--conn-file", elsewhere),
        ("collection", "delete", "src", "--confirm", "delete"),
        ("apply", "empty", "--prune", "--confirm", "delete"),
        ("connection", "check", elsewhere),
    ):
        tc(*command, *developer, code=4)
    for flags in ((), ("--dry-run",)):
        refusal = tc.apply({"src/conn.yaml": elsewhere.read_text()}, *flags, *developer, code=4)
        assert "Changing the connection of 'src'" in refusal.stderr
    assert tc.json("collection", "list") == before

    tc.put("same.yaml", feed.files["src/conn.yaml"])
    tc("collection", "update", "src", "--conn-file", "same.yaml", "--description", "In", *developer)
    details = [entry["detail"] for entry in tc.json("audit", "--user", "admin", "-P", "default", *admin)]
    assert "Setting the connection of 'src'" in details[0]


def test_a_developer_without_the_secrets_keeps_the_connections(shared_tc, developer):
    tc = shared_tc
    secret = connection_file("localfile:LocalFileSrc", base_path="$secret:ONLY_THE_ADMIN_HAS_IT")
    feed = Feed(tc, "secretive")
    for name, content in feed.files.items():
        tc.put(f"laptop/{name}", content)
    tc("apply", "laptop")
    tc.put("laptop/secretive/conn.yaml", secret)
    tc.put("laptop/secretive/more.py", python_file(transformer("more", ["t"])))
    tc("apply", "laptop", *developer, code=1)
    tc("run", "laptop", "--keep-connections", *developer)
    assert tc.data("secretive/more") == [(0,)]
    tc("apply", "laptop", "--keep-connections", "--prune", code=2)


def test_a_developer_changes_a_datasets_schemas_and_rules_but_no_address(shared_tc, developer, admin):
    dataset = Dataset(shared_tc)
    here, there = (f"http://127.0.0.1:{unused_port()}/{name}" for name in ("here", "there"))
    topic = {"id": "hook", "webhook": here}
    hook = {"enabled": True, "topic": topic}
    assert "Setting the location" in dataset.apply(flags=developer, code=4).stderr
    dataset.apply(notifications=hook, flags=admin)
    assert "No changes" in dataset.apply(notifications=hook, flags=developer).stdout
    dataset.apply(ORDER | {"Customer": {"name": "string"}}, [{"topic": "more"}], notifications=hook, flags=developer)
    before = dataset.get()

    database = {"uri": f"postgresql://127.0.0.1:{unused_port()}/d", "credentials": {"user": "u", "password": "p"}}
    for change, place in (
        ({"notifications": hook | {"topic": topic | {"webhook": there}}}, "outside topics"),
        ({"notifications": hook | {"topic": topic | {"headers": {"X-Extra": "1"}}}}, "outside topics"),
        ({"notifications": {"enabled": False}}, "outside topics"),
        ({"rules": [{"topic": {"webhook": there}}]}, "outside topics"),
        ({"location": {"dataLocations": [shared_tc.folder / "project"]}}, "location"),
        ({"location": {"type": "postgres"} | database}, "location"),
    ):
        options = {"notifications": hook} | change
        assert f"Changing the {place} of" in dataset.apply(**options, flags=developer, code=4).stderr
        file = shared_tc.put("changed.yaml", dataset.file(**options))
        shared_tc("collection", "update", dataset.name, "--conn-file", file, *developer, code=4)
    shared_tc("collection", "delete", dataset.name, "--confirm", "delete", *developer, code=4)
    assert [dataset.get()[field] for field in ("location", "topics")] == [before["location"], before["topics"]]
