"""An annotated function as HTML: each source line above its instructions."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

from .._presenting import number, percent, short_name
from .._ranking import InstructionRow
from ._markup import Html, join, quiet, share_bar, table, tag


def _rate(rate: float | None) -> str | None:
    return None if rate is None else percent(rate)


COST_COLUMNS: dict[str, Callable[[InstructionRow], float | str | None]] = {
    "op cache misses": lambda row: row.op_cache_misses,
    "L1 misses": lambda row: row.l1_misses,
    "L2 misses": lambda row: row.l2_misses,
    "L3 misses": lambda row: row.l3_misses,
    "L1 TLB misses": lambda row: row.l1_tlb_misses,
    "TLB misses": lambda row: row.tlb_misses,
    "mean cycles": lambda row: row.mean_latency,
    "branches": lambda row: row.branches or None,
    "mispredicted": lambda row: row.mispredictions,
    "of those": lambda row: _rate(row.misprediction_rate),
}


def _amounts(rows: list[InstructionRow]) -> list[object]:
    samples = sum(row.samples for row in rows)
    share = min(sum(row.function_share or 0 for row in rows), 1)
    return [share_bar(share), number(samples)] if samples or share else ["", ""]


def _figure(value: float | str | None) -> str:
    return number(value) if isinstance(value, int | float) else value or ""


def _lines(rows: list[InstructionRow], costs: list[str]) -> Iterator[list[object]]:
    blanks = [""] * (len(costs) + 1)
    for place, stretch in groupby(
        rows, lambda row: row.is_folded or (row.code.file, row.code.line)
    ):
        run = list(stretch)
        first = run[0]
        if place is True:
            yield [*_amounts(run), *blanks, quiet(f"… {len(run):,} instructions")]
            continue
        if first.code.file and first.code.line:
            line = quiet(f"{os.path.basename(first.code.file)}:{first.code.line}")
            yield ["", "", *blanks, join([line, tag("b", first.source or "")], "  ")]
        for row in run:
            figures = (_figure(COST_COLUMNS[name](row)) for name in costs)
            code = tag("code", f"    {row.assembly}") if row.assembly else ""
            yield [*_amounts([row]), *figures, quiet(f"{row.code.address or 0:x}"), code]


def _function_html(rows: list[InstructionRow]) -> Html:
    first = rows[0]
    costs = [name for name, get in COST_COLUMNS.items() if any(get(r) is not None for r in rows)]
    numbers = ["share", "samples", *costs, "address"]
    share = percent(min(sum(row.share for row in rows), 1))
    title = tag("p", tag("b", short_name(first.function)), f" in {first.code.module}: {share}")
    return tag(
        "div", title, table([*numbers, "code"], _lines(rows, costs), numbers), kind="listing"
    )


def annotation_html(rows: Iterable[InstructionRow]) -> Html:
    functions = groupby(rows, lambda row: (row.function, row.function_address, row.code.module))
    return join(_function_html(list(each)) for _, each in functions)
