"""Emulators of cloud services. Each has a virtual environment of its own, so that none can change the product's."""

import fcntl
import hashlib
import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from .product import wait_until


def emulator_environment(name, *requirements):
    """The `bin` folder of an environment with these pinned requirements. The first use installs it."""
    digest = hashlib.sha256(" ".join(requirements).encode()).hexdigest()[:8]
    folder = Path(sys.prefix).parent / "emulators" / f"{name}-{digest}"
    folder.parent.mkdir(exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "ready").exists():
            subprocess.run([sys.executable, "-m", "venv", "--clear", "--without-pip", folder], check=True)
            pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
            subprocess.run([*pip, "install", "--quiet", "--no-compile", *requirements], check=True)
            (folder / "ready").touch()
    return folder / "bin"


@contextmanager
def running_emulator(command, port, folder, **variables):
    """Runs `command` in `folder` from when it listens on the loopback `port`. Its output goes to emulator.log there."""
    log = folder / "emulator.log"
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | variables

    def listens():
        assert process.poll() is None, log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with log.open("w") as output:
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)
    try:
        wait_until(listens, seconds=180)
        yield
    finally:
        process.kill()
        process.wait()
