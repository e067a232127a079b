"""A flame graph in a page."""

from __future__ import annotations

import re

from .._profile import Profile, Weight
from ._markup import Html, join, quiet, tag

SIZE = re.compile(r'viewBox="0 0 (\d+) (\d+)"')
FRAME = re.compile(r'data-total="(\d+)" data-depth="(\d+)">.*?<rect y="(\d+)"', re.DOTALL)
TRUNK_SHARE = 0.95
LONGEST_TRUNK = 12
TRUNK_PIXELS = 140  # With the root and the legend, which stay in sight below it.
MOST_PIXELS = 800
# A frame that is made while its output is hidden gets its size later.
SCROLL = """<script>new ResizeObserver((_, observer) => {{
  if (!innerHeight) return;
  observer.disconnect();
  scrollTo(0, document.body.scrollHeight * {bottom} - innerHeight);
  dispatchEvent(new Event("scroll"));
}}).observe(document.body)</script>"""


def flame_graph(
    profile: Profile,
    *,
    title: str | None = None,
    region: str | None = None,
    weight: Weight | None = None,
) -> Html:
    """The profile's flame graph, with zoom and search. The options are `Profile.export`'s."""
    svg = profile.export("svg", title=title, region=region, weight=weight).decode()
    size = SIZE.search(svg)
    assert size
    width, height = map(int, size.groups())
    # An interpreter's own frames can fill a screen below the code of interest.
    depth, top = _trunk(svg)
    is_folded = depth > LONGEST_TRUNK
    bottom = top + TRUNK_PIXELS if is_folded else height
    shown = min(bottom, MOST_PIXELS)
    scrolling = "auto" if shown < height else "hidden"
    script = SCROLL.format(bottom=bottom / height)
    # A document of its own keeps its script, styles and keys apart from the page and other graphs.
    graph = tag(
        "iframe",
        title="Flame graph",
        sandbox="allow-scripts",
        style=f"display: block; border: 0; width: 100%; max-width: {width}px; "
        f"aspect-ratio: {width} / {shown}",
        srcdoc=f'<!DOCTYPE html><body style="margin: 0; overflow: {scrolling}">'
        f"{svg}{script if shown < height else ''}</body>",
    )
    hint = quiet(f"Scroll the graph for the {depth} frames that nearly all stacks start with.")
    return join([graph, tag("p", hint)]) if is_folded else graph


def _trunk(svg: str) -> tuple[int, int]:
    """The depth and the y of the highest frame that has nearly the whole width."""
    frames = [(int(total), int(depth), int(y)) for total, depth, y in FRAME.findall(svg)]
    whole = max(total for total, _, _ in frames)
    return max((depth, y) for total, depth, y in frames if total >= whole * TRUNK_SHARE)
