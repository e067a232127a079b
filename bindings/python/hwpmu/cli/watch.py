"""What the verbs of the shared units have in common: a result for each interval, or a live view."""

import contextlib
import math
import os
import shutil
import signal
import sys
import time
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from .._context import Context
from .._counters import Counters
from .._presenting import printable
from .._reading import Reading, prometheus, rates
from .arguments import JSON_SUFFIX, Once, Parser, add_root
from .failure import UsageError
from .output import check_writable, show, tell, to_json, write_file
from .root import open_context
from .run import STOP_SIGNALS, running
from .values import duration, not_empty, whole_number

DEFAULT_INTERVAL = 1.0
SHORTEST_INTERVAL = 0.01
# Long lines are cut meanwhile, and not wrapped. Nothing is left for an exit to restore.
BEGIN_SCREEN = "\x1b[H\x1b[?7l"
END_LINE = "\x1b[K\n"
END_SCREEN = "\x1b[J\x1b[?7h"


@dataclass(frozen=True)
class Result:
    """One interval. Only the form that is asked for is worked out."""

    readings: Sequence[Reading]
    text: Callable[[], str]
    facts: Callable[[], dict[str, object]]


def add_watch_flags(parser: Parser) -> None:
    parser.add_argument("--prometheus", action="store_true", help="give Prometheus's text format")
    parser.add_argument(
        "-o",
        "--output",
        action=Once,
        type=not_empty,
        metavar="FILE",
        help="keep the latest result in this file; as JSON if it ends in .json",
    )
    add_root(parser)
    group = parser.add_argument_group(
        "for how long",
        "By default a terminal gets a live view until Ctrl-C, and anything else gets one\n"
        "result, after a second.",
    )
    group.add_argument(
        "-i",
        "-I",
        "--interval",
        type=duration,
        metavar="TIME",
        help="give a result this often, such as 2 (seconds) or 500ms",
    )
    end = group.add_mutually_exclusive_group()
    end.add_argument("-n", "--count", type=whole_number(1, 2**31), help="stop after so many")
    end.add_argument(
        "-d",
        "--duration",
        type=duration,
        metavar="TIME",
        help="stop after this long; without --interval, give one result for the whole time",
    )


class Watch:
    """Open the source on `context`, and then call `run`."""

    def __init__(self, args: Namespace, context: Context, notes: dict[str, None]) -> None:
        self.context = context
        self._args = args
        self._notes = notes
        self._lasting_notes: list[str] = []
        self._stops = {s for s in STOP_SIGNALS if signal.getsignal(s) != signal.SIG_IGN}
        self._is_json = is_json(args)
        is_for_people = not (self._is_json or args.prometheus or args.output)
        is_open_ended = not (args.count or args.duration)
        self._is_live = is_for_people and is_open_ended and _owns_screen()
        self._interval: float = args.interval or args.duration or DEFAULT_INTERVAL
        self._end: float = args.duration or (args.count or 1) * self._interval
        if is_open_ended and (args.interval or self._is_live):
            self._end = math.inf

    def run(self, read: Callable[[], Result]) -> int:
        """A stop signal ends it, but not before there has been one result."""
        self._lasting_notes = list(self._notes.copy())
        start = last = time.monotonic()
        due, is_first = 0.0, True
        while self._end - due > SHORTEST_INTERVAL / 2:
            due = min(due + self._interval, self._end)
            # After Ctrl-Z, the intervals that were missed become one.
            start = max(start, time.monotonic() - due + SHORTEST_INTERVAL / 2)
            is_stopped = self._wait_until(start + due)
            if is_stopped and not is_first:
                break
            now = time.monotonic()
            if not self._deliver(read(), now - last, is_first) or is_stopped:
                break
            last, is_first = now, False
        return 0

    def count(self, sources: Sequence[Counters]) -> int:
        """Starts counters, and shows their rates."""

        def read() -> Result:
            readings = [counters.read() for counters in sources]
            rows = [row for reading in readings for row in reading]
            return Result(readings, lambda: rates(*readings), lambda: {"rows": rows})

        for counters in sources:
            counters.start()
        return self.run(read)

    def _wait_until(self, deadline: float) -> bool:
        while (left := deadline - time.monotonic()) > 0:
            received = signal.sigtimedwait(self._stops, min(left, 3600))
            if received and received.si_signo in self._stops:
                return True
        return False

    def _deliver(self, result: Result, seconds: float, is_first: bool) -> bool:
        """False once nobody reads any more."""
        notes = list(dict.fromkeys([*self._lasting_notes, *self._notes.copy()]))
        self._notes.clear()
        note_lines = "".join(f"note: {printable(note)}\n" for note in notes)
        if self._is_json:
            facts = {"time": time.time(), "seconds": seconds, "notes": notes, **result.facts()}
            text = to_json(facts)
            if self._end > self._interval and not self._args.output:
                text = "".join(map(str.lstrip, text.split("\n"))) + "\n"
        elif self._args.prometheus:
            tell(note_lines)
            text = prometheus(*result.readings)
        else:
            text = result.text() + note_lines
        if self._args.output:
            write_file(self._args.output, text)
            return True
        if self._is_live:
            return show(_screen(text))
        return show(text if is_first or self._is_json else "\n" + text)


def is_json(args: Namespace) -> bool:
    is_json_file = (args.output or "").lower().endswith(JSON_SUFFIX)
    return bool(args.json or (is_json_file and not args.prometheus))


def _owns_screen() -> bool:
    try:
        return (
            os.environ.get("TERM") != "dumb" and os.tcgetpgrp(sys.stdout.fileno()) == os.getpgrp()
        )
    except (OSError, AttributeError):
        return False


def _screen(text: str) -> str:
    lines = text.removesuffix("\n").split("\n")
    room = max((shutil.get_terminal_size().lines or 24) - 1, 2)
    if len(lines) > room:
        lines[room - 1 :] = [f"... and {len(lines) - room + 1} more lines, which -n 1 shows"]
    return BEGIN_SCREEN + END_LINE.join(lines) + END_SCREEN


@contextlib.contextmanager
def watching(args: Namespace) -> Iterator[Watch]:
    """Holds the stop signals back meanwhile, so that whatever is opened gets closed."""
    if args.json and args.prometheus:
        raise UsageError("--json and --prometheus are two formats", "Give only one.")
    if min(args.interval or math.inf, args.duration or math.inf) < SHORTEST_INTERVAL:
        raise UsageError("an interval or a duration is at least 10ms")
    if args.output:
        check_writable(args.output)
    notes: dict[str, None] = {}
    no_command = Namespace(command=[], timer=[])
    with (
        running(no_command, divert=False),
        open_context(args, lambda _, text: notes.setdefault(text)) as context,
    ):
        yield Watch(args, context, notes)
