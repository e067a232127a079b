"""The flags that choose a profile's table and its exports."""

import argparse
import textwrap
from collections.abc import Mapping

from .. import _native as c
from .._inputs import constants
from .._kinds import FORMATS, TABLE_KINDS
from .._presenting import aligned
from .arguments import JSON_SUFFIX, Once, Parser
from .failure import UsageError
from .values import not_empty, whole_number, word

TABLES = {name.replace("_", "-"): kind for name, kind in TABLE_KINDS.items()}
SORTS = {name: [order.replace("_", "-") for order in kind.orders] for name, kind in TABLES.items()}
ALL_SORTS = list(dict.fromkeys(key for keys in SORTS.values() for key in keys))
# The flag whose samples each type of row needs.
SOURCES = {
    c.HWPMU_ROWS_DATA: "memory",
    c.HWPMU_ROWS_CACHE_LINE: "memory",
    c.HWPMU_ROWS_BRANCH: "branches",
}
WEIGHTS = [name for name, number in constants("WEIGHT").items() if number != c.HWPMU_WEIGHT_DEFAULT]
DEFAULT_ROWS = 20
EXPORTS = {name: each.description for name, each in FORMATS.items()}


def add_table(group: argparse._ActionsContainer, purpose: str, *, labelled: bool = False) -> None:
    """Only a program itself can label its regions, so only its own recording has them."""
    group.add_argument(
        "--table",
        type=lambda text: word(text).replace("_", "-"),
        choices=[name for name, kind in TABLES.items() if labelled or not kind.needs_labels],
        metavar="KIND",
        help=f"{purpose}: %(choices)s",
    )


def add_results(
    parser: Parser, exports: Mapping[str, str] = EXPORTS, *, labelled: bool = False
) -> None:
    """`exports` describes each format that the verb writes."""
    parser.epilog = _exports_help(exports)
    group = parser.add_argument_group("results")
    add_table(group, "what to rank", labelled=labelled)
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
    if any(FORMATS[name].format == c.HWPMU_FORMAT_BOLT for name in exports):
        group.add_argument(
            "--module",
            action=Once,
            type=not_empty,
            metavar="BINARY",
            help="the binary for BOLT and AutoFDO; by default the hottest",
        )
    add_search_path(group)


def add_search_path(group: argparse._ActionsContainer) -> None:
    group.add_argument(
        "--search-path",
        action=Once,
        metavar="DIRS",
        help="folders with binaries and debug files, split by ':'",
    )


def _exports_help(exports: Mapping[str, str]) -> str:
    rows = [[", ".join(FORMATS[name].suffixes), words] for name, words in exports.items()]
    table = aligned([*rows, [JSON_SUFFIX, "the table, as --json gives it"]])
    return "exports, by the end of the file's name:\n" + textwrap.indent(table, "  ")


def ranks_data_of_event(args: argparse.Namespace) -> bool:
    """Page faults, breakpoints and some of a CPU's events have data addresses too."""
    return bool(args.event) and TABLES[args.table].row_type == c.HWPMU_ROWS_DATA


def prefer_data(args: argparse.Namespace) -> None:
    """For samples that turn out to be memory accesses, unless the flags ask for something else."""
    table = next(name for name, kind in TABLES.items() if kind.row_type == c.HWPMU_ROWS_DATA)
    if not args.names_table and args.sort in (None, *SORTS[table]):
        args.table = table


def choose_table(args: argparse.Namespace) -> None:
    source = vars(args).get("source")
    needs = {name: SOURCES.get(kind.row_type) for name, kind in TABLES.items()}
    args.names_table = bool(args.table)
    args.table = args.table or next(name for name in TABLES if needs[name] == source)
    if (
        args.verb in ("profile", "record")
        and needs[args.table] not in (None, source)
        and not ranks_data_of_event(args)
    ):
        remedy = f"Add --{needs[args.table]}."
        raise UsageError(f"these samples would give no table of {args.table}", remedy)
    if args.verb in ("profile", "record") and args.table == "fetches":
        raise UsageError("these samples would give no table of fetches", "Use 'hwpmu ibs --fetch'.")
    if args.sort and args.sort not in SORTS[args.table]:
        raise UsageError(
            f"{args.table} can't be ranked by {args.sort}",
            f"Choose another --table, or one of: {', '.join(SORTS[args.table])}.",
        )
