"""Runs the hwpmu command as a user does: from a script, or at a terminal."""

import fcntl
import os
import pty
import select
import subprocess
import sys
import termios
from contextlib import contextmanager, suppress

HWPMU = [sys.executable, "-m", "hwpmu"]
PYTHON = os.path.realpath(sys.executable)  # Any user can reach it.
PATIENCE = 120


def python(source):
    return [PYTHON, "-S", "-c", source]


def touching(pages):
    """Python source that causes this many page faults, and few others."""
    return (
        f"import mmap; area = mmap.mmap(-1, {pages} * mmap.PAGESIZE)\n"
        "area.madvise(mmap.MADV_NOHUGEPAGE)\n"
        "for at in range(0, len(area), mmap.PAGESIZE): area[at] = 1\n"
    )


class Terminal:
    def __init__(self, process, screen):
        self.process, self._screen, self.text = process, screen, ""

    def _read(self):
        assert select.select([self._screen], [], [], PATIENCE)[0], self.text
        with suppress(OSError):  # The other end is closed.
            chunk = os.read(self._screen, 65536)
            self.text += chunk.decode(errors="replace")
            return bool(chunk)
        return False

    def wait_for(self, words):
        while words not in self.text:
            assert self._read(), self.text

    def press_ctrl_c(self):
        os.write(self._screen, b"\x03")

    def finish(self):
        """The exit status, once all is read."""
        while self._read():
            pass
        return self.process.wait(PATIENCE)


@contextmanager
def terminal(*words, **streams):
    """Starts hwpmu as the foreground job of a new terminal."""
    screen, line = pty.openpty()
    process = subprocess.Popen(
        [*HWPMU, *map(str, words)],
        **{"stdin": line, "stdout": line, "stderr": line, **streams},
        env={**os.environ, "TERM": "xterm"},
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(2, termios.TIOCSCTTY, 0),
    )
    os.close(line)
    try:
        yield Terminal(process, screen)
    finally:
        os.close(screen)
        process.kill()
        process.wait()
