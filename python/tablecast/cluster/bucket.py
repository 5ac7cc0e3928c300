"""The store's bucket as one attempt may use it: any file to read, and its own staging folder to write."""

import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import xxhash
from pyarrow import fs

from tablecast.cluster.faults import MEBIBYTE, Fault
from tablecast.worker.channel import Message

T = TypeVar("T")

PIECE_BYTES = 16 * MEBIBYTE
REQUEST_SECONDS = 30  # With no progress.


def checksum_of(file: Path) -> str:
    digest = xxhash.xxh3_128()
    with file.open("rb") as content:
        while piece := content.read(MEBIBYTE):
            digest.update(piece)
    return f"xxh3-128:{digest.hexdigest()}"


@dataclass(frozen=True, repr=False)
class Bucket:
    """Its methods sit out an outage, and raise Fault."""

    access: Message

    def read(self, uri: str, use: Callable[[Any], T]) -> T:
        """`use` gets the object as a seekable Arrow file, and may be called again."""

        def attempt() -> T:
            with self._client.open_input_file(uri.removeprefix("s3://")) as source:
                return use(source)

        return self._persist(attempt, f"read {uri}")

    def download(self, uri: str, file: Path) -> None:
        def copy(source: Any) -> None:
            with file.open("wb") as target:
                for offset in range(0, size := source.size(), PIECE_BYTES):
                    target.write(source.read_at(min(PIECE_BYTES, size - offset), offset))

        self.read(uri, copy)

    def upload(self, file: Path) -> Message:
        """Returns what the server needs to know of it."""

        def attempt() -> str:
            name = f"{uuid.uuid4().hex}.parquet"  # Anew each time: Arrow may yet publish the part that a failure left.
            path = self.access["staging"].removeprefix("s3://") + name
            with file.open("rb") as source, self._client.open_output_stream(path) as target:
                while piece := source.read(PIECE_BYTES):
                    target.write(piece)
            return name

        name = self._persist(attempt, f"write in {self.access['staging']}")
        return {"file": name, "bytes": file.stat().st_size, "checksum": checksum_of(file)}

    @cached_property
    def _client(self) -> Any:
        keys = {name: value for name, value in self.access.get("keys", {}).items() if value}
        return fs.S3FileSystem(
            **keys,
            region=self.access["region"],
            endpoint_override=self.access["endpoint"] or None,
            connect_timeout=REQUEST_SECONDS,
            request_timeout=REQUEST_SECONDS,
            retry_strategy=fs.AwsStandardS3RetryStrategy(max_attempts=1),
            background_writes=False,  # Or a fast disk would fill memory with parts waiting for the network.
            allow_delayed_open=True,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Bucket, (self.access,)

    def _persist(self, attempt: Callable[[], T], action: str) -> T:
        give_up = None
        pause = 0.05
        while True:
            try:
                return attempt()
            except OSError as error:
                give_up = give_up or time.monotonic() + self.access["outage_seconds"]
                if "expiry" in self.access and datetime.fromisoformat(self.access["expiry"]) <= datetime.now(UTC):
                    advice = "The attempt outlasted its keys. The store's setting role_seconds makes them last longer"
                    raise Fault("unavailable", f"A Ray node cannot {action}. {advice}") from None
                if isinstance(error, FileNotFoundError) or "ACCESS_DENIED" in str(error):
                    raise Fault("invalid", f"A Ray node cannot {action}: {error}") from None
                if time.monotonic() >= give_up:
                    raise Fault("unavailable", f"A Ray node cannot {action}: {error}") from None
            time.sleep(pause)
            pause = min(2 * pause, 1)
