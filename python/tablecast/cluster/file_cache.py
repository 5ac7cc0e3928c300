"""A node's copies of the store's files, named by checksum, so that what a run wrote is there for the next to read.

All of a node's workers share it with no lock. A run holds hard links to its files, which eviction cannot take away.
"""

import contextlib
import os
import random
from pathlib import Path

from tablecast.cluster.bucket import Bucket, checksum_of
from tablecast.cluster.faults import Fault
from tablecast.cluster.node import node_folder

LEAST_BYTES = 64 * 1024  # What a file counts for, which bounds their number.
SWEEPS_PER_FILL = 16


class FileCache:
    def __init__(self, bucket: Bucket, budget: int) -> None:
        self._bucket = bucket
        self._budget = budget
        self._folder = node_folder("files")

    def fetch(self, uri: str, checksum: str | None, file: Path) -> None:
        """A file has no checksum if it is not in the store."""
        if checksum and self._take(checksum, file):
            return
        self._bucket.download(uri, file)
        if checksum and checksum_of(file) != checksum:
            raise Fault("invalid", f"{uri} is damaged: its checksum is not the catalog's")
        if checksum:
            self.keep(file, checksum)

    def keep(self, file: Path, checksum: str) -> None:
        with contextlib.suppress(FileExistsError):
            os.link(file, self._folder / checksum)
        # By chance, since no process sees all that is added.
        if random.random() * self._budget < max(file.stat().st_size, LEAST_BYTES) * SWEEPS_PER_FILL:
            self._sweep()

    def _take(self, checksum: str, file: Path) -> bool:
        try:
            os.link(self._folder / checksum, file)
        except FileNotFoundError:
            return False
        if checksum_of(file) == checksum:  # Nothing here is synced.
            file.touch()
            return True
        file.unlink()
        (self._folder / checksum).unlink(missing_ok=True)
        return False

    def _sweep(self) -> None:
        files = []
        for file in self._folder.iterdir():
            with contextlib.suppress(FileNotFoundError):
                facts = file.stat()
                files.append((facts.st_mtime, max(facts.st_size, LEAST_BYTES), file))
        total = 0
        for _, size, file in sorted(files, reverse=True):
            total += size
            if total > self._budget:
                file.unlink(missing_ok=True)
