"""A TCP proxy on loopback whose connections hang: they stay open at both ends, and pass nothing on, not even a close.

It sees statements only on a connection without TLS.
"""

import select
import socket
import threading
from contextlib import suppress


class HangingProxy:
    def __init__(self, server_port):
        self.server_port = server_port
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self._generation = 0  # Connections of an earlier one hang.
        self._lets_new_through = True
        self._rule = None
        self._sockets = []
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        for end in [self.listener, *self._sockets]:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()

    def hang_at(self, text, *, passes_it_on=False, everything=False):
        """The next connection to send `text` hangs, and with `everything` so do all others."""
        self._rule = (text, passes_it_on, everything)

    def hang_everything(self):
        self._lets_new_through = False
        self._generation += 1

    def has_hung(self):
        return self._generation > 0

    def recover(self):
        """New connections work. Those that hang go on hanging."""
        self._lets_new_through = True

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                self._sockets.append(client)
                if self._lets_new_through:
                    threading.Thread(target=self._serve, args=[client, self._generation], daemon=True).start()

    def _serve(self, client, generation):
        server = socket.create_connection(("127.0.0.1", self.server_port))
        self._sockets.append(server)
        with suppress(OSError, ValueError):
            while (source := select.select([client, server], [], [])[0][0]) and generation == self._generation:
                data = source.recv(65536)
                if not data:
                    client.close()
                    server.close()
                    return
                if source is client and self._rule and self._rule[0] in data:
                    (_, passes_it_on, everything), self._rule = self._rule, None
                    if everything:
                        self.hang_everything()
                    if passes_it_on:
                        server.sendall(data)
                    return
                (server if source is client else client).sendall(data)
