"""Small pipelines for tests of the cascade."""

import sqlite3
from contextlib import closing

from support.product import connection_file, python_file, run_statuses, wait_until


def transformer(name, inputs, body="return a", options=""):
    """Its parameters are a, b, c and ctx, and it writes the table `name`."""
    lines = "".join(f"\n    {line}" for line in body.strip().splitlines())
    parameters = ", ".join([*"abc"[: len(inputs)], "ctx"])
    return f"@transformer({inputs!r}, [{name!r}], {options})\ndef {name}({parameters}):{lines}\n"


class Feed:
    """A collection whose publisher `load` puts a CSV file in the table `t`."""

    def __init__(self, tc, collection="src", options=""):
        self.tc, self.collection = tc, collection
        self.file = tc.put(f"{collection}-data/t.csv", "n\n0\n")
        self.files = {
            f"{collection}/conn.yaml": connection_file("localfile:LocalFileSrc", base_path=self.file.parent),
            f"{collection}/load.py": python_file(f"""
                from tablecast.conn.localfile import LocalFileSrc
                @publisher(LocalFileSrc(["t.csv"]), ["t"], {options})
                def load(t: TableFrameSpec):
                    return t
            """),
        }

    def publish(self, *numbers, code=0):
        """One row of the column n for each number. Returns the finished plan."""
        return self.publish_csv("n\n" + "".join(f"{n}\n" for n in numbers), code)

    def publish_csv(self, text, code=0):
        self.file.write_text(text)
        return self.tc.trigger(f"{self.collection}/load", code)

    def start(self, number):
        """Returns the plan's id without waiting for more than the publisher."""
        self.file.write_text(f"n\n{number}\n")
        plan = self.tc.json("fn", "trigger", f"{self.collection}/load", "--no-wait")["id"]
        wait_for_status(self.tc, plan, f"{self.collection}/load", "committed")
        return plan


class Gate:
    """A file that a function waits for, so that a test decides when the function ends."""

    def __init__(self, tc, name="gate"):
        self.file = tc.folder / name
        self.wait = f"import os, time\nwhile not os.path.exists({str(self.file)!r}): time.sleep(0.01)\n"
        self.fail_if_shut = f"import os\nassert os.path.exists({str(self.file)!r}), 'the gate is shut'\n"

    def open(self):
        self.file.touch()

    def shut(self):
        self.file.unlink()


def prepare_a_warning(tc, collection, *flags):
    """A collection in which the next trigger of `load` has `changes` warn that the column 'n' changed its type."""
    feed = Feed(tc, collection)
    for name, content in (feed.files | {f"{collection}/changes.sql": 'from "t@CHANGES"'}).items():
        tc.put(f"{collection}-project/{name}", content)
    tc("apply", f"{collection}-project", *flags)
    feed.file.write_text("n\none\ntwo\n")
    tc("fn", "trigger", f"{collection}/load", *flags)
    feed.file.write_text("n\n1\n")


def wait_for_status(tc, plan, function, status):
    wait_until(lambda: run_statuses(tc.json("plan", "get", plan))[function] == status)


def history(tc, table):
    """The rows of each version, oldest first."""
    return [tc.data(f"{table}@{version['id']}") for version in tc.versions(table)]


def sqlite_sink(tc, inputs, options="", body="return a", decorator_options=""):
    """A collection `out` whose subscriber `write` fills the table `sink` of out.db."""
    return {
        "out/conn.yaml": connection_file("sqlite:SQLiteDest", path=tc.folder / "out.db"),
        "out/write.py": python_file(
            "from tablecast.conn.sqlite import SQLiteDest",
            f"@subscriber(SQLiteDest(['sink'], {options}), {inputs!r}, {decorator_options})\n"
            "def write(a: TableFrameSpec):" + "".join(f"\n    {line}" for line in body.splitlines()),
        ),
    }


def sink_rows(tc, file="out.db"):
    with closing(sqlite3.connect(tc.folder / file)) as database:
        return database.execute("SELECT * FROM sink").fetchall()
