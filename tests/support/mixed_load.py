"""Runs, deliveries, dataset writes, feeds, packing and retention on one server, with a model of what must come of them.

Any step may be cut short. One that was acknowledged must show everywhere exactly once; one that was only tried must
show everywhere once, or nowhere.
"""

import http.client
import itertools
import json
import time
from collections import Counter
from dataclasses import dataclass, field

from .databases import Sqlite
from .datasets import Api, Dataset, Location
from .pipelines import transformer
from .product import connection_file, python_file

COUNTER = """
    from tablecast.conn.dev import Data, DataGenSrc

    @publisher(DataGenSrc([Data({"n": [0]})]), ["t"])
    def count(_, ctx):
        ctx.set_attr("n", ctx.get_attr("n", 0) + 1)
        return pl.DataFrame({"n": [ctx.get_attr("n")]})
"""
BULK_ROWS = 3
# Too large to inline, and nearly the same each time. All its versions are kept, so gc packs them.
WHOLE = """
n = a.extract_one()["n"]
return pl.select(id=pl.int_range(600)).with_columns(noise=col("id").hash(), n=(col("id") == n % 600) * n)"""


def subscriber(name, module, destination, table):
    return (
        f"from tablecast.conn.{module} import *\n"
        f"@subscriber({destination}, [{table!r}])\n"
        f"def {name}(rows: TableFrameSpec):\n    return rows\n"
    )


@dataclass
class Tally:
    rows: int = 0
    lost: list = field(default_factory=list)
    doubled: list = field(default_factory=list)  # Or there without cause.

    def compare(self, place, found, expected):
        found, expected = Counter(found), Counter(expected)
        self.rows += expected.total()
        self.lost += [(place, row) for row in (expected - found).elements()]
        self.doubled += [(place, row) for row in (found - expected).elements()]

    @property
    def is_clean(self):
        return not self.lost and not self.doubled


