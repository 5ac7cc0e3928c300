"""What the benchmarks share: a throwaway server, and a table of results."""

import json
import os
import platform
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any


class Server:
    """A server whose data, project and scratch files all lie in `folder`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.home = folder / "home"

    def run(self, *arguments: object) -> str:
        command = ["tablecast", *map(str, arguments)]
        environment = os.environ | {"TABLECAST_HOME": str(self.home)}
        done = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True, check=False)
        if done.returncode:
            raise RuntimeError(f"{' '.join(command)} failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    def json(self, *arguments: object) -> Any:
        return json.loads(self.run(*arguments, "-o", "json"))

    def apply(self, files: Mapping[str, str]) -> None:
        for name, text in files.items():
            path = self.folder / "project" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        self.run("apply", "project")

    def trigger(self, function: str) -> Any:
        """The finished plan."""
        return self.json("fn", "trigger", function)

    def catalog_rows(self, query: str, *values: object) -> list[Any]:
        with closing(sqlite3.connect(f"file:{self.home}/catalog.db?mode=ro", uri=True)) as catalog:
            return catalog.execute(query, values).fetchall()

    def pid(self) -> int:
        return int(self.json("server", "status")["pid"])

    def peak_memory_mb(self) -> float:
        """The most that the server has held resident since it started."""
        return int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{self.pid()}/status").read_text())[0]) / 1024


@contextmanager
def throwaway_server(settings: Mapping[str, object] | None = None) -> Iterator[Server]:
    """In the build folder, as the system's temporary folder may be in memory, where a sync costs nothing."""
    with tempfile.TemporaryDirectory(prefix="bench-", dir=Path(__file__).parent.parent / "build") as folder:
        server = Server(Path(folder))
        if settings:
            server.home.mkdir()
            (server.home / "settings.yaml").write_text(json.dumps(settings))
        server.run("server", "start")
        try:
            yield server
        finally:
            server.run("server", "stop")


def peer_python(name: str, *packages: str) -> Path:
    """That of another tool's own environment, beside the project's. The first use installs it."""
    folder = Path(sys.prefix).parent / "peers" / name
    record, wanted = folder / "packages.txt", "\n".join(packages)
    if not record.exists() or record.read_text() != wanted:
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", "--disable-pip-version-check", *packages], check=True)
        record.write_text(wanted)
    return folder / "bin/python"


def connection_file(connector: str, **spec: object) -> str:
    """`connector` is such as "mysql:MySQLDest"."""
    head = {"kind": "connectionDef", "apiVersion": "1.0", "type": f"tablecast.conn.{connector}Conn"}
    return json.dumps({**head, "spec": spec}, default=str)


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def seconds_between(earlier: str, later: str) -> float:
    return (datetime.fromisoformat(later) - datetime.fromisoformat(earlier)).total_seconds()


def run_seconds(plan: Any, function: str) -> float:
    """How long one run of a finished plan took."""
    run = next(run for run in plan["runs"] if run["function"] == function)
    return seconds_between(run["started"], run["ended"])


@dataclass(frozen=True)
class Result:
    what: str
    measured: str
    target: str = ""
    met: bool | None = None


def report(results: Sequence[Result]) -> None:
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    print(f"{len(os.sched_getaffinity(0))} cores of {processor[0]}\n")
    verdicts = {True: "met", False: "MISSED", None: ""}
    rows = [("", "Measured", "Target", ""), *((r.what, r.measured, r.target, verdicts[r.met]) for r in results)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
