"""Finds the libraries that the programs load, and makes them independent of the place where they were built.

They keep their places relative to each other, which is how conda-forge's find one another. The programs are linked to
look in lib/tablecast as well as in the development environment.
"""

import functools
import platform
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

PREFIX = Path(sys.prefix)
GLIBC = re.compile(r"ld-linux.*|lib(c|dl|m|mvec|pthread|resolv|rt|util)\.so\.\d")
# No other file names these: they are loaded on demand. The plugins are those that db/mysql/client.cpp allows.
PLUGINS = ["caching_sha2_password", "client_ed25519", "mysql_clear_password", "parsec", "sha256_password", "zstd"]
LOADED_LATE = [PREFIX / "lib/libcurl.so.4"]
LOADED_LATE += [PREFIX / f"lib/mariadb/plugin/{name}.so" for name in PLUGINS]
SEARCHED = [PREFIX / "lib", PREFIX / "lib/mariadb"]


@functools.cache
def _tool(name: str) -> str:
    return subprocess.check_output(["g++", f"-print-prog-name={name}"], text=True).strip()


@functools.cache
def _describe(file: Path) -> str:
    return subprocess.check_output([_tool("objdump"), "--private-headers", "--section-headers", file], text=True)


def libraries_of(programs: Iterable[Path]) -> list[Path]:
    """All but glibc's, under the names that they are asked for by."""
    found = set(LOADED_LATE)
    unread = [*programs, *LOADED_LATE]
    while unread:
        file = unread.pop()
        for name in re.findall(r"NEEDED +(\S+)", _describe(file)):
            if GLIBC.fullmatch(name):
                continue
            library = next((folder / name for folder in SEARCHED if (folder / name).exists()), None)
            if library is None:
                sys.exit(f"{file} needs {name}, which is neither in {PREFIX} nor part of glibc")
            if library not in found:
                found.add(library)
                unread.append(library)
    return sorted(found)


def platform_tag(files: Iterable[Path]) -> str:
    """By the newest glibc that any of them asks for."""
    minor = max(int(minor) for file in files for minor in re.findall(r" GLIBC_2\.(\d+)", _describe(file)))
    return f"manylinux_2_{minor}_{platform.machine()}"


def relocated(file: Path) -> bytes:
    """Its content, without debugging data and with no path into the development environment.

    Libraries name their settings, plugins and certificates by such paths. On another machine anyone might create them,
    so they become paths of the same length that cannot exist.
    """
    if ".debug_info" in _describe(file):
        with tempfile.TemporaryDirectory() as folder:
            stripped = Path(folder, file.name)
            subprocess.run([_tool("strip"), "--strip-unneeded", "-o", stripped, file], check=True)
            content = stripped.read_bytes()
    else:
        content = file.read_bytes()
    prefix = bytes(PREFIX)
    return content.replace(prefix, b"/dev/null".ljust(len(prefix), b"/")[: len(prefix)])
