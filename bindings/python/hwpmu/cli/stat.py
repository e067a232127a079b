"""`hwpmu stat`."""

import re
import signal
from argparse import ArgumentTypeError, Namespace
from collections.abc import Callable
from contextlib import suppress

from .._counter_notes import open_counters
from .._counters import Counters
from .._error import Error
from .arguments import Once, Parser, Verb, add_target
from .failure import Failure, UsageError
from .output import check_writable, show, tell, write_file
from .run import Run, holding_stops, one_run
from .stat_intervals import Intervals
from .stat_results import Count, format_of, render
from .values import duration, not_empty, whole_number

SHORTEST_INTERVAL = 0.01


def _interval(text: str) -> float:
    """A bare number is of milliseconds, as for perf."""
    seconds = duration(text + "ms" if re.fullmatch(r"\s*\d*\.?\d+", text) else text)
    if seconds < SHORTEST_INTERVAL:
        raise ArgumentTypeError(f"'{text}' is less than 10 ms; for seconds, write such as 1s")
    return seconds


def _separator(text: str) -> str:
    text = "\t" if text == "\\t" else text
    if not text or '"' in text or not text.replace("\t", "").isprintable() or text.isalnum():
        raise ArgumentTypeError(f"'{text}' can't stand between fields; write such as -x, or -x';'")
    return text


def _add_flags(parser: Parser) -> None:
    parser.add_argument(
        "-e",
        "--event",
        "-M",
        "--metrics",
        action="append",
        type=not_empty,
        help="events in perf's syntax and metrics, such as ipc, split by commas; may be repeated",
    )
    parser.add_argument(
        "--topdown", action="store_true", help="say what bounds the work, and what to run next"
    )
    times = parser.add_mutually_exclusive_group()
    times.add_argument(
        "-r",
        "--repeat",
        action=Once,
        type=whole_number(1, 10**6),
        metavar="N",
        help="measure this many runs, and give the mean and its spread",
    )
    times.add_argument(
        "-I",
        "--interval",
        "--interval-print",
        action=Once,
        type=_interval,
        metavar="MS",
        help="give the counts of each interval of so many milliseconds, or of such as 2s",
    )
    parser.add_argument(
        "-x",
        "--field-separator",
        action=Once,
        type=_separator,
        metavar="SEP",
        help="give CSV with perf's columns, split by this",
    )
    parser.add_argument("--prometheus", action="store_true", help="give Prometheus's text format")
    parser.add_argument(
        "-o",
        "--output",
        action=Once,
        type=not_empty,
        metavar="FILE",
        help="write the result to this file; as JSON if it ends in .json",
    )
    add_target(parser)


def _check_flags(args: Namespace) -> None:
    formats = {"--json": args.json, "--prometheus": args.prometheus, "-x": args.field_separator}
    given = [flag for flag, value in formats.items() if value]
    if given[1:]:
        raise UsageError(f"{given[0]} and {given[1]} are two formats", "Give only one.")
    if args.prometheus and (args.repeat or args.interval):
        raise UsageError(
            "Prometheus's format holds one reading, so it takes no -r or -I", "Use --json or -x."
        )
    if args.repeat and not (args.command or args.timer or args.duration):
        raise UsageError("-r repeats a run that ends by itself", "Give a command or --duration.")
    if args.output:
        check_writable(args.output)


def stat(args: Namespace) -> int:
    _check_flags(args)
    divert = format_of(args) in ("json", "prometheus") and not args.output
    counts: list[Count] = []
    with holding_stops() as held:
        while len(counts) < (args.repeat or 1):
            try:
                with one_run(args, divert, held) as run:
                    count = _count(args, run)
            except Error as error:
                refusal = Failure(error.message, error.remedy, error.reason)
                raise _after_earlier_runs(args, counts, refusal) from None
            except Failure as failure:
                raise _after_earlier_runs(args, counts, failure) from None
            # A run that was cut short would pull the mean down.
            if counts and run.interrupted:
                counts[-1].run.interrupted = True
            else:
                counts.append(count)
            if run.interrupted or held.stops & signal.sigpending():
                break
        if not args.interval:
            _deliver(args, render(args, counts))
    if run.interrupted:
        return run.status
    return next((count.run.status for count in counts if count.run.status), 0)


def _after_earlier_runs(args: Namespace, counts: list[Count], failure: Failure) -> Failure:
    """They are still given if the command has removed itself, or the process has ended."""
    if counts:
        _deliver(args, render(args, counts))
        failure.is_after_result = not args.output
    return failure


def _count(args: Namespace, run: Run) -> Count:
    counters, notes = open_counters(args.event, topdown=args.topdown, **run.target)
    if args.interval:
        with Intervals(args, run, counters, notes, _stream_of(args)) as intervals:
            _measure(args, run, counters, intervals.tick)
            count = intervals.finish()
    else:
        _measure(args, run, counters, None)
        count = Count(run, counters.read(), counters.refusals, notes)
    counters.close()
    return count


def _measure(
    args: Namespace, run: Run, counters: Counters, tick: Callable[[], float | None] | None
) -> None:
    if not args.command:
        counters.start()
    run.wait(attend=lambda: _attend(counters), finish=counters.stop, tick=tick)


def _attend(counters: Counters) -> None:
    """A read takes in what the kernel has noted of new programs, before that overflows."""
    with suppress(Error):
        counters.totals()


def _stream_of(args: Namespace) -> Callable[[str], object]:
    """A measured command keeps the standard output, and CSV goes where perf's does."""
    form = format_of(args)
    return tell if form == "csv" or (form == "table" and args.command) else show


def _deliver(args: Namespace, text: str) -> None:
    if not args.output:
        is_after_command = args.command and format_of(args) == "table"
        _stream_of(args)("\n" + text if is_after_command else text)
        return
    try:
        write_file(args.output, text)
    except Failure:
        tell(text)
        raise


VERB = Verb("stat", "count events and metrics", _add_flags, stat)
