"""What a verb is, and the flags that verbs share. No flag may be abbreviated."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

from .failure import UsageError
from .output import show
from .values import duration, not_empty, process_ids

JSON_SUFFIX = ".json"
TARGET_USAGE = "%(prog)s [options] [-p PIDS | -a | -C CPUS | --cgroup PATH] [COMMAND...]"


class Once(argparse.Action):
    """Stores a value, and refuses a second, which would silently replace it."""

    def __call__(self, parser: Any, args: Any, value: Any, flag: str | None = None) -> None:
        if getattr(args, self.dest) is not None:
            raise argparse.ArgumentError(self, "it can be given only once")
        setattr(args, self.dest, value)


class Parser(argparse.ArgumentParser):
    """Raises `UsageError` and does not exit."""

    def __init__(self, **options: Any) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(allow_abbrev=False, formatter_class=formatter, **options)

    def error(self, message: str) -> NoReturn:
        raise UsageError(message, f"See '{self.prog} --help'.")

    def print_help(self, file: object = None) -> None:
        show(self.format_help())


@dataclass(frozen=True)
class Verb:
    name: str
    summary: str
    add_flags: Callable[[Parser], None]
    run: Callable[[argparse.Namespace], int]


def add_root(parser: Parser) -> None:
    parser.add_argument(
        "--root", type=not_empty, metavar="DIR", help="read sys/ and proc/ under this folder"
    )


def add_target(parser: Parser) -> None:
    parser.usage = TARGET_USAGE
    group = parser.add_argument_group("what to measure")
    group.add_argument(
        "command",
        nargs=argparse.REMAINDER,
        metavar="COMMAND",
        help="a command, with all that it starts; the words after it are its own. "
        "Beside another target, it only sets how long that is measured",
    )
    one = group.add_mutually_exclusive_group()
    one.add_argument(
        "-p",
        "--pid",
        action=Once,
        type=process_ids,
        metavar="PIDS",
        help="running processes, such as 12 or 12,34",
    )
    one.add_argument("-a", "--all", "--all-cpus", action="store_true", help="the whole machine")
    one.add_argument(
        "-C", "--cpus", "--cpu", action=Once, type=not_empty, help="some CPUs, such as 0-3,8"
    )
    one.add_argument("--cgroup", action=Once, type=not_empty, metavar="PATH", help="a cgroup")
    group.add_argument(
        "-d",
        "--duration",
        type=duration,
        metavar="TIME",
        help="stop after this long, such as 10 or 500ms; by default at Ctrl-C",
    )


def check_target(args: argparse.Namespace) -> None:
    """Moves a command that only sets the duration from `command` to `timer`."""
    running = args.pid or args.all or args.cpus or args.cgroup
    if not args.command and not running:
        raise UsageError(
            "there is nothing to measure", "Give a command, or one of -p, -a, -C and --cgroup."
        )
    if args.command and args.duration:
        raise UsageError(
            "a measurement lasts until its command exits, so it takes no --duration",
            "To end it early, put 'timeout SECONDS' before it.",
        )
    if args.command and not args.command[0]:
        raise UsageError("the command's name is empty")
    args.timer = args.command if running else []
    if running:
        args.command = []
