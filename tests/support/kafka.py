"""librdkafka's mock cluster, which speaks Kafka's protocol on loopback and can be told to fail."""

import ctypes
import sys
from ctypes import c_char_p, c_int, c_size_t, c_void_p

from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from .product import wait_until

PARTITIONS = 4
_PRODUCE_REQUEST, _FETCH_REQUEST, _METADATA_REQUEST = 0, 1, 3


class MockKafka:
    """One broker."""

    def __init__(self):
        self.library = ctypes.CDLL(f"{sys.prefix}/lib/librdkafka.so")
        for name in "rd_kafka_new", "rd_kafka_mock_cluster_new":
            getattr(self.library, name).restype = c_void_p
        self.library.rd_kafka_mock_cluster_bootstraps.restype = c_char_p
        self.client = c_void_p(self.library.rd_kafka_new(0, None, ctypes.create_string_buffer(512), c_size_t(512)))
        self.cluster = c_void_p(self.library.rd_kafka_mock_cluster_new(self.client, 1))
        self.servers = self._call("cluster_bootstraps").decode()
        self.port = int(self.servers.rpartition(":")[2])

    def _call(self, name, *arguments):
        return getattr(self.library, f"rd_kafka_mock_{name}")(self.cluster, *arguments)

    def close(self):
        self._call("cluster_destroy")
        self.library.rd_kafka_destroy(self.client)

    def create_topic(self, name):
        self._call("topic_create", name.encode(), PARTITIONS, 1)

    def take_id_of(self, other):
        """A mock cannot delete a topic, but another can pass for its cluster. The id is the first field of each."""
        assert ctypes.string_at(other.cluster).startswith(b"mockCluster")
        ctypes.memmove(self.cluster, other.cluster, len(ctypes.string_at(other.cluster)) + 1)

    def hide_topic_ids(self):
        """As brokers before Kafka 2.8 do."""
        for request, newest in (_METADATA_REQUEST, 9), (_FETCH_REQUEST, 11):
            self._call("set_apiversion", request, 0, newest)

    def set_up(self, is_up):
        self._call("broker_set_up" if is_up else "broker_set_down", 1)

    def advertise(self, port):
        self._call("broker_set_host_port", 1, b"127.0.0.1", port)

    def answer_writes_with(self, *codes):
        """The error code of each of the next requests to produce. 0 lets one through."""
        self._call("push_request_errors_array", _PRODUCE_REQUEST, c_size_t(len(codes)), (c_int * len(codes))(*codes))

    def messages(self, topic):
        """All of them, in order within each partition."""
        consumer = Consumer({"bootstrap.servers": self.servers, "group.id": "tests", "fetch.wait.max.ms": 10})
        try:
            partitions = [TopicPartition(topic, number, OFFSET_BEGINNING) for number in range(PARTITIONS)]
            count = sum(consumer.get_watermark_offsets(partition, timeout=30)[1] for partition in partitions)
            consumer.assign(partitions)
            messages = []
            wait_until(lambda: messages.extend(consumer.consume(max(count, 1), 0.1)) or len(messages) >= count)
            return messages
        finally:
            consumer.close()
