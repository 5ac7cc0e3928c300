"""A seeded frame with every kind of column, and awkward values in each."""

import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import polars as pl


def random_frame(seed, rows):
    dice = random.Random(seed)

    def maybe(make):
        return None if dice.random() < 0.2 else make()

    def text():
        return "".join(dice.choices("a'\"\0é𝄞 ", k=dice.randrange(30)))

    def span():
        return timedelta(microseconds=dice.randrange(-(2**62), 2**62))

    def moment():
        return datetime(1700, 1, 1) + timedelta(microseconds=dice.randrange(10**16))

    def some(make):
        return [maybe(make) for _ in range(dice.randrange(4))]

    makers = {
        "flag": (pl.Boolean, lambda: dice.random() < 0.5),
        "small": (pl.Int8, lambda: dice.randrange(-128, 128)),
        "signed": (pl.Int64, lambda: dice.choice([-(2**63), 2**63 - 1, dice.getrandbits(60)])),
        "unsigned": (pl.UInt64, lambda: dice.getrandbits(64)),
        "real": (pl.Float64, lambda: dice.choice([float("nan"), float("inf"), -0.0, 5e-324, dice.random()])),
        "money": (pl.Decimal(9, 2), lambda: Decimal(f"{dice.randrange(-(10**9) + 1, 10**9)}e-2")),
        "wide": (pl.Decimal(38, 10), lambda: Decimal(f"{dice.randrange(-(10**38) + 1, 10**38)}e-10")),
        'a "quoted" name': (pl.String, text),
        "bytes": (pl.Binary, lambda: dice.randbytes(dice.randrange(20))),
        "day": (pl.Date, lambda: date.fromordinal(dice.randrange(1, 3_000_000))),
        "clock": (pl.Time, lambda: moment().time()),
        "milli": (pl.Datetime("ms"), moment),
        "nano": (pl.Datetime("ns"), moment),
        "instant": (pl.Datetime("us", "UTC"), lambda: moment().replace(tzinfo=UTC)),
        "span": (pl.Duration("us"), span),
        "grid": (pl.List(pl.List(pl.String)), lambda: some(lambda: some(text))),
        "record": (
            pl.Struct({"spans": pl.List(pl.Duration("us")), "text": pl.String}),
            lambda: {"spans": some(span), "text": maybe(text)},
        ),
        "records": (pl.List(pl.Struct({"flag": pl.Boolean})), lambda: some(lambda: {"flag": maybe(lambda: True)})),
    }
    frame = pl.DataFrame(
        [pl.Series(name, [maybe(make) for _ in range(rows)], dtype) for name, (dtype, make) in makers.items()]
    )
    return frame.with_columns(pl.col("nano") + pl.duration(nanoseconds=7, time_unit="ns")).with_row_index("row")
