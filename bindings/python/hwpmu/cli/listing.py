"""`hwpmu list`."""

import sys
import textwrap
from argparse import Namespace
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from .._counters import Metric
from .._events import Event, Pmu, feature_names
from .._presenting import aligned, printable
from .arguments import Parser, Verb, add_root
from .output import show, tell, terminal_columns, to_json
from .root import open_context


def _add_flags(parser: Parser) -> None:
    parser.add_argument(
        "words",
        nargs="*",
        metavar="WORD",
        help="only what has all these in its name or description",
    )
    parser.add_argument("--pmus", action="store_true", help="list PMUs only")
    add_root(parser)


def _folded(text: str) -> str:
    return text.lower().replace("-", "_")


def _has_all(words: Iterable[str], *texts: str | None) -> bool:
    """By the rules of the library's search of events."""
    return all(
        any(fnmatchcase(_folded(text), f"*{_folded(word)}*") for text in texts if text)
        for word in words
    )


def list_names(args: Namespace) -> int:
    words = " ".join(args.words).split()
    notes: list[str] = []
    with open_context(args, log=lambda _, note: notes.append(note)) as context:
        all_pmus = context.pmus()
        events = [] if args.pmus else list(context.find_events(" ".join(words)))
        all_metrics = [] if args.pmus else list(context.metrics())
    metrics = [m for m in all_metrics if _has_all(words, m.name, m.description, "metric")]
    pmus = [pmu for pmu in all_pmus if _has_all(words, pmu.name, pmu.feature)]
    simulated = {pmu.name for pmu in all_pmus if pmu.simulated}
    # What has the words only in its description is less likely to be what was meant.
    events.sort(key=lambda event: not _has_all(words, event.name))
    if not pmus and len(words) == 1 and (feature := words[0].lower()) in feature_names():
        notes.append(f"'hwpmu doctor {feature}' tells whether this machine has that feature")

    if args.json:
        rows = [{**vars(event), "simulated": event.pmu in simulated} for event in events]
        others = {} if args.pmus else {"events": rows, "metrics": metrics, "notes": notes}
        show(to_json({**others, "pmus": pmus}))
        return 0
    tables = [_metric_table(metrics)] if metrics else []
    tables += _event_tables(events, simulated)
    tables += [_pmu_table(pmus)] if pmus else []
    show("\n\n".join(table.rstrip("\n") for table in tables))
    if not tables:
        tell(f"hwpmu: no {'pmus' if args.pmus else 'events'} match '{printable(' '.join(words))}'")
    for note in notes:
        tell(f"hwpmu: note: {printable(note)}")
    return 0


def _metric_table(metrics: list[Metric]) -> str:
    def row(metric: Metric) -> list[str]:
        lack = "" if metric.available else " This machine does not show its events."
        prose = f"{metric.description.rstrip('.')}.{lack} Events: {', '.join(metric.events)}"
        return [metric.name, metric.unit or "-", prose[0].upper() + prose[1:]]

    return _with_prose([["metric", "unit", "description"], *map(row, metrics)])


def _event_tables(events: list[Event], simulated: set[str]) -> Iterable[str]:
    def pmu_of(event: Event) -> str:
        return f"{event.pmu} (simulated)" if event.pmu in simulated else event.pmu or "-"

    described = [[e.name, pmu_of(e), e.description] for e in events if e.description]
    tracepoints = [[e.name] for e in events if e.pmu == "tracepoint"]
    defined = [
        [e.name, pmu_of(e), e.unit or "-", e.terms or "-"]
        for e in events
        if not e.description and e.pmu != "tracepoint"
    ]
    if described:
        yield _with_prose([["event", "PMU", "description"], *described])
    if defined:
        yield aligned([["event", "PMU", "unit", "terms"], *defined])
    if tracepoints:
        yield aligned([["tracepoint"], *tracepoints])


def _with_prose(rows: Sequence[Sequence[str]]) -> str:
    """Rows of a name, a detail and prose, which a narrow terminal gets below the other two."""
    heads = aligned([[name, detail, "|"] for name, detail, _ in rows]).splitlines()
    prose = [printable(" ".join(row[2].split())) for row in rows]
    lines = [head.removesuffix("|") + text for head, text in zip(heads, prose, strict=True)]
    width = terminal_columns()
    if not (sys.stdout and sys.stdout.isatty()) or max(map(len, lines)) <= width:
        return "\n".join(lines)
    below = textwrap.TextWrapper(max(width, 20), "    ", "    ", break_on_hyphens=False)
    lines = [f"{rows[0][0]} [{rows[0][1]}]"]
    for (name, detail, _), text in zip(rows[1:], prose[1:], strict=True):
        lines += [printable(name if detail == "-" else f"{name} [{detail}]"), below.fill(text)]
    return "\n".join(lines)


def _pmu_table(pmus: list[Pmu]) -> str:
    def row(pmu: Pmu) -> list[str]:
        name = f"{pmu.name} (simulated)" if pmu.simulated else pmu.name
        scope = "the machine" if pmu.shared else "any target"
        return [name, str(pmu.type), pmu.cpus or "any", scope, " ".join(pmu.fields) or "-"]

    return aligned([["PMU", "type", "CPUs", "counts for", "terms"], *map(row, pmus)], right={1})


VERB = Verb("list", "find events, metrics, tracepoints and PMUs", _add_flags, list_names)
