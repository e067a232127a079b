"""`hwpmu 24x7`."""

from argparse import Namespace
from contextlib import closing
from typing import Literal

from .._hv24x7 import DOMAINS, CatalogMatch
from .._presenting import aligned, printable
from .arguments import Once, Parser, Verb
from .failure import UsageError
from .output import show, tell, to_json
from .root import open_context
from .values import not_empty, whole_number, word
from .watch import add_watch_flags, watching

COUNTING_FLAGS = (
    *("event", "index", "partition", "domain", "constant"),
    *("prometheus", "output", "interval", "count", "duration"),
)


def _partition(text: str) -> int | Literal["this"]:
    return "this" if word(text) == "this" else whole_number(1, 0xFFFF)(text)


def _add_flags(parser: Parser) -> None:
    parser.add_argument(
        "names",
        nargs="*",
        type=not_empty,
        metavar="NAME",
        help="events and formulas to count; by default each chip's memory traffic",
    )
    parser.add_argument("-e", "--event", action="append", type=not_empty, help="the same as NAME")
    parser.add_argument(
        "-s",
        "--search",
        "--list",
        action="store_true",
        help="list what has all the words after this in its name or description",
    )
    parser.add_argument(
        "--catalog", action=Once, type=not_empty, metavar="FILE", help="search this saved catalog"
    )
    parser.add_argument(
        "--index",
        action=Once,
        type=not_empty,
        metavar="LIST",
        help="only these chips, cores or virtual CPUs, such as 0,2-3",
    )
    parser.add_argument(
        "--partition",
        action=Once,
        type=_partition,
        metavar="ID",
        help="count the virtual CPUs of the partition with this id, or of 'this' one",
    )
    parser.add_argument(
        "--domain",
        action=Once,
        type=word,
        choices=list(DOMAINS),
        metavar="DOMAIN",
        help=f"count in one of: {', '.join(DOMAINS)}",
    )
    parser.add_argument(
        "--constant",
        action="append",
        type=not_empty,
        metavar="NAME=NUMBER",
        help="what a formula needs and the catalog lacks, such as PB_Freq=2e9; may be repeated",
    )
    add_watch_flags(parser)


def hv24x7(args: Namespace) -> int:
    if args.search or args.catalog:
        return _search(args)
    with watching(args) as watch:
        counters = watch.context.counters_24x7(
            args.names,
            args.event or (),
            domain=args.domain,
            indexes=args.index,
            partition=args.partition,
            constants=",".join(args.constant) if args.constant else None,
        )
        with closing(counters):
            return watch.count([counters])


def _search(args: Namespace) -> int:
    for flag in COUNTING_FLAGS:
        if getattr(args, flag):
            raise UsageError(f"--{flag} is for counting, and this is a search of the catalog")
    words = " ".join(args.names)
    with open_context(args) as context, context.catalog_24x7(args.catalog) as catalog:
        matches = list(catalog.search(words))
        is_simulated = catalog.header.simulated
    if args.json:
        show(to_json({"simulated": is_simulated, "matches": matches}))
    elif matches:
        show(aligned([["name", "kind", "description"], *map(_cells, matches)]))
        show("note: the catalog is simulated" if is_simulated else "")
    else:
        tell(f"hwpmu: nothing in the catalog matches '{printable(words)}'")
    return 0


def _cells(match: CatalogMatch) -> list[str]:
    kind = f"{match.domain} event" if match.domain else "formula"
    return [match.name, kind, match.description + (f" ({match.unit})" if match.unit else "")]


VERB = Verb("24x7", "show POWER's memory bandwidth, or any 24x7 event", _add_flags, hv24x7)
