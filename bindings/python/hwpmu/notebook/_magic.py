"""The `%%hwpmu` cell magic."""

from __future__ import annotations

import argparse
import ast
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, NoReturn

from IPython.core.error import UsageError
from IPython.display import display

from .._counter_notes import causes, open_counters
from .._counters import Counters
from .._error import Error
from .._profile import Profile, profile
from .._ranking import Ranking
from .._reading import topdown
from ._markup import Html, block, join, notes
from ._rankings import PROFILE_ROWS, profile_html, ranking_html
from ._values import values_html

PROFILE_ONLY = (
    *("frequency", "period", "limit", "native", "memory", "objects", "wall", "parked"),
    *("unwind", "frame-pointers", "no-children"),
)


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}\nSee %%hwpmu?")


def build_parser() -> Parser:
    parser = Parser(
        prog="%%hwpmu",
        description="Counts the events of a cell, or profiles it, over the whole process.",
        add_help=False,
        allow_abbrev=False,
    )
    parser.add_argument("verb", nargs="?", choices=("stat", "profile"), default="stat")
    parser.add_argument(
        "-e", "--event", action="append", help="events in perf's syntax, and metrics"
    )
    parser.add_argument("--topdown", action="store_true", help="say what bounds the cell's work")
    parser.add_argument("--into", metavar="NAME", help="keep the result in this variable")
    group = parser.add_argument_group("profile only")
    group.add_argument("-F", "--frequency", type=int, metavar="HZ", help="samples a second")
    group.add_argument("-c", "--period", type=int, metavar="N", help="events between samples")
    group.add_argument("-n", "--limit", type=int, metavar="ROWS", help="the most rows to show")
    group.add_argument("--unwind", action="store_true", help="fail if stacks can't be unwound")
    group.add_argument("--frame-pointers", action="store_true", help="follow those alone")
    group.add_argument("--no-children", action="store_true", help="leave worker processes out")
    group.add_argument("--native", action="store_true", help="don't name Python functions")
    group.add_argument("--wall", action="store_true", help="profile elapsed time, with waits")
    group.add_argument("--parked", action="store_true", help="with that, show idle threads too")
    group.add_argument("--memory", action="store_true", help="rank data, and contended lines")
    group.add_argument("--objects", metavar="NAMES", help="rank these arrays, split by commas")
    return parser


def parse(line: str) -> argparse.Namespace:
    try:
        args = build_parser().parse_args(shlex.split(line, comments=True))
    except ValueError as error:
        raise UsageError(f"can't read the options: {error}") from None
    if args.into is not None and not args.into.isidentifier():
        raise UsageError(f"--into takes a variable's name, not {args.into!r}")
    if args.topdown and args.verb != "stat":
        raise UsageError("--topdown is for counting: write %%hwpmu stat")
    for name in PROFILE_ONLY:
        value = getattr(args, name.replace("-", "_"))
        if args.verb == "stat" and value is not None and value is not False:
            raise UsageError(f"--{name} is for a profile: write %%hwpmu profile")
        if type(value) is int and value < 1:
            raise UsageError(f"--{name} is 1 at least, not {value}")
    return args


@dataclass
class Shown:
    """A result for front ends with HTML, and for terminals."""

    text: str
    html: Html

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return str(self.html)


@contextmanager
def without_traceback() -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise UsageError(str(error)) from None


def compile_cell(shell: Any, cell: str) -> Callable[[], object]:
    """A function that runs the cell, and gives the value of its last line as IPython would."""
    source = shell.transform_cell(cell)
    name = shell.compile.cache(source, shell.execution_count)
    tree = shell.transform_ast(shell.compile.ast_parse(source, name))
    is_quiet = source.rstrip().endswith(";")
    has_value = tree.body and isinstance(tree.body[-1], ast.Expr) and not is_quiet
    last = shell.compile(ast.Expression(tree.body.pop().value), name, "eval") if has_value else None
    body = shell.compile(tree, name, "exec")

    def run() -> object:
        exec(body, shell.user_global_ns, shell.user_ns)
        return last and eval(last, shell.user_global_ns, shell.user_ns)

    return run


def arrays_named(names: str, variables: dict[str, object]) -> dict[str, object]:
    wanted = [name.strip() for name in names.split(",")]
    for name in wanted:
        if name not in variables:
            raise UsageError(f"there is no variable {name!r}; make it in an earlier cell")
    return {name: variables[name] for name in wanted}


def open_profile(args: argparse.Namespace, shell: Any) -> Profile:
    try:
        return profile(
            args.event and ",".join(args.event),
            period=args.period,
            frequency=args.frequency,
            unwind=args.unwind,
            frame_pointers=args.frame_pointers,
            children=not args.no_children,
            objects=args.objects and arrays_named(args.objects, shell.user_ns),
            memory=args.memory,
            python=not args.native,
            wall=args.wall,
            parked=args.parked,
        )
    except TypeError as error:
        raise UsageError(f"--objects: {error}") from None


def contended_lines(result: Profile, rows: int) -> list[Ranking[Any]]:
    """The table of cache lines, if the samples can give one and it has rows."""
    with suppress(Error):
        if lines := result.cache_lines(rows):
            return [lines]
    return []


def shown(result: Counters | Profile, args: argparse.Namespace, remarks: list[str]) -> Shown:
    rows = args.limit or PROFILE_ROWS
    if isinstance(result, Counters):
        totals = result.totals()
        text = "\n".join(f"{name}: {value}" for name, value in totals.items())
        content = join([values_html(totals), notes(causes(totals.items(), result.refusals))])
        if args.topdown:
            remarks = [topdown(result.read()), *remarks]
    elif args.objects and result.summary().data_samples:
        ranking = result.objects(rows)
        text, content = repr(ranking), join([ranking_html(ranking), notes(result.notes)])
    elif args.memory and result.summary().data_samples:
        rankings = [result.accesses(rows), *contended_lines(result, rows)]
        text = "\n\n".join(map(repr, rankings))
        content = join([*map(ranking_html, rankings), notes(result.notes)])
    else:
        text, content = repr(result.top(rows)), profile_html(result, rows)
    text += "".join(f"\nnote: {remark}" for remark in remarks)
    return Shown(text, block(content, notes(remarks)))


def measure_cell(shell: Any, line: str, cell: str) -> object:
    args = parse(line)
    run = compile_cell(shell, cell)
    result: Counters | Profile
    with without_traceback():
        if args.verb == "stat":
            result, remarks = open_counters(args.event, topdown=args.topdown)
        else:
            result, remarks = open_profile(args, shell), []
    try:
        with result:
            return run()
    finally:
        # Also after an exception or an interrupt, which then goes on to IPython.
        if args.into:
            shell.user_ns[args.into] = result
        with without_traceback():
            display(shown(result, args, remarks))  # type: ignore[no-untyped-call, unused-ignore]
        if not args.into:
            result.close()


def register(shell: Any) -> None:
    def hwpmu(line: str, cell: str) -> object:
        return measure_cell(shell, line, cell)

    hwpmu.__doc__ = build_parser().format_help()
    shell.register_magic_function(hwpmu, "cell")
