"""Readings over time. A line never crosses what was not measured."""

from __future__ import annotations

import math
from collections.abc import Sequence

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from .._error import bad_input
from .._inputs import bits
from .._presenting import marks, status_words
from .._reading import Reading, Row, Value
from ._figure import label, literal, panels

MOST_LINES = 10  # There are no more colours.
BYTE_UNITS = ("bytes", "KiB", "MiB", "GiB", "TiB")

Labels = tuple[tuple[str, str], ...]
Points = list[Value | None]


def plot_series(readings: Sequence[Reading], names: Sequence[str], parts: bool) -> Figure:
    if not all(isinstance(reading, Reading) for reading in readings):
        raise TypeError("a series holds readings, as from read() of counters or a cache monitor")
    readings = sorted(readings, key=lambda reading: reading.time)
    quantities = _by_quantity(readings, parts)
    if not quantities:
        raise bad_input(f"the series has no {'parts' if parts else 'rows'} to plot")
    for name in names:
        if name not in quantities:
            raise bad_input(f"the series has no {name!r}", f"choose from: {', '.join(quantities)}")
    chosen = names or list(quantities)
    times = [(reading.time - readings[0].time) / 1e9 for reading in readings]
    figure, column = panels(len(chosen), share_x=True)
    for axes, name in zip(column, chosen, strict=True):
        _draw_panel(axes, name, times, _points(quantities[name]))
    column[-1].set_xlabel("seconds since the first reading")
    return figure


def _by_quantity(
    readings: Sequence[Reading], parts: bool
) -> dict[str, dict[Labels, list[Row | None]]]:
    """For each name and set of labels, its row in each reading, or None."""
    found: dict[str, dict[Labels, list[Row | None]]] = {}
    for index, reading in enumerate(readings):
        for row in reading:
            if row.part == parts:
                lines, labels = found.setdefault(row.name, {}), tuple(row.labels.items())
                if labels not in lines:
                    lines[labels] = [None] * len(readings)
                lines[labels][index] = row
    return found


def _points(lines: dict[Labels, list[Row | None]]) -> dict[Labels, Points]:
    """A level as it is; a count or a metric for each interval, and not since the start."""
    rows = [row for line in lines.values() for row in line if row]
    is_level = all(row.gauge and row.rate.value is None for row in rows)
    return {
        labels: [None if row is None else row.value if is_level else row.rate for row in line]
        for labels, line in lines.items()
    }


def _peak(points: Points) -> float:
    return max((p.value for p in points if p and p.value is not None), default=-math.inf)


def _scale(unit: str, peak: float) -> tuple[float, str]:
    """What to divide by, and the unit after that."""
    if unit == "ns/s":
        return 1e9, "CPUs"
    if not unit.startswith("bytes") or peak < 1:
        return 1, unit
    power = min(int(math.log2(peak) / 10), len(BYTE_UNITS) - 1)
    return 1024**power, unit.replace("bytes", BYTE_UNITS[power])


def _draw_panel(axes: Axes, name: str, times: list[float], lines: dict[Labels, Points]) -> None:
    shown = list(lines)
    if len(lines) > MOST_LINES:
        shown = sorted(lines, key=lambda labels: _peak(lines[labels]), reverse=True)[:MOST_LINES]
    values = [point for labels in shown for point in lines[labels] if point]
    divisor, unit = _scale(values[0].unit, _peak(list(values)))
    entries: list[tuple[Artist, str]] = []
    for index, labels in enumerate(shown):
        line = _draw_line(axes, times, lines[labels], divisor, f"C{index}")
        text = ", ".join(value if key == "group" else f"{key} {value}" for key, value in labels)
        entries.append((line, text or name))
    entries += _keys([point for labels in shown for point in lines[labels]])

    remarks = marks(*values)
    if len(shown) < len(lines):
        remarks.append(f"the highest {len(shown)} of {len(lines)}")
    label(axes, name + "".join(f" ({remark})" for remark in remarks), entries)
    axes.set_ylabel(literal(unit))
    peak = _peak(list(values)) / divisor
    if peak >= 10_000:
        axes.yaxis.set_major_formatter(EngFormatter())
    if all(value.value is None or value.value >= 0 for value in values):
        axes.set_ylim(0, peak * 1.08 if peak > 0 else 1)
    if peak == -math.inf:
        axes.set_yticks([])


def _draw_line(
    axes: Axes, times: list[float], points: Points, divisor: float, colour: str
) -> Line2D:
    joined: list[float] = []
    doubtful: list[float] = []
    missing: list[float] = []
    for time, point in zip(times, points, strict=True):
        if point is None or point.value is None:
            missing.append(time)
            joined.append(math.nan)
            doubtful.append(math.nan)
            continue
        height = point.value / divisor
        joined.append(math.nan if point.gap or point.status == "stale" else height)
        doubtful.append(height if point.gap or point.status != "exact" else math.nan)
    (line,) = axes.plot(times, joined, color=colour, marker=".", markersize=4, clip_on=False)
    axes.plot(times, doubtful, "o", color=colour, markersize=5, markerfacecolor="white")
    # Along the top, where nobody takes them for zeros.
    top = axes.get_xaxis_transform()
    axes.plot(missing, [1] * len(missing), "x", color=colour, ms=4, transform=top, clip_on=False)
    for drawn in axes.lines:
        # The layout takes an unclipped line with no points to reach the figure's corner.
        drawn.set_in_layout(False)
    return line


def _keys(points: Points) -> list[tuple[Artist, str]]:
    """Legend entries for the marks that are in use."""
    measured = [point for point in points if point and point.value is not None]
    doubts = {
        status_words(point.status, flags=bits("VALUE", lower_bound=point.lower_bound))
        for point in measured
        if point.status != "exact"
    }
    doubts |= {"after a gap" for point in measured if point.gap}
    keys: list[tuple[Artist, str]] = []
    if doubts:
        ring = Line2D([], [], color="grey", marker="o", markerfacecolor="white", linestyle="")
        keys.append((ring, " or ".join(sorted(doubts))))
    if len(measured) < len(points):
        cross = Line2D([], [], color="grey", marker="x", linestyle="")
        keys.append((cross, status_words("not_measured")))
    return keys
