"""A keyed table `src/t` of the columns id, g and v, which a test changes row by row."""

import polars as pl

from support.product import connection_file, python_file
from support.storage import catalog_value

COLUMNS = {"_op": pl.String, "id": pl.Int64, "g": pl.Int64, "v": pl.Int64}


class ChangingTable:
    def __init__(self, tc, body="return tc.apply_changes(rows)", options="keys={'t': ['id']}"):
        self.tc = tc
        self.file = tc.put("in/t.parquet", "")
        self.files = {
            "src/conn.yaml": connection_file("localfile:LocalFileSrc", base_path=self.file.parent),
            "src/load.py": python_file(
                "import tablecast as tc\nfrom tablecast.conn.localfile import LocalFileSrc",
                f"@publisher(LocalFileSrc(['t.parquet']), ['t'], {options})\n"
                f"def load(files):\n    (rows,) = files\n    {body}",
            ),
        }

    def publish(self, frame, code=0):
        pl.DataFrame(frame).write_parquet(self.file)
        return self.tc.trigger("src/load", code)

    def send(self, *changes, code=0):
        return self.publish(pl.DataFrame(list(changes), COLUMNS, orient="row"), code)

    def fill(self, rows):
        """Groups of two, in which v is the id's last digit."""
        number = pl.int_range(rows)
        return self.publish(pl.select(_op=pl.lit("i"), id=number, g=number // 2, v=number % 10))


def run_of(plan, function):
    return next(run for run in plan["runs"] if run["function"] == function)


def refresh_of(plan, function):
    run = run_of(plan, function)
    return run["refresh_reason"] or run["refresh"]


def stored_bytes(tc):
    """Of every file as it was written, whether or not it has been inlined or packed."""
    return catalog_value(tc, "select sum(bytes) from files")
