"""Messages to and from the server: a four-byte length, then JSON."""

import json
import socket
import struct
from typing import Any, Self

Message = dict[str, Any]

_PARENT_DESCRIPTOR = 3
_LENGTH = struct.Struct("<I")


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        # A function's child process must not hold the socket open, or the server would miss this one's death.
        connection.set_inheritable(False)
        connection.setblocking(True)
        self._connection = connection
        self._reader = connection.makefile("rb")

    @classmethod
    def to_parent(cls) -> Self:
        return cls(socket.socket(fileno=_PARENT_DESCRIPTOR))

    def send(self, message: Message) -> None:
        text = json.dumps(message, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
        body = text.encode(errors="replace")
        self._connection.sendall(_LENGTH.pack(len(body)) + body)

    def receive(self) -> Message | None:
        """None once the server has hung up."""
        header = self._reader.read(_LENGTH.size)
        if len(header) < _LENGTH.size:
            return None
        (length,) = _LENGTH.unpack(header)
        body = self._reader.read(length)
        return json.loads(body) if len(body) == length else None
