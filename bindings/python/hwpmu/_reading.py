"""Values that say how far to trust them, and readings of many."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any, Protocol

from . import _native as c
from ._column import column_of
from ._display import Plotted, Shown
from ._error import bad_input
from ._handle import Handle
from ._inputs import plain_array
from ._presenting import trust
from ._struct import Struct, computed, flag, indexed, scope_name, through, unless_nan
from ._table import Table

__all__ = ["Reading", "Row", "Series", "Value", "prometheus", "topdown"]

ROW_COLUMNS = {"name": str, "part": bool, "gauge": bool}
VALUE_COLUMNS = {
    **{"value": float, "unit": str, "status": str, "scope": str, "coverage": float, "age_ns": int},
    **{"simulated": bool, "user_only": bool, "gap": bool, "lower_bound": bool, "cause": str},
}


def amount(raw: Any) -> int | float | None:
    if raw.status == c.HWPMU_STATUS_NOT_MEASURED:
        return None
    # A whole count stays exact beyond the 53 bits of a float.
    return int(raw.count) if raw.value == float(raw.count) else float(raw.value)


class Value(Struct):
    """One measured quantity. `value` is None, never zero, if it was not measured.

    `status` is "exact", "estimated" (see `coverage`, from 0 to 1), "partial", "warming_up",
    "stale" (see `age_ns`) or "not_measured". `cause` says why it is not exact, where that is known.
    `lower_bound` marks an occupancy that lacks the lines loaded before the work was counted.
    """

    value: int | float | None = computed(amount)
    unit: str = through("unit", lambda unit: unit or "")
    status: str = through("status", c.hwpmu_status_name)
    scope: str | None = through("scope", scope_name)
    coverage: float | None = unless_nan("coverage")
    age_ns: int
    simulated: bool = flag(c.HWPMU_VALUE_SIMULATED)
    user_only: bool = flag(c.HWPMU_VALUE_USER_ONLY)
    gap: bool = flag(c.HWPMU_VALUE_GAP)
    lower_bound: bool = dataclasses.field(
        default=False, metadata={"reader": lambda raw: bool(raw.flags & c.HWPMU_VALUE_LOWER_BOUND)}
    )
    cause: str | None = dataclasses.field(
        default=None, metadata={"reader": lambda raw: c.hwpmu_value_cause(raw.flags)}
    )

    def __str__(self) -> str:
        words = trust(self, with_scope=True) + (f": {self.cause}" if self.cause else "")
        if self.value is None:
            return words
        number = f"{self.value:,}" if isinstance(self.value, int) else f"{self.value:,.10g}"
        return f"{number} {self.unit}".rstrip() + f" ({words})"

    def __repr__(self) -> str:
        return f"<hwpmu.Value: {self}>"


def labels_of(raw: Any) -> dict[str, str]:
    labels = (c.hwpmu_label_at(raw.labels, index) for index in range(raw.label_count))
    return {label.name: label.value for label in labels}


class Row(Struct):
    """A row of a reading. A `part` belongs to the total of its name: don't add both.

    `rate` is since the reading before: a count's growth a second, or a metric for that time.
    """

    name: str
    labels: dict[str, str] = computed(labels_of)
    value: Value = through("value", Value._of)
    rate: Value = through("rate", Value._of)
    part: bool = flag(c.HWPMU_ROW_PART)
    gauge: bool = flag(c.HWPMU_ROW_GAUGE)


class Tabular:
    def table(self) -> Table:
        raise NotImplementedError

    def to_pandas(self) -> Any:
        """As `table().to_pandas()`."""
        return self.table().to_pandas()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.table().__arrow_c_stream__()


class Reading(Tabular, Shown):
    """The rows of one source at one time. `reading[name]` is the first total of that name."""

    def __init__(self, pointer: Any) -> None:
        self._handle = Handle("reading", pointer, c.hwpmu_reading_close, immutable=True)
        self.time: int = c.hwpmu_reading_time(pointer)
        self.rows = [Row._of(row) for row in indexed(c.hwpmu_reading_row, pointer)]

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __getitem__(self, name: str) -> Row:
        for row in self.rows:
            if row.name == name and not row.part:
                return row
        names = dict.fromkeys(row.name for row in self.rows)
        raise KeyError(f"no row {name!r}; there are: {', '.join(names)}")

    def __contains__(self, item: object) -> bool:
        return any(item in (row.name, row) for row in self.rows)

    def table(self) -> Table:
        """The rows as columns, with one for each label."""
        return table_of([self])

    def rates(self) -> str:
        """A table of the rates of what was named, with a line for each part and the total."""
        return rates(self)

    def __repr__(self) -> str:
        return text_of([self], c.HWPMU_READING_TABLE).rstrip("\n")


class Readable(Protocol):
    def read(self) -> Reading: ...


class Series(list[Reading], Tabular, Plotted):
    """A list of readings over time, which plots and turns into one table."""

    @classmethod
    def record(cls, source: Readable, count: int, interval: float = 1.0) -> Series:
        """Reads running counters or a cache monitor `count` times, `interval` seconds apart."""
        if not interval >= 0:
            raise bad_input(f"the interval can't be {interval} seconds")
        series, start = cls(), time.monotonic()
        for step in range(1, count + 1):
            time.sleep(max(0, start + step * interval - time.monotonic()))
            series.append(source.read())
        return series

    def table(self) -> Table:
        """The rows of all readings as columns, with one for each label."""
        return table_of(self)

    def __repr__(self) -> str:
        return f"<hwpmu.Series: {len(self)} readings>"


def table_of(readings: Iterable[Reading]) -> Table:
    timed = [(reading.time, row) for reading in readings for row in reading]
    rows = [row for _, row in timed]
    columns: dict[str, tuple[type, list[Any]]] = {"time": (int, [when for when, _ in timed])}
    for name, kind in ROW_COLUMNS.items():
        columns[name] = kind, [getattr(row, name) for row in rows]
    for name, kind in VALUE_COLUMNS.items():
        columns[name] = kind, [getattr(row.value, name) for row in rows]
    columns["rate"] = float, [row.rate.value for row in rows]
    columns["rate_status"] = str, [row.rate.status for row in rows]
    for label in dict.fromkeys(label for row in rows for label in row.labels):
        name = f"label_{label}" if label in columns else label
        columns[name] = str, [row.labels.get(label) for row in rows]
    metadata: Mapping[str, object] = {"simulated": any(row.value.simulated for row in rows)}
    made = (column_of(name, values, kind) for name, (kind, values) in columns.items())
    return Table(made, len(rows), metadata)


def text_of(readings: Iterable[Reading], format: int) -> str:
    with ExitStack() as stack:
        pointers = [stack.enter_context(reading._handle) for reading in readings]
        array = plain_array("reading", pointers)
        return str(c.hwpmu_reading_text(array.items, len(pointers), format))


def rates(*readings: Reading) -> str:
    return text_of(readings, c.HWPMU_READING_RATES)


def _checked(readings: tuple[Reading, ...]) -> tuple[Reading, ...]:
    if not all(isinstance(reading, Reading) for reading in readings):
        raise TypeError("expected readings, as from read()")
    return readings


def prometheus(*readings: Reading) -> str:
    """Readings as one text in Prometheus's format."""
    return text_of(_checked(readings), c.HWPMU_READING_PROMETHEUS)


def topdown(*readings: Reading) -> str:
    """One line from readings of top-down's metrics: what bounds the work, and what to run next."""
    return text_of(_checked(readings), c.HWPMU_READING_TOPDOWN).rstrip("\n")
