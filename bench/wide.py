"""The wide table that the benchmarks move: three integers, two strings, a decimal, a timestamp and a double."""

import polars as pl

_START_OF_2026 = 1_767_225_600_000_000
_MICROSECONDS_PER_YEAR = 365 * 86_400_000_000


def wide_rows(count: int, first: int = 0) -> pl.LazyFrame:
    """The rows whose `id` runs from `first`. Each depends only on its id, so a large table can be made in pieces."""

    def noise(seed: int, below: int) -> pl.Expr:
        return (pl.col("id").hash(seed) % below).cast(pl.Int64)

    ids = pl.LazyFrame().select(id=pl.int_range(first, first + count, dtype=pl.Int64))
    return ids.with_columns(
        customer=noise(1, 1_000_000),
        quantity=noise(2, 100),
        status=pl.format("status-{}", noise(3, 20)),
        note=pl.format("note {} for order {}", noise(4, 10**15), "id"),
        amount=(noise(5, 10**8).cast(pl.Decimal(14, 2)) / 100).cast(pl.Decimal(12, 2)),
        created=(noise(6, _MICROSECONDS_PER_YEAR) + _START_OF_2026).cast(pl.Datetime("us")),
        score=noise(7, 2**53) / 2**53,
    )
