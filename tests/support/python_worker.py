"""Plays the server's side of docs/worker-protocol.md against a real worker process."""

import itertools
import json
import os
import socket
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl
import pytest

from support.checkout import CHECKOUT
from support.product import python_file
from tablecast._column_types import type_to_json

FACTS = {
    "exec_plan_id": "plan",
    "trx_id": "run",
    "collection_name": "w",
    "function_name": "f",
    "triggered_on": "2026-01-30T17:34:56.250000Z",
}


def step(body, parameters="t", outputs=1, returns=""):
    """A file whose transformer `f` has its decorator on line 5, and `body` from line 7."""
    inputs = [name for name in parameters.split(",") if "ctx" not in name and name.strip() != "*"]
    lines = "".join(f"    {line}\n" for line in body.splitlines())
    decorator = f"@transformer({['t'] * len(inputs)}, {['out'] * outputs})"
    return python_file(f"{decorator}\ndef f({parameters}){returns}:\n{lines}")


class Worker:
    def __init__(self, folder):
        self._folder = folder
        self._log_path = folder / "log"
        self._log_read = 0
        self._numbers = itertools.count()
        self.socket, theirs = socket.socketpair()
        self.socket.settimeout(60)
        with theirs, self._log_path.open("ab") as log:
            self.process = subprocess.Popen(
                ["sh", "-c", 'exec "$0" -P -m tablecast.worker 3<&0 </dev/null', sys.executable],
                env={"PYTHONPATH": str(CHECKOUT / "python"), "PATH": os.environ["PATH"]},
                stdin=theirs,
                stdout=log,
                stderr=log,
            )
        self.hello = self._receive()

    def close(self):
        self.socket.close()
        try:
            return self.process.wait(30)
        finally:
            self.process.kill()

    def log(self):
        """What the worker wrote since the last call."""
        new = self._log_path.read_bytes()[self._log_read :]
        self._log_read += len(new)
        return new.decode()

    def code(self, files):
        """A new code version, from paths under its root or from the text of w/f.py."""
        root = Path(tempfile.mkdtemp(dir=self._folder))
        for name, content in ({"w/f.py": files} if isinstance(files, str) else files).items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return root

    def store(self, frame):
        """The URI of a new file, in a folder whose name Polars could take for a pattern or a partition."""
        path = self._folder / "n=9" / "a [b]*%20é" / f"{next(self._numbers)}.parquet"
        path.parent.mkdir(parents=True, exist_ok=True)
        pl.DataFrame(frame).write_parquet(path)
        return path.as_uri()

    def layer(self, added=None, deleted=None):
        return {
            "added": [] if added is None else [self.store(added)],
            "deleted": [] if deleted is None else [self.store(deleted)],
            "keys": [] if deleted is None else pl.DataFrame(deleted).columns,
        }

    def scan(self, frame, *later_layers):
        frame = pl.DataFrame(frame)
        return {
            "schema": [{"name": name, **type_to_json(dtype)} for name, dtype in frame.schema.items()],
            "rows": len(frame),
            "layers": [self.layer(frame if len(frame) else None), *later_layers],
        }

    def inspect(self, code, files=("f.py",)):
        return self.ask({"request": "inspect", "code": self._code(code), "files": files})

    def run(self, code, scans=None, arguments=None, results=1, attributes=None, file="f.py"):
        """The reply, with each file that it names read into a DataFrame."""
        scans = [self.scan({"n": [1, 2]})] if scans is None else scans
        attempt = Path(tempfile.mkdtemp(prefix="attempt é ", dir=self._folder))
        reply = self.ask(
            {
                "request": "run",
                "code": self._code(code),
                "file": file,
                "function": "f",
                "folder": attempt.as_uri(),
                "scans": scans,
                "arguments": list(range(len(scans))) if arguments is None else arguments,
                "results": results,
                "context": FACTS | {"attributes": attributes or {}},
            }
        )
        for parts in filter(None, reply.get("results", [])):
            parts[:] = [pl.read_parquet(attempt / part["file"]) if "file" in part else part for part in parts]
        return reply

    def parts(self, *arguments, **options):
        """The only result's parts: a scan's index, or a file's rows."""
        reply = self.run(*arguments, **options)
        assert "error" not in reply, reply["error"]
        return [part["scan"] if isinstance(part, dict) else part.rows() for part in reply["results"][0]]

    def rows(self, *arguments, **options):
        (rows,) = self.parts(*arguments, **options)
        return rows

    def failure(self, *arguments, **options):
        return self.run(*arguments, **options)["error"]["message"]

    def ask(self, request):
        body = json.dumps(request).encode()
        self.socket.sendall(struct.pack("<I", len(body)) + body)
        return self._receive()

    def _code(self, code):
        return {"root": str(code if isinstance(code, Path) else self.code(code)), "folder": "w"}

    def _receive(self):
        with self.socket.makefile("rb") as reader:
            header = reader.read(4)
            assert header, f"the worker ended:\n{self.log()}"
            return json.loads(reader.read(struct.unpack("<I", header)[0]))


@pytest.fixture(scope="session")
def worker(tmp_path_factory):
    """One for all tests, which also shows that nothing they do to it lasts."""
    worker = Worker(tmp_path_factory.mktemp("worker"))
    yield worker
    worker.close()
