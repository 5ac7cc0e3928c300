"""Signed webhooks, and through them what all outside topics share: order, backoff, parking and resending."""

import base64
import json
import threading
import time

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from support.product import unused_port, wait_until
from support.topics import Feed, Receiver

SECRET, NEXT_SECRET = ("whsec_" + base64.b64encode(bytes(range(start, start + 32))).decode() for start in (0, 50))


def test_the_reference_library_verifies_a_cloud_event(feed, receiver):
    feed.to_outside(webhook=receiver.url, secret=SECRET, headers={"Authorization": "Bearer key"}).write(note="é☃\n")
    feed.await_report(lag=0)
    [request], [event] = receiver.requests, feed.read()
    assert Webhook(SECRET).verify(request.body, dict(request.headers)) == {
        "specversion": "1.0",
        "id": event["id"],
        "source": f"/datasets/{feed.name}",
        "type": "subscription",
        "subject": "1",
        "time": event["time"],
        "datasetid": feed.name,
        "schema": "Order",
        "seq": "1",
        "datacontenttype": "application/json",
        "data": event["body"],
    }
    assert request.headers["webhook-id"] == event["id"]
    assert request.headers.get_content_type() == "application/cloudevents+json"
    assert request.headers["Authorization"] == "Bearer key"
    with pytest.raises(WebhookVerificationError):
        Webhook(NEXT_SECRET).verify(request.body, dict(request.headers))


def test_two_secrets_both_sign(feed, receiver):
    feed.to_outside(webhook=receiver.url, secret=[SECRET, NEXT_SECRET.rstrip("=")]).write()
    [request] = wait_until(lambda: receiver.requests)
    for secret in SECRET, NEXT_SECRET:
        assert Webhook(secret).verify(request.body, dict(request.headers))["seq"] == "1"


@pytest.mark.parametrize("status", [302, 401, 403, 404, 415, 429, 500])
def test_a_receiver_in_trouble_holds_the_topic_and_parks_nothing(feed, receiver, status):
    receiver.answer = lambda request: (status, {"Location": "/elsewhere"}, "")
    feed.to_outside(webhook=receiver.url).write(3)
    report = feed.await_report(status="retrying", lag=3, parked=0)
    assert f"HTTP status {status}" in report["last_error"]
    assert report["waiting_since"] == feed.read()[0]["time"]
    receiver.answer = lambda request: 204
    feed.await_report(status="ok", lag=0, parked=0, next_attempt=None)
    *tries, second, third = receiver.requests
    assert (len({request.body for request in tries}), tries[0].seq, second.seq, third.seq) == (1, 1, 2, 3)
    assert {request.path for request in receiver.requests} == {"/"}


def test_retry_after_is_obeyed_until_a_person_resends(feed, receiver):
    receiver.answer = lambda request: (429, {"Retry-After": "900"}, "")
    feed.to_outside(webhook=receiver.url).write()
    report = feed.await_report(status="retrying")
    assert report["next_attempt"] > time.strftime("%Y-%m-%dT%H:%M", time.gmtime(time.time() + 700))
    receiver.answer = lambda request: 200
    feed.write()
    assert receiver.seqs() == [1]
    feed.cli("resend")
    feed.await_report(lag=0)
    assert receiver.seqs() == [1, 1, 2]


def test_gone_stops_delivery_until_the_address_changes(feed, receiver):
    receiver.answer = lambda request: 410 if request.path == "/old" else 200
    feed.to_outside(webhook=receiver.url + "/old").write()
    feed.await_report(status="stopped", parked=0)
    feed.write()
    feed.to_outside(webhook=receiver.url + "/new").await_report(status="ok", lag=0)
    assert [(request.path, request.seq) for request in receiver.requests] == [("/old", 1), ("/new", 1), ("/new", 2)]


def test_a_refused_event_is_parked_past_retention_and_can_be_resent(feed, receiver):
    receiver.answer = lambda request: {2: 400, 3: 413, 4: 422}.get(request.seq, 200)
    feed.to_outside(webhook=receiver.url, retention=1).write(5)
    feed.await_report(lag=0, parked=3, events=1)
    parked = feed.read("--parked")
    assert [(event["seq"], event["reason"][-3:]) for event in parked] == [(2, "400"), (3, "413"), (4, "422")]
    assert "Event 1 is not parked" in feed.cli("resend", "--seq", 1, code=5).stderr
    assert "Retention has dropped events 1 to 4" in feed.cli("resend", "--after", 0, code=6).stderr

    receiver.answer = lambda request: 400 if request.seq == 4 else 200
    feed.cli("resend", "--seq", 3)
    feed.await_report(parked=2)
    assert feed.cli("resend").stdout == "Resending 2 events\n"
    wait_until(lambda: [event["reason"][-3:] for event in feed.read("--parked")] == ["400"])
    assert receiver.seqs() == [1, 2, 3, 4, 5, 3, 2, 4]
    assert receiver.requests[6].body == receiver.requests[1].body
    assert feed.cli("discard", "--through", 4).stdout == "Gave up on 1 event\n"
    assert feed.read("--parked") == []


