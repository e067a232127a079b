"""The library's formats of export and kinds of table."""

from __future__ import annotations

from typing import Any

from . import _native as c
from ._inputs import constants
from ._struct import Struct, computed, indexed, through


class Format(Struct):
    format: int
    name: str
    suffixes: list[str] = through("suffixes", str.split)
    description: str


def orders_of(raw: Any) -> list[str]:
    orders = constants("BY").items()
    return [name for name, n in orders if n != c.HWPMU_BY_DEFAULT and raw.orders >> n & 1]


class TableKind(Struct):
    kind: int
    name: str
    description: str
    row_type: int
    orders: list[str] = computed(orders_of)
    needs_labels: bool = through("needs_labels", bool)


FORMATS = {raw.name: Format._of(raw) for raw in indexed(c.hwpmu_profile_format_at)}
TABLE_KINDS = {raw.name: TableKind._of(raw) for raw in indexed(c.hwpmu_profile_table_kind_at)}
