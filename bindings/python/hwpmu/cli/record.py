"""`hwpmu record`."""

import os
from argparse import Namespace
from contextlib import ExitStack, closing

from .._presenting import printable
from .._profile import Profile
from .arguments import Once, Parser, Verb
from .failure import UsageError
from .output import check_writable, show, tell, to_json
from .profile import add_sampling, start_profile
from .progress import showing_progress
from .result_flags import add_search_path, add_table
from .results import SUFFIXES
from .run import running
from .values import not_empty

STANDARD_OUTPUT = 1
MOST_NOTES = 5


def _add_flags(parser: Parser) -> None:
    add_sampling(parser)
    parser.add_argument(
        "-o",
        "--output",
        action=Once,
        type=not_empty,
        metavar="FILE",
        help="the recording, or - for the standard output (perf.data)",
    )
    add_table(parser, "a table that the samples must serve")
    add_search_path(parser)
    parser.set_defaults(sort=None)


def record(args: Namespace) -> int:
    path = "/dev/stdout" if args.output == "-" else args.output or "perf.data"
    takes_output = _is_standard_output(path)
    _check(args, path, takes_output)
    earlier = _identity(path)
    with running(args, divert=args.json or takes_output) as run, ExitStack() as stack:
        samples = stack.enter_context(closing(start_profile(args, run.target, stack, path)))
        run.check = samples.start
        run.wait()
        with showing_progress("Looking up names"):
            samples.stop()
        aside = f"{os.path.realpath(path) if os.path.islink(path) else path}.old"
        kept = aside if earlier and _identity(aside) == earlier else None
        if args.json:
            about = {"summary": samples.summary(), "notes": samples.notes}
            show(to_json({**run.facts(), "recording": path, "earlier": kept, **about}))
        else:
            tell(_describe(run.heading, samples, None if takes_output else path, kept))
        return run.status


def _is_standard_output(path: str) -> bool:
    try:
        return os.path.samestat(os.stat(path), os.fstat(STANDARD_OUTPUT)) and path != os.devnull
    except OSError:
        return False


def _check(args: Namespace, path: str, takes_output: bool) -> None:
    if path.lower().endswith(SUFFIXES):
        raise UsageError(
            f"'{path}' is the name of an export, but a recording is a perf.data file",
            "Record to a name such as app.data, and give this one to 'hwpmu report -o'.",
        )
    if takes_output and args.json:
        raise UsageError("the recording and --json can't both go to the standard output")
    if takes_output and os.isatty(STANDARD_OUTPUT):
        raise UsageError("the standard output is a terminal", "Pipe it, or name a file.")
    check_writable(path)


def _identity(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _describe(heading: str, samples: Profile, path: str | None, kept: str | None) -> str:
    notes = samples.notes
    lines = [heading, *(f"note: {note}" for note in notes[:MOST_NOTES])]
    if notes[MOST_NOTES:]:
        lines.append(f"note: 'hwpmu report' shows all {len(notes)} notes")
    if path and os.path.isfile(path):
        size = f"{os.path.getsize(path) / 1024:,.0f} KiB"
        lines.append(f"hwpmu: wrote {printable(path)}, {size}: {printable(samples._describe())}")
    else:
        lines.append(f"hwpmu: wrote {printable(samples._describe())}")
    if kept:
        lines.append(f"hwpmu: the earlier file is now {printable(kept)}")
    return "\n".join(lines)


VERB = Verb("record", "sample to a perf.data file, for a later report", _add_flags, record)
