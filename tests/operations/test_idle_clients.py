"""Idle connections take neither the descriptors that runs need nor the place of real requests."""

import os
import resource
import socket
from contextlib import ExitStack

import pytest

from support.datasets import Api
from support.pipelines import Feed


@pytest.mark.parametrize("sent", [b"", b"GET /healthz HTTP/1.1\r\nHost: 127."], ids=["nothing", "half_a_request"])
def test_more_idle_connections_than_descriptors(tc, sent):
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    tc("--nofile=1024", "tablecast", "server", "start", program="prlimit")
    feed, api, pid = Feed(tc), Api(tc), tc.pid()
    tc.apply(feed.files)
    assert resource.prlimit(pid, resource.RLIMIT_NOFILE) == (1024, 1024)
    with ExitStack() as stack:
        for _ in range(1_100):
            idle = stack.enter_context(socket.create_connection(("127.0.0.1", int(api.url.rpartition(":")[2]))))
            idle.sendall(sent)
        assert len(os.listdir(f"/proc/{pid}/fd")) < 512
        assert api("GET", "/healthz") == (200, {"status": "ok"})
        assert [run["attempts"] for run in feed.publish(1)["runs"]] == [1]
    assert tc.data("src/t") == [(1,)]
