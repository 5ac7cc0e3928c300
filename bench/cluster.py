"""A server whose tables are in MinIO, and whose functions run on a Ray cluster of two nodes, all on loopback."""

import importlib
import os
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from bench.harness import Server, throwaway_server


def _support(module: str) -> Any:
    if (tests := str(Path(__file__).parent.parent / "tests")) not in sys.path:
        sys.path.append(tests)
    return importlib.import_module(f"support.{module}")


@contextmanager
def minio_and_cluster(folder: Path, **node: int) -> Iterator[tuple[Any, Any]]:
    minio = _support("file_stores").Minio(folder)
    minio.start()
    try:
        with _support("ray_cluster").running_cluster({"head": node, "second": node}) as cluster:
            os.environ.update(cluster.variables)
            yield minio, cluster
    finally:
        minio.stop()


@contextmanager
def server_on_bucket(minio: Any, settings: Mapping[str, object]) -> Iterator[Server]:
    keys = _support("file_stores")
    bucket = _support("store_bucket").StoreBucket(minio)
    os.environ["STORE_SECRET"] = keys.SECRET_KEY
    credentials = {"access_key_id": keys.ACCESS_KEY, "secret_access_key": "$env:STORE_SECRET"}
    store = {"bucket": bucket.name, "endpoint": minio.endpoint, "credentials": credentials}
    with throwaway_server({"store": store, "inline_kb": 0, **settings}) as server:
        yield server


class PeakMemory:
    """The most that any one descendant of a process holds of its own while this is entered."""

    def __init__(self, pid: int) -> None:
        self.mb = 0.0
        self._pid = pid
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._watch)

    def __enter__(self) -> "PeakMemory":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._thread.join()

    def _watch(self) -> None:
        while not self._ended.wait(0.25):
            self._sample(self._pid)

    def _sample(self, pid: int) -> None:
        with suppress(OSError):
            resident, shared = map(int, Path(f"/proc/{pid}/statm").read_text().split()[1:3])
            self.mb = max(self.mb, (resident - shared) * os.sysconf("SC_PAGESIZE") / 2**20)
            for children in Path(f"/proc/{pid}/task").glob("*/children"):
                for child in children.read_text().split():
                    self._sample(int(child))
