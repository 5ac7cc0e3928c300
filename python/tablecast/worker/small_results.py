"""Hands a small result to the server inside the reply, as Polars takes longer over a small file than over its rows."""

import base64
from collections.abc import Callable

import polars as pl

from tablecast._parquet import ROW_GROUP_ROWS, in_stored_types
from tablecast.tableframe._extent import rows_if_small
from tablecast.worker.row_wise import is_row_wise

Part = dict[str, int | str]


def send_or_write(frame: pl.LazyFrame, most_bytes: int, write: Callable[[pl.LazyFrame], Part]) -> list[Part]:
    """Computes the frame once. If it turns out not to be small, it goes to `write`, a row group at a time."""
    stored = in_stored_types(frame)
    parts: list[Part] = []
    held: list[pl.DataFrame] = []

    def take(batch: pl.DataFrame) -> None:
        if held:
            parts.append(write(held.pop().lazy()))
        held.append(batch)

    if rows_if_small(frame) is not None and is_row_wise(stored):
        take(stored.collect(engine="in-memory").rechunk())  # In a third of the time of a sink.
    else:
        # Not collect_batches, whose query runs in the background, where a panic could pass for the end of the rows.
        stored.sink_batches(take, chunk_size=ROW_GROUP_ROWS, lazy=False, engine="streaming")
    last = held.pop() if held else pl.DataFrame(schema=stored.collect_schema())
    if not parts and last.estimated_size() <= most_bytes:
        stream = last.write_ipc_stream(None, compat_level=pl.CompatLevel.oldest()).getvalue()
        if len(stream) <= most_bytes:
            return [{"arrow": base64.b64encode(stream).decode()}]
    return [*parts, write(last.lazy())]
