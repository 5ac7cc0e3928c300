"""Airflow and Dagster on loopback, with no telemetry, and their polling as quick as their settings allow."""

import json
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from bench.databases import database_server
from bench.harness import peer_python
from tests.support.databases import PASSWORD, USER
from tests.support.product import unused_port

ROOT = Path(__file__).parent.parent
PIPELINES = ROOT / "bench/peer_pipelines"
AIRFLOW = ["apache-airflow-core==3.3.2", "apache-airflow-providers-standard", "psycopg2-binary", "asyncpg"]
DAGSTER = ["dagster==1.13.35"]

# Starts the first run of a chain, such as "cascade_triggered".
type Launch = Callable[[str], object]


class Peer:
    def __init__(self, folder: Path, packages: list[str], variables: dict[str, str]) -> None:
        self.folder = folder
        self.programs = peer_python(folder.name, *packages, "polars==1.44.*").parent
        own = {"PATH": f"{self.programs}:/usr/bin:/bin", "HOME": str(folder), "PYTHONPATH": str(ROOT)}
        self.environment = own | {"PEER_FOLDER": str(folder), "AWS_EC2_METADATA_DISABLED": "true"} | variables

    def run(self, *command: str) -> str:
        done = subprocess.run(command, cwd=self.folder, env=self.environment, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{' '.join(command)} failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    @contextmanager
    def serving(self, *command: str) -> Iterator[None]:
        with (self.folder / "servers.log").open("a") as log:
            process = subprocess.Popen(
                command, cwd=self.folder, env=self.environment, stdout=log, stderr=log, start_new_session=True
            )
        try:
            yield
        finally:
            os.killpg(process.pid, signal.SIGTERM)
            time.sleep(2)
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@contextmanager
def airflow(folder: Path) -> Iterator[Launch]:
    """LocalExecutor on PostgreSQL. The DAGs are parsed once, so that no parser competes with the tasks."""
    port = unused_port()
    with database_server("postgres", folder) as database, ExitStack() as servers:
        settings = {
            "DATABASE__SQL_ALCHEMY_CONN": f"postgresql+psycopg2://{USER}:{PASSWORD}@127.0.0.1:{database.port}/shop",
            "CORE__DAGS_FOLDER": str(PIPELINES),
            "CORE__LOAD_EXAMPLES": "False",
            "CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
            "CORE__EXECUTOR": "LocalExecutor",
            "CORE__PARALLELISM": "2",
            "CORE__EXECUTION_API_SERVER_URL": f"http://127.0.0.1:{port}/execution/",
            "API_AUTH__JWT_SECRET": os.urandom(48).hex(),
            "SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": "0.05",
        }
        variables = {f"AIRFLOW__{name}": value for name, value in settings.items()}
        peer = Peer(folder, AIRFLOW, variables | {"AIRFLOW_HOME": str(folder), "SCARF_ANALYTICS": "false"})
        peer.run("airflow", "db", "migrate")
        servers.enter_context(peer.serving("airflow", "api-server", "--host", "127.0.0.1", "--port", str(port)))
        peer.run("airflow", "dags", "reserialize")
        servers.enter_context(peer.serving("airflow", "scheduler", "--skip-serve-logs"))
        yield lambda chain: peer.run("airflow", "dags", "trigger", chain)


@contextmanager
def dagster(folder: Path) -> Iterator[Launch]:
    """Runs are launched with no queue, and carry out their steps in one process."""
    coordinator = {"module": "dagster.core.run_coordinator", "class": "DefaultRunCoordinator"}
    settings = {"telemetry": {"enabled": False}, "run_coordinator": coordinator, "sensors": {"use_threads": True}}
    (folder / "dagster.yaml").write_text(json.dumps(settings))
    peer = Peer(folder, DAGSTER, {"DAGSTER_HOME": str(folder), "DAGSTER_DISABLE_TELEMETRY": "1"})
    code = ["--module-name", "bench.peer_pipelines.for_dagster"]
    peer.run("dagster", "instance", "migrate")
    with peer.serving("dagster-daemon", "run", *code):
        yield lambda chain: peer.run("dagster", "job", "execute", *code, "--job", chain)
