"""Stacks frames at a cost in proportion to their number.

Polars' streaming engine takes time by the square of a union's inputs: seconds for a thousand. So neighbours that are
plain files become one scan, and other small ones become one source that computes them a batch at a time.
"""

import itertools
from collections.abc import Iterator, Sequence

import polars as pl
from polars._typing import ConcatMethod

from tablecast._parquet import ROW_GROUP_ROWS, scan_files
from tablecast.tableframe._extent import extent_of, rows_if_small, with_extent

WIDEST_UNION = 32
_BATCH_FRAMES = 128

_last_failure: list[Exception] = []


def stack(frames: Sequence[pl.LazyFrame], how: ConcatMethod = "vertical") -> pl.LazyFrame:
    """As `polars.concat`, for the methods that put frames below one another."""
    if len(frames) == 1:
        return frames[0]
    extents = [extent for frame in frames if (extent := extent_of(frame))]
    parts = list(_with_joined_scans(frames) if len(frames) > WIDEST_UNION else frames)
    if len(parts) > WIDEST_UNION:
        parts = list(_with_batched_frames(parts, how))
    whole = pl.concat(parts, how=how)
    if len(extents) == len(frames) and not extent_of(whole):
        with_extent(whole, sum(extent.rows for extent in extents))
    return whole


def by_schema(frames: Sequence[pl.LazyFrame]) -> list[list[pl.LazyFrame]]:
    """The frames of each schema, in the order in which the schemas first appear."""
    groups: dict[object, list[pl.LazyFrame]] = {}
    for frame in frames:
        groups.setdefault(tuple(frame.collect_schema().items()), []).append(frame)
    return list(groups.values())


def original_error(error: BaseException) -> BaseException:
    """Polars keeps only the text of an error in a batch, which does not name the user's line."""
    failure = _last_failure.pop() if _last_failure else None
    return (
        failure if failure and isinstance(error, pl.exceptions.ComputeError) and str(failure) in str(error) else error
    )


def _with_joined_scans(frames: Sequence[pl.LazyFrame]) -> Iterator[pl.LazyFrame]:
    def schema_of_files(frame: pl.LazyFrame) -> pl.Schema | None:
        extent = extent_of(frame)
        return frame.collect_schema() if extent and extent.files is not None else None

    for schema, neighbours in itertools.groupby(frames, schema_of_files):
        run = list(neighbours)
        if schema is None or len(run) == 1:
            yield from run
            continue
        extents = list(filter(None, map(extent_of, run)))
        files = [file for extent in extents for file in extent.files or ()]
        yield with_extent(scan_files(files, schema), sum(extent.rows for extent in extents), files)


def _with_batched_frames(frames: Sequence[pl.LazyFrame], how: ConcatMethod) -> Iterator[pl.LazyFrame]:
    samples = [pl.LazyFrame(schema=group[0].collect_schema()) for group in by_schema(frames)]
    schema = pl.concat(samples, how=how).collect_schema()
    for is_small, neighbours in itertools.groupby(frames, lambda frame: rows_if_small(frame) is not None):
        run = list(neighbours)
        if is_small and len(run) > 1 and schema:
            yield _in_batches(run, schema, how)
        else:
            yield from run


def _in_batches(frames: Sequence[pl.LazyFrame], schema: pl.Schema, how: ConcatMethod) -> pl.LazyFrame:
    places = {name: index for index, name in enumerate(schema)}

    def read(columns: Sequence[str] | None, most_rows: int | None) -> Iterator[pl.DataFrame]:
        for batch in _batches(frames):
            rows = pl.concat([pl.LazyFrame(schema=schema), *batch], how=how)
            if columns is not None:
                rows = rows.select(pl.nth(places[name]) for name in columns)  # Polars takes some names for patterns.
            table = _collect(rows if most_rows is None else rows.head(most_rows))
            yield table
            if most_rows is not None and (most_rows := most_rows - len(table)) == 0:
                return

    def source(
        columns: Sequence[str] | None, _filter: object, most_rows: int | None, _batch_rows: int | None
    ) -> tuple[Iterator[pl.DataFrame], bool]:
        return read(columns, most_rows), False  # False: Polars is to filter these rows.

    return pl.LazyFrame._scan_python_function(schema, source, pyarrow=False)


def _collect(batch: pl.LazyFrame) -> pl.DataFrame:
    try:
        # A streaming query, inside the one that reads this, could wait for threads which that one holds.
        return batch.collect(engine="in-memory").rechunk()
    except Exception as error:
        _last_failure[:] = [error]
        raise


def _batches(frames: Sequence[pl.LazyFrame]) -> Iterator[list[pl.LazyFrame]]:
    batch: list[pl.LazyFrame] = []
    total = 0
    for frame in frames:
        rows = rows_if_small(frame) or 0
        if len(batch) == _BATCH_FRAMES or total + rows > ROW_GROUP_ROWS:
            yield batch
            batch, total = [], 0
        batch.append(frame)
        total += rows
    yield batch
