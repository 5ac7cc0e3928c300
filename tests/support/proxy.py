"""A TCP proxy on loopback that makes one COMMIT go wrong. It must be given a connection without TLS."""

import select
import socket
import threading
from contextlib import suppress
from functools import partial


class CommitProxy:
    def __init__(self, server_port):
        self.server_port = server_port
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.is_down = False
        self._on_commit = None
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def at_next_commit(self, action):
        """Calls `action(commit, hang_up)` in the place of passing the COMMIT on, then drops both connections.

        `commit()` passes it on and swallows the reply. `hang_up()` drops only the client.
        """
        self._on_commit = action

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                if self.is_down:
                    client.close()
                else:
                    threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        with client, socket.create_connection(("127.0.0.1", self.server_port)) as server, suppress(OSError):
            while ready := select.select([client, server], [], [])[0]:
                data = ready[0].recv(65536)
                if not data:
                    return
                if ready[0] is client and self._on_commit and data.rstrip(b"\0").endswith(b"COMMIT"):
                    action, self._on_commit = self._on_commit, None
                    action(partial(_exchange, server, data), partial(client.shutdown, socket.SHUT_RDWR))
                    return
                (server if ready[0] is client else client).sendall(data)


def _exchange(server, request):
    server.sendall(request)
    server.recv(65536)
