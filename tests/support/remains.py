"""Looks for a secret or an erased value by decoding all that a server keeps, and gives tests a table to erase."""

import io
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from .access import Client
from .product import connection_file, python_file, wait_until


def _has(content, value):
    """Parquet's pages are compressed, and its footer's statistics are not."""
    if value in content:
        return True
    if not (content.startswith(b"PAR1") and content.endswith(b"PAR1", 4)):
        return False
    table = pq.read_table(pa.BufferReader(content))
    with pa.ipc.new_stream(plain := pa.BufferOutputStream(), table.schema) as writer:
        writer.write_table(table)
    return value in plain.getvalue().to_pybytes()


def _at_rest(database):
    """The bytes of its files by name, or None if the server changed them meanwhile."""
    with suppress(FileNotFoundError):
        parts = [part for part in database.parent.glob(f"{database.name}*") if not part.name.endswith("-shm")]
        first, second = ({part.name: part.read_bytes() for part in parts} for _ in range(2))
        return first if first == second else None


def _in_database(path, value):
    """The tables that hold it. They are read from a copy, as opening the file itself could fold its log in."""
    with tempfile.TemporaryDirectory() as folder:
        for name, content in wait_until(lambda: _at_rest(path)).items():
            Path(folder, name).write_bytes(content)
        with closing(sqlite3.connect(Path(folder) / path.name)) as database:
            database.text_factory = bytes
            for (table,) in database.execute("select name from sqlite_schema where type = 'table'").fetchall():
                cells = (cell for row in database.execute(f'select * from "{table.decode()}"') for cell in row)
                if any(isinstance(cell, bytes) and _has(cell, value) for cell in cells):
                    yield table.decode()


def files_with(tc, value):
    """The paths in the data folder whose bytes, or Parquet pages, hold the text `value`. The server may be running."""
    found = set()
    for path in tc.home.rglob("*"):
        with suppress(FileNotFoundError):  # Scratch files come and go.
            if path.is_file() and _has(path.read_bytes(), value.encode()):
                found.add(str(path.relative_to(tc.home)))
    return found


def remains(tc, value):
    """The places that hold the text `value`: paths in the data folder, `FILE.db:TABLE`, and `bucket/KEY`.

    The bytes of a database and of its log are searched too, which covers free pages. Arrow copies are not compressed.
    """
    found, value = files_with(tc, value), value.encode()
    for path in tc.home.rglob("*.db"):
        found.update(f"{path.relative_to(tc.home)}:{table}" for table in _in_database(path, value))
    for key in tc.bucket.keys("") if tc.bucket else ():
        if _has(tc.bucket.get(key), value):
            found.add(f"bucket/{key}")
    return found


def orphaned_caches(tc):
    """The hashes and indexes, in which no value shows, of files that have left the store."""
    files = [Path(key) for key in tc.bucket.keys("files/")] if tc.bucket else (tc.home / "store").glob("*.parquet")
    stems = {file.stem for file in files}
    return [path.name for path in tc.home.glob("store/hashes/*") if path.name.partition(".")[0] not in stems]


class People:
    """A project whose publisher `src/load` writes (id, mail) rows to `src/t`: whole, by append or by upsert."""

    def __init__(self, tc, project, options='keys={"t": ["id"]}', files=None):
        self.tc, self.project, self.flags = tc, project, ("--proj", project)
        self.data = tc.put(f"{project}-data/how", "").parent
        self.reconnect()
        if options is None:
            return
        tc("project", "create", project)
        load = f"""
            import tablecast
            from tablecast.conn.localfile import LocalFileSrc
            @publisher(LocalFileSrc(["t.parquet"]), ["t"], {options})
            def load(t: TableFrameSpec):
                how = open({str(self.data / "how")!r}).read()
                return getattr(tablecast, how)(t) if how else t
        """
        connection = connection_file("localfile:LocalFileSrc", base_path=self.data)
        self.apply({"src/conn.yaml": connection, "src/load.py": python_file(load)} | (files or {}))

    def reconnect(self):
        self.api = Client.owner(self.tc)

    def __call__(self, *arguments, code=0):
        return self.tc(*arguments, *self.flags, code=code)

    def json(self, *arguments, code=0):
        return self.tc.json(*arguments, *self.flags, code=code)

    def apply(self, files, *flags):
        for name, content in files.items():
            self.tc.put(f"{self.project}/{name}", content)
        self("apply", self.project, *flags)

    def clone(self, name):
        self.tc("project", "create", name, "--from", self.project)
        return People(self.tc, name, None)

    def offer(self, rows, how=""):
        if not isinstance(rows, pl.DataFrame):
            rows = pl.DataFrame(rows, {"id": pl.Int64, "mail": pl.String}, orient="row")
        rows.write_parquet(self.data / "next")
        (self.data / "next").replace(self.data / "t.parquet")
        (self.data / "how").write_text(how)

    def publish(self, rows, how="", code=0):
        self.offer(rows, how)
        return self.json("fn", "trigger", "src/load", code=code)

    def erase(self, where, *tables):
        return self.json("table", "erase", *tables or ["src/t"], "--where", where, "--confirm", "delete")

    def _path(self, table):
        return "projects/{}/collections/{}/tables/{}".format(self.project, *table.split("/"))

    def rows(self, table="src/t", version="HEAD"):
        with closing(self.api.open("GET", f"{self._path(table)}/download?version={version}")) as connection:
            reply = connection.getresponse()
            content = reply.read()
        assert reply.status == 200, content
        return pl.read_parquet(io.BytesIO(content)).rows()

    def history(self, table="src/t"):
        """The rows of each version, oldest first."""
        versions = self.json("table", "versions", table)
        history = [self.rows(table, version["id"]) for version in versions]
        assert [version["rows"] for version in versions] == [len(rows) for rows in history]
        return history


def without(history, *ids):
    return [[row for row in rows if row[0] not in ids] for rows in history]


def crowd(ids, tag="a"):
    """Rows that do not compress much."""
    return [(id, f"{tag}{id * 2654435761 % 2**32:x}{id * 40503 % 2**16:x}@example.com") for id in ids]
