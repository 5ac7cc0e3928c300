"""Durable writes of single objects over HTTP, beside SQLite alone, and the time from a write to its event.

./dev bench objects [--seconds N] [--captures]
"""

import argparse
import itertools
import json
import re
import select
import socket
import sqlite3
import statistics
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from urllib.parse import urlsplit

from bench.bulk import bulk_results
from bench.harness import Result, Server, report, throwaway_server

CLIENTS = 32
PACE = 500  # Writes a second, while events are timed.
_PROPERTIES = {"status": "string!", "total": "integer", "amount": "decimal(12,2)", "note": "string"}
_ORDER = b'{"status": "ready", "total": %d, "amount": "12.50", "note": "Leave it at the door"}'


class Clients:
    """Kept-alive connections served by one thread from ready-made bytes, so that the server gets nearly all the CPU."""

    def __init__(self, server: Server, stack: ExitStack) -> None:
        url = urlsplit(server.json("server", "status")["url"])
        self._address = (url.hostname or "", url.port or 0)
        self._headers = f"Host: {url.netloc}\r\nAuthorization: Bearer {server.run('auth', 'token').strip()}\r\n"
        self._stack = stack
        self._poll = stack.enter_context(select.epoll())
        self._sockets: dict[int, socket.socket] = {}
        self._unread: dict[int, bytes] = {}
        self.idle = [self.connect() for _ in range(CLIENTS)]

    def connect(self) -> int:
        connection = self._stack.enter_context(socket.create_connection(self._address))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._sockets[connection.fileno()], self._unread[connection.fileno()] = connection, b""
        self._poll.register(connection, select.EPOLLIN)
        return connection.fileno()

    def send(self, client: int, line: str, body: bytes = b"") -> None:
        head = (
            f"{line} HTTP/1.1\r\n{self._headers}Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        self._sockets[client].sendall(head.encode() + body)

    def receive(self, seconds: float) -> Iterator[tuple[int, bytes]]:
        for client, _ in self._poll.poll(seconds):
            yield client, self._sockets[client].recv(1 << 20)

    def take_reply(self, client: int, data: bytes) -> bool:
        """Whether that completes a reply. The client is then idle again."""
        self._unread[client] = text = self._unread[client] + data
        head, _, body = text.partition(b"\r\n\r\n")
        if not data or (body and not head.startswith(b"HTTP/1.1 20")):
            raise RuntimeError(f"A request failed: {text.decode()}")
        if not body.endswith(b"}"):
            return False
        self._unread[client] = b""
        if b"Connection: close" in head:
            self._poll.unregister(client)
            self._sockets.pop(client).close()
            client = self.connect()
        self.idle.append(client)
        return True


def requests_per_second(server: Server, seconds: float, request: Callable[[int], tuple[str, bytes]]) -> float:
    with ExitStack() as stack:
        clients, numbers, done = Clients(server, stack), itertools.count(), 0
        start = time.perf_counter()
        while (is_running := time.perf_counter() < start + seconds) or len(clients.idle) < CLIENTS:
            while is_running and clients.idle:
                clients.send(clients.idle.pop(), *request(next(numbers)))
            done += sum(clients.take_reply(*received) for received in clients.receive(1))
        return done / (time.perf_counter() - start)


def event_delays(server: Server, seconds: float) -> list[float]:
    """From when each write was due, even if it could not be sent then, until a listener has its event."""
    count = int(seconds * PACE)
    with ExitStack() as stack:
        clients = Clients(server, stack)
        listener = clients.connect()
        clients.send(listener, "GET /api/v1/projects/default/topics/timed/stream")
        start, sent, unread = time.perf_counter() + 0.2, 0, b""
        delays: list[float] = []
        while len(delays) < count:
            while sent < count and clients.idle and time.perf_counter() >= start + sent / PACE:
                # In turn, as the server closes a connection that stays idle.
                clients.send(clients.idle.pop(0), "POST /data/default/timed/Order", _ORDER % sent)
                sent += 1
            wait = start + sent / PACE - time.perf_counter() if sent < count and clients.idle else 1
            for client, data in clients.receive(max(wait, 0)):
                if client != listener:
                    clients.take_reply(client, data)
                    continue
                whole, _, unread = (unread + data).rpartition(b"\n\n")
                now = time.perf_counter()
                delays += [now - start - int(number) / PACE for number in re.findall(rb'"total":(\d+)', whole)]
        return delays


def sqlite_writes_per_second(file: Path, seconds: float, per_commit: int) -> float:
    with closing(sqlite3.connect(file, autocommit=True)) as database:
        database.executescript("""pragma journal_mode = wal; pragma synchronous = full;
            create table orders (id text primary key, status, total, amount, note, version, created, updated)""")
        insert = "insert into orders values (?, 'ready', ?, '12.50', 'Leave it at the door', 1, datetime(), datetime())"
        start, done = time.perf_counter(), 0
        while time.perf_counter() < start + seconds:
            database.execute("begin immediate")
            database.executemany(insert, [(str(uuid.UUID(int=done + i)), done + i) for i in range(per_commit)])
            database.execute("commit")
            done += per_commit
        return done / (time.perf_counter() - start)


def _dataset(name: str, captures: bool) -> dict[str, str]:
    subscriptions = {"enabled": True, "topic": name, "source": "all" if captures else "api", "subscriptions": [{}]}
    spec = {"location": {"type": "embedded"}, "schemas": {"Order": {"properties": _PROPERTIES}}}
    definition = {"kind": "datasetDef", "apiVersion": "1.0", "spec": spec | {"subscriptions": subscriptions}}
    return {f"{name}/dataset.yaml": json.dumps(definition)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--captures", action="store_true", help="with change capture on")
    options = parser.parse_args()
    seconds, orders = options.seconds, "/data/default/shop/Order"
    with throwaway_server() as server:
        server.apply(_dataset("shop", options.captures) | _dataset("timed", options.captures))
        singly = sqlite_writes_per_second(server.folder / "singly.db", 2, 1)
        grouped = sqlite_writes_per_second(server.folder / "grouped.db", 2, CLIENTS)
        delays = statistics.quantiles(event_delays(server, seconds * 2), n=100)
        creates = requests_per_second(server, seconds, lambda n: (f"POST {orders}", _ORDER % n))
        puts = requests_per_second(server, seconds, lambda n: (f"PUT {orders}/{n * 7919 % 1000}", _ORDER % n))
        server.run("dataset", "capture", "shop")
        reads = requests_per_second(server, seconds / 2, lambda n: (f"GET {orders}/{n % 1000}", b""))
        memory = server.peak_memory_mb()
    report(
        [
            Result("SQLite alone, a commit for each insert", f"{singly:,.0f} a second"),
            Result(f"SQLite alone, {CLIENTS} inserts a commit", f"{grouped:,.0f} a second"),
            Result(f"Creates, from {CLIENTS} clients", f"{creates:,.0f} a second", "3,000", creates >= 3000),
            Result("Replaces of 1,000 objects", f"{puts:,.0f} a second", "3,000", puts >= 3000),
            Result("Reads", f"{reads:,.0f} a second"),
            Result(f"Write to event at {PACE} a second, median", f"{delays[49] * 1000:.1f} ms"),
            Result("The same, p99", f"{delays[98] * 1000:.1f} ms", "20 ms", delays[98] < 0.020),
            Result("The server's peak memory", f"{memory:.0f} MB"),
            *bulk_results(),
        ]
    )


if __name__ == "__main__":
    main()
