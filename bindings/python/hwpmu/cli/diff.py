"""`hwpmu diff`."""

import contextlib
from argparse import Namespace
from collections.abc import Mapping

from .._diff import Changes, Diff
from .._kinds import FORMATS
from .._presenting import printable
from .._profile import Profile
from .arguments import JSON_SUFFIX, Once, Parser, Verb
from .failure import UsageError
from .output import check_writable, saving, to_json
from .progress import showing_progress
from .report import read_recording
from .result_flags import TABLES, add_results, prefer_data
from .results import Results, check_is_no_input
from .values import not_empty

EXPORTS = {
    "svg": "a flame graph: red for more, blue for less, grey for noise",
    "folded": "a line for each stack, with its amounts before and after",
    "text": "the table as text",
}
SUFFIXES = (*(suffix for name in EXPORTS for suffix in FORMATS[name].suffixes), JSON_SUFFIX)


def _add_flags(parser: Parser) -> None:
    parser.add_argument("before", type=not_empty, metavar="BEFORE", help="the earlier recording")
    parser.add_argument("after", type=not_empty, metavar="AFTER", help="the later recording")
    parser.add_argument(
        "-e",
        "--event",
        action=Once,
        type=not_empty,
        help="which of their events; by default the first",
    )
    parser.add_argument(
        "--kallsyms",
        action=Once,
        type=not_empty,
        metavar="FILE",
        help="a copy of the recorded machine's /proc/kallsyms",
    )
    add_results(parser, EXPORTS, labelled=True)


class _Comparison(Results):
    def __init__(self, args: Namespace, diff: Diff, heading: str) -> None:
        super().__init__(args, diff.after, heading, {})
        self._diff = diff

    def _changes(self, default_limit: int | None) -> Changes:
        with showing_progress("Looking up names"):
            return self._diff._rank(TABLES[self._args.table], *self._choice(default_limit), None)

    def _text(self, default_limit: int | None) -> str:
        return f"{self._heading}\n{self._changes(default_limit)!r}\n"

    def _json(self) -> str:
        args, rows = self._args, self._changes(None)
        sides: Mapping[str, object] = {
            "before": {"recording": args.before, "summary": rows.before},
            "after": {"recording": args.after, "summary": rows.after},
        }
        about = {"table": args.table, "notes": rows.notes, "total": rows.total}
        return to_json({**sides, **about, "rows": rows})

    def _export(self, path: str, title: str) -> None:
        with showing_progress(f"Writing {printable(path)}"), saving(path):
            self._diff.save(path, weight=self._args.weight, title=title)


def _check(args: Namespace) -> None:
    if args.before == args.after == "-":
        raise UsageError("only one recording can come from the standard input")
    for path in args.output:
        if not path.lower().endswith(SUFFIXES):
            remedy = f"End it in one of: {' '.join(SUFFIXES)}"
            raise UsageError(f"the name '{path}' tells no format of a comparison", remedy)
        check_writable(path)
        check_is_no_input(path, args.before, args.after)


def _read(args: Namespace, recording: str) -> "contextlib.closing[Profile]":
    return contextlib.closing(read_recording(Namespace(**vars(args), recording=recording)))


def diff(args: Namespace) -> int:
    _check(args)
    title = f"{args.before} compared with {args.after}"
    with _read(args, args.before) as before, _read(args, args.after) as after:
        if before.summary().memory and after.summary().memory:
            prefer_data(args)
        _Comparison(args, Diff(before, after), printable(title)).deliver(title)
    return 0


VERB = Verb("diff", "show what changed between two recordings", _add_flags, diff)
