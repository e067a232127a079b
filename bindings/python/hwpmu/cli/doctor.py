"""`hwpmu doctor`."""

import sys
import textwrap
from argparse import Namespace

from .._error import Error
from .._events import Finding, feature_bits
from .._presenting import printable
from .arguments import Parser, Verb, add_root
from .failure import FAILED, UsageError
from .output import show, terminal_columns, to_json
from .root import open_context
from .values import word

DOCTOR_INDENT = 14


def _add_flags(parser: Parser) -> None:
    parser.add_argument(
        "features",
        nargs="*",
        type=word,
        metavar="FEATURE",
        help="check only these, and exit with 1 unless all work",
    )
    add_root(parser)


def doctor(args: Namespace) -> int:
    try:
        feature_bits(args.features)
    except Error as error:
        raise UsageError(error.message, error.remedy) from None
    with open_context(args) as context:
        findings = context.doctor(args.features)
    show(to_json({"features": list(findings)}) if args.json else "\n".join(map(_verdict, findings)))
    is_wanting = args.features and not all(finding.available for finding in findings)
    return FAILED if is_wanting else 0


def _verdict(finding: Finding) -> str:
    lines = _wrapped(finding.message) + _wrapped(finding.remedy)
    head = f"{finding.feature:8} {'yes' if finding.available else 'no'}"
    return head.ljust(DOCTOR_INDENT) + ("\n" + " " * DOCTOR_INDENT).join(lines)


def _wrapped(text: str) -> list[str]:
    """Only a terminal gets broken lines, so that grep finds a whole sentence."""
    is_terminal = sys.stdout is not None and sys.stdout.isatty()
    width = terminal_columns() - DOCTOR_INDENT if is_terminal else len(text) * 8
    return textwrap.wrap(
        printable(text), max(width, 20), break_long_words=False, break_on_hyphens=False
    )


VERB = Verb("doctor", "say what works here, and what would mend the rest", _add_flags, doctor)
