"""`hwpmu cqm`."""

import contextlib
import os
import signal
import time
from argparse import Namespace
from collections.abc import Iterator
from typing import NoReturn

from .._context import Context
from .arguments import Once, Parser, Verb
from .failure import UsageError
from .values import not_empty, process_ids, whole_number
from .watch import Result, add_watch_flags, is_json, watching


def _add_flags(parser: Parser) -> None:
    parser.add_argument(
        "cgroups",
        nargs="*",
        type=not_empty,
        metavar="CGROUP",
        help="cgroups, or groups in /sys/fs/resctrl; by default every container, and every "
        "other cgroup that has threads",
    )
    parser.add_argument(
        "-p",
        "--pid",
        action=Once,
        type=process_ids,
        metavar="PIDS",
        help="processes, such as 12,34",
    )
    parser.add_argument(
        "--domain",
        action=Once,
        type=whole_number(0, 2**31 - 1),
        metavar="ID",
        help="rank by this one cache, such as the one that the victim uses",
    )
    parser.add_argument(
        "--max-ids",
        type=whole_number(1, 2**31 - 1),
        metavar="N",
        help="use at most so many monitoring ids; by default 3/4 of those that are free",
    )
    add_watch_flags(parser)


def cqm(args: Namespace) -> int:
    if args.domain is not None and (is_json(args) or args.prometheus):
        raise UsageError("--domain is for the table", "JSON and Prometheus text have every domain.")
    with (
        watching(args) as watch,
        _cleaner(args.root),
        watch.context.cqm_survey(*args.cgroups, pid=args.pid, max_ids=args.max_ids) as survey,
    ):

        def text() -> str:
            return survey.text(args.domain)

        def facts() -> dict[str, object]:
            return {"tenants": list(survey.tenants())}

        return watch.run(lambda: Result([survey.read()], text, facts))


@contextlib.contextmanager
def _cleaner(root: str | None) -> Iterator[None]:
    """Groups outlive their process, so another process removes them if this one is killed."""
    parent = os.getpid()
    ended, alive = os.pipe()
    pid = os.fork()
    if pid == 0:
        os.close(alive)
        _clean_after(parent, ended, root)
    os.close(ended)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
        os.close(alive)


def _clean_after(parent: int, ended: int, root: str | None) -> NoReturn:
    try:
        os.setsid()
        os.read(ended, 1)
        # The pipe may close before the lock that shows the groups' owner to be alive.
        while os.getppid() == parent:
            time.sleep(0.01)
        # Opening a monitor removes the groups of dead owners.
        Context(root).cqm_monitor().close()
    finally:
        os._exit(0)


VERB = Verb("cqm", "show who fills the cache and uses memory bandwidth", _add_flags, cqm)
