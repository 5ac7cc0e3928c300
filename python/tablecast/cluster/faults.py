"""Failures that are not exceptions in a user's code."""

from typing import Literal

from tablecast.worker.channel import Message

MEBIBYTE = 2**20


class Fault(Exception):
    """The server tries again after `unavailable`, and not after the others."""

    def __init__(self, code: Literal["unavailable", "invalid", "user_code", "too_large"], message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message

    def to_json(self) -> Message:
        return {"fault": {"code": self.code, "message": self.message}}
