import http.client
import json
from contextlib import closing
from urllib.parse import urlsplit


def call_json(method, url, token=None, body=None):
    """Sends `body` as JSON, or as a form if it is text. Returns the reply's JSON, which must be a success."""
    parts = urlsplit(url)
    is_form = isinstance(body, str)
    headers = {"content-type": "application/x-www-form-urlencoded" if is_form else "application/json"}
    if token:
        headers["authorization"] = f"Bearer {token}"
    connect = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
    with closing(connect(parts.netloc, timeout=120)) as server:
        content = body if is_form or body is None else json.dumps(body)
        server.request(method, url.partition(parts.netloc)[2], content, headers)
        reply = server.getresponse()
        content = reply.read()
    assert reply.status // 100 == 2, content
    return json.loads(content or "{}")
