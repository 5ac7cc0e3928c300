"""KafkaStreamSrc, against librdkafka's mock cluster."""

import itertools
import json
from contextlib import closing

import pytest
from confluent_kafka import Producer

from support.kafka import PARTITIONS, MockKafka
from support.product import connection_file, python_file, wait_until

_numbers = itertools.count(1)


class Clicks:
    def __init__(self, tc, kafka):
        self.tc, self.kafka = tc, kafka
        self.name = f"clicks{next(_numbers)}"
        for topic in ("clicks", "bad"):
            kafka.create_topic(topic)

    def apply(self, schema="{'n': pl.Int64}", more="", batch="", code=0, data_format="json"):
        function = f"""
            from tablecast.conn.kafka import KafkaStreamSrc

            @stream_publisher(KafkaStreamSrc({data_format!r}, {schema}, "clicks", {more}), ["t"], {batch})
            def follow(batch):
                return batch
        """
        connection = connection_file("kafka:KafkaStreamSrc", servers=self.kafka.servers)
        files = {f"{self.name}/conn.yaml": connection, f"{self.name}/follow.py": python_file(function)}
        return self.tc.apply(files, code=code)

    def send(self, *messages, partition=0):
        producer = Producer({"bootstrap.servers": self.kafka.servers})
        for message in messages:
            producer.produce("clicks", json.dumps(message) if isinstance(message, dict) else message, "k", partition)
        assert producer.flush(30) == 0

    def rows(self, count):
        table = f"{self.name}/t"
        wait_until(lambda: sum(version["rows"] for version in self.tc.versions(table)) >= count)
        return [row for version in self.tc.versions(table) for row in self.tc.data(f"{table}@{version['id']}")]

    def error(self, state="stopped"):
        def current():
            status = self.tc.json("fn", "get", f"{self.name}/follow")["stream"]
            return status["state"] == state and status["error"]

        return wait_until(current)


@pytest.fixture
def clicks(shared_tc):
    with closing(MockKafka()) as kafka:
        clicks = Clicks(shared_tc, kafka)
        yield clicks
        shared_tc.put(f"project/{clicks.name}/follow.py", "")
        shared_tc("fn", "delete", f"{clicks.name}/follow", "--confirm", "delete", code=None)


def test_each_message_is_published_once_across_kills_and_an_outage(clicks):
    clicks.apply(batch="batch_max_rows=20")
    assert "answers at" in clicks.tc("connection", "check", "--coll", clicks.name).stdout
    for turn in range(PARTITIONS):
        clicks.send(*({"n": turn * 50 + n} for n in range(50)), partition=turn)
        if turn == 2:
            clicks.kafka.set_up(False)
            assert "no broker answers" in clicks.error("retrying")
            clicks.kafka.set_up(True)
        else:
            clicks.rows(turn * 50 + 1)
            clicks.tc.kill()
    numbers = [n for (n,) in clicks.rows(200)]
    assert sorted(numbers) == list(range(200))
    assert [n for n in numbers if n < 50] == list(range(50))
    assert max(version["rows"] for version in clicks.tc.versions(f"{clicks.name}/t")) <= 20


def test_values_are_exact_and_bad_messages_go_to_the_dead_letter_topic(clicks):
    schema = "{'n': pl.Int64, 'price': pl.Decimal(30, 2), 'on': pl.Date, 'tags': pl.List(pl.String), 'any': pl.String}"
    bad = [b"{", b"[1]", b'{"n": 1.5}', b'{"price": 0.001}', b'{"on": "soon"}', b'{"n": 1} x', b'{"n": 1, "n": 2}']
    good = b'{"n": 9007199254740993, "price": 12345678901234567890.1, "on": "2026-01-30", "tags": ["a"], "any": [1.0]}'
    clicks.send(*bad, good, None, {"n": 2e2, "other": 1})
    clicks.apply(schema, "dlq_topic='bad'")
    assert clicks.rows(2) == [
        (9007199254740993, "12345678901234567890.10", "2026-01-30", ["a"], "[1.0]"),
        (200, None, None, None, None),
    ]
    dead = clicks.kafka.messages("bad")
    assert [message.value() for message in dead] == bad
    assert dict(dead[2].headers())["tablecast.error"] == b"Field 'n': 1.5 does not fit int64"


def test_a_bad_message_stops_the_stream_until_the_schema_takes_it(clicks):
    schema = {"type": "object", "properties": {"n": {"type": ["integer", "null"]}}, "required": ["n"]}
    clicks.send({"n": 1}, {}, {"n": 3})
    clicks.apply(repr(json.dumps(schema)))
    assert clicks.error().startswith("Topic 'clicks', partition 0, offset 1: Field 'n' is required")
    assert clicks.rows(1) == [(1,)]
    clicks.apply(schema | {"required": []})
    assert clicks.rows(3) == [(1,), (None,), (3,)]


def test_messages_lost_to_retention_stop_the_stream(clicks):
    clicks.send({"n": 1})
    clicks.apply()
    clicks.rows(1)
    clicks.tc("fn", "disable", f"{clicks.name}/follow")
    for _ in range(8):  # The mock keeps 5 MB a partition.
        clicks.send({"n": 2, "padding": "x" * 900_000})
    clicks.tc("fn", "enable", f"{clicks.name}/follow")
    assert clicks.error().endswith(f"tablecast fn trigger --full {clicks.name}/follow")
    clicks.tc("fn", "trigger", "--full", f"{clicks.name}/follow")
    assert clicks.rows(2)[:2] == [(1,), (2,)]


@pytest.mark.parametrize(
    ("has_ids", "count", "reason"),
    [
        (True, 5, "was deleted and created again"),
        (False, 5, "no longer has what was read at offset 1"),
        (False, 1, "truncated"),
    ],
)
def test_a_topic_that_was_made_again_stops_the_stream(clicks, has_ids, count, reason):
    with closing(MockKafka()) as again:
        again.create_topic("clicks")
        again.take_id_of(clicks.kafka)
        for kafka in [] if has_ids else [clicks.kafka, again]:
            kafka.hide_topic_ids()
        clicks.send({"n": -1}, {"n": -2})
        clicks.apply()
        clicks.rows(2)
        clicks.kafka = again
        clicks.send(*({"n": n} for n in range(count)))
        clicks.apply()
        assert reason in clicks.error()
        assert clicks.rows(2) == [(-1,), (-2,)]
        clicks.tc("fn", "trigger", "--full", f"{clicks.name}/follow")
        assert clicks.rows(2 + count)[2:] == [(n,) for n in range(count)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"data_format": "avro"}, "'avro' is not supported"),
        ({"schema": {"type": "object", "properties": {"n": {"type": "integer", "minimum": 1}}}}, "'minimum'"),
        ({"more": "dlq_topic='clicks'"}, "must not be the topic itself"),
        ({"batch": "batch_min_secs=5, batch_max_secs=1"}, "at least batch_min_secs"),
    ],
)
def test_bad_options_are_refused(clicks, arguments, message):
    assert message in clicks.apply(code=1, **arguments).stderr


def test_a_dead_letter_keeps_null_and_empty_apart(clicks):
    producer = Producer({"bootstrap.servers": clicks.kafka.servers})
    for part in (None, b""):
        producer.produce("clicks", b"{", part, 0, headers=[("h", part)])
    assert producer.flush(30) == 0
    clicks.send({"n": 1})
    clicks.apply(more="dlq_topic='bad'")
    clicks.rows(1)
    dead = {(message.key(), dict(message.headers())["h"]) for message in clicks.kafka.messages("bad")}
    assert dead == {(None, None), (b"", b"")}
