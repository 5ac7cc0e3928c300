"""The smallest projects that put one connector under test, and move frames in and out of it."""

import itertools

import polars as pl

from .product import python_file, run_errors

_numbers = itertools.count(1)

_CONNECTOR_IMPORTS = """
    from datetime import *
    from decimal import Decimal
    from tablecast.conn.{} import *
"""


def unique(stem="t"):
    """A name that no other test uses, for a table or a collection."""
    return f"{stem}{next(_numbers)}"


class Pipeline:
    """One connector's function, in a collection and a project folder of its own, so that tests can share a server."""

    def __init__(self, tc):
        self.tc = tc
        self.collection = unique("c")
        self.function = f"{self.collection}/move"
        self.plan = None

    def put(self, name, content):
        self.tc.put(f"{self.collection}/{name}", content)

    def apply(self, code=0):
        return self.tc("apply", self.collection, code=code)

    def connect(self, connection):
        self.put(f"{self.collection}/connection.yaml", connection)
        self.apply()

    def check(self, code=0):
        result = self.tc("connection", "check", "--coll", self.collection, code=code)
        return result.stdout + result.stderr

    def log(self):
        """Of the last plan."""
        return self.tc("plan", "logs", self.plan["id"]).stdout


class Outlet(Pipeline):
    """Frames are published, and a subscriber hands each new version to `destination`, a Python expression."""

    def __init__(self, tc, system, connection, destination, slots=1, options="", body="return frames", code=0):
        super().__init__(tc)
        self.publisher = f"{self.collection}_in/publish"
        self.files = [tc.folder / f"{self.collection}-{slot}.parquet" for slot in range(slots)]
        tables = [f"slot{slot}" for slot in range(slots)]
        publisher = f"""
            import os
            from tablecast.conn.dev import Data, DataGenSrc

            @publisher(source=DataGenSrc([Data({{"unused": [0]}})]), output_tables={tables})
            def publish(unused):
                files = {[str(file) for file in self.files]}
                return tuple(pl.read_parquet(file) if os.path.exists(file) else None for file in files)
        """
        inputs = [f"{self.collection}_in/{table}@NEW" for table in tables]
        subscriber = f"""
            @subscriber(destination={destination}, input_tables={inputs}, {options})
            def move({", ".join(tables)}):
                frames = tuple(concat(versions) for versions in [{", ".join(tables)}])
                {body}
        """
        self.put(f"{self.collection}_in/publish.py", python_file(publisher))
        self.put(f"{self.collection}/move.py", python_file(_CONNECTOR_IMPORTS.format(system), subscriber))
        self.put(f"{self.collection}/connection.yaml", connection)
        self.applied = self.apply(code)

    def stage(self, *frames):
        """One for each slot: a DataFrame, a dict of columns or None."""
        for file, frame in zip(self.files, frames, strict=True):
            file.unlink(missing_ok=True)
            if frame is not None:
                pl.DataFrame(frame).write_parquet(file)

    def send(self, *frames, code=0):
        self.stage(*frames)
        self.plan = self.tc.trigger(self.publisher, code=code)
        return self.plan

    def start(self, *frames):
        """Sends without waiting."""
        self.stage(*frames)
        self.plan = self.tc.json("fn", "trigger", self.publisher, "--no-wait")

    def refuse(self, *frames):
        """Sends frames that must fail, and returns why. The subscriber then skips them."""
        plan = self.send(*frames, code=8)
        self.tc("plan", "cancel", plan["id"])
        for slot, frame in enumerate(frames):
            if frame is not None:
                self.tc("fn", "state", self.function, "--cursor", f"{self.collection}_in/slot{slot}@HEAD")
        return run_errors(plan)


class Inlet(Pipeline):
    """A publisher commits what `source`, a Python expression, reads. `body` is a line that sees `frames` and `ctx`."""

    def __init__(self, tc, system, connection, source, slots=1, options="", body="pass", code=0):
        super().__init__(tc)
        self.tables = [f"slot{slot}" for slot in range(slots)]
        publisher = f"""
            @publisher(source={source}, output_tables={self.tables}, {options})
            def move({", ".join(f"{table}: TableFrameSpec" for table in self.tables)}, ctx):
                frames = {", ".join(self.tables)},
                {body}
                return frames
        """
        self.put(f"{self.collection}/move.py", python_file(_CONNECTOR_IMPORTS.format(system), publisher))
        self.put(f"{self.collection}/connection.yaml", connection)
        self.applied = self.apply(code)

    def read(self):
        """Runs it, and returns a DataFrame for each slot."""
        self.plan = self.tc.trigger(self.function)
        return [self.frame(table) for table in self.tables]

    def frame(self, table):
        file = self.tc.folder / f"{unique('download')}.parquet"
        self.tc("table", "download", f"{self.collection}/{table}", "--file", file)
        return pl.read_parquet(file)

    def refuse(self):
        self.plan = self.tc.trigger(self.function, code=8)
        return run_errors(self.plan)


def _call(name, first, settings):
    return f"{name}({first!r}, {settings})"


def sql_outlet(tc, database, tables, settings="", connection=None, **options):
    """`settings` is Python for the destination's other arguments."""
    tables = [tables] if isinstance(tables, str) else tables
    destination = _call(f"{database.prefix}Dest", tables, settings)
    return Outlet(tc, database.system, connection or database.connection(), destination, len(tables), **options)


def sql_inlet(tc, database, queries, settings="", connection=None, **options):
    queries = [queries] if isinstance(queries, str) else queries
    source = _call(f"{database.prefix}Src", queries, settings)
    return Inlet(tc, database.system, connection or database.connection("Src"), source, len(queries), **options)