class MixedLoad:
    """All that the server writes is in `disk`. With `postgres`, it also delivers to that, and follows its log."""

    def __init__(self, tc, postgres=None, clock=time.monotonic):
        self.tc, self.clock = tc, clock
        self.disk = tc.folder / "disk"
        tc.home = self.disk / "home"
        tc.environment["TABLECAST_HOME"] = str(tc.home)
        (self.disk / "files").mkdir(parents=True)
        tc.home.mkdir(mode=0o700)
        # So that `src/pairs` and `src/total` follow changes, and `kept/whole` has files of its own.
        tc.put(tc.home / "settings.yaml", "sql_incremental_rows: 0\ninline_kb: 4\n")
        self.sqlite = Sqlite(self.disk / "out.db")
        self.sinks = {"sqlite": self.sqlite} | ({"postgres": Location(postgres).database} if postgres else {})
        self.plain = Dataset(tc)
        self.datasets = [self.plain, Dataset(tc), *([Dataset(tc, Location(postgres))] if postgres else [])]
        self.acknowledged = []  # Each step's clock, and the step.
        self.api = None
        self._numbers = itertools.count(1)

    def files(self):
        files = {
            "src/f.py": python_file(COUNTER, transformer("log", ["log", "t@NEW"], "return concat([a, *b])")),
            "kept/f.py": python_file(transformer("whole", ["src/t"], WHOLE)),
            "src/total.sql": "select count(*) as n from log",
            "src/pairs.sql": "select a.n // 4 as n, count(*) as pairs from log a join log b on a.n // 2 "
            "= b.n // 2 group by 1",
            "files/conn.yaml": connection_file("localfile:LocalFileDest", base_path=self.disk / "files"),
            "files/f.py": python_file(subscriber("f", "localfile", "LocalFileDest(['${TRX_ID}.csv'])", "src/t@NEW")),
        }
        for name, sink in self.sinks.items():
            files[f"{name}/conn.yaml"] = sink.connection()
            files[f"{name}/f.py"] = python_file(subscriber("f", name, f"{sink.prefix}Dest(['sink'])", "src/t@NEW"))
        for dataset in self.datasets:
            name, captured = dataset.name, dataset is not self.plain
            source = "all" if captured else "api"
            files[f"{name}/dataset.yaml"] = dataset.file(source=source, location={"enableEvents": captured})
            synced = f"SQLiteDest([{name!r}], if_table_exists='sync', keys={{{name!r}: ['id']}})"
            files[f"sqlite/{name}.py"] = python_file(subscriber(name, "sqlite", synced, f"{name}/Order"))
        return files

    def define(self):
        self.tc.apply(self.files())
        self._acknowledge("define")
        self.tc("collection", "update", "src", "--keep", 2)
        self.connect()

    def connect(self):
        """Starts the server if need be. Steps do not: they only use its port."""
        self.api = Api(self.tc)

    def publish(self):
        reply = self._send("POST", "/api/v1/projects/default/collections/src/functions/count/trigger", {})
        plan = reply and self._send("GET", f"/api/v1/projects/default/plans/{reply['id']}?wait=60")
        if plan and plan["runs"][0]["status"] == "committed":
            self._acknowledge("publish")
        return plan is not None and plan["status"] == "succeeded"

    def write_object(self, dataset):
        """Creates and updates one, and deletes every third."""
        number = next(self._numbers)
        path = f"/data/default/{dataset.name}/Order/o{number}"
        steps = [("CREATE", "PUT", {"status": "new", "total": 0}), ("UPDATE", "PATCH", {"total": number})]
        for operation, method, body in steps + [("DELETE", "DELETE", None)] * (number % 3 == 0):
            if self._send(method, path, body) is None:
                return False
            self._acknowledge((dataset.name, operation, f"o{number}"))
        return True

    def transact(self, dataset):
        name = f"bulk{next(self._numbers)}"
        rows = "".join(json.dumps({"id": f"{name}-{row}", "status": "new"}) + "\n" for row in range(BULK_ROWS))
        folder = self.tc.put(dataset.drop / name / "Order/rows.json", rows).parent.parent
        action = {"operation": "UPSERT", "locationUri": folder.as_uri(), "format": "JSON"}
        path = f"/data/default/{dataset.name}/_transactions"
        report = self._send("POST", path, {"actions": [action]})
        while report and report["status"] == "RUNNING":
            time.sleep(0.01)
            report = self._send("GET", f"{path}/{report['id']}")
        if succeeded := report is not None and report["status"] == "SUCCESS":
            self._acknowledge((dataset.name, "BULK", name))
        return succeeded

    def collect_garbage(self):
        return self._send("POST", "/api/v1/server/gc", {}) is not None

    def round(self):
        """Like each of its steps, it says whether all went well."""
        return (
            self.publish()
            and all(self.write_object(dataset) and self.transact(dataset) for dataset in self.datasets)
            and self.collect_garbage()
        )

    def forget_after(self, moment):
        """For a server that was set back to that moment."""
        self.acknowledged = [(clock, step) for clock, step in self.acknowledged if clock <= moment]

    def has_defined(self):
        return any(step == "define" for _, step in self.acknowledged)

    def settled_tally(self, seconds=30):
        """Waits for the server to finish by itself, with no new step to prompt it."""
        give_up = time.monotonic() + seconds
        while not (tally := self.tally()).is_clean and time.monotonic() < give_up:
            time.sleep(0.1)
        return tally

    def tally(self):
        tally, steps = Tally(), [step for _, step in self.acknowledged]
        counted = self.tc.json("fn", "state", "src/count")["attributes"].get("n", 0)
        numbers = [(n,) for n in range(1, max(counted, steps.count("publish")) + 1)]
        tally.compare("src/log", self._table("src/log", "n"), numbers)
        tally.compare("src/total", self._table("src/total", "n"), numbers[-1:])
        tally.compare("kept/whole", self._marks(), [(n % 600, n) for (n,) in numbers])
        halves = Counter(n // 2 for (n,) in numbers)
        pairs = Counter(n // 4 for (n,) in numbers for _ in range(halves[n // 2]))
        tally.compare("src/pairs", self._table("src/pairs", "n, pairs"), pairs.items())
        lines = (line for file in self.disk.glob("files/[!.]*.csv") for line in file.read_text().split()[1:])
        tally.compare("files", [(int(line),) for line in lines], numbers)
        for name, sink in self.sinks.items():
            tally.compare(name, sink("select n from sink") if sink.has_table("sink") else [], numbers)
        for dataset in self.datasets:
            self._tally_dataset(tally, dataset, [step[1:] for step in steps if step[0] == dataset.name])
        return tally

    def _tally_dataset(self, tally, dataset, steps):
        name, columns = dataset.name, "id, version, total"
        objects = dataset.location.database or Sqlite(self.tc.json("dataset", "get", name)["location"]["path"])
        stored = objects(f'select {columns} from "Order"')
        tally.compare(f"{name}/Order", self._table(f"{name}/Order", columns), stored)
        synced = self.sqlite(f"select {columns} from {name}") if self.sqlite.has_table(name) else []
        tally.compare(f"{name}, synced", synced, stored)

        heard = [(event["body"]["operation"], event["body"]["id"]) for event in dataset.events(dataset.subs)]
        versions = {key: version for key, version, _ in stored}
        expected = set()
        for key in {key for _, key in heard + steps if key[0] == "o"} | {key for key in versions if key[0] == "o"}:
            done = ["CREATE", "UPDATE", "DELETE"][: versions.get(key, 3 if int(key[1:]) % 3 == 0 else 0)]
            expected |= {(operation, key) for operation in done}
        unitary = [step for step in steps if step[0] != "BULK"]
        tally.compare(f"{name}, acknowledged", [step for step in unitary if step in expected], unitary)

        bulks = {key for kind, key in steps if kind == "BULK"} | {key.split("-")[0] for key in versions if "-" in key}
        bulk_keys = [f"{bulk}-{row}" for bulk in bulks for row in range(BULK_ROWS)]
        tally.compare(f"{name}, in bulk", [key for key in versions if "-" in key], bulk_keys)
        expected |= {("CREATE", key) for key in bulk_keys if dataset is not self.plain}
        tally.compare(dataset.subs, heard, expected)

    def _table(self, table, columns):
        if not self.tc.versions(table):
            return []
        return [tuple(row.values()) for row in self.tc.json("sql", f'select {columns} from "{table}"')]

    def _marks(self):
        """The one marked row of each version of `kept/whole`."""
        marks, versions = [], self.tc.versions("kept/whole")
        for first in range(0, len(versions), 500):
            some = f"kept/whole@{versions[first]['id']}..{versions[first : first + 500][-1]['id']}"
            marks += [tuple(row.values()) for row in self.tc.json("sql", f'select id, n from "{some}" where n > 0')]
        return marks

    def _acknowledge(self, step):
        self.acknowledged.append((self.clock(), step))

    def _send(self, method, path, body=None):
        """None if the server failed, or was not there."""
        try:
            status, reply = self.api(method, path, body)
        except (OSError, http.client.HTTPException, json.JSONDecodeError):
            return None
        # Once the server is dead, another test's may take its port.
        assert status < 300 or status >= 500 or status == 401, (method, path, reply)
        return (reply or {}) if status < 300 else None
