"""Keeps the named loggers of each code version apart, as two folders may each have a `steps.py` that adds a handler."""

import contextlib
import logging
import sys
from collections.abc import Iterator


class OwnLoggers:
    """Those that a version made. One that is named after a shared module stays shared, like the module."""

    def __init__(self) -> None:
        self._loggers: dict[str, logging.Logger | logging.PlaceHolder] = {}

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        """Ends after the version's modules have left `sys.modules`."""
        known = logging.root.manager.loggerDict
        shared = dict(known)
        known.update(self._loggers)
        try:
            yield
        finally:
            own = [name for name in known.keys() - shared.keys() if name.partition(".")[0] not in sys.modules]
            self._loggers = {name: known.pop(name) for name in {*own, *self._loggers} if name in known}
            known.update(shared)
