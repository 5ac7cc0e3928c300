"""A dataset whose writes become events, and a receiver for them on loopback."""

import http.client
import json
import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .endpoints import unique
from .product import wait_until

TOPICS = "/api/v1/projects/default/topics"


def dataset_file(spec):
    schemas = {"Order": {"properties": {"note": "string", "extra": "json"}}}
    spec = {"location": {"type": "embedded"}, "schemas": schemas} | spec
    return json.dumps({"kind": "datasetDef", "apiVersion": "1.0", "spec": spec})


class Feed:
    """A dataset in a project folder of its own. Each write is one event of the topic `name`."""

    def __init__(self, tc):
        self.tc = tc
        self.name = unique("d")
        self.written = 0

    def apply(self, spec, code=0):
        self.tc.put(f"{self.name}/{self.name}/dataset.yaml", dataset_file(spec))
        result = self.tc("apply", self.name, code=code)
        self.find_server()
        return result

    def subscribe(self, code=0, **fields):
        return self.apply({"subscriptions": {"enabled": True, "subscriptions": [{}]} | fields}, code)

    def to_log(self, **options):
        self.subscribe(topic={"name": self.name} | options)
        return self

    def to_outside(self, **options):
        self.subscribe(topic={"id": self.name} | options)
        return self

    def find_server(self):
        self.address = self.tc.json("server", "status")["url"].removeprefix("http://")
        self.token = self.tc("auth", "token").stdout.strip()

    def restart(self):
        self.tc.kill()
        self.tc("server", "start")
        self.find_server()

    def open(self, method, path, body=None, headers=None):
        """Sends a request, and returns the connection that will bring the reply."""
        connection = http.client.HTTPConnection(self.address, timeout=60)
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"} | (headers or {})
        connection.request(method, path, None if body is None else json.dumps(body), headers)
        return connection

    def http(self, method, path, body=None, status=200, headers=None):
        connection = self.open(method, path, body, headers)
        try:
            reply = connection.getresponse()
            text = reply.read()
        finally:
            connection.close()
        assert reply.status == status, text
        return json.loads(text)

    def route(self, rest=""):
        return f"{TOPICS}/{self.name}{rest}"

    def write(self, count=1, **data):
        """Creates objects in one batch. Their ids are "1", "2" and so on, the same as their events' seqs."""
        ids = range(self.written + 1, self.written + count + 1)
        actions = {f"a{n}": {"create": {"schema": "Order", "id": str(n), "data": data}} for n in ids}
        self.http("POST", f"/data/default/{self.name}", {"batch": {"actions": actions}})
        self.written += count
        wait_until(lambda: self.report()["last"] >= self.written)

    def report(self):
        return self.http("GET", self.route())

    def await_report(self, **fields):
        return wait_until(lambda: (report := self.report()).items() >= fields.items() and report)

    def cli(self, action, *flags, code=0):
        return self.tc("topic", action, self.name, *flags, code=code)

    def read(self, *flags):
        return self.tc.json("topic", "read", self.name, *flags)

    def all_that_is_kept(self):
        """Every byte in which a secret must not be."""
        files = [self.tc.home / "tablecastd.log", *self.tc.home.glob("events.db*")]
        return b"".join(file.read_bytes() for file in files) + json.dumps(self.http("GET", TOPICS)).encode()


@dataclass
class Received:
    path: str
    headers: Message
    body: bytes

    @property
    def seq(self):
        return int(json.loads(self.body)["seq"])


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_POST(self):
        request = Received(self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        answer = self.server.answer(request)
        status, headers, body = answer if isinstance(answer, tuple) else (answer, {}, f"About {self.path}")
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body.encode())}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    """`answer` takes a request, and gives a status, or a status, headers and a body."""

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.answer = lambda request: 200
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Tests kill the server in the middle of a request."""

    def seqs(self):
        return [request.seq for request in self.requests]
