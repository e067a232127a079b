"""What the command and the notebook share: their default events, and their words for results."""

from __future__ import annotations

import unicodedata
from collections.abc import Container, Iterable, Sequence
from typing import Any

from . import _native as c
from ._counters import Counters, counters
from ._inputs import encode
from ._ranking import ProfileSummary
from ._reading import Value


def open_counters(events: Sequence[str] | None, **target: Any) -> tuple[Counters, list[str]]:
    """Counters of these events, or else of the usual ones, with notes on those that are refused."""
    opened = counters(events or (), skip_refused=True, **target)
    alike: dict[tuple[str, str], list[str]] = {}
    for name, error in opened.refusals.items():
        why = error.message.replace(f"can't open {name}: ", "", 1)
        alike.setdefault((why, error.remedy), []).append(name)
    notes = (
        f"can't count {', '.join(names)}: {why}" + (f". To mend it: {remedy}" if remedy else "")
        for (why, remedy), names in alike.items()
    )
    return opened, list(notes)


def causes(values: Iterable[tuple[str, Value]], explained: Container[str]) -> list[str]:
    """A note for each cause that keeps any of these named values from being exact."""
    alike: dict[str, list[str]] = {}
    for name, value in values:
        if value.cause and name not in explained:
            alike.setdefault(value.cause, []).append(name)
    return [f"{', '.join(names)}: {cause}" for cause, names in alike.items()]


def printable(text: object) -> str:
    """Text on one line, with control characters and undecodable bytes made visible."""
    return "".join(map(_visible, str(text)))


def _visible(letter: str) -> str:
    if "\udc80" <= letter <= "\udcff":
        return f"\\x{ord(letter) & 0xFF:02x}"
    return ascii(letter)[1:-1] if unicodedata.category(letter) in ("Cc", "Cs") else letter


def short_name(function: str) -> str:
    """A function's name without its template arguments, as the library's own tables show it."""
    return str(c.hwpmu_short_name(encode(function)))


def number(value: float) -> str:
    """A whole number exactly, and any other to four digits or to its units."""
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def percent(share: float) -> str:
    """Never rounds something to nothing, or a part to the whole."""
    if 0 < share < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < share < 1 else f"{share:.1%}"


def trust(value: Value) -> str:
    """How far a value can be trusted, such as "estimated from 25.0% of the time, simulated"."""
    status = value.status.replace("_", " ")
    if value.status == "estimated" and value.coverage is not None and not value._is_split:
        status += f" from {percent(value.coverage)} of the time"
    if value.status == "stale":
        status += f", {number(value.age_ns / 1e9)} s old"
    marks = {"gap": value.gap, "user space only": value.user_only, "simulated": value.simulated}
    return ", ".join([status, *(mark for mark, holds in marks.items() if holds)])


def caveats(summary: ProfileSummary) -> list[str]:
    """What a profile lacks, besides lost samples."""
    counts = {
        "throttles": summary.throttles,
        "with cut stacks": summary.cut_stacks,
        "records of mappings lost": summary.lost_records,
        "of other events left out": summary.other_samples,
    }
    marks = {
        "simulated": summary.simulated,
        "user space only": summary.user_only,
        "truncated recording": summary.truncated,
    }
    unsampled = summary.unsampled_events
    if unsampled:
        marks[f"{percent(unsampled / (summary.events + unsampled))} not sampled"] = True
    return [
        *(mark for mark, holds in marks.items() if holds),
        *(f"{count:,} {what}" for what, count in counts.items() if count),
    ]
