"""One measurement's target and span: a command until it exits, or something that runs already."""

import argparse
import contextlib
import math
import os
import resource
import select
import shlex
import signal
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from .._presenting import printable
from .child import Child
from .output import tell
from .progress import TICK_SECONDS, Progress

# Signals that come closer together than this are one request: timeout sends each twice.
PATIENCE_SECONDS = 1.0
# Often enough for the counters to keep up with the programs that a parallel build starts.
ATTENDING_SECONDS = 0.02
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)

# Gives the seconds until its next call, or None to end a measurement that has no command.
Tick = Callable[[], float | None]


def pids_of(args: argparse.Namespace) -> list[int]:
    """The processes that -p names."""
    return [args.pid] if isinstance(args.pid, int) else args.pid or []


class Run:
    """Open the measurement with `target`, then call `wait`."""

    def __init__(self, args: argparse.Namespace, child: Child | None, stops: set[int]) -> None:
        self._args = args
        self._child = child
        self._stops = stops
        self.seconds = 0.0
        self.interrupted = False
        # Without a command, a wait calls this now and then. It raises if there is no use going on.
        self.check: Callable[[], object] = lambda: None

    @property
    def target(self) -> dict[str, Any]:
        """Keywords for `hwpmu.counters` and `hwpmu.profile`."""
        args = self._args
        if self._child and args.command:
            return {"pid": self._child.pid, "children": True, "on_exec": True}
        if args.pid:
            return {"pid": args.pid, "children": True}
        if args.cgroup:
            return {"cgroup": args.cgroup}
        return {"cpus": args.cpus} if args.cpus else {"scope": "machine"}

    @property
    def description(self) -> str:
        args = self._args
        if args.command:
            return shlex.join(args.command)
        if pids := pids_of(args):
            return f"process{'es' if pids[1:] else ''} {','.join(map(str, pids))}"
        if args.cgroup:
            return f"cgroup {args.cgroup}"
        return f"CPUs {args.cpus}" if args.cpus else "the machine"

    @property
    def status(self) -> int:
        """The command's exit status; 0 without a command."""
        return (self._child.status or 0) if self._child else 0

    @property
    def heading(self) -> str:
        """The first line of a result for people."""
        facts = [f"{self.seconds:.3f} s"]
        if self.status:
            facts.append(f"exit status {self.status}")
        if self.interrupted:
            facts.append("interrupted")
        return f"{printable(self.description)}: {', '.join(facts)}"

    def facts(self) -> dict[str, object]:
        """What every JSON result of a run starts with."""
        return {
            "target": self.description,
            "exit_status": self.status if self._child else None,
            "interrupted": self.interrupted,
            "seconds": self.seconds,
        }

    @property
    def usage(self) -> resource.struct_rusage | None:
        """The scheduler's accounts of the command and what it waited for, after `wait`."""
        return self._child.usage if self._child and self._args.command else None

    def wait(
        self,
        attend: Callable[[], object] | None = None,
        finish: Callable[[], object] | None = None,
        tick: Tick | None = None,
    ) -> None:
        """Returns when the target ends, the time is up, or the user has had enough.

        It calls `attend` often meanwhile, and `finish` while an ended command is still in /proc.
        """
        start = time.monotonic()
        if not self._args.command and not self._args.pid:
            attend = None
        if self._child:
            if tick:
                tick()
            self._child.release()
            self._wait_for_command(self._child, attend, tick)
        else:
            self._watch(start, attend, tick)
        self.seconds = time.monotonic() - start
        if finish:
            finish()
        if self._child:
            self._child.reap()

    def _wait_for_command(
        self, child: Child, attend: Callable[[], object] | None, tick: Tick | None
    ) -> None:
        """Draws no progress, since the terminal is the command's."""
        heard_at = math.inf
        may_kill = False
        step = ATTENDING_SECONDS if attend else PATIENCE_SECONDS
        while not child.has_ended():
            due = tick() if tick else step
            if due is None and not self._args.command:
                child.send(signal.SIGKILL)
                child.status = 0
                return
            timeout = step if due is None else min(step, due)
            received = signal.sigtimedwait({*self._stops, signal.SIGCHLD}, timeout)
            if attend:
                attend()
            if received and received.si_signo in self._stops:
                self.interrupted = True
                heard_at = time.monotonic()
                if may_kill:
                    child.send(signal.SIGKILL)
                elif not _sent_to_whole_job(received):
                    child.send(received.si_signo)
            elif not received and not may_kill and time.monotonic() - heard_at >= PATIENCE_SECONDS:
                may_kill = True
                tell("hwpmu: the command is still running; press Ctrl-C again to kill it")
        self.interrupted |= bool(self._stops & signal.sigpending())

    def _watch(self, start: float, attend: Callable[[], object] | None, tick: Tick | None) -> None:
        duration = self._args.duration or math.inf
        with Progress() as progress, contextlib.ExitStack() as stack:
            processes = [stack.enter_context(_Process(pid)) for pid in pids_of(self._args)]
            while (left := start + duration - time.monotonic()) > 0:
                due = tick() if tick else left
                if due is None or (processes and all(each.has_ended() for each in processes)):
                    return
                received = signal.sigtimedwait(self._stops, min(left, due, TICK_SECONDS))
                # After Ctrl-Z and fg, some Pythons return a record of no signal.
                if received and received.si_signo in self._stops:
                    self.interrupted = True
                    return
                if attend:
                    attend()
                self.check()
                done = 1 - left / duration if self._args.duration else None
                if not tick:
                    progress.update("Measuring", done, "Ctrl-C stops and shows the result")


