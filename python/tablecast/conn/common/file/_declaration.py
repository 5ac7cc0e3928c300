"""The options of a file source and a file destination, wherever the files are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from os import PathLike
from typing import Any

from tablecast.conn._declaration import Destination, Source
from tablecast.conn.common.file.typing_ import DestFileFormat, SrcFileFormat


@dataclass(frozen=True)
class FileSource(Source):
    paths: Sequence[str | PathLike[str]]
    format: SrcFileFormat = SrcFileFormat.AUTO
    format_cfg: Mapping[SrcFileFormat, Mapping[str, Any]] | None = None
    initial_last_modified: date | str | None = None
    incremental: bool = True
    src_cfg: Mapping[str, Any] | None = None
    min_age: str | None = None
    path_column: str | None = None


@dataclass(frozen=True)
class FileDestination(Destination):
    paths: Sequence[str | PathLike[str]]
    format: DestFileFormat = DestFileFormat.AUTO
    format_cfg: Mapping[DestFileFormat, Mapping[str, Any]] | None = None
