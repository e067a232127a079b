"""The counters of the command and the notebook, with notes on what they could not count."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from typing import Any

from ._counters import Counters, counters
from ._reading import Value

TOPDOWN = ("frontend_bound", "backend_bound", "bad_speculation", "retiring")


def open_counters(
    events: Sequence[str] | None, *, topdown: bool = False, **target: Any
) -> tuple[Counters, list[str]]:
    """Counters of these events, or else of the usual ones, with notes on those that are refused."""
    names = [*(events or ()), *(TOPDOWN if topdown else ())]
    opened = counters(names, skip_refused=True, usual_metrics=not names, **target)
    if topdown and (refused := [why for name, why in opened.refusals.items() if name in TOPDOWN]):
        opened.close()
        raise refused[0]
    alike: dict[tuple[str, str], list[str]] = {}
    for name, error in opened.refusals.items():
        alike.setdefault((error._cause, error.remedy), []).append(name)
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
