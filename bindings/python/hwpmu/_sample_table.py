"""Which columns a stream's samples get, and how C's vectors become them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from . import _native as c
from ._column import Column, Labels, Lists, Strings, Vector
from ._error import bad_input
from ._inputs import Names, listed
from ._sample import Origin
from ._struct import names_by_number

COLUMNS: list[str] = c.column_names()
BRANCH_PARTS = ("source", "target", "mispredicted", "cycles")
FIELD_OF_COLUMN = {"pid": "tid", "weight2": "weight_struct", "weight3": "weight_struct"}
LABEL_PREFIXES = {"mode": "MODE", "memory_locality": "LOCALITY", "memory_tlb": "TLB"}


def has_column(origin: Origin, name: str) -> bool:
    has_raw = "raw" in origin.fields
    is_op, is_fetch = (
        has_raw and origin.pmu in (unit, f"hwpmu_{unit}") for unit in ("ibs_op", "ibs_fetch")
    )
    if name.startswith("ibs_"):
        return is_fetch if name.startswith("ibs_fetch_") else is_op
    if name.startswith("memory_"):
        return is_op or "data_src" in origin.fields
    if name == "raw":
        return has_raw and not (is_op or is_fetch)
    if name == "exact_ip":
        return origin.precise > 0
    return name in ("event", "mode") or FIELD_OF_COLUMN.get(name, name) in origin.fields


def choose_columns(wanted: Iterable[Names], origins: Sequence[Origin]) -> list[str]:
    """Those that are named, or else all that some event of the stream fills."""
    names = list(dict.fromkeys(n.strip() for text in listed(wanted) for n in text.split(",")))
    for name in names:
        if name not in COLUMNS:
            raise bad_input(f"there is no column {name!r}", f"choose from: {', '.join(COLUMNS)}")
    sampled = [origin for origin in origins if not origin.no_samples]
    return names or [name for name in COLUMNS if any(has_column(o, name) for o in sampled)]


def labels_of(column: str, origins: Sequence[Origin]) -> list[str]:
    if column == "event":
        names = [origin.name for origin in origins]
    elif column == "memory_level":
        names = [c.hwpmu_memory_level_name(n) for n in range(max(names_by_number("LEVEL")) + 1)]
    else:
        known = names_by_number(LABEL_PREFIXES[column])
        largest = c.HWPMU_MISC_MODE if column == "mode" else max(known)
        names = [known.get(number, "unknown") for number in range(largest + 1)]
    # pandas wants each label once.
    return [name if name not in names[:i] else f"{name}#{i}" for i, name in enumerate(names)]


def column_from(name: str, vectors: Sequence[Any], origins: Sequence[Origin]) -> Column:
    first, *rest = map(Vector._make, vectors)
    if name == "raw":
        return Strings(name, first, rest[0].items, is_text=False)
    if rest:
        names = BRANCH_PARTS if name == "branches" else ("item",)
        return Lists(name, first, list(map(Column, names, rest)))
    if first.format == "i":
        return Labels(name, first, labels_of(name, origins))
    return Column(name, first)
