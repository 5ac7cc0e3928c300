"""Loads the wide rows with one other tool, and prints the seconds that it took, without Python's start and imports.

It runs in the peers' own environment: python peer_loads.py TOOL SYSTEM ADDRESS FOLDER, where ADDRESS is
user:password@host:port/database, and FOLDER holds wide.parquet and wide.csv.
"""

import platform
import subprocess
import sys
import sysconfig
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import dlt
import pandas  # noqa: F401  Polars would import it while the clock runs.
import polars as pl

SQLALCHEMY_SCHEMES = {"mysql": "mysql+pymysql", "postgres": "postgresql+psycopg2"}


def load_with_dlt(system: str, address: str, folder: Path, file_format: str) -> None:
    if system == "mysql":
        destination, schema = dlt.destinations.sqlalchemy(f"{SQLALCHEMY_SCHEMES[system]}://{address}"), "shop"
    else:
        destination, schema = dlt.destinations.postgres(f"postgresql://{address}"), "public"
    pipeline = dlt.pipeline(f"{system}_{file_format}", folder / "dlt", destination=destination, dataset_name=schema)
    pipeline.run(pl.read_parquet(folder / "wide.parquet").to_arrow(), table_name="wide", loader_file_format=file_format)


# From CSV, as it would download DuckDB to read Parquet. Without allow_bulk_import, with which it loses a row on
# MySQL, and fails its own count.
def load_with_sling(system: str, address: str, folder: Path) -> None:
    name = "sling-linux-" + {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
    program = Path(sysconfig.get_path("purelib"), name.replace("-", "_"), "bin", name)
    program.chmod(0o755)
    target, table = {
        "mysql": (f"mysql://{address}", "shop.wide"),
        "postgres": (f"postgresql://{address}?sslmode=disable", "public.wide"),
    }[system]
    arguments = ["--src-stream", f"file://{folder}/wide.csv", "--tgt-conn", target, "--tgt-object", table]
    subprocess.run([program, "run", *arguments, "--mode", "full-refresh"], check=True, stdout=sys.stderr)


def load_with_polars(system: str, address: str, folder: Path) -> None:
    pl.read_parquet(folder / "wide.parquet").write_database(
        "wide",
        f"{SQLALCHEMY_SCHEMES[system]}://{address}",
        if_table_exists="append",
        engine_options={"chunksize": 50_000},
    )


TOOLS: dict[str, Callable[[str, str, Path], None]] = {
    "dlt from Parquet": partial(load_with_dlt, file_format="parquet"),
    "dlt from CSV": partial(load_with_dlt, file_format="csv"),
    "Sling": load_with_sling,
    "Polars over SQLAlchemy": load_with_polars,
}


def main() -> None:
    tool, system, address, folder = sys.argv[1:]
    start = time.perf_counter()
    TOOLS[tool](system, address, Path(folder))
    print(time.perf_counter() - start)


main()