def _sent_to_whole_job(received: signal.struct_siginfo) -> bool:
    """The terminal's keys reach the command by themselves; only the kernel's codes are positive."""
    return received.si_code > 0 and received.si_signo != signal.SIGHUP


class _Process:
    """Tells when a process that is not our child ends."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._fd: int | None = None
        with contextlib.suppress(OSError, AttributeError):  # before Linux 5.3
            self._fd = os.pidfd_open(pid)

    def __enter__(self) -> "_Process":
        return self

    def __exit__(self, *exception: object) -> None:
        if self._fd is not None:
            os.close(self._fd)

    def has_ended(self) -> bool:
        if self._fd is None:
            return not os.path.exists(f"/proc/{self._pid}")
        poll = select.poll()
        poll.register(self._fd, select.POLLIN)
        return bool(poll.poll(0))


@contextlib.contextmanager
def _raised_limit_on_files() -> Iterator[None]:
    """Events take a descriptor for each thread and CPU."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    yield
    with contextlib.suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


class Held(NamedTuple):
    """The signals that end a measurement, and the mask from before they were held back."""

    stops: set[int]
    mask: Iterable[int]


@contextlib.contextmanager
def holding_stops() -> Iterator[Held]:
    """Holds signals back meanwhile, so that none can lose a measurement."""
    # What nohup or a shell has us ignore stays ignored.
    stops: set[int] = {stop for stop in STOP_SIGNALS if signal.getsignal(stop) != signal.SIG_IGN}
    # If it were ignored, the kernel would discard the command's exit status.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {*stops, signal.SIGCHLD})
    try:
        yield Held(stops, mask)
    finally:
        while signal.sigtimedwait(stops, 0):
            pass
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


@contextlib.contextmanager
def one_run(args: argparse.Namespace, divert: bool, held: Held) -> Iterator[Run]:
    command = args.command or args.timer
    child = Child(command, held.mask, divert) if command else None
    try:
        # After the fork, so that the command keeps the limit that it was given.
        with _raised_limit_on_files():
            yield Run(args, child, held.stops)
    finally:
        if child:
            child.close()


@contextlib.contextmanager
def running(args: argparse.Namespace, divert: bool) -> Iterator[Run]:
    """The only run of a verb."""
    with holding_stops() as held, one_run(args, divert, held) as run:
        yield run
