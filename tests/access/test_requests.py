"""What requests may hold, and how many may wait."""

import socket
from contextlib import ExitStack, closing
from http.client import HTTPResponse
from urllib.parse import urlsplit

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


@pytest.mark.parametrize("method", ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"])
def test_a_connection_serves_the_next_request_whatever_the_last_was(owner, method):
    bodies = ["\r\n", "Content-Length: 0\r\n\r\n", "Content-Length: 2\r\n\r\n{}"]
    bodies += ["Transfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n", "Transfer-Encoding: chunked\r\n\r\n0\r\n\r\n"]
    address = urlsplit(owner.url)
    connection = None

    def send(method, path, token, body):
        nonlocal connection
        connection = connection or stack.enter_context(socket.create_connection((address.hostname, address.port), 4))
        connection.sendall(f"{method} {path} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\n{body}".encode())
        reply = HTTPResponse(connection, method=method)
        reply.begin()
        reply.read()
        if reply.will_close:
            # A body of no known length, which a refusal leaves unread.
            assert "chunked" in body and method in ("GET", "HEAD", "OPTIONS") and reply.status >= 400
            connection = None
        return reply.status

    with ExitStack() as stack:
        for body in bodies:
            for path, token, statuses in [
                ("/api/v1/projects/default", owner.token, {200, 404, 409}),
                ("/api/v1/projects/default", "wrong", {401}),
                ("/api/v1/nowhere", owner.token, {404}),
            ]:
                assert send(method, path, token, body) in statuses
                assert send("GET", "/healthz", "", "\r\n") == 200


def test_an_empty_time_or_version_is_not_taken_for_the_newest(owner):
    for query in ("data?at=", "schema?version=", "diff?from="):
        assert "is empty" in owner("GET", f"projects/default/collections/src/tables/t/{query}").refusal(400)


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
