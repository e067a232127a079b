"""`hwpmu annotate`."""

import os
from argparse import Namespace
from functools import partial

from .._error import Error
from .._profile import Profile
from .._ranking import InstructionRow, Ranking
from .arguments import Once, Parser, Verb
from .failure import Failure, UsageError
from .output import show, tell, to_json
from .progress import showing_progress
from .sampled import Opener, add_source, check_source, has_target, sampled

SUGGESTED_ROWS = 10
USAGE = "%(prog)s [FUNCTION] [options] [-i RECORDING | -p PIDS | -a | [--] COMMAND...]"
EXAMPLES = """\
examples:
  hwpmu annotate parse                   from perf.data
  hwpmu annotate parse ./app input.txt   profile a command first
  hwpmu annotate parse --memory ./app    with each instruction's cache misses
  hwpmu annotate -- ./app                its hottest function

FUNCTION needs no scopes or parameters; without it, the hottest function is shown.
"""

SOURCES: dict[str, tuple[str, Opener]] = {
    "memory": ("loads and stores", lambda context, how: context.open_memory(**how)),
    "branches": ("last branch records", lambda context, how: context.open_lbr(**how)),
    "ibs": ("micro-ops with AMD IBS", lambda context, how: context.open_ibs("op", **how)),
    "fetch": ("instruction fetches with it", lambda context, how: context.open_ibs("fetch", **how)),
}


def _add_flags(parser: Parser) -> None:
    group = add_source(parser, "one event in perf's syntax, or which of a recording's")
    parser.usage, parser.epilog = USAGE, EXAMPLES
    source = group.add_mutually_exclusive_group()
    for name, (what, _) in SOURCES.items():
        source.add_argument(f"--{name}", action="store_true", help=f"sample {what}")
    shown = parser.add_argument_group("results")
    shown.add_argument("--whole", action="store_true", help="fold no cold stretches of code")
    shown.add_argument("--intel-syntax", action="store_true", help="write x86 as Intel does")
    shown.add_argument("--stdio", action="store_true", help="print it, as is the default")
    shown.add_argument(
        "--source-path",
        action=Once,
        metavar="DIRS",
        help="folders whose source files are trusted to be what was compiled, split by ':'",
    )
    shown.add_argument(
        "--search-path",
        action=Once,
        metavar="DIRS",
        help="folders with binaries and debug files, split by ':'",
    )
    parser.set_defaults(function=None, settle=partial(_settle, parser))


def _take_function(parser: Parser, args: Namespace, words: list[str]) -> None:
    """The function comes first in what was taken for the command, and flags may follow it."""
    function, *rest = args.command
    args.command = []
    again, unknown = parser.parse_known_args([*words[1 : len(words) - len(rest) - 1], *rest])
    if unknown:
        raise UsageError(f"unknown argument: {unknown[0]}", f"See '{parser.prog} --help'.")
    if "/" in function and os.path.isfile(function):
        raise UsageError(
            f"'{function}' is a file, where a function's name belongs",
            "Name the function first. For the hottest, put -- before a command, "
            "and -i before a recording.",
        )
    vars(args).update(vars(again), function=function)


def _settle(parser: Parser, args: Namespace, words: list[str]) -> None:
    if args.command and args.command[0] != "--":
        _take_function(parser, args, words)
    if args.command == ["--"]:
        args.command = []
    if not has_target(args) and not args.recording:
        args.recording = "perf.data"
        if not os.path.lexists(args.recording):
            raise Failure(
                "there is no command to profile, and no perf.data in this folder",
                "Give a command after the function's name, or a recording with -i.",
                "not_found",
            )
    check_source(args, *SOURCES)
    program = args.command[0] if args.command else ""
    if program.endswith(".data") and os.path.isfile(program) and not os.access(program, os.X_OK):
        raise UsageError(f"'{program}' is no command", "To read a recording, put -i before it.")
    if args.event and (source := _source_of(args)):
        raise UsageError(f"--{source} chooses the event itself", "Leave out one of it and --event.")
    for folder in (args.source_path or "").split(":"):
        if folder.strip() and not os.path.isdir(folder.strip()):
            raise UsageError(f"there is no folder {folder}", "Mend --source-path.")


def _source_of(args: Namespace) -> str | None:
    return next((name for name in SOURCES if vars(args)[name]), None)


def _annotation(args: Namespace, profile: Profile) -> Ranking[InstructionRow]:
    try:
        with showing_progress("Disassembling"):
            return profile.annotate(
                args.function,
                source_path=args.source_path,
                whole=args.whole,
                intel_syntax=args.intel_syntax,
            )
    except Error as error:
        # A misspelt name should not cost a whole run.
        if error.reason in ("not_found", "empty") and profile.samples and not args.json:
            tell(f"{profile.top(SUGGESTED_ROWS)!r}\n\n")
        raise


def annotate(args: Namespace) -> int:
    source = _source_of(args)
    with sampled(args, SOURCES[source][1] if source else None) as samples:
        rows = _annotation(args, samples.profile)
        if args.json:
            about = {"summary": rows.summary, "notes": samples.profile.notes, "caveat": rows.caveat}
            show(to_json({**samples.facts, **about, "rows": rows}))
        elif args.command:
            tell(f"\n{samples.heading}\n{rows!r}")
        else:
            show(f"{samples.heading}\n{rows!r}")
        return samples.status


VERB = Verb(
    "annotate", "show a function's source and instructions, with their costs", _add_flags, annotate
)
