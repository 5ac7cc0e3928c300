"""Runs functions on a Ray cluster: the server's driver, and what it starts on the nodes. See docs/worker-protocol.md."""
