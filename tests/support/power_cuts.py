"""Reads the journal of tests/faults/faulty_disk.cpp, and rebuilds a folder as a power cut would leave it."""

import shutil
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple


def preload_faulty_disk(tc, root, **settings):
    """For the servers that `tc` starts from now on. `settings` are `journal`, `synced` and `fault`."""
    tc.environment["LD_PRELOAD"] = str(Path(shutil.which("tablecast")).with_name("libfaulty_disk.so"))
    tc.environment |= {f"FAULTY_DISK_{name.upper()}": str(path) for name, path in ({"root": root} | settings).items()}


class Cut(NamedTuple):
    offset: int  # In the journal.
    syncing: str  # The path whose sync it interrupts.


def _records(journal):
    with journal.open("rb") as file:
        while (start := file.tell(), header := file.readline())[1].endswith(b"\n"):
            kind, node, offset, size = header.decode().split()
            yield start, kind, int(node), int(offset), file.read(int(size))


def cuts_in(journal):
    return [Cut(start, payload.decode()) for start, kind, _, _, payload in _records(journal) if kind == "cut"]


def rebuild(journal, cut, root, *, keep_names):
    """Files hold only what was synced. So do folders, unless `keep_names`: a file system may write those sooner."""
    contents, names = defaultdict(bytearray), defaultdict(str)
    for start, kind, node, offset, payload in _records(journal):
        if start == cut.offset:
            break
        if kind == "block":
            contents[node][offset : offset + len(payload)] = payload
        elif kind == "size":
            del contents[node][offset:]
        elif kind == ("names" if keep_names else "synced_names"):
            names[node] = payload.decode()

    def fill(folder, number):
        folder.mkdir(mode=0o700)
        for entry in names[number].split("/")[:-1]:
            child, _, name = entry.partition(" ")
            if child[0] == "d":
                fill(folder / name, int(child[1:]))
            else:
                (folder / name).touch(0o600)
                (folder / name).write_bytes(contents[int(child[1:])])

    shutil.rmtree(root)
    fill(root, node)
