"""What a node keeps on its disk, for all its Ray workers: code, environments, and the folders of runs."""

import contextlib
import fcntl
import functools
import hashlib
import os
import shutil
import signal
import site
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from tablecast.cluster.faults import Fault
from tablecast.worker.channel import Message

PACKAGE = Path(__file__).parent.parent
INSTALL_SECONDS = 30 * 60  # LIMIT
# Ray cancels a task by an exception that cannot interrupt a system call, so none may wait for longer.
PATIENCE = 0.02

Files = dict[str, bytes]


@functools.cache
def package_digest() -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(PACKAGE.rglob("*.py")))).hexdigest()


@functools.cache
def node_folder(name: str) -> Path:
    root = Path(os.environ.get("TABLECAST_NODE_FOLDER") or Path.home() / ".cache/tablecast/ray")
    root.mkdir(parents=True, exist_ok=True)
    (root / name).mkdir(mode=0o700, exist_ok=True)
    return root / name


@functools.cache
def _own_scratch() -> Path:
    """Locked for as long as this process lives. Those of dead ones are removed first."""
    parent = node_folder("scratch")
    with _locked(parent):
        for folder in parent.iterdir():
            with contextlib.suppress(OSError), _opened(folder) as descriptor:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(folder)
        own = tempfile.mkdtemp(dir=parent)
        fcntl.flock(os.open(own, os.O_RDONLY), fcntl.LOCK_EX)
    return Path(own)


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=_own_scratch(), ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def scrubbed_variables(passes: Callable[[str], bool] = lambda _: False) -> dict[str, str]:
    """As a local worker's: the node's own may hold secrets."""
    usual = {"PATH", "HOME", "TZ", "TMPDIR", "SSL_CERT_FILE", "SSL_CERT_DIR"}
    variables = {name: value for name, value in os.environ.items() if name in usual or passes(name)}
    # Installed packages must stay behind those of a function's requirements.
    if str(PACKAGE.parent) not in [*site.getsitepackages(), site.getusersitepackages()]:
        variables["PYTHONPATH"] = str(PACKAGE.parent)
    return variables | {"LANG": "C.UTF-8", "PYTHONUTF8": "1", "PYTHONFAULTHANDLER": "1"}


def read_code(root: str) -> Files:
    return {str(file.relative_to(root)): file.read_bytes() for file in Path(root).rglob("*") if file.is_file()}


def unpacked_code(version: str, files: Callable[[], Files]) -> Path:
    root = node_folder("code") / version
    if root.exists():
        return root
    with scratch_folder() as scratch:
        for name, content in files().items():
            (file := scratch / "code" / name).parent.mkdir(parents=True, exist_ok=True)
            with file.open("wb") as output:
                output.write(content)
                output.flush()
                os.fsync(output.fileno())
            file.chmod(0o444)
        with _locked(root.parent):
            if not root.exists():
                (scratch / "code").rename(root)
    return root


def environment_of(requirements: Message) -> Path:
    """Where it is, or will be once it is installed."""
    name = hashlib.sha256((_python_description() + requirements["hash"]).encode()).hexdigest()
    return node_folder("environments") / name[:32]


def install(requirements: Message, root: Path) -> Path:
    """One at a time on a node. The environment appears whole or not at all."""
    environment = environment_of(requirements)
    if environment.exists():
        return environment
    with _locked(environment.parent), scratch_folder() as scratch:
        if not environment.exists():
            folder, partial = requirements["folder"], scratch / "environment"
            try:
                _run_installer("build", str(partial), str(root), folder, requirements["version"])
            except Fault as fault:
                raise Fault(fault.code, f"{folder}/requirements.txt: {fault}") from None
            subprocess.run(["sync", "--file-system", partial], check=True)
            partial.rename(environment)
    return environment


def kill_group(process: subprocess.Popen[bytes]) -> int:
    if process.returncode is None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    return process.wait()


@functools.cache
def _python_description() -> str:
    return _run_installer("describe")


def _run_installer(*arguments: str) -> str:
    def is_for_pip(name: str) -> bool:
        return name.lower().startswith("pip_") or name.lower() in ("http_proxy", "https_proxy", "no_proxy")

    process = subprocess.Popen(
        [sys.executable, "-P", str(PACKAGE / "worker/install.py"), *arguments],
        env=scrubbed_variables(is_for_pip),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    give_up = time.monotonic() + INSTALL_SECONDS
    try:
        while time.monotonic() < give_up:
            with contextlib.suppress(subprocess.TimeoutExpired):
                output = process.communicate(timeout=PATIENCE)[0].decode(errors="replace").strip()
                if process.returncode:
                    raise Fault("user_code", output or "The installer died")
                return output
    finally:
        kill_group(process)
    raise Fault("user_code", f"Installing took over {INSTALL_SECONDS} s")


@contextlib.contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    with _opened(folder) as descriptor:
        while True:
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            time.sleep(PATIENCE)
        yield
