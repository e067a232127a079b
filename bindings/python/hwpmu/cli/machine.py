"""`hwpmu doctor` and `hwpmu list`."""

import os
import sys
import textwrap
from argparse import Namespace

from .._context import Context
from .._error import Error
from .._events import Event, Finding, Pmu, feature_bits
from .._presenting import aligned, printable
from .failure import FAILED, Failure, UsageError
from .output import show, tell, terminal_columns, to_json

DOCTOR_INDENT = 14


def _context(args: Namespace) -> Context:
    if args.root and not os.path.isdir(args.root):
        remedy = "Give --root the folder that holds sys/ and proc/."
        raise Failure(f"there is no folder {args.root}", remedy, "not_found")
    return Context(args.root)


def doctor(args: Namespace) -> int:
    try:
        feature_bits(args.features)
    except Error as error:
        raise UsageError(error.message, error.remedy) from None
    with _context(args) as context:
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


def list_names(args: Namespace) -> int:
    text = args.text.strip().lower()
    with _context(args) as context:
        pmus = context.pmus()
        events = [] if args.pmus else context.events()
    if args.pmus:
        found = [pmu for pmu in pmus if text in pmu.name.lower()]
        kind, table = "pmus", _pmu_table(found)
        document: dict[str, object] = {kind: found}
    else:
        simulated = {pmu.name for pmu in pmus if pmu.simulated}
        chosen = [e for e in events if text in e.name.lower() or text in e.pmu.lower()]
        kind, table = "events", _event_table(chosen, simulated)
        document = {kind: [{**vars(e), "simulated": e.pmu in simulated} for e in chosen]}
    if args.json:
        show(to_json(document))
    elif document[kind]:
        show(table)
    else:
        tell(f"hwpmu: no {kind} match '{printable(args.text)}'")
    return 0


def _event_table(events: list[Event], simulated: set[str]) -> str:
    def row(event: Event) -> list[str]:
        pmu = f"{event.pmu} (simulated)" if event.pmu in simulated else event.pmu
        return [event.name, pmu or "-", event.unit or "-", event.terms or "-"]

    return aligned([["event", "PMU", "unit", "terms"], *map(row, events)])


def _pmu_table(pmus: list[Pmu]) -> str:
    def row(pmu: Pmu) -> list[str]:
        name = f"{pmu.name} (simulated)" if pmu.simulated else pmu.name
        scope = "the machine" if pmu.shared else "any target"
        return [name, str(pmu.type), pmu.cpus or "any", scope, " ".join(pmu.fields) or "-"]

    return aligned([["PMU", "type", "CPUs", "counts for", "terms"], *map(row, pmus)], right={1})
