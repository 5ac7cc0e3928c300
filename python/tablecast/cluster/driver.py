"""Turns each of the server's tasks into one Ray task, and passes back what that yields.

Tasks rather than actors: Ray keeps their processes warm all the same, but reserves resources only while one runs.
"""

import contextlib
import functools
import random
import threading
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from tablecast.cluster.faults import MEBIBYTE, Fault
from tablecast.cluster.node import package_digest, read_code
from tablecast.cluster.task import carry_out
from tablecast.worker.channel import Channel, Message
from tablecast.worker.code import MAX_LOADED_VERSIONS

UNREAD_EVENTS = 16  # A function that prints faster than the server reads is slowed down.


class Driver:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._sending = threading.Lock()
        self._lock = threading.Lock()
        self._wanted: dict[int, Any] = {}  # Each task that is not canceled, and its events once Ray has it.
        # Only the server may try again, since it counts the attempts and gives each its own keys.
        options: dict[str, Any] = {"max_retries": 0, "_generator_backpressure_num_objects": UNREAD_EVENTS}
        self._remote = ray.remote(**options)(carry_out)

    def take(self, message: Message) -> None:
        with self._lock:
            if not message.get("cancel"):
                self._wanted[message["id"]] = None
                threading.Thread(target=self._follow, args=[message], daemon=True).start()
            elif (events := self._wanted.pop(message["id"], None)) is not None:
                ray.cancel(events)

    def _follow(self, task: Message) -> None:
        try:
            self._relay(task)
        except Fault as fault:
            self._send(task, fault.to_json())
        except Exception as error:
            cause = getattr(error, "cause", None) or error
            text = str(cause).strip().partition("\n")[0]
            self._send(task, Fault("unavailable", f"Ray lost the run. {type(cause).__name__}: {text}").to_json())
        finally:
            with self._lock:
                self._wanted.pop(task["id"], None)

    def _relay(self, task: Message) -> None:
        remote = self._remote.options(**self._placement(task))
        # In a list, the code is fetched only by a node that lacks it.
        code = [_stored_code(task["code"]["root"])]
        with self._lock:
            if task["id"] not in self._wanted:
                return
            events = self._wanted[task["id"]] = remote.remote(task, code, package_digest())
        for event in events:
            self._send(task, ray.get(event))

    def _placement(self, task: Message) -> dict[str, Any]:
        only_directs = "bucket" not in task or task["uses_ray_data"]
        cpus, memory = task.get("cpus", 0 if only_directs else 1), task.get("memory", 0)
        placement = {"num_cpus": cpus, "memory": memory}
        if cpus == 1 and not memory:
            return placement
        nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
        fitting = [n for n in nodes if n["Resources"]["CPU"] >= cpus and n["Resources"].get("memory", 0) >= memory]
        wanted = f"{cpus:g} CPUs and {memory // MEBIBYTE} MiB"
        if not fitting and not cpus:
            raise Fault("unavailable", f"No node of the Ray cluster has CPUs{f' and {memory} bytes' if memory else ''}")
        if not fitting:
            self._send(task, {"log": f"Waiting for a Ray node with {wanted}: the cluster has none that large\n"})
        if not cpus:  # Ray would choose the server's own node, which offers no CPUs so that it runs no function.
            chosen = random.choice(fitting)["NodeID"]
            placement["scheduling_strategy"] = NodeAffinitySchedulingStrategy(chosen, soft=False)
        return placement

    def _send(self, task: Message, event: Message) -> None:
        with self._sending, contextlib.suppress(ConnectionError):
            self._channel.send(event | {"id": task["id"]})


@functools.lru_cache(MAX_LOADED_VERSIONS)
def _stored_code(root: str) -> Any:
    return ray.put(read_code(root))
