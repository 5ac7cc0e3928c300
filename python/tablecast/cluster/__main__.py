"""The server's driver. Joins the cluster at the address given, then carries the server's tasks until it hangs up."""

import contextlib
import faulthandler
import importlib.util
import os
import socket
import sys
from typing import NoReturn

from tablecast.worker.channel import Channel

CONNECT_SECONDS = 5
JOIN_SECONDS = 60  # LIMIT


def _give_up(cause: str) -> NoReturn:
    """sys.exit would close the channel before it printed, and the server stops listening then."""
    print(cause, flush=True)
    os._exit(1)


def _check_reachable(address: str) -> None:
    """Ray itself would try for minutes, in silence."""
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS).close()
    except OSError as error:
        _give_up(f"Cannot reach the Ray cluster at {address}: {error.strerror or error}")


def main(address: str) -> None:
    channel = Channel.to_parent()
    if not all(map(importlib.util.find_spec, ["ray", "xxhash"])):
        _give_up(f"'executor: ray' needs Tablecast installed with its extra [ray], which {sys.executable} lacks")
    _check_reachable(address)

    import ray

    from tablecast.cluster.driver import Driver

    faulthandler.dump_traceback_later(JOIN_SECONDS, exit=True)
    try:
        ray.init(address, log_to_driver=False, logging_level="ERROR")
    except Exception as error:
        _give_up(f"Cannot join the Ray cluster at {address}, of which this machine must be a node: {error}")
    faulthandler.cancel_dump_traceback_later()

    driver = Driver(channel)
    with contextlib.suppress(ConnectionError):
        while (message := channel.receive()) is not None:
            driver.take(message)
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1])
