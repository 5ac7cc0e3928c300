"""Keeps the threads and processes that a request leaves running out of later runs' logs.

A child process, or a thread in the user's code, may do anything, so the worker retires. Libraries keep idle threads
that are not worth a new process. Those stay, and what they print during other functions' runs is dropped.
"""

import contextlib
import ctypes
import io
import os
import sys
import threading
from types import FrameType

_PR_SET_CHILD_SUBREAPER = 36


class _Leftovers:
    def __init__(self) -> None:
        self._owners: dict[threading.Thread, object] = {}
        self._owner: object = None
        self._root = ""

    def begin(self, owner: object, root: str) -> None:
        """`owner` names the function of a request, and `root` holds its code."""
        self._root, self._owner = root, owner

    def end(self) -> bool:
        """Whether the request left something that only the end of the process can stop."""
        frames = sys._current_frames()
        del frames[threading.get_ident()]
        threads = [thread for thread in threading.enumerate() if thread.ident in frames] if frames else []
        self._owners = {thread: self._owners.get(thread, self._owner) for thread in threads}
        self._owner = None
        return any(map(self._is_in_code, frames.values())) or any(map(self._will_enter_code, threads)) or _has_child()

    def may_print(self) -> bool:
        """Of the calling thread. One of a library's pool may be working for the present function."""
        if not self._owners or self._owners.get(threading.current_thread(), self._owner) == self._owner:
            return True
        return self._owner is not None and self._is_in_code(sys._getframe())

    def _is_in_code(self, frame: FrameType | None) -> bool:
        while frame and not frame.f_code.co_filename.startswith(self._root):
            frame = frame.f_back
        return frame is not None

    def _will_enter_code(self, thread: threading.Thread) -> bool:
        """It has only just started, or is a timer."""
        calls = (thread.run, getattr(thread, "_target", None), getattr(thread, "function", None))
        codes = filter(None, (getattr(call, "__code__", None) for call in calls))
        return any(code.co_filename.startswith(self._root) for code in codes)


leftovers = _Leftovers()


class LogStream(io.TextIOWrapper):
    """Standard output or error."""

    def __init__(self, descriptor: int) -> None:
        buffer = open(descriptor, "wb", closefd=False)  # noqa: SIM115
        super().__init__(buffer, encoding="utf-8", errors="backslashreplace", line_buffering=True)
        vars(self)["mode"] = "w"  # As `open` gives.

    def write(self, text: str) -> int:
        return super().write(text) if leftovers.may_print() else len(text)


def adopt_orphans() -> None:
    """So that a process counts as a child even after its parent has ended, as with `sh -c 'job &'`."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _has_child() -> bool:
    """Reaps those that have ended."""
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
        return True
    return False
