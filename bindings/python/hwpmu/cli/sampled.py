"""The samples of a verb that either reads a recording or profiles a target."""

from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import Any

from .._context import Context
from .._presenting import printable
from .._profile import Profile
from .._stream import Stream
from .arguments import Once, Parser, add_root, add_target, check_target
from .failure import UsageError
from .report import read_recording
from .root import open_context
from .run import running
from .values import not_empty, whole_number

# Opens a stream in a context, with these keywords for its rate and target.
Opener = Callable[[Context, dict[str, Any]], Stream]

LIVE_FLAGS = ("duration", "frequency", "period", "user_only", "root")


@dataclass(frozen=True)
class Sampled:
    profile: Profile
    title: str
    heading: str
    facts: Mapping[str, object]
    status: int = 0


def add_source(parser: Parser, event_help: str) -> Any:
    """Gives the group of flags on how to sample, for the verb's own."""
    add_target(parser)
    recording = parser.add_argument_group("or what to read")
    recording.add_argument(
        "-i",
        "--input",
        dest="recording",
        action=Once,
        type=not_empty,
        metavar="RECORDING",
        help="a perf.data file, or - for the standard input",
    )
    recording.add_argument(
        "--kallsyms",
        action=Once,
        type=not_empty,
        metavar="FILE",
        help="a copy of the recorded machine's /proc/kallsyms",
    )
    group = parser.add_argument_group("how to sample")
    group.add_argument("-e", "--event", action=Once, type=not_empty, help=event_help)
    count = whole_number(1, 2**63 - 1)
    rate = group.add_mutually_exclusive_group()
    rate.add_argument("-F", "--frequency", type=count, metavar="HZ", help="samples a second")
    rate.add_argument("-c", "--period", type=count, metavar="N", help="events between samples")
    group.add_argument("--user-only", action="store_true", help="leave the kernel out")
    add_root(parser)
    return group


def has_target(args: Namespace) -> bool:
    return bool(args.command or args.pid or args.all or args.cpus or args.cgroup)


def check_source(args: Namespace, *live_flags: str) -> None:
    """`live_flags` are the verb's own, of those that a recording has settled already."""
    if args.command[:1] == ["--"]:
        del args.command[0]
    if has_target(args) and args.recording:
        raise UsageError("there is both a recording and something to measure", "Give only one.")
    if has_target(args):
        check_target(args)
    for name in (*LIVE_FLAGS, *live_flags) if args.recording else ():
        if vars(args)[name]:
            raise UsageError(
                f"--{name.replace('_', '-')} is of no use for the recording {args.recording}",
                "Leave it out, or give a command or another target to measure.",
            )


@contextmanager
def sampled(args: Namespace, opener: Opener | None, *, stacks: bool = False) -> Iterator[Sampled]:
    """Without an `opener`, a target is sampled by `args.event` or else the best source here."""
    with ExitStack() as stack:
        if args.recording:
            name = "the standard input" if args.recording == "-" else args.recording
            recorded = stack.enter_context(closing(read_recording(args)))
            yield Sampled(recorded, name, printable(name), {"recording": args.recording})
            return
        context = stack.enter_context(open_context(args))
        run = stack.enter_context(running(args, divert=args.json))
        sampling = {"period": args.period, "frequency": args.frequency, **run.target}
        sampling["user_only"] = args.user_only
        if opener:
            stream = stack.enter_context(opener(context, {"stacks": stacks, **sampling}))
            sampling = {"stream": stream}
        else:
            sampling["event"] = args.event
        profile = context.profile(search_path=args.search_path, flat=not stacks, **sampling)
        stack.enter_context(closing(profile))
        run.wait()
        profile.stop()
        yield Sampled(profile, run.description, run.heading, run.facts(), run.status)
