"""Turns the server's description of a stored frame into a lazy one."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import unquote_to_bytes

import polars as pl

from tablecast._column_types import schema_from_json
from tablecast._errors import FunctionError

type Schema = dict[str, pl.DataType]


def local_path(uri: str) -> str:
    if not uri.startswith("file:///"):
        raise FunctionError(f"This worker can use only local files, not {uri}")
    return os.fsdecode(unquote_to_bytes(uri.removeprefix("file://")))


def has_deleted_keys(scan: Mapping[str, Any]) -> bool:
    return any(layer["deleted"] for layer in scan["layers"])


def open_scan(scan: Mapping[str, Any]) -> pl.LazyFrame:
    schema = schema_from_json(scan["schema"])
    if has_deleted_keys(scan):
        return _surviving_rows(scan["layers"], schema)
    return _read([uri for layer in scan["layers"] for uri in layer["added"]], schema)


def _read(uris: Sequence[str], schema: Schema) -> pl.LazyFrame:
    if not uris or not schema:
        return pl.LazyFrame(schema=schema)
    return pl.scan_parquet(
        [local_path(uri) for uri in uris],
        schema=schema,
        extra_columns="ignore",
        glob=False,
        hive_partitioning=False,
        credential_provider=None,
    )


def _surviving_rows(layers: Sequence[Mapping[str, Any]], schema: Schema) -> pl.LazyFrame:
    """A row survives unless a later layer deletes its key.

    That is one join with each key's last deletion. A join per layer would make a plan as deep as the history is long.
    """
    padding = "_" * max(map(len, schema))  # Longer than any column's name.
    added_in, deleted_in = "added" + padding, "deleted" + padding
    added = []
    deleted = defaultdict(list)
    for index, layer in enumerate(layers):
        number = pl.lit(index, pl.UInt32)
        added.append(_read(layer["added"], schema).with_columns(number.alias(added_in)))
        if layer["deleted"]:
            key_schema = {key: schema[key] for key in layer["keys"]}
            deleted[tuple(key_schema)].append(
                _read(layer["deleted"], key_schema).with_columns(number.alias(deleted_in))
            )
    rows = pl.concat(added)
    for keys, deletions in deleted.items():
        last = pl.concat(deletions).group_by(keys).agg(pl.max(deleted_in))
        rows = rows.join(last, on=keys, how="left", nulls_equal=True, maintain_order="left")
        rows = rows.filter(pl.col(deleted_in).fill_null(0) <= pl.col(added_in)).drop(deleted_in)
    return rows.drop(added_in)
