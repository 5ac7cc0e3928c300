"""The work that each peer's steps do, in PEER_FOLDER. Each step leaves the time at which it ended."""

import os
import sqlite3
import time
from contextlib import closing
from pathlib import Path

CHAINS = {"cascade": [f"hop{n}" for n in range(11)], "pipeline": ["publish", "transform", "deliver"]}


def work(step: str) -> None:
    import polars as pl  # Here, so that a peer does not pay for it when it only parses the pipeline.

    folder = Path(os.environ["PEER_FOLDER"])
    if step == "hop0":
        pl.DataFrame({"n": range(100), "name": [f"row {n}" for n in range(100)]}).write_parquet(folder / step)
    elif step.startswith("hop"):
        rows = pl.scan_parquet(folder / f"hop{int(step[3:]) - 1}")
        rows.filter(pl.col("n") >= 0).with_columns(pl.col("n") + 1).sink_parquet(folder / step)
    elif step == "publish":
        pl.scan_csv(folder.parent / "orders.csv").sink_parquet(folder / step)
    elif step == "transform":
        pl.scan_parquet(folder / "publish").group_by("customer").agg(pl.sum("quantity")).sink_parquet(folder / step)
    else:
        with closing(sqlite3.connect(folder / "out.db")) as database, database:
            database.execute("CREATE TABLE IF NOT EXISTS totals (customer, quantity)")
            database.execute("DELETE FROM totals")
            database.executemany("INSERT INTO totals VALUES (?, ?)", pl.read_parquet(folder / "transform").iter_rows())
    (folder / f"{step}.part").write_text(str(time.time()))
    (folder / f"{step}.part").rename(folder / f"{step}.ended")
