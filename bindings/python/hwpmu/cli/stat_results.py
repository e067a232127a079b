"""The result of `hwpmu stat` for one run or for the mean of several, in each format."""

import statistics
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass

from .._counter_notes import causes
from .._error import Error
from .._presenting import aligned, printable
from .._reading import Reading, Row, prometheus, topdown
from .arguments import JSON_SUFFIX
from .output import tell, to_json
from .run import Run
from .stat_lines import Line, cells_of, csv_line, fields_of, mean_line, standard_error


@dataclass(frozen=True)
class Count:
    """One run. `notes` are about what could not be opened."""

    run: Run
    reading: Reading
    refusals: dict[str, Error]
    notes: list[str]

    @property
    def totals(self) -> list[Row]:
        return [row for row in self.reading if not row.part]

    def all_notes(self) -> list[str]:
        values = ((row.name, row.value) for row in self.totals)
        return [*self.notes, *causes(values, self.refusals)]

    def refused(self) -> dict[str, object]:
        return {
            name: {"reason": why.reason, "message": why.message, "remedy": why.remedy}
            for name, why in self.refusals.items()
        }


def format_of(args: Namespace) -> str:
    if args.prometheus:
        return "prometheus"
    if args.field_separator:
        return "csv"
    return "json" if args.json or (args.output or "").lower().endswith(JSON_SUFFIX) else "table"


def note_lines(notes: Sequence[str]) -> str:
    return "".join(f"note: {printable(note)}\n" for note in notes)


def _notes(counts: Sequence[Count]) -> list[str]:
    notes = list(dict.fromkeys(note for count in counts for note in count.all_notes()))
    usage = counts[0].run.usage
    if usage and not counts[1:] and any(row.value.status == "partial" for row in counts[0].totals):
        notes.append(
            f"the scheduler's accounts give the command {usage.ru_utime:.3f} s in user space "
            f"and {usage.ru_stime:.3f} s in the kernel"
        )
    return notes


def render(args: Namespace, counts: Sequence[Count]) -> str:
    form, notes, first = format_of(args), _notes(counts), counts[0]
    if form == "prometheus":
        tell(note_lines(notes))
        return prometheus(first.reading)
    seconds = statistics.mean(count.run.seconds for count in counts)
    columns = list(zip(*(count.totals for count in counts), strict=True))
    lines = [mean_line(rows, seconds) for rows in columns]
    if form == "csv":
        rows = (
            fields_of(x, first.refusals.get(x.name), with_spread=bool(args.repeat)) for x in lines
        )
        return "".join(csv_line(fields, args.field_separator) for fields in rows)
    verdict = topdown(*(count.reading for count in counts)) if args.topdown else None
    if form == "json":
        shared = {
            "notes": notes,
            "refused": first.refused(),
            **({"topdown": verdict} if verdict else {}),
        }
        if args.repeat:
            return to_json({**_facts_of_all(counts), **shared, **_runs(counts, lines, columns)})
        return to_json({**first.run.facts(), **shared, "rows": first.reading.rows})
    heading = _heading(counts) if args.repeat else first.run.heading
    parts = [
        f"{heading}\n",
        _table(lines, bool(args.repeat)),
        verdict and f"{verdict}\n",
        note_lines(notes),
    ]
    return "\n".join(part for part in parts if part)


def _table(lines: Sequence[Line], is_mean: bool) -> str:
    has_rates = not all(line.gauge for line in lines)
    headings = ["event", "count"] if has_rates else ["metric", "value"]
    rows = [[*headings, "", "rate", "", "status"], *map(cells_of, lines)]
    if not has_rates:
        rows = [[*row[:3], row[-1]] for row in rows]
    if is_mean:
        percents = (line.spread_in_percent for line in lines)
        spreads = ["spread", *("-" if each is None else f"+-{each:.2f}%" for each in percents)]
        rows = [[*row[:3], spread, *row[3:]] for row, spread in zip(rows, spreads, strict=True)]
        rows[0][1] = "mean"
    numbers = ("count", "value", "mean", "spread", "rate")
    return aligned(rows, right={at for at, heading in enumerate(rows[0]) if heading in numbers})


def _heading(counts: Sequence[Count]) -> str:
    times = [count.run.seconds for count in counts]
    error = standard_error(times)
    facts = [
        f"{statistics.mean(times):.4f} s" + ("" if error is None else f" +-{error:.4f}"),
        f"the mean of {len(counts)} runs" if counts[1:] else "1 run",
    ]
    if failed := [count.run.status for count in counts if count.run.status]:
        facts.append(f"{len(failed)} failed, the first with exit status {failed[0]}")
    if counts[-1].run.interrupted:
        facts.append("interrupted")
    return f"{printable(counts[0].run.description)}: {', '.join(facts)}"


def _facts_of_all(counts: Sequence[Count]) -> dict[str, object]:
    failed = next((count for count in counts if count.run.status), counts[0])
    times = [count.run.seconds for count in counts]
    return {
        **failed.run.facts(),
        "interrupted": counts[-1].run.interrupted,
        "seconds": statistics.mean(times),
        "seconds_standard_error": standard_error(times),
    }


def _runs(
    counts: Sequence[Count], lines: Sequence[Line], columns: Sequence[Sequence[Row]]
) -> dict[str, object]:
    def summary(line: Line, rows: Sequence[Row]) -> dict[str, object]:
        numbers = [row.value.value for row in rows if row.value.value is not None]
        return {
            "name": line.name,
            "unit": line.value.unit,
            "status": line.value.status,
            "mean": line.value.value,
            "standard_error": line.spread,
            "standard_deviation": statistics.stdev(numbers) if numbers[1:] else None,
            "min": min(numbers, default=None),
            "max": max(numbers, default=None),
        }

    runs = [
        {"exit_status": c.run.facts()["exit_status"], "seconds": c.run.seconds, "rows": c.totals}
        for c in counts
    ]
    return {"means": list(map(summary, lines, columns)), "runs": runs}
