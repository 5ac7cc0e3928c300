"""The settings of the process that user code commonly changes, so that they can be put back."""

import contextlib
import decimal
import logging
import os
import sys
import time
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self, TextIO

from tablecast.worker.leftovers import LogStream


@dataclass
class ProcessState:
    folder: str
    environment: dict[bytes, bytes]
    import_path: list[str]
    stdout: TextIO | None
    stderr: TextIO | None
    log_handlers: list[logging.Handler]
    log_level: int
    warning_filters: list[Any]
    decimal_context: decimal.Context

    @classmethod
    def capture(cls, folder: str) -> Self:
        """The present state, but with `folder` as its working directory."""
        return cls(
            folder=folder,
            environment=dict(_environment()),
            import_path=list(sys.path),
            stdout=sys.stdout,
            stderr=sys.stderr,
            log_handlers=list(logging.root.handlers),
            log_level=logging.root.level,
            warning_filters=list(warnings.filters),
            decimal_context=decimal.getcontext().copy(),
        )

    def restore(self) -> None:
        """Flushes the streams that it replaces. A missing or closed stream is opened anew."""
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):  # The function may have put anything here.
                stream.flush()
        sys.stdout = self.stdout = _kept_open(self.stdout, 1)
        sys.stderr = self.stderr = _kept_open(self.stderr, 2)
        sys.path = list(self.import_path)
        if _environment() != self.environment:
            for name in _environment().keys() - self.environment.keys():
                del os.environb[name]
            os.environb.update(self.environment)
            time.tzset()
        logging.root.handlers = list(self.log_handlers)
        if logging.root.level != self.log_level:
            logging.root.setLevel(self.log_level)
        warnings.filters = list(self.warning_filters)
        decimal.setcontext(self.decimal_context.copy())
        os.chdir(self.folder)


def _environment() -> Mapping[bytes, bytes]:
    """The dict behind os.environb, which compares many times as fast."""
    return vars(os.environb).get("_data") or os.environb


def _kept_open(stream: TextIO | None, descriptor: int) -> TextIO:
    with contextlib.suppress(ValueError):  # It was detached.
        if stream is not None and not getattr(stream, "closed", False):
            return stream
    return LogStream(descriptor)
