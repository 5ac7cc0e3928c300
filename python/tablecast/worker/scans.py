"""Turns the server's description of a stored frame into a lazy one."""

import base64
import os
from array import array
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import unquote_to_bytes

import polars as pl

from tablecast._column_types import schema_from_json
from tablecast._errors import FunctionError
from tablecast._parquet import scan_files
from tablecast.tableframe._extent import with_extent

Schema = dict[str, pl.DataType]


def local_path(uri: str) -> str:
    if not uri.startswith("file:///"):
        raise FunctionError(f"This worker can use only local files, not {uri}")
    return os.fsdecode(unquote_to_bytes(uri.removeprefix("file://")))


def has_deletions(scan: Mapping[str, Any]) -> bool:
    return "deleted_rows" in scan or any(layer["deleted"] for layer in scan["layers"])


def deleted_rows(scan: Mapping[str, Any]) -> pl.Series:
    """The places of the rows that are deleted without keys, among those of all the scan's files."""
    return pl.Series(array("q", base64.b64decode(scan.get("deleted_rows", ""))), dtype=pl.Int64)


def open_scan(scan: Mapping[str, Any]) -> pl.LazyFrame:
    if "arrow" in scan:
        return with_extent(pl.read_ipc_stream(base64.b64decode(scan["arrow"])).lazy(), scan["rows"])
    schema = schema_from_json(scan["schema"])
    if any(layer["deleted"] for layer in scan["layers"]):
        return with_extent(_surviving_rows(scan["layers"], schema), scan["rows"])
    files = [local_path(uri) for layer in scan["layers"] for uri in layer["added"]]
    rows = scan_files(files, schema)
    if "deleted_rows" not in scan:
        return with_extent(rows, scan["rows"], files)
    numbered = _renamed(rows, [f"c{index}" for index in range(len(schema))]).with_row_index("place")
    kept = numbered.filter(~pl.col("place").is_in(deleted_rows(scan).cast(pl.get_index_type()).implode()))
    return with_extent(_renamed(kept.drop("place"), list(schema)), scan["rows"])


def _read(uris: Sequence[str], schema: Schema) -> pl.LazyFrame:
    return scan_files([local_path(uri) for uri in uris], schema)


def _surviving_rows(layers: Sequence[Mapping[str, Any]], schema: Schema) -> pl.LazyFrame:
    """A row survives unless a later layer deletes its key.

    That is one join with each key's last deletion. A join per layer would make a plan as deep as the history is long.
    """
    plain = {name: f"c{index}" for index, name in enumerate(schema)}  # Polars takes some names for patterns.

    def read_plain(uris: Sequence[str], names: Sequence[str]) -> pl.LazyFrame:
        return _renamed(_read(uris, {name: schema[name] for name in names}), [plain[name] for name in names])

    added = []
    deleted = defaultdict(list)
    for index, layer in enumerate(layers):
        number = pl.lit(index, pl.UInt32)
        added.append(read_plain(layer["added"], list(schema)).with_columns(added_in=number))
        if layer["deleted"]:
            deletion = read_plain(layer["deleted"], layer["keys"]).with_columns(deleted_in=number)
            deleted[tuple(plain[key] for key in layer["keys"])].append(deletion)
    rows = pl.concat(added)
    for keys, deletions in deleted.items():
        last = pl.concat(deletions).group_by(keys).agg(pl.max("deleted_in"))
        rows = rows.join(last, on=keys, how="left", nulls_equal=True, maintain_order="left")
        rows = rows.filter(pl.col("deleted_in").fill_null(0) <= pl.col("added_in")).drop("deleted_in")
    return _renamed(rows, list(schema))


def _renamed(frame: pl.LazyFrame, names: Sequence[str]) -> pl.LazyFrame:
    """The frame's first columns, under these names."""
    return frame.select(pl.nth(index).alias(name) for index, name in enumerate(names))
