"""`hwpmu iommu`."""

from argparse import Namespace
from contextlib import ExitStack

from .arguments import Once, Parser, Verb
from .values import not_empty
from .watch import add_watch_flags, watching


def _add_flags(parser: Parser) -> None:
    parser.add_argument(
        "devices",
        nargs="*",
        type=not_empty,
        metavar="DEVICE",
        help="network interfaces, disks or PCI addresses; by default each IOMMU as a whole",
    )
    parser.add_argument(
        "-e",
        "--event",
        action="append",
        type=not_empty,
        help="events and metrics, such as tlb_misses, split by commas; may be repeated",
    )
    parser.add_argument(
        "--unit", action=Once, type=not_empty, help="only this IOMMU, by name or number"
    )
    parser.add_argument(
        "--filter", action=Once, type=not_empty, help="only what matches, such as domid=5"
    )
    add_watch_flags(parser)


def iommu(args: Namespace) -> int:
    with watching(args) as watch, ExitStack() as stack:
        sources = []
        for device in dict.fromkeys(map(str.strip, args.devices)) or [None]:
            # Every row has the PCI address already.
            name = None if not device or ":" in device else device
            counters = watch.context.counters_iommu(
                args.event or (), iommu=args.unit, device=device, filter=args.filter, name=name
            )
            stack.callback(counters.close)
            sources.append(counters)
        return watch.count(sources)


VERB = Verb(
    "iommu", "show DMA translations and their misses, by IOMMU or device", _add_flags, iommu
)
