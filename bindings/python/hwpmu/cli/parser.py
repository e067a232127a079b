"""The command line. Every flag here is a promise, so none may be abbreviated."""

import argparse
import textwrap
from typing import Any, NoReturn

from .. import __version__
from .. import _native as c
from .._inputs import constants
from .._kinds import FORMATS, TABLE_KINDS
from .._presenting import aligned
from .failure import UsageError
from .output import show
from .values import duration, not_empty, whole_number, word

# The command can't label regions or objects in the program that it measures.
TABLES = {name: kind for name, kind in TABLE_KINDS.items() if not kind.needs_labels}
SORTS = {name: [order.replace("_", "-") for order in kind.orders] for name, kind in TABLES.items()}
ALL_SORTS = list(dict.fromkeys(key for keys in SORTS.values() for key in keys))
# The flag whose samples each type of row needs.
SOURCES = {c.HWPMU_ROWS_DATA: "memory", c.HWPMU_ROWS_BRANCH: "branches"}
WEIGHTS = [name for name, number in constants("WEIGHT").items() if number != c.HWPMU_WEIGHT_DEFAULT]
JSON_SUFFIX = ".json"
DEFAULT_ROWS = 20

EXAMPLES = """\
examples:
  hwpmu doctor                          what works on this machine
  hwpmu stat make -j8                   count a command's events
  hwpmu profile -o app.svg ./app        a table and a flame graph
  hwpmu profile -p 1234 -d 10           ten seconds of a running process
  hwpmu report perf.data -o out.pb.gz   convert a recording to pprof
"""
TARGET_USAGE = "%(prog)s [options] (COMMAND... | -p PID | -a | -C CPUS | --cgroup PATH)"


class Once(argparse.Action):
    """Stores a value, and refuses a second, which would silently replace it."""

    def __call__(self, parser: Any, args: Any, value: Any, flag: str | None = None) -> None:
        if getattr(args, self.dest) is not None:
            raise argparse.ArgumentError(self, "it can be given only once")
        setattr(args, self.dest, value)


class Parser(argparse.ArgumentParser):
    """Raises `UsageError` and does not exit."""

    def __init__(self, **options: Any) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(allow_abbrev=False, formatter_class=formatter, **options)

    def error(self, message: str) -> NoReturn:
        raise UsageError(message, f"See '{self.prog} --help'.")

    def print_help(self, file: object = None) -> None:
        show(self.format_help())


def _exports_help() -> str:
    rows = [[", ".join(each.suffixes), each.description] for each in FORMATS.values()]
    table = aligned([*rows, [JSON_SUFFIX, "the table, as --json gives it"]])
    return "exports, by the end of the file's name:\n" + textwrap.indent(table, "  ")


def build_parser() -> Parser:
    parser = Parser(
        prog="hwpmu",
        description="Counts and profiles with the machine's monitoring hardware.",
        epilog=EXAMPLES,
    )
    parser.add_argument("--version", action="version", version=f"hwpmu {__version__}")
    verbs = parser.add_subparsers(dest="verb", metavar="VERB", title="verbs", prog="hwpmu")

    def add(name: str, summary: str, **options: Any) -> Parser:
        description = f"{summary[0].upper()}{summary[1:]}."
        verb = verbs.add_parser(name, help=summary, description=description, **options)
        verb.add_argument("--json", action="store_true", help="give the result as JSON")
        return verb

    exports = _exports_help()
    _add_doctor(add("doctor", "say what works here, and what would mend the rest"))
    _add_list(add("list", "list events or PMUs"))
    _add_stat(add("stat", "count events", usage=TARGET_USAGE))
    _add_profile(add("profile", "find where time or events go", usage=TARGET_USAGE, epilog=exports))
    _add_report(add("report", "rank or convert a perf.data recording", epilog=exports))
    return parser


def parse(parser: Parser, words: list[str]) -> argparse.Namespace:
    args, unknown = parser.parse_known_args(words)
    remedy = f"See '{' '.join(filter(None, ['hwpmu', args.verb]))} --help'."
    if unknown[:1] == ["--json"]:
        raise UsageError("--json comes after the verb", remedy)
    if unknown:
        raise UsageError(f"unknown argument: {unknown[0]}", remedy)
    if "command" in args:
        if args.command[:1] == ["--"]:
            del args.command[0]
        _check_target(args)
    if "table" in args:
        _choose_table(args)
    if args.verb == "stat" and args.json and args.prometheus:
        raise UsageError("--json and --prometheus are two formats", "Give only one.")
    return args


def _choose_table(args: argparse.Namespace) -> None:
    source = vars(args).get("source")
    needs = {name: SOURCES.get(kind.row_type) for name, kind in TABLES.items()}
    args.table = args.table or next(name for name in TABLES if needs[name] == source)
    if args.verb == "profile" and needs[args.table] not in (None, source):
        remedy = f"Add --{needs[args.table]}."
        raise UsageError(f"these samples would give no table of {args.table}", remedy)
    if args.sort and args.sort not in SORTS[args.table]:
        raise UsageError(
            f"{args.table} can't be ranked by {args.sort}",
            f"Choose another --table, or one of: {', '.join(SORTS[args.table])}.",
        )


