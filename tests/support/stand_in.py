"""A stand-in for the server, which shows what the command line sends, and answers as a real one cannot be made to."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self):
        stand_in = self.server
        stand_in.received = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.send_header("Connection", "close")
        self.end_headers()
        body = stand_in.reply.encode()
        self.wfile.write(b"%x\r\n%s\r\n%s" % (len(body), body, b"" if stand_in.cuts_off else b"0\r\n\r\n"))

    do_GET = do_POST = do_PATCH = answer

    def log_message(self, *_):
        pass


class StandIn(HTTPServer):
    def __init__(self, product):
        super().__init__(("127.0.0.1", 0), Handler)
        self.product = product
        self.reply = json.dumps({"changes": [], "function": {"collection": "w", "name": "f"}})
        self.cuts_off = False
        self.received = None

    def __call__(self, *arguments, code=0):
        return self.product(*arguments, "--server", f"http://127.0.0.1:{self.server_port}", code=code)

    def sent_by(self, *arguments):
        self(*arguments)
        return self.received


@pytest.fixture
def stand_in(tc):
    with StandIn(tc) as server:
        threading.Thread(target=server.serve_forever, args=[0.005]).start()
        yield server
        server.shutdown()
