"""A real Ray cluster on loopback. `./dev test FILE --executor=ray` runs that file's `tc` and `shared_tc` on it."""

import json
import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from .emulators import emulator_environment

REQUIREMENTS = ["ray[data]==2.60.0", "polars==1.44.*", "pyarrow==24.*", "xxhash==3.*", "pip"]
# Without the first, Ray replaces 127.0.0.1 by the address from which it would reach a public name server.
KEEP_TO_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
NODES = {"head": {"num_cpus": 2}, "second": {"num_cpus": 4}}


class RayCluster:
    def __init__(self, folder):
        self.folder = folder
        self.python = emulator_environment("ray", *REQUIREMENTS) / "python"
        if not (compiled := self.python.with_name("compiled")).exists():
            # Workers write no bytecode, so each would compile these anew.
            subprocess.run([self.python, "-c", "import pandas, polars, pyarrow.dataset, ray.data"], check=True)
            compiled.touch()
        self.variables = KEEP_TO_LOOPBACK | {"RAY_TMPDIR": str(folder)}
        own = {"HOME": str(folder), "AWS_EC2_METADATA_DISABLED": "true", "NODE_PASSWORD": "of-the-node"}
        with (folder / "nodes.log").open("w") as log:
            self.process = subprocess.Popen(
                [self.python, "-P", Path(__file__).with_name("ray_nodes.py")],
                env={name: os.environ[name] for name in ("PATH", "PYTHONPATH")} | self.variables | own,
                cwd=folder,
                text=True,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
            )

    def add(self, name, **options):
        """The first is the head."""
        self._ask(add=name, options=options)

    def kill(self, name):
        self._ask(kill=name)

    def settings(self):
        return {"executor": "ray", "ray_address": self.address, "python": str(self.python)}

    def attach(self, tc):
        tc.environment |= self.variables
        tc.default_settings = self.settings()

    def _ask(self, **step):
        print(json.dumps(step), file=self.process.stdin, flush=True)
        self.address = self.process.stdout.readline().strip()
        assert self.address, (self.folder / "nodes.log").read_text()


@contextmanager
def running_cluster(nodes):
    # Not under pytest's folder, whose path would make Ray's sockets' too long.
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as folder:
        cluster = RayCluster(Path(folder))
        try:
            for name, options in nodes.items():
                cluster.add(name, **options)
            yield cluster
        finally:
            cluster.process.communicate(timeout=120)


def pytest_addoption(parser):
    parser.addoption("--executor", choices=["local", "ray"], default="local", help="where servers run functions")


@pytest.fixture(scope="module")
def ray_cluster():
    with running_cluster(NODES) as cluster:
        yield cluster
