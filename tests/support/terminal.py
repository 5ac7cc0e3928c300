"""Runs a command on a pseudo-terminal."""

import os
import pty
import re
import select
import subprocess
import termios


class Terminal:
    def __init__(self, product, *arguments, lines=24, columns=100, program="tablecast", **variables):
        self.output = b""
        self._master, slave = pty.openpty()
        termios.tcsetwinsize(slave, (lines, columns))
        environment = product.environment | {"TERM": "xterm", "NO_COLOR": ""} | variables
        self._process = subprocess.Popen(
            [program, *arguments], cwd=product.folder, env=environment, stdin=slave, stdout=slave, stderr=slave
        )
        os.close(slave)

    def _read(self):
        assert select.select([self._master], [], [], 60)[0], f"nothing follows {self.output}"
        try:
            self.output += os.read(self._master, 65536)
        except OSError:  # How Linux reports that the command has ended.
            return False
        return True

    def wait_for(self, pattern):
        while not re.search(pattern.encode(), self.output):
            assert self._read(), f"no {pattern} in {self.output}"

    def type(self, text):
        os.write(self._master, text.encode())

    def finish(self):
        """The exit code."""
        while self._read():
            pass
        os.close(self._master)
        return self._process.wait()

    def frames(self):
        """The lines shown between redraws, without colour. Checks that each redraw erases exactly the frame before."""
        pieces = re.split(r"\r\x1b\[(\d+)A\x1b\[J", re.sub(r"\x1b\[[\d;]*m", "", self.output.decode()))
        frames = [piece.splitlines() for piece in pieces[::2]]
        assert [int(count) for count in pieces[1::2]] == [len(frame) for frame in frames[:-1]]
        return frames
