"""Profiles and their rankings as HTML."""

from __future__ import annotations

import linecache
import os
from collections.abc import Callable
from typing import Any

from .._error import Error
from .._presenting import marks, number, percent, printable, short_name
from .._profile import Profile
from .._ranking import (
    ANNOTATION,
    BranchRow,
    CacheLineRow,
    CodePlace,
    CodeRow,
    DataRow,
    InstructionRow,
    LineOffset,
    Ranking,
)
from ._annotation import COST_COLUMNS, annotation_html
from ._flame import flame_graph
from ._markup import MOST_ROWS, Html, caveat, join, notes, quiet, share_bar, table, tag
from ._values import ABSENT

PROFILE_ROWS = 10
LISTED_THREADS = 4
MOST_SOURCE_CHARACTERS = 120
NAME_COLUMNS = {
    *("name", "line", "source", "module", "path", "process"),
    *("object", "field", "mostly from", "from", "to"),
    *("sharing", "cache line", "data", "threads"),
}


def _line(place: CodePlace | CodeRow) -> str | None:
    return f"{os.path.basename(place.file)}:{place.line}" if place.file and place.line else None


def _source(place: CodePlace | CodeRow) -> Html | None:
    """The text of a line of Python, which for a cell only IPython's entry in the cache has."""
    if not place.file or not place.line or os.path.basename(place.file) != place.module:
        return None
    text = linecache.getline(place.file, place.line).strip()
    return tag("code", printable(text[:MOST_SOURCE_CHARACTERS])) if text else None


def _waited(nanoseconds: int) -> str | None:
    return f"{nanoseconds / 1e6:,.0f}" if nanoseconds else None


def _function(name: str) -> object:
    short = short_name(name)
    return name if short == name else tag("span", short, title=printable(name))


def _place(place: CodePlace) -> Html:
    offset = "" if place.address is None else f"@{place.address:#x}"
    return join([_function(place.symbol), quiet(_line(place) or place.module + offset)], " ")


def _id(number: int | None) -> str | None:
    return None if number is None else str(number)


Columns = dict[str, Callable[[Any], object]]

# A column without any value is left out.
AMOUNT_COLUMNS: Columns = {
    "samples": lambda row: row.samples,
    "blocked ms": lambda row: _waited(row.blocked_events),
    "queued ms": lambda row: _waited(row.queued_events),
}
NAMED_COLUMNS: Columns = {
    "self": lambda row: share_bar(row.share),
    "total": lambda row: percent(row.total_share),
    **AMOUNT_COLUMNS,
    "name": lambda row: row.symbol,
}
PATH_COLUMNS: Columns = {**NAMED_COLUMNS, "path": lambda row: row.file and quiet(row.file)}
FUNCTION_COLUMNS: Columns = {
    **NAMED_COLUMNS,
    "name": lambda row: _function(row.symbol),
    "line": _line,
    "source": _source,
    "module": lambda row: quiet(row.module) if row.module else None,
}
PROCESS_COLUMNS: Columns = {
    "share": lambda row: share_bar(row.share),
    **AMOUNT_COLUMNS,
    "pid": lambda row: _id(row.pid),
    "tid": lambda row: _id(row.tid),
    "name": lambda row: row.symbol,
}
THREAD_COLUMNS: Columns = {
    **PROCESS_COLUMNS,
    "process": lambda row: row.process and quiet(row.process),
}
DATA_COLUMNS: Columns = {
    "share": lambda row: share_bar(row.share),
    "samples": lambda row: row.samples,
    "object": lambda row: row.object,
    "field": lambda row: row.field,
    "L1": lambda row: row.l1,
    "L2": lambda row: row.l2,
    "L3": lambda row: row.l3,
    "RAM": lambda row: row.ram,
    "other": lambda row: row.other_level,
    "TLB misses": lambda row: row.tlb_misses,
    "cycles": lambda row: row.latency_total,
    "p50": lambda row: row.latency_p50,
    "p90": lambda row: row.latency_p90,
    "p99": lambda row: row.latency_p99,
    "mostly from": lambda row: _place(row.code),
    "source": lambda row: _source(row.code),
}
BRANCH_COLUMNS: Columns = {
    "share": lambda row: share_bar(row.share),
    "count": lambda row: row.count,
    "mispredicted": lambda row: row.mispredictions,
    "of taken": lambda row: (
        None if row.misprediction_rate is None else percent(row.misprediction_rate)
    ),
    "cycles": lambda row: row.cycles,
    "a pass": lambda row: row.mean_cycles,
    "from": lambda row: _place(row.source),
    "to": lambda row: _place(row.target),
}
INSTRUCTION_COLUMNS: Columns = {
    "share": lambda row: share_bar(row.share),
    "samples": lambda row: row.samples,
    **COST_COLUMNS,
    "address": lambda row: row.code.address and f"{row.code.address:x}",
    "name": lambda row: _function(row.function),
    "line": lambda row: _line(row.code),
    "module": lambda row: quiet(row.code.module),
}


