"""A feed tells a source that has no changes from one that has hung."""

import time
from contextlib import closing

from support.hanging_proxy import HangingProxy
from support.product import wait_until


def test_a_feed_gives_up_a_source_that_hangs_and_goes_on_when_it_is_back(capture):
    capture.sql("create table {t} (id int primary key)", "insert into {t} values (1)")
    with closing(HangingProxy(capture.database.port)) as proxy:
        capture.start(connection={"uri": capture.database.uri(proxy.port), "silence_timeout": "2s"})
        quiet_until = time.monotonic() + 5
        while time.monotonic() < quiet_until:
            assert capture.status()["state"] == "following"

        proxy.hang_everything()
        capture.sql("insert into {t} values (2)")
        assert "was silent for 2 seconds" in wait_until(lambda: capture.status()["error"])
        # The old sessions are still there, and in PostgreSQL they hold the slot.
        proxy.recover()
        assert capture.ops(2) == [("i", 1), ("i", 2)]
        capture.remove()
