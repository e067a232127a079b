"""The context that --root chooses."""

import os
from argparse import Namespace
from collections.abc import Callable

from .._context import Context
from .failure import Failure


def open_context(args: Namespace, log: Callable[[str, str], object] | None = None) -> Context:
    if args.root and not os.path.isdir(args.root):
        remedy = "Give --root the folder that holds sys/ and proc/."
        raise Failure(f"there is no folder {args.root}", remedy, "not_found")
    return Context(args.root, log=log)
