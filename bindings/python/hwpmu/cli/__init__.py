"""The `hwpmu` command. Its flags and its JSON are stable; these modules are private."""

import contextlib
import io
import os
import signal
import sys
from argparse import Namespace
from collections.abc import Sequence

from .._error import Error
from .._wording import vocabulary
from .failure import FAILED, FAILED_AROUND_COMMAND, IN_COMMAND, KILLED_BY_SIGNAL, Failure
from .output import complain, show, to_json
from .parser import build_parser, parse

__all__ = ["main"]


def main(words: Sequence[str] | None = None) -> int:
    """Runs the command line, and returns the exit status. It takes over the process's signals."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    before = vocabulary.set(IN_COMMAND)
    try:
        status = _run(list(sys.argv[1:] if words is None else words))
    except KeyboardInterrupt:
        status = KILLED_BY_SIGNAL + signal.SIGINT
    finally:
        vocabulary.reset(before)
    if status == KILLED_BY_SIGNAL + signal.SIGINT:
        # A shell ends a loop only if the signal killed the command, whatever its status.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.kill(os.getpid(), signal.SIGINT)
    return status


def _run(words: list[str]) -> int:
    args = Namespace(json="--json" in words)
    try:
        parser = build_parser(words)
        args = parse(parser, words)
        if args.verb:
            return int(args.run(args))
        show(parser.format_help())
        return 0
    except Exception as error:
        failure = _failure_of(error)
    complain(failure)
    if args.json and not failure.is_after_result:
        facts = {"reason": failure.reason, "message": failure.message, "remedy": failure.remedy}
        with contextlib.suppress(Failure):
            show(to_json({"error": facts}))
    has_command = vars(args).get("command") or vars(args).get("timer")
    return failure.status or (FAILED_AROUND_COMMAND if has_command else FAILED)


def _failure_of(error: Exception) -> Failure:
    if isinstance(error, Failure):
        return error
    if isinstance(error, Error):
        return Failure(error.message, error.remedy, error.reason)
    if isinstance(error, MemoryError):
        return Failure("out of memory", reason="no_memory")
    if isinstance(error, OSError):
        return Failure(str(error), reason="system")
    if sys.flags.dev_mode:
        raise error
    remedy = "This is a bug in hwpmu. Please report it, with the output under PYTHONDEVMODE=1."
    return Failure(f"{type(error).__name__}: {error}", remedy, "system")
