"""The command line. Each verb has a module, which holds its flags."""

import argparse
from collections.abc import Sequence
from importlib import import_module

from .. import __version__
from .arguments import Parser, Verb, check_target
from .failure import UsageError
from .result_flags import choose_table

# Each verb's module.
VERBS = {
    "doctor": ".doctor",
    "list": ".listing",
    "stat": ".stat",
    "profile": ".profile",
    "record": ".record",
    "report": ".report",
    "diff": ".diff",
    "annotate": ".annotate",
    "ibs": ".ibs",
    "lbr": ".lbr",
    "cqm": ".cqm",
    "iommu": ".iommu",
    "24x7": ".hv24x7",
}

EXAMPLES = """\
examples:
  hwpmu doctor                          what works on this machine
  hwpmu stat make -j8                   count a command's events
  hwpmu profile -o app.svg ./app        a table and a flame graph
  hwpmu profile -p 1234 -d 10           ten seconds of a running process
  hwpmu record ./app                    write perf.data, to report here or elsewhere
  hwpmu report perf.data -o out.pb.gz   convert a recording to pprof
  hwpmu annotate parse ./app            the instructions of a function, with their costs
  hwpmu diff before.data after.data     what got slower or faster
"""


def build_parser(words: Sequence[str]) -> Parser:
    """If the words begin with a verb, it knows only that one: to load all takes twice as long."""
    parser = Parser(
        prog="hwpmu",
        description="Counts and profiles with the machine's monitoring hardware.",
        epilog=EXAMPLES,
    )
    parser.add_argument("--version", action="version", version=f"hwpmu {__version__}")
    verbs = parser.add_subparsers(dest="verb", metavar="VERB", title="verbs", prog="hwpmu")
    for name in words[:1] if words and words[0] in VERBS else VERBS:
        verb: Verb = import_module(VERBS[name], __package__).VERB
        description = f"{verb.summary[0].upper()}{verb.summary[1:]}."
        flags = verbs.add_parser(verb.name, help=verb.summary, description=description)
        flags.add_argument("--json", action="store_true", help="give the result as JSON")
        flags.set_defaults(run=verb.run)
        verb.add_flags(flags)
    return parser


def parse(parser: Parser, words: list[str]) -> argparse.Namespace:
    args, unknown = parser.parse_known_args(words)
    remedy = f"See '{' '.join(filter(None, ['hwpmu', args.verb]))} --help'."
    if unknown[:1] == ["--json"]:
        raise UsageError("--json comes after the verb", remedy)
    if unknown:
        raise UsageError(f"unknown argument: {unknown[0]}", remedy)
    if "settle" in args:  # The verb checks its own flags.
        args.settle(args, words)
        return args
    if "command" in args:
        if args.command[:1] == ["--"]:
            del args.command[0]
        check_target(args)
    if "table" in args:
        choose_table(args)
    return args
