"""Results as text. The columns and the words are the library's."""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from . import _native as c
from ._inputs import bits, constants, encode, struct_array

if TYPE_CHECKING:
    from ._reading import Value

WORDED_FLAGS = ("simulated", "user_only", "gap", "lower_bound")


def printable(text: object) -> str:
    """Text on one line, with control characters and undecodable bytes made visible."""
    return "".join(map(_visible, str(text)))


def _visible(letter: str) -> str:
    if "\udc80" <= letter <= "\udcff":
        return f"\\x{ord(letter) & 0xFF:02x}"
    reorders = "\u202a" <= letter <= "\u202e" or "\u2066" <= letter <= "\u2069"
    is_hidden = reorders or unicodedata.category(letter) in ("Cc", "Cs")
    return ascii(letter)[1:-1] if is_hidden else letter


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
    return str(c.hwp_part_text(share))


def aligned(rows: Iterable[Sequence[str]], right: Collection[int] = ()) -> str:
    """Rows as lines of columns; those numbered in `right` are aligned to the right."""
    rows = list(rows)
    numbers = range(len(rows[0]) if rows else 0)
    columns = bytes(c.HWP_COLUMN_NUMBER if n in right else c.HWP_COLUMN_NAME for n in numbers)
    cells = "".join(printable(cell) + "\0" for row in rows for cell in row)
    return str(c.hwp_grid_of(columns, cells.encode()))


def status_words(status: str, **fields: object) -> str:
    """The words for a `hwpmu_value` of this status, with these other fields."""
    value = {"status": constants("STATUS")[status], "coverage": math.nan, **fields}
    array = struct_array("value", [value])
    return str(c.hwpmu_status_text(array.items))


def trust(value: Value, *, with_scope: bool = False) -> str:
    """How far a value can be trusted, such as "estimated from 25.0% of the time, simulated"."""
    flags = {name: getattr(value, name) for name in WORDED_FLAGS}
    return status_words(
        value.status,
        coverage=math.nan if value.coverage is None else value.coverage,
        age_ns=value.age_ns,
        scope=constants("SCOPE")[value.scope] if with_scope and value.scope else None,
        flags=bits("VALUE", **flags),
    )


def marks(*results: Any) -> list[str]:
    """The words for the `simulated` and `user_only` that any of these results has."""
    words = {"simulated": c.HWP_WORDS_SIMULATED, "user_only": c.HWP_WORDS_USER_ONLY}
    return [word for name, word in words.items() if any(getattr(each, name) for each in results)]
