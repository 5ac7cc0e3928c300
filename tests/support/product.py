"""Drives the built product as a user would, on a throwaway data folder."""

import atexit
import json
import os
import signal
import socket
import subprocess
import textwrap
import time
from pathlib import Path

import pytest

PRELUDE = """\
import polars as pl
from tablecast.api import *
from tablecast.tableframe import TableFrame, col, concat, lit
"""


def python_file(*parts):
    """A function file: the usual imports, then each part without its indentation."""
    return PRELUDE + "".join("\n" + textwrap.dedent(part) for part in parts)


def connection_file(connector, **spec):
    """`connector` is such as "mysql:MySQLDest"."""
    definition = {"kind": "connectionDef", "apiVersion": "1.0", "type": f"tablecast.conn.{connector}Conn"}
    return json.dumps(definition | {"spec": spec}, default=str)


def wait_until(condition, seconds=30):
    give_up = time.monotonic() + seconds
    while time.monotonic() < give_up:
        if result := condition():
            return result
        time.sleep(0.02)
    pytest.fail(f"still not true after {seconds} s")


def unused_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def reserved_port():
    """For a server that is slow to start, and sets SO_REUSEADDR. The kernel gives the port to nobody else meanwhile."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    atexit.register(holder.close)
    return holder.getsockname()[1]


def has_ended(pid):
    try:
        is_zombie = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
        return is_zombie and len(os.listdir(f"/proc/{pid}/task")) == 1  # Its sockets close with its last thread.
    except (FileNotFoundError, ProcessLookupError):
        return True


def read_if_there(path):
    """Processes and their threads come and go."""
    try:
        return Path(path).read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


def children(pid):
    """The names of a process's children, by pid."""
    lists = (read_if_there(task / "children") for task in Path(f"/proc/{pid}/task").iterdir())
    return {int(child): read_if_there(f"/proc/{child}/comm").strip() for text in lists for child in text.split()}


def run_statuses(plan):
    return {run["function"]: run["status"] for run in plan["runs"]}


def run_errors(plan):
    return "\n".join(run["error"] for run in plan["runs"] if run["error"])


def run_warnings(plan):
    return [warning for run in plan["runs"] for warning in run["warnings"]]


class Product:
    def __init__(self, folder):
        self.folder = folder
        self.home = folder / "home"
        self.environment = os.environ | {"TABLECAST_HOME": str(self.home)}
        self.bucket = self.store_setting = None  # See store_bucket.py.
        self.default_settings = {}  # Unless the test has its own.

    def write_store_setting(self):
        """Adds it, and the defaults, to whatever settings the test wrote."""
        self.home.mkdir(mode=0o700, exist_ok=True)  # As the command line would.
        file = self.home / "settings.yaml"
        lines = file.read_text().splitlines(keepends=True) if file.exists() else []
        named = {line.partition(":")[0] for line in lines}
        wanted = lines + [f"{name}: {value}\n" for name, value in self.default_settings.items() if name not in named]
        if self.store_setting and (line := f"store: {self.store_setting}\n") not in lines:
            wanted = [other for other in wanted if not other.startswith("store:")] + [line]
        if wanted != lines:
            self.put(file, "".join(wanted))

    def __call__(self, *arguments, code=0, program="tablecast"):
        """Runs one command, and checks its exit code unless `code` is None."""
        if self.store_setting or self.default_settings:
            self.write_store_setting()
        command = [program, *(str(argument) for argument in arguments)]
        result = subprocess.run(
            command, cwd=self.folder, env=self.environment, text=True, capture_output=True, timeout=180
        )
        assert code in (None, result.returncode), f"{command} gave {result.returncode}\n{result.stdout}{result.stderr}"
        return result

    def json(self, *arguments, code=0):
        return json.loads(self(*arguments, "-o", "json", code=code).stdout)

    def put(self, name, content):
        file = self.folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return file

    def apply(self, files, *flags, code=0):
        """Adds `files` to the project folder, and applies it."""
        for name, content in files.items():
            self.put(f"project/{name}", content)
        return self("apply", "project", *flags, code=code)

    def trigger(self, function, code=0):
        return self.json("fn", "trigger", function, code=code)

    def data(self, table):
        """The rows as tuples, in order."""
        return [tuple(row.values()) for row in self.json("table", "data", table, "--len", 100_000)]

    def schema(self, table):
        return {column["name"]: column["type"] for column in self.json("table", "schema", table)}

    def versions(self, table):
        return self.json("table", "versions", table)

    def pid(self):
        return self.json("server", "status")["pid"]

    def kill(self, pid=None):
        """Kills the server with no warning. The next command starts another."""
        pid = pid or self.pid()
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: has_ended(pid))


@pytest.fixture
def tc(tmp_path, choose_store, store_kind):
    product = Product(tmp_path)
    choose_store(product, store_kind)
    yield product
    product("server", "stop", code=None)
    (product.home / "scratch/ballast").unlink(missing_ok=True)  # Thousands of them would take gigabytes.


@pytest.fixture
def loose_files(tc):
    """For tests of the store's own files: none is inlined, and only `server gc` packs or removes any."""
    tc.default_settings |= {"inline_kb": 0, "upkeep_seconds": 0}


@pytest.fixture
def elsewhere(tc):
    """The same working folder, with a data folder that does not exist yet."""
    other = Product(tc.folder)
    other.home = tc.folder / "restored"
    other.environment["TABLECAST_HOME"] = str(other.home)
    yield other
    other("server", "stop", code=None)


@pytest.fixture(scope="module")
def shared_tc(tmp_path_factory, choose_store):
    """One server for a whole module, whose tests use collections of their own. Starting one costs about a second."""
    product = Product(tmp_path_factory.mktemp("shared"))
    choose_store(product)
    yield product
    product("server", "stop", code=None)
