"""Database servers with their default settings, and the wide table in them."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tests.support.databases import PASSWORD, USER, mysql_server, postgres_server

# As Tablecast would create it.
_COLUMNS = """(id bigint, customer bigint, quantity bigint, status {text}, note {text}, amount decimal(12,2),
    created {timestamp}, score double precision)"""


@contextmanager
def database_server(system: str, folder: Path) -> Iterator[Any]:
    """Its data lies in `folder`, on the same disk as Tablecast's."""
    with {"mysql": mysql_server, "postgres": postgres_server}[system](parent=folder) as database:
        yield database


def create_wide_table(database: Any) -> None:
    """Makes `wide` anew, and lets the server finish what earlier loads left it to do."""
    if database.system == "mysql":
        database(
            "drop table if exists wide",
            "create table wide " + _COLUMNS.format(text="longtext", timestamp="datetime(6)"),
        )
    else:
        database(
            "drop table if exists wide", "create table wide " + _COLUMNS.format(text="text", timestamp="timestamp")
        )
        database("checkpoint")
    os.sync()


def run_client(database: Any, statement: str) -> None:
    """Through the system's own command-line client, over TCP."""
    if database.system == "mysql":
        command = [
            "mysql",
            "--no-defaults",
            "--local-infile",
            "-h127.0.0.1",
            f"-P{database.port}",
            f"-u{USER}",
            "shop",
            "-e",
        ]
    else:
        command = ["psql", "-Xq", "-vON_ERROR_STOP=1", "-U", USER, database.uri(), "-c"]
    subprocess.run([*command, statement], check=True, env=os.environ | {"MYSQL_PWD": PASSWORD, "PGPASSWORD": PASSWORD})
