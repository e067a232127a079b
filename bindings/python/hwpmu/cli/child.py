"""A command that is forked and waits, so that measuring can begin at its exec."""

import contextlib
import errno
import os
import resource
import shutil
import signal
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NoReturn

from .failure import COMMAND_CANNOT_RUN, COMMAND_NOT_FOUND, KILLED_BY_SIGNAL, Failure


class Child:
    """The measured command. It does not run before `release`, and never outlives `close`."""

    def __init__(self, command: Sequence[str], signal_mask: Iterable[int], divert: bool) -> None:
        """With `divert`, the command's standard output goes to the standard error."""
        self.command = command
        self.status: int | None = None
        self.usage: resource.struct_rusage | None = None
        gate, self._gate = os.pipe()
        self._errors, errors = os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            os.close(self._gate)
            _become(command, gate, errors, signal_mask, divert)
        os.close(gate)
        os.close(errors)

    def release(self) -> None:
        """Lets the command start, and raises `Failure` if it can't."""
        with contextlib.suppress(BrokenPipeError):
            os.write(self._gate, b"!")
        # A successful exec closes the pipe with nothing in it.
        if code := os.read(self._errors, 16):
            raise _exec_failure(self.command[0], int(code))

    def has_ended(self) -> bool:
        """Whether the command has ended; `status` is then as a shell would give it."""
        if self.status is None:
            ending = os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
            if ending:
                was_killed = ending.si_code != os.CLD_EXITED
                self.status = ending.si_status + (KILLED_BY_SIGNAL if was_killed else 0)
        return self.status is not None

    def reap(self) -> None:
        """Waits for the command. Until then /proc has its accounts, even after its end."""
        if self.usage is None:
            self.usage = os.wait4(self.pid, 0)[2]

    def send(self, number: int) -> None:
        # A command that became another user can't be signalled.
        with contextlib.suppress(PermissionError):
            os.kill(self.pid, number)

    def close(self) -> None:
        os.close(self._gate)
        os.close(self._errors)
        if not self.has_ended():
            self.send(signal.SIGKILL)
        self.reap()


def _become(
    command: Sequence[str], gate: int, errors: int, signal_mask: Iterable[int], divert: bool
) -> NoReturn:
    try:
        environment = _original_environment()
        if divert:
            os.dup2(2, 1)
        # Python ignores these, and an ignored signal stays so across exec.
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
        if os.read(gate, 1):
            signal.pthread_sigmask(signal.SIG_SETMASK, signal_mask)
            os.execvpe(command[0], list(command), environment)
    except OSError as error:
        os.write(errors, b"%d" % (error.errno or errno.EIO))
    finally:
        os._exit(COMMAND_CANNOT_RUN)


def _original_environment() -> dict[bytes, bytes]:
    """The environment without the LC_CTYPE that Python sets for itself in the C locale."""
    environment = dict(os.environb)
    with contextlib.suppress(OSError):
        entries = Path("/proc/self/environ").read_bytes().split(b"\0")
        environment.pop(b"LC_CTYPE", None)
        for name, _, value in (entry.partition(b"=") for entry in entries):
            if name == b"LC_CTYPE":
                environment[name] = value
    return environment


def _exec_failure(program: str, code: int) -> Failure:
    # A folder in PATH that this user can't enter gives this too.
    if code == errno.EACCES and "/" not in program and not shutil.which(program, os.F_OK):
        code = errno.ENOENT
    message = f"can't run '{program}': {os.strerror(code)}"
    if code == errno.ENOENT:
        if " " in program:
            remedy = "Give the command as separate words, or run it with sh -c."
        elif not os.path.exists(program):
            remedy = "Check its name and PATH."
        elif "/" in program:
            remedy = "Check the interpreter in its first line, and that the line has no CR."
        else:
            remedy = f"To run the one in this folder, write ./{program}."
        return Failure(message, remedy, "not_found", COMMAND_NOT_FOUND)
    if code == errno.EACCES:
        return Failure(message, "Name a file that may be executed.", "denied", COMMAND_CANNOT_RUN)
    remedy = "If it is a script, start it with a #! line." if code == errno.ENOEXEC else ""
    return Failure(message, remedy, "system", COMMAND_CANNOT_RUN)
