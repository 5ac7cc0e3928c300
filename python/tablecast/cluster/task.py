"""The Ray task that carries one request to a worker on its node.

It fetches the inputs and uploads the results itself, so that a function on Polars sees local files, and no keys.
"""

import json
import os
import uuid
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import ray

from tablecast.cluster import node
from tablecast.cluster.bucket import Bucket
from tablecast.cluster.child import MemoryLimit, borrowed_child
from tablecast.cluster.faults import MEBIBYTE, Fault
from tablecast.cluster.file_cache import FileCache
from tablecast.worker.channel import Message


def carry_out(task: Message, code: list[Any], servers_package: str) -> Iterator[Message]:
    """Yields the events of docs/worker-protocol.md. The last is a reply or a fault."""
    try:
        if node.package_digest() != servers_package:
            address = ray.util.get_node_ip_address()
            raise Fault("invalid", f"The Ray node {address} has another version of Tablecast than the server")
        with node.scratch_folder() as folder:
            reply = yield from _answer(task, code[0], folder)
        text = json.dumps(reply, ensure_ascii=False)
        if len(text) > task["reply_bytes"]:
            raise Fault("too_large", f"The worker's reply is over {task['reply_bytes'] // MEBIBYTE} MiB")
        yield {"reply": text}
    except Fault as fault:
        yield fault.to_json()


def _answer(task: Message, code: Any, folder: Path) -> Generator[Message, None, Message]:
    request = json.loads(task["request"])
    root = node.unpacked_code(task["code"]["hash"], lambda: ray.get(code))
    request["code"]["root"] = str(root)
    request["folder"] = folder.as_uri()
    environment = None
    if requirements := task.get("requirements"):
        if not node.environment_of(requirements).exists():
            yield {"log": f"Installing {requirements['folder']}/requirements.txt\n"}
        environment = node.install(requirements, root)

    files = _Files(task, folder) if "bucket" in task else None
    uses_ray_data = task.get("uses_ray_data", False)
    if uses_ray_data:
        request["cluster"] = {
            "address": ray.get_runtime_context().gcs_address,
            "node": ray.util.get_node_ip_address(),
            "bucket": task["bucket"],
            "code": task["code"]["hash"],
            "requirements": requirements,
        }
    elif files:
        files.fetch_inputs(request["scans"])

    limit = _memory_limit(task)
    with borrowed_child(environment, limit, joins_ray=uses_ray_data) as child:
        yield {"started": True}
        reply = yield from child.exchange(request, limit)
    if "fault" in reply:
        raise Fault(**reply["fault"])
    if files and "results" in reply:
        parts = [part for result in reply["results"] for part in result or [] if "file" in part]
        reply["files"] = [files.stage(part) for part in parts]
    return reply


def _memory_limit(task: Message) -> MemoryLimit:
    if "memory" in task:
        return MemoryLimit(task["memory"], "The 'memory' in its resources")
    half = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") // 2
    return MemoryLimit(task.get("memory_limit", half), "The server's setting worker_memory_mb")


class _Files:
    """Those of one run, between the bucket and its folder on the node."""

    def __init__(self, task: Message, folder: Path) -> None:
        self._bucket = Bucket(task["bucket"])
        self._cache = FileCache(self._bucket, task["cache_bytes"])
        self._checksums = dict(task["checksums"])
        self._folder = folder
        self._fetched: dict[str, str] = {}

    def fetch_inputs(self, scans: list[Message]) -> None:
        """Puts local URIs in the place of the bucket's."""
        for layer in (layer for scan in scans for layer in scan["layers"]):
            for kind in ("added", "deleted"):
                layer[kind] = [self._fetch(uri) for uri in layer[kind]]

    def stage(self, part: Message) -> Message:
        """Gives `part` its name in the staging folder, and returns its size and checksum."""
        if "checksum" not in part:  # Ray Data's tasks upload their own.
            file = self._folder / part["file"]
            part.update(self._bucket.upload(file))
            self._cache.keep(file, part["checksum"])
        return {name: part.pop(name) for name in ("bytes", "checksum")}

    def _fetch(self, uri: str) -> str:
        if uri not in self._fetched:
            file = self._folder / f"input-{uuid.uuid4().hex}.parquet"
            self._cache.fetch(uri, self._checksums.get(uri), file)
            self._fetched[uri] = file.as_uri()
        return self._fetched[uri]
