"""What requests may hold, and how many may wait."""

from contextlib import ExitStack, closing

import pytest

from support.access import Client
from support.pipelines import Feed

LOAD = "projects/default/collections/src/functions/load"


@pytest.fixture(scope="module")
def owner(shared_tc):
    shared_tc.apply(Feed(shared_tc).files)
    return Client.owner(shared_tc)


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("DELETE", LOAD),
        ("POST", f"{LOAD}/disable"),
        ("POST", "projects/default/collections/src/check"),
        ("POST", "projects/default/plans/any/cancel"),
        ("POST", "projects/default/plans/any/recover"),
        ("POST", "server/stop"),
    ],
)
def test_a_route_that_takes_no_fields_refuses_one(owner, method, path):
    assert "'dry_run'" in owner(method, path, {"dry_run": True}).refusal(400)
    assert owner("GET", LOAD).ok()["enabled"]


def test_state_is_not_rounded(owner):
    assert "cannot be held exactly" in owner("PATCH", f"{LOAD}/state", {"set": {"id": 10**23 + 1}}).refusal(400)


def test_long_polls_cannot_take_every_thread(owner):
    poll = f"projects/default/graph?wait=60&revision={owner('GET', 'projects/default/graph').ok()['revision']}"
    with ExitStack() as connections:
        for _ in range(520):
            connections.enter_context(closing(owner.open("GET", poll)))
        with closing(owner.open("GET", "/healthz")) as probe:
            probe.sock.settimeout(30)
            assert probe.getresponse().status == 200
