"""A flame graph in a page."""

from __future__ import annotations

from .. import _native as c
from .._diff import Diff
from .._profile import Profile, export_opts
from ._markup import Html, join, quiet, tag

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
    profile: Profile | Diff,
    *,
    title: str | None = None,
    region: str | None = None,
    weight: str | None = None,
) -> Html:
    """The flame graph of a profile or a diff, with zoom and search. The options are `export`'s."""
    opts, shape = export_opts("svg", weight, region, title, None), c.hwp_flame_shape()
    if isinstance(profile, Diff):
        with profile._pointers() as pointers:
            svg = c.hwp_diff_flame_graph(*pointers, opts, shape)
    else:
        with profile._handle as handle:
            svg = c.hwp_flame_graph(handle, opts, shape)
    width, height, depth = shape.width, shape.height, shape.trunk_depth
    # An interpreter's own frames can fill a screen below the code of interest.
    is_folded = depth > LONGEST_TRUNK
    bottom = shape.trunk_top + TRUNK_PIXELS if is_folded else height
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
