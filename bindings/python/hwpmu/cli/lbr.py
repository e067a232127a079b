"""`hwpmu lbr`."""

from argparse import Namespace
from contextlib import suppress
from dataclasses import replace
from typing import Any

from .._context import Context
from .._error import Error
from .._lbr import LbrLayout
from .._open import BRANCH_KINDS
from .._presenting import aligned, marks
from .._stream import Stream
from .arguments import Parser, Verb, check_target
from .output import show, to_json
from .overview import Overview, Section
from .result_flags import add_results, choose_table
from .results import check_outputs
from .root import open_context
from .sampled import add_source, check_source, has_target, sampled
from .values import word

SECTIONS = (
    Section("taken", "Branches taken most", "branches"),
    Section(
        "mispredicted", "Mispredicted branches", "branches", "mispredictions", "mispredictions"
    ),
    Section("ranges", "Costliest runs of code between branches", "ranges"),
)
# The calls that have yet to return make no table of branches.
KINDS = [kind.replace("_", "-") for kind in BRANCH_KINDS if kind != "call_stack"]
KIND_NAMES = {
    "legacy": "Intel LBR",
    "arch": "Intel architectural LBR",
    "amd_v2": "AMD LbrExtV2",
    "amd_brs": "AMD BRS",
}


def _add_flags(parser: Parser) -> None:
    parser.description = f"{parser.description} Alone, it shows the layout of the registers."
    group = add_source(parser, "the event that takes a sample, or which of a recording's")
    group.add_argument(
        "--kind",
        action="append",
        type=lambda text: word(text).replace("_", "-"),
        choices=KINDS,
        metavar="KIND",
        help="record only such branches; may be repeated: %(choices)s",
    )
    add_results(parser)
    parser.set_defaults(source="branches", settle=_settle)


def _settle(args: Namespace, _words: list[str]) -> None:
    check_source(args, "kind")
    asks_for_samples = args.output or args.table or args.sort or args.duration or args.kind
    if asks_for_samples and not args.recording and not has_target(args):
        check_target(args)
    choose_table(args)


def _hardware(layout: LbrLayout) -> str:
    name = KIND_NAMES.get(layout.kind, layout.kind)
    marked = marks(Namespace(simulated=layout.simulated, user_only=False))
    return ", ".join([name, f"{layout.depth} branches deep", *marked])


def _layout_text(layout: LbrLayout) -> str:
    registers = {
        "top of stack": layout.tos_msr,
        "from": layout.from_msr,
        "to": layout.to_msr,
        "info": layout.info_msr,
        "select": layout.select_msr,
    }
    rows = [["hardware", _hardware(layout)]]
    rows += [[f"{name} MSR", f"{msr:#x}"] for name, msr in registers.items() if msr]
    if layout.from_msr:
        rows.append(["stride", str(layout.stride)])
    if layout.format is not None:
        usual = " (the usual one of this model)" if layout.format_expected else ""
        rows.append(["record format", f"{layout.format}{usual}"])
    rows.append(["call stacks", "yes" if layout.has_call_stack else "no"])
    rows.append(
        ["known from", f"the {'hwpmu module' if layout.source == 'module' else 'CPU model'}"]
    )
    return aligned(rows)


def lbr(args: Namespace) -> int:
    layout: LbrLayout | None = None

    def open_stream(context: Context, sampling: dict[str, Any]) -> Stream:
        nonlocal layout
        # The kernel records branches on CPUs whose registers are not known too.
        with suppress(Error):
            layout = context.lbr_stack()
        kinds = [kind.replace("-", "_") for kind in args.kind or ["any"]]
        return context.open_lbr(args.event, kinds=kinds, types=False, **sampling)

    if not args.recording and not has_target(args):
        with open_context(args) as context:
            layout = context.lbr_stack()
        show(to_json({"layout": layout}) if args.json else _layout_text(layout))
        return 0
    check_outputs(args)
    with sampled(args, open_stream, stacks=bool(args.output or args.names_table)) as samples:
        heading = f"{samples.heading}\nhardware: {_hardware(layout)}" if layout else samples.heading
        described = replace(samples, heading=heading, facts={**samples.facts, "layout": layout})
        Overview(args, described, SECTIONS).deliver(samples.title)
        return samples.status


VERB = Verb("lbr", "find mispredicted branches, and write profiles for compilers", _add_flags, lbr)
