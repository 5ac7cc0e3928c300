import json
import os
import time
import warnings
from datetime import datetime
from io import BytesIO
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

import polars as pl

from tablecast.client._errors import Invalid, PlanFailed, RunWarning, WaitTimeout
from tablecast.client._records import Function, Log, Plan, Table, Version
from tablecast.client._servers import LocalServer, RemoteServer, Server

if TYPE_CHECKING:
    import pyarrow as pa

_LONGEST_POLL_SECONDS = 60


class Client:
    """One project of a server. Safe from any thread, and there is nothing to close.

    With no `url` it uses the server whose data folder is `home` (by default $TABLECAST_HOME), and starts it if need be.
    Otherwise it sends `token` (by default $TABLECAST_TOKEN), and trusts the system's certificates or else `ca_file`.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        project: str = "default",
        ca_file: str | os.PathLike[str] | None = None,
        home: str | os.PathLike[str] | None = None,
    ) -> None:
        self.project = project
        self._server: Server
        if url is not None:
            if home is not None:
                raise Invalid("Give a URL or a data folder, not both")
            self._server = RemoteServer(url, token, ca_file)
        elif token is not None or ca_file is not None:
            raise Invalid("token and ca_file go with a URL. The local server needs neither")
        else:
            self._server = LocalServer(home)
            self._server.start_if_stopped()

    def __repr__(self) -> str:
        return f"<tablecast.Client for the project {self.project} at {self._server.address}>"

    def read(self, table: str, *, at: datetime | str | None = None) -> pl.DataFrame:
        """Every row of `collection/name`, or of a version such as `collection/name@HEAD~1`, as of `at` if given."""
        name, has_version, version = table.partition("@")
        if has_version and not version:
            raise Invalid(f"'{table}' has no version after its @")
        path = _with_query(f"{_member('table', name)}/download", version=version or None, at=_moment(at))
        return pl.read_parquet(BytesIO(self._call("GET", path)))

    def read_arrow(self, table: str, *, at: datetime | str | None = None) -> "pa.Table":
        """As `read`. It needs pyarrow."""
        return self.read(table, at=at).to_arrow()

    def sql(self, query: str, *, collection: str | None = None, at: datetime | str | None = None) -> pl.DataFrame:
        """Every row of one SELECT. Unqualified table names are looked up in `collection`."""
        body = {"query": query, "collection": collection, "at": _moment(at), "format": "parquet"}
        return pl.read_parquet(BytesIO(self._call("POST", "/sql", body)))

    def sql_arrow(self, query: str, *, collection: str | None = None, at: datetime | str | None = None) -> "pa.Table":
        """As `sql`. It needs pyarrow."""
        return self.sql(query, collection=collection, at=at).to_arrow()

    def projects(self) -> list[str]:
        return [project["name"] for project in json.loads(self._server.call("GET", "/projects"))]

    def collections(self) -> list[str]:
        return [collection["name"] for collection in self._get("/collections")]

    def functions(self, collection: str | None = None) -> list[Function]:
        return [Function._of(each) for each in self._get("/functions", collection=collection)]

    def tables(self, collection: str | None = None) -> list[Table]:
        return [Table._of(each) for each in self._get("/tables", collection=collection)]

    def versions(self, table: str) -> list[Version]:
        """Oldest first."""
        return [Version._of(each) for each in self._get(f"{_member('table', table)}/versions")]

    def plans(self, limit: int = 100) -> list[Plan]:
        """Newest first, and without their runs."""
        return [Plan._of(each) for each in self._get("/plans", limit=limit)]

    def plan(self, plan: Plan | str) -> Plan:
        """How it stands now."""
        return Plan._of(self._get(_plan_path(plan)))

    def logs(self, plan: Plan | str) -> list[Log]:
        """What each attempt printed."""
        return [Log._of(each) for each in self._get(f"{_plan_path(plan)}/logs")]

    def trigger(self, function: str, *, wait: bool = True, timeout: float | None = None, full: bool = False) -> Plan:
        """Opens a plan at `collection/name`, and waits for it as `wait` does. Otherwise returns once it is durable."""
        if timeout is not None and not wait:
            raise Invalid("timeout does not go with wait=False")
        plan = Plan._of(json.loads(self._call("POST", f"{_member('function', function)}/trigger", {"full": full})))
        return self._wait(plan, timeout) if wait else plan

    def wait(self, plan: Plan | str, *, timeout: float | None = None) -> Plan:
        """Returns the plan once it has succeeded. Raises PlanFailed, or WaitTimeout after `timeout` seconds.

        Each warning of its runs is issued as a RunWarning.
        """
        return self._wait(plan, timeout)

    def _wait(self, plan: Plan | str, timeout: float | None) -> Plan:
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while True:
            left = max(0.0, deadline - time.monotonic())
            current = Plan._of(self._get(_plan_path(plan), wait=int(min(left, _LONGEST_POLL_SECONDS))))
            if current.status != "running" or left == 0:
                break
            if left < 1:  # The server waits only for whole seconds.
                time.sleep(min(left, 0.02))
        for run in current.runs:
            for warning in run.warnings:
                # With the plan's id, as Python shows equal warnings from one line only once.
                warnings.warn(f"{run.function}, in plan {current.id}: {warning}", RunWarning, stacklevel=3)
        if current.status == "succeeded":
            return current
        raise WaitTimeout(current) if current.status == "running" else PlanFailed(current)

    def _call(self, method: str, path: str, body: Any = None) -> bytes:
        return self._server.call(method, f"/projects/{_segment(self.project)}{path}", body)

    def _get(self, path: str, **parameters: str | int | None) -> Any:
        return json.loads(self._call("GET", _with_query(path, **parameters)))


def _segment(name: str) -> str:
    if name in ("", ".", ".."):
        raise Invalid(f"'{name}' is not a name")
    return quote(name, safe="")


def _member(kind: str, name: str) -> str:
    if name.count("/") != 1:
        raise Invalid(f"Name the {kind} as collection/name, not '{name}'")
    collection, own_name = name.split("/")
    return f"/collections/{_segment(collection)}/{kind}s/{_segment(own_name)}"


def _plan_path(plan: Plan | str) -> str:
    return f"/plans/{_segment(plan if isinstance(plan, str) else plan.id)}"


def _with_query(path: str, **parameters: str | int | None) -> str:
    query = urlencode({name: value for name, value in parameters.items() if value is not None}, quote_via=quote)
    return f"{path}?{query}" if query else path


def _moment(at: datetime | str | None) -> str | None:
    if not isinstance(at, datetime):
        return at
    if at.utcoffset() is None:
        raise Invalid("'at' has no time zone. For local time, pass at.astimezone()")
    return at.isoformat()
