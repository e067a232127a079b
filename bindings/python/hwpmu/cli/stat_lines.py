"""One line of `hwpmu stat`, as the cells of a table or as CSV."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

from .._error import Error
from .._presenting import number, printable, trust
from .._reading import Row, Value

FROM_BEST_TO_WORST = ("exact", "estimated", "partial", "not_measured")
# A spreadsheet takes a field that starts with one of these for a formula.
FORMULA_SIGNS = ("=", "+", "-", "@")


@dataclass(frozen=True)
class Line:
    """An event or a metric over some `seconds`. `spread` is the standard error of a mean."""

    name: str
    value: Value
    gauge: bool
    seconds: float
    spread: float | None = None

    @property
    def is_clock(self) -> bool:
        return self.name.startswith(("task-clock", "cpu-clock")) and self.value.unit == "ns"

    def rate(self, amount: float) -> tuple[float, str]:
        if self.is_clock:
            return amount / 1e9 / self.seconds, "CPUs"
        return amount / self.seconds, f"{self.value.unit}/s"

    @property
    def spread_in_percent(self) -> float | None:
        if self.spread is None or self.value.value is None:
            return None
        return 100 * self.spread / self.value.value if self.value.value else 0.0


def standard_error(numbers: Sequence[float]) -> float | None:
    return statistics.stdev(numbers) / math.sqrt(len(numbers)) if numbers[1:] else None


def mean_line(rows: Sequence[Row], seconds: float) -> Line:
    """The same row of several runs. The mean is as good as the worst of them."""
    values = [row.value for row in rows]
    numbers = [value.value for value in values if value.value is not None]
    worst = max(values, key=lambda v: (FROM_BEST_TO_WORST.index(v.status), -(v.coverage or 0)))
    if numbers:
        status = "partial" if worst.value is None else worst.status
        worst = replace(worst, value=statistics.mean(numbers), status=status)
    return Line(rows[0].name, worst, rows[0].gauge, seconds, standard_error(numbers))


def cells_of(line: Line) -> list[str]:
    """The name, the amount and its unit, the rate and its unit, and the status."""
    amount, unit = line.value.value, line.value.unit
    if amount is None:
        return [line.name, "-", "", "-", "", trust(line.value)]
    rate, rate_unit = line.rate(amount)
    if line.gauge:
        level = 100 * amount if unit == "ratio" else amount
        shown = (
            f"{level:.2f}" if isinstance(level, float) and 0.1 <= level < 1000 else number(level)
        )
        amounts = [shown, "%" if unit == "ratio" else unit, "", ""]
    elif line.is_clock:
        amounts = [f"{amount / 1e6:,.2f}", "ms", f"{rate:.3f}", rate_unit]
    else:
        amounts = [number(amount), unit, number(rate), rate_unit]
    return [line.name, *amounts, trust(line.value)]


def _plain(amount: float) -> str:
    """Six decimals, or more for four digits of a tiny rate, such as a TLB's misses."""
    if isinstance(amount, int):
        return str(amount)
    zeros = -math.floor(math.log10(abs(amount))) if amount else 0
    return f"{amount:.{max(6, zeros + 3)}f}"


def _as_text(text: str) -> str:
    text = printable(text)
    return "'" + text if text.lstrip().startswith(FORMULA_SIGNS) else text


def fields_of(line: Line, refusal: Error | None, *, with_spread: bool) -> list[str]:
    """perf's columns, and then the status. The counter's running time is left empty."""
    amount, unit = line.value.value, line.value.unit
    cause = refusal._cause if refusal else line.value.cause
    status = trust(line.value) + (f": {cause}" if cause else "")
    percent = line.spread_in_percent
    spread = [""] if percent is None else [f"{percent:.2f}%"]
    if amount is None:
        shown, coverage, rate = "<not supported>" if refusal else "<not counted>", "0.00", ["", ""]
    else:
        shown = _plain(amount / 1e6 if line.is_clock else amount)
        coverage = f"{math.floor(1e4 * (line.value.coverage or 0)) / 100:.2f}"
        per_second, rate_unit = line.rate(amount)
        rate = ["", ""] if line.gauge else [_plain(per_second), _as_text(rate_unit)]
    named = [shown, "msec" if line.is_clock else _as_text(unit), _as_text(line.name)]
    return [*named, *(spread if with_spread else []), "", coverage, *rate, _as_text(status)]


def csv_line(fields: Sequence[str], separator: str) -> str:
    """A spreadsheet may split at any of the usual separators, whichever was asked for."""

    def quoted(field: str) -> str:
        is_plain = not any(sign in field for sign in (separator, '"', ",", ";"))
        return field if is_plain else '"' + field.replace('"', '""') + '"'

    return separator.join(map(quoted, fields)) + "\n"