def _check_target(args: argparse.Namespace) -> None:
    running = args.pid or args.all or args.cpus or args.cgroup
    if not args.command and not running:
        raise UsageError(
            "there is nothing to measure", "Give a command, or one of -p, -a, -C and --cgroup."
        )
    if args.command and running:
        raise UsageError(
            f"'{args.command[0]}' is a command to measure, but there is another target too",
            "Give only one. To measure for a time, use --duration.",
        )
    if args.command and args.duration:
        raise UsageError(
            "a command is measured until it exits, so it takes no --duration",
            "To end it early, put 'timeout SECONDS' before it.",
        )
    if args.command and not args.command[0]:
        raise UsageError("the command's name is empty")


def _add_root(parser: Parser) -> None:
    parser.add_argument(
        "--root", type=not_empty, metavar="DIR", help="read sys/ and proc/ under this folder"
    )


def _add_doctor(parser: Parser) -> None:
    parser.add_argument(
        "features",
        nargs="*",
        type=word,
        metavar="FEATURE",
        help="check only these, and exit with 1 unless all work",
    )
    _add_root(parser)


def _add_list(parser: Parser) -> None:
    parser.add_argument(
        "text", nargs="?", default="", metavar="TEXT", help="only names that contain this"
    )
    parser.add_argument("--pmus", action="store_true", help="list PMUs, and not events")
    _add_root(parser)


def _add_target(parser: Parser) -> None:
    group = parser.add_argument_group("what to measure")
    group.add_argument(
        "command",
        nargs=argparse.REMAINDER,
        metavar="COMMAND",
        help="a command, with all that it starts; the words after it are its own",
    )
    one = group.add_mutually_exclusive_group()
    one.add_argument(
        "-p", "--pid", action=Once, type=whole_number(1, 2**31 - 1), help="a running process"
    )
    one.add_argument("-a", "--all", action="store_true", help="the whole machine")
    one.add_argument("-C", "--cpus", action=Once, type=not_empty, help="some CPUs, such as 0-3,8")
    one.add_argument("--cgroup", action=Once, type=not_empty, metavar="PATH", help="a cgroup")
    group.add_argument(
        "-d",
        "--duration",
        type=duration,
        metavar="TIME",
        help="stop after this long, such as 10 or 500ms; by default at Ctrl-C",
    )


def _add_stat(parser: Parser) -> None:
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
    _add_target(parser)


def _add_profile(parser: Parser) -> None:
    _add_target(parser)
    group = parser.add_argument_group("how to sample")
    source = group.add_mutually_exclusive_group()
    source.add_argument(
        "-e",
        "--event",
        action=Once,
        type=not_empty,
        help="one event in perf's syntax; by default the best here",
    )
    for name, what in ("branches", "last branch records"), ("memory", "memory accesses"):
        source.add_argument(
            f"--{name}", dest="source", action="store_const", const=name, help=f"sample {what}"
        )
    count = whole_number(1, 2**63 - 1)
    rate = group.add_mutually_exclusive_group()
    rate.add_argument("-F", "--frequency", type=count, metavar="HZ", help="samples a second (1000)")
    rate.add_argument("-c", "--period", type=count, metavar="N", help="events between samples")
    group.add_argument("--user-only", action="store_true", help="leave the kernel out")
    stacks = group.add_mutually_exclusive_group()
    stacks.add_argument(
        "--unwind", action="store_true", help="fail if stacks can't be unwound, as is the default"
    )
    stacks.add_argument(
        "--frame-pointers", action="store_true", help="find callers by those alone; it costs less"
    )
    parser.add_argument(
        "--native", action="store_true", help="show Python's insides, and not its functions"
    )
    parser.add_argument(
        "--wall", action="store_true", help="profile elapsed time: also where threads wait"
    )
    parser.add_argument(
        "--parked", action="store_true", help="with --wall, also show threads that are idle"
    )
    _add_results(parser)


def _add_report(parser: Parser) -> None:
    parser.add_argument(
        "recording",
        nargs="?",
        default="perf.data",
        type=not_empty,
        metavar="RECORDING",
        help="a file, or - for the standard input (perf.data)",
    )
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
    _add_results(parser)


def _add_results(parser: Parser) -> None:
    group = parser.add_argument_group("results")
    group.add_argument(
        "--table",
        type=word,
        choices=TABLES,
        metavar="KIND",
        help="what to rank: %(choices)s",
    )
    group.add_argument(
        "--sort",
        type=word,
        choices=ALL_SORTS,
        metavar="KEY",
        help="what to rank by: %(choices)s",
    )
    group.add_argument(
        "-n",
        "--limit",
        type=whole_number(0, 2**31 - 1),
        metavar="ROWS",
        help=f"the most rows, or 0 for all ({DEFAULT_ROWS}; all in JSON and in files)",
    )
    group.add_argument(
        "-o",
        "--output",
        action="append",
        default=[],
        type=not_empty,
        metavar="FILE",
        help="also write an export; may be repeated",
    )
    group.add_argument(
        "--weight",
        type=word,
        choices=WEIGHTS,
        metavar="KEY",
        help="what the stacks of flame graphs and folded exports weigh: %(choices)s",
    )
    group.add_argument("--title", metavar="TEXT", help="the flame graph's title")
    group.add_argument(
        "--module",
        action=Once,
        type=not_empty,
        metavar="BINARY",
        help="the binary for BOLT and AutoFDO; by default the hottest",
    )
    group.add_argument(
        "--search-path",
        action=Once,
        metavar="DIRS",
        help="folders with binaries and debug files, split by ':'",
    )
