"""`hwpmu profile`."""

import errno
import os
import re
import shutil
from argparse import ArgumentTypeError, Namespace
from contextlib import ExitStack, closing, suppress
from typing import Any

from .. import _native as c
from .._error import Error
from .._open import open_lbr, open_memory
from .._profile import Profile
from .._profile import profile as open_profile
from .arguments import Once, Parser, Verb, add_target
from .failure import Failure
from .result_flags import TABLES, add_results, ranks_data_of_event
from .results import Results, check_outputs
from .run import pids_of, running
from .values import not_empty, whole_number, word

WITHOUT_HARDWARE = "or rank data by page faults, not misses: -e page-faults -c 1 --table fields"


def _call_graph(text: str) -> dict[str, Any]:
    """The options of a profile that a mode of perf's stands for."""
    if word(text) == "fp":
        return {"frame_pointers": True}
    if not (match := re.fullmatch(r"dwarf(?:\s*,(.*))?", word(text))):
        raise ArgumentTypeError(f"'{text}' is none of fp, dwarf and dwarf,BYTES")
    return {"unwind": True, "stack_bytes": match[1] and whole_number(8, 65528)(match[1])}


def add_sampling(parser: Parser) -> None:
    """The flags that `start_profile` reads, but for --search-path."""
    add_target(parser)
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
    stacks.add_argument(
        "--call-graph",
        type=_call_graph,
        metavar="MODE",
        help="as in perf: fp is --frame-pointers, and dwarf or dwarf,BYTES is --unwind",
    )
    group.add_argument("-g", action="store_true", help="find callers, as is the default")
    parser.add_argument(
        "--native", action="store_true", help="show Python's insides, and not its functions"
    )
    parser.add_argument(
        "--wall", action="store_true", help="profile elapsed time: also where threads wait"
    )
    parser.add_argument(
        "--parked", action="store_true", help="with --wall, also show threads that are idle"
    )


def _add_flags(parser: Parser) -> None:
    add_sampling(parser)
    add_results(parser)


def profile(args: Namespace) -> int:
    check_outputs(args)
    with running(args, divert=args.json) as run, ExitStack() as stack:
        samples = stack.enter_context(closing(start_profile(args, run.target, stack)))
        run.wait()
        samples.stop()
        Results(args, samples, run.heading, run.facts()).deliver(run.description)
        return run.status


def _seems_python(args: Namespace) -> bool:
    """Any script counts, since version managers start Python through one."""
    if any("python" in word or word.endswith(".py") for word in args.command):
        return True
    for pid in pids_of(args):
        with suppress(OSError):
            if "python" in os.readlink(f"/proc/{pid}/exe"):
                return True
    with suppress(OSError):
        program = shutil.which(args.command[0]) if args.command else None
        if program and os.path.isfile(program):
            with open(program, "rb") as file:
                return file.read(2) == b"#!"
    return False


def start_profile(
    args: Namespace, target: dict[str, Any], stack: ExitStack, record: str | None = None
) -> Profile:
    chosen = {"unwind": args.unwind, "frame_pointers": args.frame_pointers}
    chosen |= args.call_graph or {}
    sampling = {"period": args.period, "frequency": args.frequency, "user_only": args.user_only}
    sampling["stack_bytes"] = chosen.get("stack_bytes") or None
    naming = {
        "unwind": chosen["unwind"],
        "search_path": args.search_path,
        "python": False if args.native else _seems_python(args) or None,
        "wall": args.wall,
        "parked": args.parked,
        "record": record,
    }
    if args.source is None:
        naming["memory"] = ranks_data_of_event(args)
        return open_profile(
            args.event, frame_pointers=chosen["frame_pointers"], **naming, **sampling, **target
        )
    open_stream = open_lbr if args.source == "branches" else open_memory
    stacks: dict[str, Any] = (
        {"fields": "callchain"} if chosen["frame_pointers"] else {"stacks": True}
    )
    try:
        stream = stack.enter_context(open_stream(**stacks, **sampling, **target))
    except Error as error:
        if error.errno != errno.ENODEV or TABLES[args.table].row_type != c.HWPMU_ROWS_DATA:
            raise
        raise Failure(error.message, f"{error.remedy}; {WITHOUT_HARDWARE}", error.reason) from None
    return open_profile(stream=stream, **naming)


VERB = Verb("profile", "find where time or events go", _add_flags, profile)
