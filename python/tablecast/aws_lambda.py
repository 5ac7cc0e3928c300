"""An AWS Lambda function that passes each event to a dataset's Lambda gateway, and returns its answer.

This file needs only the standard library, so a function's package is a copy of it alone. It reads two variables:
TABLECAST_DATASET_URL, such as https://tablecast.internal/data/default/shop, and TABLECAST_TOKEN.
"""

import json
import os
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPSConnection
from typing import Any, Protocol
from urllib.parse import urlsplit

REPLY_BYTES = 6 * 1024 * 1024  # LIMIT: past it, Lambda reports that the function failed.


class Context(Protocol):
    def get_remaining_time_in_millis(self) -> int: ...


def _setting(name: str) -> str:
    value = os.environ.get(name, "").strip()
    # Checked here, as the HTTP library's own complaint would quote the token.
    if not value or not (value.isascii() and value.isprintable()):
        raise ValueError(f"Set the variable {name} to one line of ASCII text")
    return value


def _ask(event: object, context: Context) -> dict[str, Any]:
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
    # A proxy's own error is no refusal: the server may have committed behind it.
    with suppress(ValueError, TypeError, KeyError):
        answer: dict[str, Any] = json.loads(body)
        if "payload" in answer:
            return answer
        return answer | {"status": {"code": reply.status, "message": answer["message"]}, "code": answer["code"]}
    raise ConnectionError(f"{url.hostname} answered with status {reply.status}, but not as Tablecast")


def _fits(answer: object) -> bool:
    return len(json.dumps(answer)) <= REPLY_BYTES


def _values(actions: Any) -> Any:
    return actions.values() if isinstance(actions, dict) else actions


def _writes(event: dict[str, Any]) -> bool:
    operation = event["operation"].lower()
    return any(map(_writes, _values(event["actions"]))) if operation == "batch" else operation not in ("get", "list")


def _without_properties(event: dict[str, Any], data: Any) -> dict[str, Any]:
    """The answer to a write that has committed, and so must not fail for its size."""
    for item in filter(None, _values(data) if event["operation"].lower() == "batch" else [data]):
        for name in item.keys() - {"id", "version", "created", "updated"}:
            del item[name]
    return {"status": {"code": 200}, "payload": {"data": data, "truncated": True}}


def handler(event: Any, context: Context) -> dict[str, Any]:
    """A refusal is returned, with its `status`. It raises only when no answer came, so a write's fate is unknown."""
    while not _fits(answer := _ask(event, context)):
        if "payload" not in answer:
            return _refusal(answer["status"]["code"], answer["code"], answer["message"][:1000])
        data = answer["payload"]["data"]
        if _writes(event):
            return _without_properties(event, data)
        if event["operation"].lower() != "list" or len(data["items"]) < 2:
            return _refusal(
                413, "too_large", "The answer is over Lambda's 6 MB. Read less at once, or use the REST API"
            )
        event = event | {"limit": len(data["items"]) // 2}
    return answer


def _refusal(status: int, code: str, message: str) -> dict[str, Any]:
    return {"status": {"code": status, "message": message}, "code": code, "message": message}
