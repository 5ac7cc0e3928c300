"""An HTTP proxy on loopback, in front of the tests' S3 server, that makes chosen requests go wrong."""

import http.client
import re
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

NO_CHECKSUM = b"<Error><Code>InvalidRequest</Code><Message>Content-MD5 is required with Object Lock</Message></Error>"


class S3Proxy(ThreadingHTTPServer):
    def __init__(self, s3_port):
        super().__init__(("127.0.0.1", 0), Exchange)
        self.s3_port = s3_port
        self.endpoint = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.faults = []
        self.needs_checksums = False  # As Amazon does under Object Lock. MinIO asks only if a request sets a retention.
        self.is_down = False  # It then hangs up on every request.
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def at(self, pattern, action, times=1):
        """Calls `action(forward)` in the place of the next requests whose "METHOD /path?query" matches `pattern`.

        `forward()` passes the request on. The action returns a reply, (status, headers, body), or None to hang up.
        """
        self.faults += [(pattern, action)] * times

    def count(self, pattern):
        return sum(bool(re.search(pattern, request)) for request in self.requests)


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def relay(self):
        request = f"{self.command} {self.path}"
        body = self.read_body()
        self.server.requests.append(request)
        self.close_connection = True
        if self.server.is_down:
            return

        def forward():
            with closing(http.client.HTTPConnection("127.0.0.1", self.server.s3_port)) as s3:
                s3.request(self.command, self.path, body, dict(self.headers))
                reply = s3.getresponse()
                return reply.status, reply.getheaders(), reply.read()

        fault = next((fault for fault in self.server.faults if re.search(fault[0], request)), None)
        if fault:
            self.server.faults.remove(fault)
        elif self.server.needs_checksums and self.command == "PUT" and not self.has_checksum():
            fault = None, lambda _: (400, [], NO_CHECKSUM)
        if reply := fault[1](forward) if fault else forward():
            status, headers, content = reply
            self.send_response_only(status)
            for name, value in [*headers, ("Connection", "close")]:
                if name.lower() != "transfer-encoding":
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    def read_body(self):
        """As it was sent, in chunks or not."""
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body, size = b"", None
        while size != 0:
            size = int(line := self.rfile.readline(), 16)
            body += line + self.rfile.read(size + 2)
        return body

    def has_checksum(self):
        """A copy has no content of its own."""
        return any(re.match("(?i)content-md5|x-amz-(checksum-|trailer|copy-source)", name) for name in self.headers)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay
