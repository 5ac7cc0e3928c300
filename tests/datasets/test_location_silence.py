"""A dataset whose location hangs."""

from contextlib import closing

import pytest

from support.datasets import Dataset, Location
from support.hanging_proxy import HangingProxy


@pytest.mark.parametrize("commits", [False, True], ids=["request", "reply"])
def test_a_commit_that_hangs_writes_once(shared_tc, server, commits):
    location = Location(server)
    with closing(HangingProxy(server.port)) as proxy:
        location.fields |= {"uri": location.database.uri(proxy.port) + "?sslmode=disable", "silence_timeout": "2s"}
        shop = Dataset(shared_tc, location).define()
        shop.capture()
        proxy.hang_at(b"COMMIT\0" if server.system == "postgres" else b"\x03COMMIT", passes_it_on=commits)
        assert shop.create(id="o", status="new")["version"] == 1
        shop.capture()
        assert [event["body"]["id"] for event in shop.events(shop.subs)] == ["o"]
