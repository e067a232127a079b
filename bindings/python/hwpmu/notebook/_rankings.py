"""Profiles and their rankings as HTML."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from .._error import Error
from .._presenting import caveats, number, percent, printable, short_name
from .._profile import Profile
from .._ranking import BranchRow, CodePlace, CodeRow, DataRow, ProfileSummary, Ranking
from ._flame import flame_graph
from ._markup import MOST_ROWS, Html, caveat, join, notes, quiet, table, tag
from ._values import ABSENT

PROFILE_ROWS = 10
NAME_COLUMNS = {
    *("name", "line", "module", "path", "process"),
    *("object", "field", "mostly from", "from", "to"),
}


def _share(share: float) -> Html:
    return tag("span", percent(share), kind="share", style=f"background-size: {share:.2%} 100%")


def _line(place: CodePlace | CodeRow) -> str | None:
    return f"{os.path.basename(place.file)}:{place.line}" if place.file and place.line else None


def _function(name: str) -> object:
    short = short_name(name)
    return name if short == name else tag("span", short, title=printable(name))


def _place(place: CodePlace) -> Html:
    offset = "" if place.address is None else f"@{place.address:#x}"
    return join([_function(place.symbol), quiet(_line(place) or place.module + offset)], " ")


def _id(number: int | None) -> str | None:
    return None if number is None else str(number)


Columns = dict[str, Callable[[Any], object]]

NAMED_COLUMNS: Columns = {
    "self": lambda row: _share(row.share),
    "total": lambda row: percent(row.total_share),
    "samples": lambda row: row.samples,
    "name": lambda row: row.symbol,
}
TASK_COLUMNS: Columns = {
    "share": lambda row: _share(row.share),
    "samples": lambda row: row.samples,
    "pid": lambda row: _id(row.pid),
    "tid": lambda row: _id(row.tid),
    "name": lambda row: row.symbol,
}
# By the kind of table, or else by the type of row. A column without any value is left out.
COLUMNS: dict[str | type, Columns] = {
    "regions": NAMED_COLUMNS,
    "modules": {**NAMED_COLUMNS, "path": lambda row: row.file and quiet(row.file)},
    "processes": TASK_COLUMNS,
    "threads": {**TASK_COLUMNS, "process": lambda row: row.process and quiet(row.process)},
    CodeRow: {
        **NAMED_COLUMNS,
        "name": lambda row: _function(row.symbol),
        "line": _line,
        "module": lambda row: quiet(row.module) if row.module else None,
    },
    DataRow: {
        "share": lambda row: _share(row.share),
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
    },
    BranchRow: {
        "share": lambda row: _share(row.share),
        "count": lambda row: row.count,
        "mispredicted": lambda row: row.mispredictions,
        "of taken": lambda row: (
            None if row.misprediction_rate is None else percent(row.misprediction_rate)
        ),
        "cycles": lambda row: row.cycles,
        "a pass": lambda row: row.mean_cycles,
        "from": lambda row: _place(row.source),
        "to": lambda row: _place(row.target),
    },
}


def _cell(value: object) -> object:
    if value is None:
        return ABSENT
    return number(value) if isinstance(value, int | float) else value


def _rows_html(ranking: Ranking[Any]) -> Html:
    if not ranking:
        return tag("p", "There are no rows.")
    shown = ranking[:MOST_ROWS]
    getters = COLUMNS.get(ranking.kind) or COLUMNS[type(shown[0])]
    columns = {name: list(map(get, shown)) for name, get in getters.items()}
    filled = {name: cells for name, cells in columns.items() if cells.count(None) < len(cells)}
    rows = zip(*(map(_cell, cells) for cells in filled.values()), strict=True)
    whole = table(list(filled), rows, filled.keys() - NAME_COLUMNS, len(ranking))
    return join([tag("p", caveat(ranking.caveat)), whole]) if ranking.caveat else whole


def _summary_html(summary: ProfileSummary) -> Html:
    lost = f"{'at least ' if summary.lost_at_least else ''}{summary.lost:,} lost"
    samples = join([f"{summary.samples:,} samples of ", tag("b", summary.source), ","])
    marks = [caveat(lost) if summary.lost else lost, *map(caveat, caveats(summary))]
    return tag("p", join([samples, *marks], " "))


def _remarks(ranking: Ranking[Any]) -> list[str]:
    summary = ranking.summary
    if ranking and isinstance(ranking[0], DataRow) and summary.page_faults:
        return ["these are page faults, mostly the first touch of a page, and not accesses"]
    if ranking and isinstance(ranking[0], BranchRow):
        branches = summary.empty_branches + summary.unmapped_branches + summary.wrong_path_branches
        ranges = summary.reversed_ranges + summary.cross_module_ranges
        if branches or ranges:
            return [f"{branches:,} branch records and {ranges:,} ranges are left out as unusable"]
    return []


def ranking_html(ranking: Ranking[Any]) -> Html:
    return join([_summary_html(ranking.summary), _rows_html(ranking), notes(_remarks(ranking))])


def profile_html(profile: Profile, rows: int = PROFILE_ROWS) -> Html:
    """From a snapshot, so that the graph and the table of a running profile agree."""
    snapshot = profile.snapshot()
    try:
        top, remarks = snapshot.top(rows), snapshot.notes
        if not top:
            return join([_summary_html(top.summary), notes(remarks)])
        try:
            graph = flame_graph(snapshot)
        except Error as error:
            graph = notes([error.message])
        return join([_summary_html(top.summary), graph, _rows_html(top), notes(remarks)])
    finally:
        snapshot.close()
