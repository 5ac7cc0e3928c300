"""A TCP proxy on loopback that makes one COMMIT go wrong. It must be given a connection without TLS."""

import select
import socket
import threading
from contextlib import suppress


class HeldCommit:
    def __init__(self, client, server, request):
        self.client, self.server, self.request = client, server, request

    def pass_on(self):
        """Lets the database commit, and swallows its reply."""
        self.server.sendall(self.request)
        self.server.recv(65536)

    def drop_client(self):
        self.client.shutdown(socket.SHUT_RDWR)

    def answer(self, reply):
        """Replies in the database's place, and returns what the client sends next."""
        self.client.sendall(reply)
        return self.client.recv(65536)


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
        """Calls `action` with the held COMMIT, then drops both connections."""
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
        with suppress(OSError), client, socket.create_connection(("127.0.0.1", self.server_port)) as server:
            while ready := select.select([client, server], [], [])[0]:
                data = ready[0].recv(65536)
                if not data:
                    return
                if ready[0] is client and self._on_commit and data.rstrip(b"\0").endswith(b"COMMIT"):
                    action, self._on_commit = self._on_commit, None
                    action(HeldCommit(client, server, data))
                    return
                (server if ready[0] is client else client).sendall(data)
