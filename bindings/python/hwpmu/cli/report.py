"""`hwpmu report`."""

import contextlib
import os
import signal
import stat
from argparse import Namespace
from collections.abc import Callable, Iterator

from .._open import replay
from .._presenting import printable
from .._profile import Profile, profile
from .arguments import Once, Parser, Verb
from .failure import UsageError
from .output import tell
from .progress import showing_progress
from .result_flags import add_results, prefer_data
from .results import Results, check_outputs
from .values import not_empty

STANDARD_INPUT = 0


def _add_flags(parser: Parser) -> None:
    parser.add_argument(
        "recording",
        nargs="?",
        type=not_empty,
        metavar="RECORDING",
        help="a file, a folder of perf's, or - for the standard input (perf.data)",
    )
    parser.add_argument(
        "-i",
        "--input",
        action=Once,
        type=not_empty,
        metavar="RECORDING",
        help="the same, as in perf",
    )
    parser.add_argument("--stdio", action="store_true", help="print the table, as is the default")
    parser.add_argument(
        "-e",
        "--event",
        action=Once,
        type=not_empty,
        help="which of its events; by default the first",
    )
    parser.add_argument(
        "--kallsyms",
        action=Once,
        type=not_empty,
        metavar="FILE",
        help="a copy of the recorded machine's /proc/kallsyms",
    )
    add_results(parser, labelled=True)


def report(args: Namespace) -> int:
    if args.recording and args.input:
        raise UsageError("there are two recordings to report", "Name one, with or without -i.")
    args.recording = args.recording or args.input or "perf.data"
    check_outputs(args)
    name = "the standard input" if args.recording == "-" else args.recording
    with contextlib.closing(read_recording(args)) as samples:
        if samples.summary().memory:
            prefer_data(args)
        Results(args, samples, printable(name), {"recording": args.recording}).deliver(name)
    return 0


def read_recording(args: Namespace) -> Profile:
    source = STANDARD_INPUT if args.recording == "-" else args.recording
    if source == STANDARD_INPUT and os.isatty(STANDARD_INPUT):
        raise UsageError("the standard input is a terminal", "Pipe a recording in, or name one.")
    with replay(source) as stream:
        status = os.stat(source)
        is_file = stat.S_ISREG(status.st_mode)
        is_stored = is_file or stat.S_ISDIR(status.st_mode)
        with (
            contextlib.nullcontext() if is_stored else _outlasting_the_writer(),
            showing_progress("Reading", _share_read(status.st_size if is_file else 0)),
        ):
            names = {"search_path": args.search_path, "kallsyms": args.kallsyms}
            return profile(args.event, stream=stream, **names)


@contextlib.contextmanager
def _outlasting_the_writer() -> Iterator[None]:
    """Ctrl-C also ends `perf record -o -`, which then finishes the recording that we read."""
    usual = signal.getsignal(signal.SIGINT)

    def first_interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, usual)
        tell("\nhwpmu: reading to the end of the pipe; press Ctrl-C again to give up")

    if usual != signal.SIG_IGN:
        signal.signal(signal.SIGINT, first_interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)


def _share_read(size: int) -> Callable[[], float | None]:
    """The library reads a recording once, so the process's reads tell how far it has come."""
    start = _bytes_read()

    def share() -> float | None:
        now = _bytes_read()
        return None if not size or start is None or now is None else (now - start) / size

    return share


def _bytes_read() -> int | None:
    try:
        with open("/proc/self/io") as counts:
            return int(counts.read().partition("rchar:")[2].split()[0])
    except (OSError, IndexError):
        return None


VERB = Verb("report", "rank or convert a perf.data recording", _add_flags, report)
