"""A run with engine="ray". Its worker joins the cluster as a job of its own, so killing it ends all that it began."""

import importlib
import logging
import os
import sys
import sysconfig
from collections.abc import Callable, Iterator
from typing import Any

import ray
import ray.data
from ray import exceptions

from tablecast.cluster import node
from tablecast.cluster.bucket import Bucket
from tablecast.cluster.dataset_reads import open_dataset
from tablecast.cluster.dataset_writes import write_dataset
from tablecast.cluster.faults import Fault
from tablecast.worker.annotations import Wants
from tablecast.worker.channel import Message
from tablecast.worker.functions import Function
from tablecast.worker.inputs import Argument, Inputs, shaped
from tablecast.worker.results import one_per_slot, write_frame
from tablecast.worker.small_results import Part

_LOSSES = (
    exceptions.ObjectLostError,
    exceptions.WorkerCrashedError,
    exceptions.NodeDiedError,
    exceptions.RayActorError,
    exceptions.LocalRayletDiedError,
)


class DatasetRun:
    def __init__(self, request: Message, function: Function) -> None:
        cluster = request["cluster"]
        ray.init(
            cluster["address"],
            _node_ip_address=cluster["node"],
            runtime_env={"worker_process_setup_hook": _setup_hook(cluster, request["code"])},
            logging_level=logging.WARNING,
        )
        # A file whose name is no identifier cannot be imported by name.
        if (module := sys.modules.get(function.call.__module__)) and not module.__name__.isidentifier():
            ray.cloudpickle.register_pickle_by_value(module)
        settings = ray.data.DataContext.get_current()
        settings.execution_options.preserve_order = True
        settings.enable_progress_bars = settings.print_on_execution_start = False
        logging.getLogger("ray.data").setLevel(logging.WARNING)
        logging.getLogger("ray.data._internal.progress").setLevel(logging.ERROR)  # It warns that the bars are off.
        self._function = function
        self._bucket = Bucket(cluster["bucket"])
        self._datasets = [open_dataset(scan, self._bucket) for scan in request["scans"]]

    def argument(self, parameter: str, wants: Wants, given: Argument) -> Any:
        return shaped(given, wants, self._datasets.__getitem__, _stacked)

    def write_results(self, returned: Any, slots: int, folder: str) -> list[list[Part] | None]:
        results = one_per_slot(self._function, returned, slots, also=ray.data.Dataset)
        return [None if result is None else self._write(result, folder, slot) for slot, result in enumerate(results)]

    def _write(self, result: Any, folder: str, slot: int) -> list[Part]:
        if not isinstance(result, ray.data.Dataset):
            return write_frame(result, Inputs([]), folder, slot)
        for index, dataset in enumerate(self._datasets):
            if result is dataset:
                return [{"scan": index}]
        return write_dataset(result, self._bucket)


def _stacked(datasets: list[Any]) -> Any:
    return datasets[0].union(*datasets[1:]) if len(datasets) > 1 else next(iter(datasets), None)


def fault_behind(error: BaseException) -> Fault | None:
    """Tells a lost node or bucket from an exception in the user's code, however Ray has wrapped it."""
    causes = list(_causes(error))
    for cause in causes:
        if type(cause) is Fault:
            return cause
    for cause in causes:
        if isinstance(cause, _LOSSES):
            return Fault("unavailable", f"Ray lost a part of the run: {type(cause).__name__}")
    return None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while isinstance(error, BaseException) and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = getattr(error, "cause", None) or error.__cause__


def _setup_hook(cluster: Message, code: Message) -> Callable[[], None]:
    """Gives each of the job's workers, on any node, the function's code and requirements."""
    version, requirements, folder = cluster["code"], cluster["requirements"], code["folder"]
    files = node.read_code(code["root"])

    def set_up() -> None:
        _enter_code(version, files, folder, requirements)

    return set_up


def _enter_code(version: str, files: node.Files, folder: str, requirements: Message | None) -> None:
    importlib.import_module("tabsdatak")
    root = node.unpacked_code(version, lambda: files)
    if requirements:
        sys.path.insert(0, sysconfig.get_path("purelib", "venv", {"base": str(node.install(requirements, root))}))
    sys.path += [str(root / folder), str(root / "lib"), str(root)]
    sys.dont_write_bytecode = True
    os.chdir(root / folder)