def _of_line(get: Callable[[Any], object]) -> Callable[[Any], object]:
    return lambda row: get(row) if isinstance(row, CacheLineRow) else ""


def _threads(row: CacheLineRow | LineOffset) -> str:
    is_short = isinstance(row, LineOffset) and len(row.threads) <= LISTED_THREADS
    return ", ".join(map(str, row.threads)) if is_short else f"{len(row.threads)} in all"


# Each line is followed by its offsets.
CACHE_LINE_COLUMNS: Columns = {
    "share": _of_line(lambda row: share_bar(row.share)),
    "modified": lambda row: row.modified_loads,
    "cycles": lambda row: row.latency_mean and round(row.latency_mean),
    "loads": lambda row: row.loads,
    "stores": lambda row: row.stores,
    "sharing": _of_line(lambda row: tag("b", row.sharing or "unknown")),
    "cache line": lambda row: (
        quiet(f"+{row.offset}") if isinstance(row, LineOffset) else f"{row.address:#x}"
    ),
    "data": lambda row: _function(row.name if isinstance(row, LineOffset) else row.object),
    "threads": _threads,
    "from": lambda row: _place(row.code) if isinstance(row, LineOffset) else "",
}


def _with_offsets(rows: list[Any]) -> list[Any]:
    if not isinstance(rows[0], CacheLineRow):
        return rows
    return [each for row in rows for each in (row, *row.offsets)]


def _columns_for(rows: list[Any]) -> Columns:
    """By what the rows hold, and not by their kind of table, so that any kind can be shown."""
    if isinstance(rows[0], InstructionRow):
        return INSTRUCTION_COLUMNS
    if isinstance(rows[0], CacheLineRow):
        return CACHE_LINE_COLUMNS
    if not isinstance(rows[0], CodeRow):
        return DATA_COLUMNS if isinstance(rows[0], DataRow) else BRANCH_COLUMNS
    if tasks := [row for row in rows if row.process]:
        has_threads = any(row.tid or row.symbol != row.process for row in tasks)
        return THREAD_COLUMNS if has_threads else PROCESS_COLUMNS
    has_functions = any(row.module not in ("", row.symbol) for row in rows)
    return FUNCTION_COLUMNS if has_functions else PATH_COLUMNS


def _cell(value: object) -> object:
    if value is None:
        return ABSENT
    return number(value) if isinstance(value, int | float) else value


def _caveats_html(ranking: Ranking[Any]) -> Html:
    return join(tag("p", caveat(line)) for line in (ranking.caveat or "").splitlines())


def _rows_html(ranking: Ranking[Any]) -> Html:
    if not ranking:
        return tag("p", "There are no rows", f": {ranking.caveat}." if ranking.caveat else ".")
    every = _with_offsets(ranking)
    shown = every[:MOST_ROWS]
    getters = _columns_for(shown)
    columns = {name: list(map(get, shown)) for name, get in getters.items()}
    filled = {name: cells for name, cells in columns.items() if cells.count(None) < len(cells)}
    rows = zip(*(map(_cell, cells) for cells in filled.values()), strict=True)
    whole = table(list(filled), rows, filled.keys() - NAME_COLUMNS, len(every))
    return join([_caveats_html(ranking), whole])


def _summary_html(ranking: Ranking[Any]) -> Html:
    summary, (lost, *others) = ranking.summary, ranking._losses
    samples = join([f"{summary.samples:,} samples of ", tag("b", summary.source), ","])
    caveats = map(caveat, [*marks(summary), *others])
    return tag("p", join([samples, caveat(lost) if summary.lost else lost, *caveats], " "))


def _remarks(ranking: Ranking[Any]) -> list[str]:
    summary = ranking.summary
    if ranking and isinstance(ranking[0], DataRow) and summary.page_faults:
        return ["these are page faults, mostly the first touch of a page, and not accesses"]
    if ranking and isinstance(ranking[0], BranchRow):
        branches = summary.empty_branches + summary.unmapped_branches + summary.wrong_path_branches
        branches += summary.repeated_branches
        ranges = summary.reversed_ranges + summary.cross_module_ranges
        if branches or ranges:
            return [f"{branches:,} branch records and {ranges:,} ranges are left out as unusable"]
    return []


def ranking_html(ranking: Ranking[Any]) -> Html:
    if ranking.kind == ANNOTATION:
        listing = annotation_html(ranking)
        return join([_summary_html(ranking), _caveats_html(ranking), listing])
    return join([_summary_html(ranking), _rows_html(ranking), notes(_remarks(ranking))])


def profile_html(profile: Profile, rows: int = PROFILE_ROWS) -> Html:
    """From a snapshot, so that the graph and the table of a running profile agree."""
    snapshot = profile.snapshot()
    try:
        top, remarks = snapshot.top(rows), snapshot.notes
        if not top:
            return join([_summary_html(top), notes(remarks)])
        try:
            graph = flame_graph(snapshot)
        except Error as error:
            graph = notes([error.message])
        return join([_summary_html(top), graph, _rows_html(top), notes(remarks)])
    finally:
        snapshot.close()
