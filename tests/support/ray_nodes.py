"""Runs in Ray's environment, and holds a cluster's nodes until its input ends.

Each line is a step as JSON, answered by the cluster's address. `ray start` would be simpler, but refuses a second node
on a cluster that keeps to loopback.
"""

import json
import os
import sys
from unittest import mock

from ray._private.node import Node
from ray.cluster_utils import Cluster

# A dead node is noticed within seconds, and no worker starts before it is needed.
SYSTEM = {
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 500,
    "health_check_timeout_ms": 10_000,
    "health_check_failure_threshold": 3,
    "prestart_worker_first_driver": False,
    "enable_worker_prestart": False,
}
HEAD = {"include_dashboard": False, "no_monitor": True, "_system_config": SYSTEM}


def main():
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    cluster, nodes = Cluster(), {}
    for step in map(json.loads, sys.stdin):
        if "kill" in step:
            cluster.remove_node(nodes.pop(step["kill"]), allow_graceful=False)
        else:
            os.environ["TABLECAST_NODE_FOLDER"] = os.path.join(os.environ["HOME"], step["add"])
            options = step["options"] | ({} if nodes else HEAD)
            nodes[step["add"]] = cluster.add_node(node_ip_address="127.0.0.1", **options)
        print(cluster.address, file=answers)
    cluster.shutdown()


# Even with the dashboard and usage reporting off, this process of the head would ask the clouds' metadata services
# where it runs, and tell Ray's makers that reporting is off. Nothing else needs it.
with mock.patch.object(Node, "start_api_server"):
    main()
