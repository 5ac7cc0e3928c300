"""Runs functions on a Ray cluster: the server's driver, and its tasks on the nodes. See docs/worker-protocol.md."""
