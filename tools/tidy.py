"""Runs clang-tidy on the given files, skipping each whose content, includes and settings have passed before."""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROJECT_INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)
CLANG_TIDY = ["clang-tidy", "--quiet"]


@cache
def direct_includes(file: Path) -> list[Path]:
    folders = (ROOT / "src", ROOT / "tests/unit", ROOT / "tests/fuzz", file.parent)
    candidates = (folder / name for name in PROJECT_INCLUDE.findall(file.read_text()) for folder in folders)
    return [path for path in candidates if path.is_file()]


def with_includes(file: Path) -> list[Path]:
    found, pending = {file}, [file]
    while pending:
        new = set(direct_includes(pending.pop())) - found
        found |= new
        pending += new
    return sorted(found)


def cache_key(file: Path, command: str) -> str:
    # Library headers and clang-tidy itself change only with the first parts of environment.yml.
    toolchain = (ROOT / "environment.yml").read_text().partition("# Workers")[0]
    flags = [flag for flag in shlex.split(command) if flag.startswith(("-D", "-std", "-W"))]
    digest = hashlib.sha256(" ".join([toolchain, *flags]).encode())
    for path in (ROOT / ".clang-tidy", *with_includes(file)):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def passes(build: Path, file: Path, command: str) -> bool:
    stamp = Path(os.environ["TIDY_CACHE"]) / cache_key(file, command)
    if stamp.exists():
        return True
    done = subprocess.run([*CLANG_TIDY, "-p", build, file], capture_output=True, text=True, check=False)
    if done.returncode:
        print(done.stdout or done.stderr, flush=True)
        return False
    stamp.parent.mkdir(parents=True, exist_ok=True)
    stamp.touch()
    return True


def main() -> int:
    build = Path(sys.argv[1])
    entries = json.loads((build / "compile_commands.json").read_text())
    commands = {Path(entry["file"]).resolve(): entry["command"] for entry in entries}
    files = [Path(name).resolve() for name in sys.argv[2:] if name.endswith(".cpp")]
    if unbuilt := [str(file) for file in files if file not in commands]:
        print("In no CMake target:", *unbuilt)
        return 1
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda file: passes(build, file, commands[file]), files))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
