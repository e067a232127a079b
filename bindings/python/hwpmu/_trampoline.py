"""CPython's perf trampoline, which gives each Python function a native frame and a name."""

from __future__ import annotations

import errno
import sys
import threading

from ._error import Error


def unavailable(why: str) -> Error:
    remedy = "use CPython 3.12 or later, built with its perf trampoline, or leave out python=True"
    return Error(errno.EOPNOTSUPP, f"Python functions can't be named: {why}", "unsupported", remedy)


class Trampoline:
    """Keeps it on while any profile wants it, and leaves it on if the user turned it on."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._users = 0
        self._is_ours = False

    def hold(self) -> None:
        if sys.version_info < (3, 12):
            raise unavailable(f"this is Python {sys.version.split()[0]}")
        with self._lock:
            if not sys.is_stack_trampoline_active():
                try:
                    sys.activate_stack_trampoline("perf")
                except ValueError as error:
                    raise unavailable(str(error)) from None
                self._is_ours = True
            self._users += 1

    def release(self) -> None:
        with self._lock:
            self._users -= 1
            if sys.version_info >= (3, 12) and self._is_ours and not self._users:
                sys.deactivate_stack_trampoline()
                self._is_ours = False


trampoline = Trampoline()
