"""The ordinary worker, as a child of a Ray worker, which watches it as the server watches a local one.

So a function that crashes, is killed or prints from C behaves as it does locally, and it can have other packages than
Ray's own process has.
"""

import codecs
import contextlib
import os
import select
import signal
import socket
import subprocess
import sys
import time
from collections import OrderedDict
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path

from tablecast.cluster.faults import MEBIBYTE, Fault
from tablecast.cluster.node import PATIENCE, kill_group, scrubbed_variables
from tablecast.worker.channel import Channel, Message

WARM_ENVIRONMENTS = 4  # LIMIT
START_SECONDS = 60
LOG_BATCH_CHARACTERS = 256 * 1024
PIPE_BYTES = 64 * 1024

# Has the kernel end it with its parent, and moves the channel to where a worker looks for it.
_BOOTSTRAP = """
import ctypes, os, runpy, signal
ctypes.CDLL(None).prctl(1, signal.SIGKILL)
os.dup2(0, 3)
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
runpy.run_module("tablecast.worker", run_name="__main__")
"""


@dataclass(frozen=True)
class MemoryLimit:
    bytes: int
    raised_by: str


class Child:
    def __init__(self, environment: Path | None, joins_ray: bool) -> None:
        variables = scrubbed_variables(lambda name: joins_ray and name.startswith(("RAY_", "AWS_", "TABLECAST_NODE_")))
        for name in ("RAY_JOB_ID", "RAY_RAYLET_PID"):  # Of the Ray worker, whose job it does not join.
            variables.pop(name, None)
        if joins_ray:
            variables["RAY_COLOR_PREFIX"] = "0"
        if environment:
            variables["PATH"] = os.pathsep.join(filter(None, [str(environment / "bin"), variables.get("PATH")]))
        self._socket, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [environment / "bin/python" if environment else sys.executable, "-P", "-c", _BOOTSTRAP],
                env=variables,
                cwd="/",
                stdin=theirs.fileno(),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        assert self._process.stdout is not None
        self._output = self._process.stdout
        os.set_blocking(self._output.fileno(), False)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._channel = Channel(self._socket)
        self._is_retired = False

    def wait_until_ready(self) -> None:
        give_up = time.monotonic() + START_SECONDS
        while not select.select([self._socket], [], [], PATIENCE)[0] and time.monotonic() < give_up:
            pass
        if time.monotonic() >= give_up or self._receive() is None:
            raise Fault("unavailable", f"Python did not start on a Ray node.\n{self._printed().strip()}")

    def exchange(self, request: Message, limit: MemoryLimit) -> Generator[Message, None, Message]:
        """Yields what it prints meanwhile, and returns its reply."""
        self._printed()  # Left by earlier runs.
        with contextlib.suppress(ConnectionError):
            self._channel.send(request)
        waits = select.poll()
        waits.register(self._socket, select.POLLIN)
        waits.register(self._output, select.POLLIN)
        log, next_check, fault = "", time.monotonic() + PATIENCE, None
        while not fault:
            ready = dict(waits.poll(PATIENCE * 1000))
            log += self._printed()
            if ready.get(self._output.fileno(), 0) & select.POLLHUP:
                waits.unregister(self._output)
            if self._socket.fileno() in ready:
                break
            if time.monotonic() >= next_check or len(log) >= LOG_BATCH_CHARACTERS:
                if log:
                    yield {"log": log}
                log, next_check, fault = "", time.monotonic() + PATIENCE, self._check_health(limit)
        reply = None if fault else self._receive()
        if log := log + self._printed():
            yield {"log": log}
        if reply is None:
            raise fault or self._death()
        self._is_retired = reply.pop("retire", False)
        return reply

    def is_reusable(self, limit: MemoryLimit) -> bool:
        return not self._is_retired and not self._has_ended() and self._resident_bytes() < limit.bytes * 3 / 4

    def close(self) -> None:
        kill_group(self._process)
        self._socket.close()
        self._output.close()

    def _receive(self) -> Message | None:
        with contextlib.suppress(ConnectionError):
            return self._channel.receive()
        return None

    def _printed(self) -> str:
        with contextlib.suppress(BlockingIOError):
            return self._decoder.decode(os.read(self._output.fileno(), PIPE_BYTES))
        return ""

    def _check_health(self, limit: MemoryLimit) -> Fault | None:
        if self._has_ended():
            return self._death()
        if self._resident_bytes() > limit.bytes:
            used = f"it used over {limit.bytes // MEBIBYTE} MiB"
            return Fault("user_code", f"Out of memory: {used}. {limit.raised_by} raises that limit")
        return None

    def _death(self) -> Fault:
        code = kill_group(self._process)
        ending = f"signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exit code {code}"
        return Fault("unavailable", f"The worker process died, with {ending}")

    def _has_ended(self) -> bool:
        """Leaves it to be waited for, so that its id stays that of its group."""
        return os.waitid(os.P_PID, self._process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None

    def _resident_bytes(self) -> int:
        return int(Path(f"/proc/{self._process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


_warm: OrderedDict[Path | None, Child] = OrderedDict()


@contextlib.contextmanager
def borrowed_child(environment: Path | None, limit: MemoryLimit, *, joins_ray: bool) -> Iterator[Child]:
    """It is killed after any exception, a cancellation included. So is one that joins Ray, which ends all its tasks."""
    child = None if joins_ray else _warm.pop(environment, None)
    if child and not child.is_reusable(limit):
        child.close()
        child = None
    is_new = child is None
    child = child or Child(environment, joins_ray)
    try:
        if is_new:
            child.wait_until_ready()
        yield child
        if not joins_ray and child.is_reusable(limit):
            _warm[environment] = child
    finally:
        if _warm.get(environment) is not child:
            child.close()
    while len(_warm) > WARM_ENVIRONMENTS:
        _warm.popitem(last=False)[1].close()
