"""The process in which the server calls users' functions. See docs/worker-protocol.md."""