def test_a_receiver_that_refuses_everything_parks_few(feed, receiver):
    receiver.answer = lambda request: 400
    feed.to_outside(webhook=receiver.url).write(200)
    report = feed.await_report(status="retrying")
    assert "in a row were refused" in report["last_error"]
    assert 10 <= report["parked"] < 20
    receiver.answer = lambda request: 200
    feed.cli("resend")
    feed.await_report(lag=0, parked=0, status="ok")


def test_an_event_that_blocks_the_topic_can_be_skipped_and_replayed(feed, receiver):
    receiver.answer = lambda request: 500 if request.seq == 2 else 200
    feed.to_outside(webhook=receiver.url).write(3)
    feed.await_report(status="retrying", delivered=1)
    assert "only reached event 1" in feed.cli("resend", "--after", 2, code=6).stderr
    assert "There is no event 4" in feed.cli("discard", "--through", 4, code=5).stderr
    feed.cli("discard", "--through", 2)
    feed.await_report(lag=0)
    receiver.answer = lambda request: 200
    receiver.requests.clear()
    feed.cli("resend", "--after", 1)
    feed.await_report(lag=0)
    assert receiver.seqs() == [2, 3]


def test_a_dead_receiver_loses_nothing_to_retention(feed):
    port = unused_port()
    feed.to_outside(webhook=f"http://127.0.0.1:{port}", retention=1).write(5)
    witness = Feed(feed.tc).to_log(retention=1)
    witness.write(5)
    witness.await_report(events=1)
    assert "connect" in feed.await_report(status="retrying", lag=5, events=5)["last_error"]
    with Receiver(port) as receiver:
        feed.cli("resend")
        feed.await_report(lag=0, events=1)
        assert receiver.seqs() == [1, 2, 3, 4, 5]


def test_a_slow_receiver_delays_no_write_no_other_topic_and_no_stop(tc, receiver):
    released = threading.Event()
    receiver.answer = lambda request: (request.path != "/slow" or released.wait(120)) and 200
    feed = Feed(tc)
    rules = [
        {"topic": {"webhook": f"{receiver.url}/{name}", "id": id}} for name, id in [("slow", "slow"), ("", feed.name)]
    ]
    feed.subscribe(subscriptions=rules)
    try:
        feed.write(20)
        feed.await_report(lag=0)
        assert tc.json("topic", "get", "slow")["lag"] == 20
        tc("server", "stop")
        assert "canceled" not in (tc.home / "tablecastd.log").read_text()
    finally:
        released.set()


def test_a_kill_resends_only_what_was_not_answered(tc, receiver):
    released = threading.Event()
    receiver.answer = lambda request: 400 if request.seq == 1 else (request.seq != 3 or released.wait(120)) and 200
    feed = Feed(tc).to_outside(webhook=receiver.url, secret=SECRET)
    feed.write(5)
    wait_until(lambda: 3 in receiver.seqs())
    feed.restart()
    released.set()
    feed.await_report(lag=0, parked=1)
    assert receiver.seqs() == [1, 2, 3, 3, 4, 5]
    assert receiver.requests[2].headers["webhook-id"] == receiver.requests[3].headers["webhook-id"]


def test_a_log_that_gains_a_receiver_sends_only_what_comes_later(feed, receiver):
    feed.to_log().write(2)
    feed.to_outside(webhook=receiver.url).write()
    feed.await_report(lag=0)
    assert receiver.seqs() == [3]


def test_a_retired_topic_keeps_its_backlog_for_its_return(feed, receiver):
    receiver.answer = lambda request: 503
    feed.to_outside(webhook=receiver.url).write(2)
    feed.apply({})
    feed.await_report(status="retired", lag=2)
    assert "has no receiver" in feed.cli("resend", code=6).stderr
    receiver.answer = lambda request: 200
    feed.to_outside(webhook=receiver.url).await_report(lag=0)
    assert receiver.seqs()[-2:] == [1, 2]


def test_no_part_of_the_address_is_shown_or_kept(feed, receiver):
    receiver.answer = lambda request: 400
    dead_port = unused_port()
    for host, outcome in [
        (receiver.url, {"parked": 1}),
        (f"http://me:hush1@127.0.0.1:{dead_port}", {"status": "retrying"}),
    ]:
        feed.to_outside(webhook=f"{host}/hush2?key=hush3", secret=SECRET, headers={"X-Key": "hush4"}).write()
        feed.await_report(**outcome)
    kept = feed.all_that_is_kept() + json.dumps(feed.read("--parked")).encode()
    for secret in "hush", SECRET[6:], f":{dead_port}", f"port {dead_port}":
        assert secret.encode() not in kept
