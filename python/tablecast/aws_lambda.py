"""An AWS Lambda function that passes each event to a dataset's Lambda gateway, and returns its answer.

This file needs only the standard library, so a function's package is a copy of it alone. It reads two variables:
TABLECAST_DATASET_URL, such as https://tablecast.internal/data/default/shop, and TABLECAST_TOKEN.
"""

import json
import os
from contextlib import closing
from http.client import HTTPConnection, HTTPSConnection
from typing import Any, Protocol
from urllib.parse import urlsplit


class Context(Protocol):
    def get_remaining_time_in_millis(self) -> int: ...


def _setting(name: str) -> str:
    value = os.environ.get(name, "").strip()
    # Checked here, as the HTTP library's own complaint would quote the token.
    if not value or not (value.isascii() and value.isprintable()):
        raise ValueError(f"Set the variable {name} to one line of ASCII text")
    return value


def handler(event: object, context: Context) -> dict[str, Any]:
    """A refusal is returned, with its `status`. It raises only when no answer came, so a write's fate is unknown."""
    url = urlsplit(_setting("TABLECAST_DATASET_URL"))
    if url.scheme not in ("http", "https") or not url.hostname:
        raise ValueError("TABLECAST_DATASET_URL must start with https:// or http://")
    headers = {"Authorization": f"Bearer {_setting('TABLECAST_TOKEN')}", "Content-Type": "application/json"}
    seconds = context.get_remaining_time_in_millis() * 0.9 / 1000  # Leaves time to report a timeout.
    # Not urllib, which would carry the token along a redirect.
    connect = HTTPSConnection if url.scheme == "https" else HTTPConnection
    with closing(connect(url.hostname, url.port or connect.default_port, timeout=seconds)) as connection:
        connection.request("POST", f"{url.path.rstrip('/')}/_lambda", json.dumps(event).encode(), headers)
        reply = connection.getresponse()
        body = reply.read()
    try:
        answer: dict[str, Any] = json.loads(body)
        if "status" not in answer:
            answer["status"] = {"code": reply.status, "message": answer["message"]}
    except (ValueError, TypeError, KeyError):
        raise ConnectionError(f"{url.hostname} answered with status {reply.status}, but not as Tablecast") from None
    return answer
