"""The flame graph in headless Chromium."""

import html
import json
import re

import pytest

pytestmark = pytest.mark.full

HOSTILE = "<script>window.hacked++</script>]]>&amp;"

# It acts on whatever lies at a frame's middle, as a mouse would.
DRIVER = """
function drive(svg) {
  const view = svg.ownerDocument.defaultView;
  const frames = [...svg.querySelectorAll('.frame')];
  const find = name => frames.find(frame => frame.firstChild.textContent.startsWith(name + '\\n'));
  const box = name => find(name).querySelector('rect').getBoundingClientRect();
  const share = name => box(name).width / box('all').width;
  const mouse = (type, name) => {
    const { x, y, width, height } = box(name);
    svg.ownerDocument.elementFromPoint(x + width / 2, y + height / 2)
      .dispatchEvent(new view.MouseEvent(type, { bubbles: true }));
  };
  const seen = { before: share(HOSTILE) };
  mouse('mouseover', HOSTILE);
  seen.detail = svg.querySelector('.detail').textContent;
  mouse('click', HOSTILE);
  seen.zoomed = share(HOSTILE);
  seen.sibling = share('three_parts');
  seen.label = find(HOSTILE).querySelector('text').textContent;
  view.dispatchEvent(new view.KeyboardEvent('keydown', { key: 'Escape' }));
  seen.after = share(HOSTILE);
  const input = svg.querySelector('input');
  input.value = 'THREE_p.rts|^no such name';
  input.dispatchEvent(new view.Event('input'));
  seen.matches = [...svg.querySelectorAll('.match')].map(f => f.firstChild.textContent);
  seen.matched = svg.querySelector('.matched').textContent;
  seen.hacked = 'hacked' in view;
  seen.scripts = svg.querySelectorAll('script').length;
  document.querySelector('pre').textContent = JSON.stringify(seen);
}
"""


@pytest.fixture(scope="module")
def graph(tool, run, build, perf_events, tmp_path_factory):
    folder = tmp_path_factory.mktemp("browser")
    original = build / "tests/integration/profile_split"
    run(tool("objcopy"), "--redefine-sym", f"one_part={HOSTILE}", original, folder / "renamed")
    run(folder / "renamed", folder / "flame.svg")
    return folder / "flame.svg"


@pytest.fixture
def observe(tool, run, tmp_path):
    """Loads a page, and gives the JSON that its scripts have put in its first <pre>."""

    def load(body):
        page = tmp_path / "page.html"
        page.write_text(f"<!doctype html><meta charset=utf-8><pre></pre>{body}")
        options = ["--headless", "--no-sandbox", "--disable-gpu", "--allow-file-access-from-files"]
        options += ["--disable-background-networking", f"--user-data-dir={tmp_path / 'browser'}"]
        options += ["--window-size=1100,1600", "--dump-dom"]
        dom = run(tool("chromium"), *options, page.as_uri()).stdout
        return json.loads(html.unescape(re.search(r"<pre>(.*?)</pre>", dom, re.DOTALL)[1]))

    return load


@pytest.mark.parametrize("placed", ["as a document", "inline"])
def test_hover_zoom_and_search(observe, graph, placed):
    if placed == "inline":
        body = graph.read_text() + "<script>drive(document.querySelector('svg'))</script>"
    else:
        onload = "drive(this.contentDocument.documentElement)"
        body = f'<iframe width=1000 height=900 src="{graph.as_uri()}" onload="{onload}"></iframe>'
    name = json.dumps(HOSTILE).replace("<", "\\u003c")
    seen = observe(f"<script>const HOSTILE = {name};{DRIVER}</script>{body}")

    assert seen["before"] == pytest.approx(0.25, abs=0.07)
    assert seen["zoomed"] == pytest.approx(1)
    assert seen["sibling"] == 0
    assert seen["after"] == pytest.approx(seen["before"], abs=0.001)
    assert seen["label"] == HOSTILE
    assert seen["detail"].startswith(HOSTILE + ": ")
    assert {match.split("\n")[0] for match in seen["matches"]} == {"three_parts"}
    assert float(seen["matched"].split()[1].rstrip("%")) == pytest.approx(75, abs=7)
    assert not seen["hacked"]
    assert seen["scripts"] == 1


RECURSION = """
#include <map>
#include <string>
volatile long sink;
template <class T> __attribute__((noinline)) void leaf() { while (sink < 100000000) sink++; }
extern "C" __attribute__((noinline)) void down(int depth) {
    depth ? down(depth - 1) : leaf<std::map<std::string, std::string>>();
    sink++;
}
int main() { down(600); }
"""

SCROLLER = """
function explore(view) {
  const svg = view.document.documentElement;
  const frames = [...svg.querySelectorAll('.frame')];
  const find = start => frames.find(frame => frame.firstChild.textContent.startsWith(start));
  const [root, leaf] = [find('all\\n'), find('void leaf<')];
  const isOnTop = element => {
    const { x, y, width, height } = element.getBoundingClientRect();
    return element.contains(view.document.elementFromPoint(x + width / 2, y + height / 2));
  };
  const seen = { row: root.querySelector('rect').getBoundingClientRect().height, usable: [] };
  const fixed = [svg.querySelector('.heading'), svg.querySelector('input'), root];
  for (const y of [0, 5000, 1e6]) {
    view.scrollTo(0, y);
    view.dispatchEvent(new view.Event('scroll'));
    seen.usable.push(fixed.every(isOnTop));
  }
  seen.scrolled = view.scrollY;
  seen.main = isOnTop(find('main\\n'));
  leaf.dispatchEvent(new view.MouseEvent('click'));
  seen.label = leaf.querySelector('text').textContent;
  seen.tooltip = leaf.firstChild.textContent;
  document.querySelector('pre').textContent = JSON.stringify(seen);
}
"""


def test_a_deep_graph_scrolls_between_its_title_and_its_root(
    observe, tool, run, build, perf_record, tmp_path
):
    (tmp_path / "deep.cc").write_text(RECURSION)
    run(tool("g++"), "-O1", "-o", "deep", "deep.cc", cwd=tmp_path)
    options = ["-e", "cpu-clock:u", "-F200", "--call-graph=dwarf,32768"]
    perf_record("perf.data", *options, "./deep", cwd=tmp_path)
    run(build / "examples/report", "-s", ".", "-o", "deep.svg", "perf.data", cwd=tmp_path)
    frame = '<iframe width=1000 height=600 src=deep.svg onload="explore(this.contentWindow)">'
    seen = observe(f"<script>{SCROLLER}</script>{frame}</iframe>")

    assert seen["row"] > 15
    assert seen["scrolled"] > 600 * 15
    assert seen["usable"] == [True] * 3
    assert seen["main"]
    assert seen["label"] == "void leaf<…>()"
    assert "std::allocator<char>" in seen["tooltip"]
