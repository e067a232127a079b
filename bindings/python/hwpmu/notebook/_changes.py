"""Comparisons of profiles as HTML."""

from __future__ import annotations

import os

from .._diff import Change, Changes, Diff
from .._error import Error
from .._presenting import marks, percent, short_name
from .._ranking import CodePlace, ProfileSummary
from ._flame import flame_graph
from ._markup import MOST_ROWS, Html, caveat, join, notes, quiet, table, tag

DIFF_ROWS = 10
NUMBERS = ("change", "of before", "before", "after", "noise")
MORE, LESS = "#f0503c60", "#3c8cf060"


def _amount(row: Change, amount: float, sign: str = "") -> str:
    is_time = row.unit == "nanoseconds"
    return f"{amount / 1e6:{sign},.1f} ms" if is_time else f"{amount:{sign},.0f}"


def _ratio(row: Change) -> str:
    if not row.before or not row.after:
        return "new" if row.after else "gone"
    return ("-" if row.change < 0 else "+") + percent(abs(row.change) / row.before)


def _change(row: Change, largest: float) -> Html:
    text = _amount(row, row.change, "+")
    if row.within_noise:
        return quiet(f"~ {text}")
    colour = MORE if row.change > 0 else LESS
    bar = f"linear-gradient({colour}, {colour}) 0 / {abs(row.change) / largest:.2%} no-repeat"
    return tag("span", text, kind="share", style=f"background: {bar}")


def _where(place: Change | CodePlace) -> str:
    if place.file and place.line:
        return f"{os.path.basename(place.file)}:{place.line}"
    return place.module + ("" if place.address is None else f"@{place.address:#x}")


def _name(row: Change) -> Html:
    parts: list[object] = [tag("span", short_name(row.symbol), title=ascii(row.symbol)[1:-1])]
    parts += [quiet(short_name(row.accessor))] if row.accessor else []
    parts += [quiet(text) for text in (row.process or _where(row),) if text != row.symbol]
    if row.with_libraries:
        parts += [quiet("with its library calls")]
    if row.target:
        parts += ["→", short_name(row.target.symbol), quiet(_where(row.target))]
    return join(parts, " ")


def _source(when: str, summary: ProfileSummary) -> Html:
    losses = [f"{summary.lost:,} lost"] if summary.lost else []
    losses += ["the recording ends early"] if summary.truncated else []
    words = [f"{when}: {summary.samples:,} samples of", tag("b", summary.source)]
    return tag("p", join([*words, *map(caveat, [*marks(summary), *losses])], " "))


def _heading(changes: Changes) -> Html:
    total = changes.total
    unit = "" if total.unit == "nanoseconds" else f" {total.unit}"
    span = f"Total: from {_amount(total, total.before)} to {_amount(total, total.after)}{unit} "
    verdict = quiet(" within sampling noise") if total.within_noise else ""
    sources = [_source("Before", changes.before), _source("After", changes.after)]
    return join([*sources, tag("p", span, tag("b", _ratio(total)), verdict)])


def _rows(changes: Changes) -> Html:
    largest = max((abs(row.change) for row in changes), default=0)
    rows = [
        [
            _change(row, largest),
            _ratio(row),
            *(_amount(row, amount) for amount in (row.before, row.after, row.margin)),
            _name(row),
        ]
        for row in changes[:MOST_ROWS]
    ]
    has_noise = any(row.within_noise for row in changes[:MOST_ROWS])
    key = ["~ marks a change within sampling noise"] if has_noise else []
    return join(
        [table([*NUMBERS, "name"], rows, NUMBERS, len(changes)), notes([*key, *changes.notes])]
    )


def changes_html(changes: Changes) -> Html:
    return join([_heading(changes), _rows(changes)])


def diff_html(diff: Diff) -> Html:
    top = diff.top(DIFF_ROWS)
    try:
        graph = flame_graph(diff)
    except Error as error:
        graph = notes([error.message])
    return join([_heading(top), graph, _rows(top)])
