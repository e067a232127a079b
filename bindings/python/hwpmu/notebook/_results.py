"""Any result as HTML."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from .._counters import Counters
from .._cqm import CqmUsage
from .._cqm_survey import CqmSurvey
from .._diff import Changes, Diff
from .._error import Error
from .._events import Finding
from .._hv24x7 import Catalog
from .._presenting import marks, number
from .._profile import Profile
from .._ranking import Ranking
from .._reading import Reading, Series
from .._table import SHOWN_ROWS, Rows, Table, cell, flattened
from ._changes import changes_html, diff_html
from ._markup import MOST_ROWS, Html, block, caveat, join, quiet, table, tag
from ._rankings import profile_html, ranking_html
from ._values import ABSENT, reading_html, series_html, usage_html, values_html


def html(result: object) -> Html:
    """What a notebook shows for counters, a reading, a series, a profile, a table or rows."""
    try:
        return block(_content(result))
    except Error as error:
        # Such as a closed handle: showing a variable should not raise.
        return block(tag("p", caveat(error.message), " ", error.remedy))


def _content(result: object) -> Html:
    match result:
        case Counters():
            return values_html(result.totals())
        case Reading():
            return reading_html(result)
        case Series():
            return series_html(result)
        case CqmUsage():
            return usage_html(result)
        case CqmSurvey():
            return tag("pre", result.text())
        case Profile():
            return profile_html(result)
        case Ranking():
            return ranking_html(result)
        case Diff():
            return diff_html(result)
        case Changes():
            return changes_html(result)
        case Catalog():
            return _rows_html(result.events())
        case Table():
            return _table_html(result)
        case Rows() if result and isinstance(result[0], Finding):
            return table(["feature", "works", "details"], map(_finding_cells, result))
        case Rows():
            return _rows_html(result)
    raise TypeError(f"hwpmu has no HTML for {type(result).__name__}")


def _finding_cells(finding: Finding) -> list[object]:
    verdict = tag("span", "yes", kind="good") if finding.available else quiet("no")
    verdicts = [verdict, *map(caveat, marks(finding))]
    remedy = tag("div", quiet(finding.remedy)) if finding.remedy else ""
    return [finding.feature, join(verdicts, " "), join([finding.message, remedy])]


def _cell(name: str, value: object) -> object:
    if value is None:
        return ABSENT
    if isinstance(value, float):
        return number(value)
    return value if isinstance(value, str) else cell(name, value)


def _columns_html(columns: Mapping[str, Sequence[object]], total: int) -> Html:
    numbers = [name for name, values in columns.items() if {int, float} & set(map(type, values))]
    cells = ([_cell(name, value) for value in values] for name, values in columns.items())
    return table(list(columns), zip(*cells, strict=True), numbers, total)


def _rows_html(rows: Rows[Any]) -> Html:
    if not rows:
        return tag("p", "There are no rows.")
    shown = [flattened(row) for row in rows[:MOST_ROWS]]
    names = dict.fromkeys(name for row in shown for name in row)
    return _columns_html({name: [row.get(name) for row in shown] for name in names}, len(rows))


def _table_html(data: Table) -> Html:
    facts = data.metadata
    heading: list[object] = [f"{len(data):,} rows"]
    if "lost" in facts:
        lost = f"{facts['lost']:,} lost"
        heading = [f"{len(data):,} rows,", caveat(lost) if facts["lost"] else lost]
    if facts.get("throttles"):
        heading.append(caveat(f"{facts['throttles']:,} throttles"))
    if facts.get("simulated"):
        heading.append(caveat("simulated"))
    head = {name: data[name][:SHOWN_ROWS] for name in data}
    return join([tag("p", join(heading, " ")), _columns_html(head, len(data))])
