"""`hwpmu stat`."""

from argparse import Namespace
from contextlib import suppress

from .._counter_notes import causes, open_counters
from .._counters import Counters
from .._error import Error
from .._presenting import aligned, number, printable, trust
from .._reading import Reading, Row, prometheus
from .arguments import JSON_SUFFIX, Once, Parser, Verb, add_target
from .failure import Failure, UsageError
from .output import check_writable, show, tell, to_json, write_file
from .run import Run, running
from .values import not_empty


def _add_flags(parser: Parser) -> None:
    parser.add_argument(
        "-e",
        "--event",
        action="append",
        type=not_empty,
        help="events in perf's syntax, split by commas; may be repeated",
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


def stat(args: Namespace) -> int:
    if args.json and args.prometheus:
        raise UsageError("--json and --prometheus are two formats", "Give only one.")
    if args.output:
        check_writable(args.output)
    is_for_programs = args.json or args.prometheus
    with running(args, divert=is_for_programs and not args.output) as run:
        counters, notes = open_counters(args.event, **run.target)
        if not args.command:
            counters.start()
        run.wait(attend=lambda: _attend(counters), finish=counters.stop)
        text = _render(args, run, counters.read(), counters.refusals, notes)
        counters.close()
        if args.output:
            _keep(args.output, text)
        elif args.command and not is_for_programs:
            tell("\n" + text)
        else:
            show(text)
        return run.status


def _attend(counters: Counters) -> None:
    """A read takes in what the kernel has noted of new programs, before that overflows."""
    with suppress(Error):
        counters.totals()


def _keep(path: str, text: str) -> None:
    try:
        write_file(path, text)
    except Failure:
        tell(text)
        raise


def _render(
    args: Namespace, run: Run, reading: Reading, refusals: dict[str, Error], notes: list[str]
) -> str:
    totals = [row for row in reading if not row.part]
    notes = [
        *notes,
        *causes(((row.name, row.value) for row in totals), refusals),
    ]
    if run.usage and any(row.value.status == "partial" for row in totals):
        notes.append(
            f"the scheduler's accounts give the command {run.usage.ru_utime:.3f} s in user space "
            f"and {run.usage.ru_stime:.3f} s in the kernel"
        )
    if args.json or (not args.prometheus and (args.output or "").lower().endswith(JSON_SUFFIX)):
        refused = {
            name: {"reason": why.reason, "message": why.message, "remedy": why.remedy}
            for name, why in refusals.items()
        }
        return to_json({**run.facts(), "notes": notes, "refused": refused, "rows": reading.rows})
    note_lines = "".join(f"note: {printable(note)}\n" for note in notes)
    if args.prometheus:
        tell(note_lines)
        return prometheus(reading)
    rows = [_cells(row, run.seconds) for row in totals]
    table = aligned([["event", "count", "", "rate", "", "status"], *rows], right={1, 3})
    return f"{run.heading}\n\n{table}" + (f"\n{note_lines}" if notes else "")


def _cells(row: Row, seconds: float) -> list[str]:
    value, unit = row.value.value, row.value.unit
    if value is None:
        return [row.name, "-", "", "-", "", trust(row.value)]
    if row.gauge:
        amounts = [number(value), unit, "", ""]
    elif row.name.startswith(("task-clock", "cpu-clock")) and unit == "ns":
        amounts = [f"{value / 1e6:,.2f}", "ms", f"{value / 1e9 / seconds:.3f}", "CPUs"]
    else:
        amounts = [number(value), unit, number(value / seconds), f"{unit}/s"]
    return [row.name, *amounts, trust(row.value)]


VERB = Verb("stat", "count events", _add_flags, stat)
