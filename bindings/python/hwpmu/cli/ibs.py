"""`hwpmu ibs`."""

from argparse import Namespace
from typing import Any

from .._context import Context
from .._error import Error
from .._profile import Profile
from .._stream import Stream
from .arguments import Parser, Verb, check_target
from .failure import Failure, UsageError
from .overview import Overview, Section
from .result_flags import add_results, choose_table
from .results import check_outputs
from .root import open_context
from .sampled import add_source, check_source, has_target, sampled
from .values import whole_number

OP_SECTIONS = (
    Section("instructions", "Hottest instructions", "instructions"),
    Section("loads", "Loads that waited longest", "instructions", "latency", "latency_total"),
    Section("data", "Data that was waited for", "fields", "latency", "latency_total"),
    Section(
        "branches", "Mispredicted branches", "instructions", "mispredictions", "mispredictions"
    ),
)
FETCH_SECTIONS = (
    Section("functions", "Functions that took longest to fetch", "fetches"),
    Section(
        "misses", "Where fetches missed the cache", "instructions", "misses", "l1_misses l2_misses"
    ),
)


def _add_flags(parser: Parser) -> None:
    group = add_source(parser, "which of a recording's events; by default the first")
    group.add_argument(
        "--fetch", action="store_true", help="sample instruction fetches, and not micro-ops"
    )
    group.add_argument(
        "--count-ops", action="store_true", help="pick every Nth micro-op, and not every Nth cycle"
    )
    group.add_argument(
        "--l3-miss-only", action="store_true", help="keep only what missed L3; from Zen 4"
    )
    group.add_argument(
        "--min-latency",
        type=whole_number(128, 2048),
        metavar="CYCLES",
        help="keep only slower loads, from Zen 5; or fetches, from Zen 6",
    )
    add_results(parser)
    parser.set_defaults(settle=_settle)


def _settle(args: Namespace, _words: list[str]) -> None:
    check_source(args, "count_ops", "l3_miss_only", "min_latency")
    if args.event and not args.recording:
        raise UsageError("--event chooses among a recording's events", "For fetches, use --fetch.")
    if args.fetch and args.count_ops:
        raise UsageError("--count-ops is for micro-ops, so it does not go with --fetch")
    if args.fetch and args.recording:
        args.event = args.event or "ibs_fetch"
    if args.sort and not args.table:
        args.table = (FETCH_SECTIONS if args.fetch else OP_SECTIONS)[0].table
    choose_table(args)


def _has_fetches(profile: Profile) -> bool:
    try:
        return bool(profile.fetches(1))
    except Error as error:
        if error.reason != "empty":
            raise
        return False


def ibs(args: Namespace) -> int:
    def open_stream(context: Context, sampling: dict[str, Any]) -> Stream:
        sampling["fetch_latency" if args.fetch else "load_latency"] = args.min_latency
        sampling["data_maps"] = not args.fetch
        unit = "fetch" if args.fetch else "op"
        return context.open_ibs(
            unit, count_ops=args.count_ops, l3_miss_only=args.l3_miss_only, **sampling
        )

    if not args.recording and not has_target(args):
        with open_context(args) as context:
            (finding,) = context.doctor("ibs")
        if not finding.available:
            raise Failure(finding.message, finding.remedy, finding.reason or "unsupported")
        check_target(args)
    check_outputs(args)
    with sampled(args, open_stream, stacks=bool(args.output or args.names_table)) as samples:
        of_fetches = args.fetch or _has_fetches(samples.profile)
        Overview(args, samples, FETCH_SECTIONS if of_fetches else OP_SECTIONS).deliver(
            samples.title
        )
        return samples.status


VERB = Verb("ibs", "find the instructions that miss or mispredict, with AMD IBS", _add_flags, ibs)
