"""HTML in which text stays text: only an `Html` is taken as markup."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from html import escape

from .._presenting import percent, printable

# Colours are translucent or inherited, so that they suit light and dark themes.
STYLE = """
div.hwpmu { font: 13px/1.45 system-ui, sans-serif; overflow-x: auto; }
div.hwpmu p { margin: 4px 0 !important; text-align: left; }
div.hwpmu table { border-collapse: collapse; margin: 4px 0 !important; font-size: inherit;
  table-layout: auto !important; }
div.hwpmu tr { background: none !important; }
div.hwpmu th, div.hwpmu td { padding: 3px 10px; text-align: left !important; vertical-align: top;
  border-bottom: 1px solid #8883; max-width: 46em !important; overflow-wrap: break-word; }
div.hwpmu .number { text-align: right !important; white-space: nowrap;
  font-variant-numeric: tabular-nums; }
div.hwpmu .quiet { opacity: 0.65; }
div.hwpmu .good, div.hwpmu .caveat { padding: 1px 7px; border-radius: 9px; white-space: nowrap; }
div.hwpmu .good { background: #2da44e38; }
div.hwpmu .caveat { background: #e8a31745; }
div.hwpmu .share { display: block; min-width: 80px; padding: 0 4px;
  background: linear-gradient(#f0784660, #f0784660) no-repeat; }
div.hwpmu .listing td { padding: 0 10px; border: 0; white-space: pre; max-width: none !important; }
div.hwpmu summary { cursor: pointer; opacity: 0.65; display: list-item; }
"""
MOST_ROWS = 50


class Html(str):
    """Markup, which a notebook shows as such."""

    def _repr_html_(self) -> str:
        return str(self)

    def __repr__(self) -> str:
        return f"<hwpmu.notebook.Html: {len(self):,} characters>"


def join(parts: Iterable[object], separator: str = "") -> Html:
    safe = (part if isinstance(part, Html) else escape(printable(part)) for part in parts)
    return Html(separator.join(safe))


def tag(name: str, *content: object, kind: str = "", **attributes: str) -> Html:
    """An element of the class `kind`."""
    pairs = {"class": kind, **attributes}.items()
    written = "".join(f' {key}="{escape(value)}"' for key, value in pairs if value)
    return Html(f"<{name}{written}>{join(content)}</{name}>")


def block(*content: object) -> Html:
    """One output. Its classes keep MathJax from typesetting names with a $ in them."""
    style = tag("style", Html(STYLE))
    return tag("div", style, *content, kind="hwpmu tex2jax_ignore mathjax_ignore")


def quiet(text: object) -> Html:
    return tag("span", text, kind="quiet")


def caveat(text: object) -> Html:
    return tag("span", text, kind="caveat")


def share_bar(share: float) -> Html:
    return tag("span", percent(share), kind="share", style=f"background-size: {share:.2%} 100%")


def notes(sentences: Iterable[str]) -> Html:
    return join(tag("p", quiet(f"Note: {sentence}")) for sentence in sentences)


def table(
    headings: Sequence[str],
    rows: Iterable[Sequence[object]],
    numbers: Collection[str] = (),
    total: int = 0,
) -> Html:
    """Columns whose heading is in `numbers` align right. It says if `total` rows are more."""
    kinds = ["number" if heading in numbers else "" for heading in headings]

    def line(name: str, cells: Sequence[object]) -> Html:
        pairs = zip(cells, kinds, strict=True)
        return tag("tr", *(tag(name, cell, kind=kind) for cell, kind in pairs))

    body = [line("td", row) for row in rows]
    whole = tag("table", tag("thead", line("th", headings)), tag("tbody", *body))
    if total > len(body):
        return join([whole, tag("p", quiet(f"The first {len(body):,} of {total:,} rows."))])
    return whole
