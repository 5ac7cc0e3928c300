"""Writes the built product as a wheel, and prints its path.

The programs go in the wheel's scripts and the rest in its data, so an installer lays them out as the build folder is:
bin/ beside lib/tablecast/. Workers have a copy of the Python package there, which can go on their import path without
the rest of site-packages.
"""

import argparse
import base64
import csv
import hashlib
import io
import stat
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from tools.package.metadata import ROOT, metadata, release
from tools.package.native import PREFIX, libraries_of, platform_tag, relocated
from tools.package.notices import notices

BUILD = ROOT / "build"
PROGRAMS = [BUILD / "bin" / name for name in ("tablecast", "tdk", "tablecastd", "tablecast-sql")]
ZONE_RULES = [PREFIX / "share/zoneinfo" / name for name in ("tzdata.zi", "leapseconds")]
# Installers put their interpreter in the first line.
PYTHON_SCRIPT = b"#!python\nimport os, sys\n\nos.execv(sys.executable, [sys.executable, *sys.argv[1:]])\n"

type Entry = tuple[str, bytes]


def _tree(folder: Path, place: str) -> Iterator[Entry]:
    for file in sorted(folder.rglob("*")):
        if file.is_file() and "__pycache__" not in file.parts:
            yield f"{place}{file.relative_to(folder)}", file.read_bytes()


def _entries(libraries: list[Path], tag: str) -> Iterator[Entry]:
    scripts, own = f"{release()}.data/scripts/", f"{release()}.data/data/lib/tablecast/"
    yield from _tree(ROOT / "python", "")
    yield from _tree(ROOT / "python", f"{own}python/")
    yield from _tree(BUILD / "lib/tablecast/web", f"{own}web/")
    yield f"{scripts}tablecast-python", PYTHON_SCRIPT
    yield from ((scripts + file.name, relocated(file)) for file in PROGRAMS)
    yield from ((f"{own}{file.relative_to(PREFIX)}", relocated(file)) for file in libraries)
    yield from ((f"{own}{file.relative_to(PREFIX)}", file.read_bytes()) for file in ZONE_RULES)

    info = f"{release()}.dist-info/"
    yield f"{info}licenses/LICENSE", (ROOT / "LICENSE").read_bytes()
    yield from ((f"{info}licenses/{path}", text) for path, text in sorted(notices(libraries + ZONE_RULES).items()))
    yield f"{info}METADATA", metadata().encode()
    yield f"{info}WHEEL", f"Wheel-Version: 1.0\nGenerator: tablecast\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()


def _with_record(entries: Iterable[Entry]) -> Iterator[Entry]:
    record = io.StringIO()
    rows = csv.writer(record, lineterminator="\n")
    for path, content in entries:
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
        rows.writerow([path, f"sha256={digest}", len(content)])
        yield path, content
    path = f"{release()}.dist-info/RECORD"
    rows.writerow([path, "", ""])
    yield path, record.getvalue().encode()


def write_wheel(folder: Path, level: int) -> Path:
    libraries = libraries_of(PROGRAMS)
    tag = f"py3-none-{platform_tag(PROGRAMS + libraries)}"
    wheel = folder / f"{release()}-{tag}.whl"
    partial = wheel.with_suffix(".part")
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(partial, "w") as archive:
        for path, content in _with_record(_entries(libraries, tag)):
            entry = zipfile.ZipInfo(path)
            entry.external_attr = (stat.S_IFREG | (0o755 if ".data/scripts/" in path else 0o644)) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED, level)
    return partial.replace(wheel)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="./dev package")
    parser.add_argument("--output", type=Path, default=ROOT / "dist", help="the folder to write in (default: dist)")
    parser.add_argument("--compression", type=int, choices=range(10), default=6, help="zlib's level (default: 6)")
    options = parser.parse_args()
    print(write_wheel(options.output, options.compression))
