"""An HTTP proxy on loopback, in front of an emulator, that makes chosen requests go wrong."""

import http.client
import json
import re
import threading
from contextlib import closing, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Exchange:
    """One request. An action that returns None drops the connection; otherwise it returns (status, headers, body)."""

    port: int
    method: str
    path: str
    headers: dict
    body: bytes

    @property
    def text(self):
        return f"{self.method} {self.path} {self.body.decode(errors='replace')}"

    def pass_on(self):
        """Sends it to the emulator, now or long after its client has gone, and returns the reply."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)) as server:
            server.request(self.method, self.path, self.body, self.headers)
            reply = server.getresponse()
            return reply.status, dict(reply.getheaders()), reply.read()


def answer(status, body=None, **headers):
    """An action that replies in the emulator's place. Write a header as `retry_after=1`."""
    named = {name.replace("_", "-"): str(value) for name, value in headers.items()}
    return lambda _: (status, {"content-type": "application/json"} | named, json.dumps(body or {}).encode())


def changing_reply(change):
    """An action that passes the JSON of the emulator's reply through `change`."""

    def action(exchange):
        status, headers, body = exchange.pass_on()
        return status, headers, json.dumps(change(json.loads(body))).encode()

    return action


def lose_reply(exchange):
    exchange.pass_on()


def lose_request(_):
    return None


class FaultProxy:
    def __init__(self, server_port):
        self.requests = []
        self._rules = []
        self._lock = threading.Lock()
        proxy = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def serve(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                headers = {name.lower(): value for name, value in self.headers.items() if name.lower() != "expect"}
                exchange = Exchange(server_port, self.command, self.path, headers, body)
                reply = proxy._action_for(exchange)(exchange)
                self.close_connection = reply is None
                with suppress(OSError):
                    if reply:
                        self.reply(*reply)

            def reply(self, status, headers, body):
                self.send_response_only(status)
                for name, value in headers.items():
                    if name.lower() not in ("content-length", "transfer-encoding", "connection"):
                        self.send_header(name, value)
                self.send_header("content-length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = serve

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def on(self, pattern, action, times=1):
        """Gives `action` the next `times` requests in whose "METHOD path body" the regular expression is found."""
        with self._lock:
            self._rules += [(re.compile(pattern, re.DOTALL), action)] * times

    def sent(self, pattern):
        """The requests so far in which the regular expression is found."""
        return [request for request in self.requests if re.search(pattern, request.text)]

    def reset(self):
        """Forgets the requests so far and the faults to come, and returns how many of those there were."""
        with self._lock:
            unused, self._rules, self.requests = len(self._rules), [], []
        return unused

    def _action_for(self, exchange):
        with self._lock:
            self.requests.append(exchange)
            for index, (pattern, _) in enumerate(self._rules):
                if pattern.search(exchange.text):
                    return self._rules.pop(index)[1]
        return Exchange.pass_on
