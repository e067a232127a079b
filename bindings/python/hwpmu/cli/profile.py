"""`hwpmu profile`."""

import os
import shutil
from argparse import Namespace
from contextlib import ExitStack, closing, suppress
from typing import Any

from .._open import open_lbr, open_memory
from .._profile import Profile
from .._profile import profile as open_profile
from .results import Results, check_outputs
from .run import running


def profile(args: Namespace) -> int:
    check_outputs(args)
    with running(args, divert=args.json) as run, ExitStack() as stack:
        samples = stack.enter_context(closing(_open(args, run.target, stack)))
        run.wait()
        samples.stop()
        Results(args, samples, run.heading, run.facts()).deliver(run.description)
        return run.status


def _seems_python(args: Namespace) -> bool:
    """Any script counts, since version managers start Python through one."""
    if any("python" in word or word.endswith(".py") for word in args.command):
        return True
    with suppress(OSError):
        if args.pid:
            return "python" in os.readlink(f"/proc/{args.pid}/exe")
        program = shutil.which(args.command[0]) if args.command else None
        if program and os.path.isfile(program):
            with open(program, "rb") as file:
                return file.read(2) == b"#!"
    return False


def _open(args: Namespace, target: dict[str, Any], stack: ExitStack) -> Profile:
    sampling = {"period": args.period, "frequency": args.frequency, "user_only": args.user_only}
    naming = {
        "unwind": args.unwind,
        "search_path": args.search_path,
        "python": False if args.native else _seems_python(args) or None,
        "wall": args.wall,
        "parked": args.parked,
    }
    if args.source is None:
        return open_profile(
            args.event, frame_pointers=args.frame_pointers, **naming, **sampling, **target
        )
    open_stream = open_lbr if args.source == "branches" else open_memory
    stacks: dict[str, Any] = {"fields": "callchain"} if args.frame_pointers else {"stacks": True}
    stream = stack.enter_context(open_stream(**stacks, **sampling, **target))
    return open_profile(stream=stream, **naming)
