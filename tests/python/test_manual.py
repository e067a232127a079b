"""The manual's Python runs. A block that needs hardware may stop at the library's refusal here,
and runs to its end in tests/stock or on the model of resctrl.
"""

import re
import shutil
import sys
from pathlib import Path

import hwpmu
import pytest

ROOT = Path(__file__).resolve().parents[2]
NEEDS_A_UNIT = re.compile(r"ibs\(|lbr|cqm_|_iommu|open_memory|_24x7")
LIBRARIES = re.compile(r"\b(?:numpy|pyarrow(?:\.parquet)?|polars|duckdb)(?=\.)")
# These may lie out of another user's reach.
OTHER_PACKAGES = re.compile(LIBRARIES.pattern + r"|pandas|\.plot\(")

# What the reference pages take for granted. A guide's blocks run as they are.
SETTING = """
import time
import hwpmu

def work():
    end = time.process_time() + 0.05
    while time.process_time() < end:
        bytes(1 << 20).upper()

with hwpmu.profile() as profile, profile.region("request"):
    work()
"""


def blocks():
    found = []
    for page in sorted([*ROOT.glob("README.md"), *ROOT.glob("doc/*.md")]):
        text = page.read_text()
        # Blocks that start with % are IPython's, and test_notebook_magic.py runs them.
        for block in re.finditer(r"^```python\n([^%].*?)^```$", text, re.M | re.S):
            line = text.count("\n", 0, block.start()) + 1
            marks = [pytest.mark.full] if OTHER_PACKAGES.search(block[1]) else []
            code = block[1]
            if page.name != "README.md" and not page.name.startswith("guide-"):
                code = (
                    "".join(f"import {name}\n" for name in LIBRARIES.findall(code)) + SETTING + code
                )
            found.append(pytest.param(code, id=f"{page.name}:{line}", marks=marks))
    return found


def check(code, run, python, data, folder):
    shutil.copyfile(data / "recordings/plain-skylakex-5.6.data", folder / "perf.data")
    shutil.copyfile(data / "recordings/mem-weightstruct-skylakex-5.17.data", folder / "memory.data")
    for name in re.findall(r'"\./(\w+)"', code):
        run(
            "cc",
            "-O1",
            "-g",
            "-pthread",
            ROOT / f"tests/stock/programs/{name}.c",
            "-o",
            folder / name,
        )
    result = run(python, "-c", code, cwd=folder, status=(0, 1))
    refused = NEEDS_A_UNIT.search(code) and re.search(r"^hwpmu\.\S*Error: ", result.stderr, re.M)
    assert result.returncode == 0 or refused, result.stderr


@pytest.mark.parametrize("code", blocks())
def test_a_block_runs(code, live, data, run, tmp_path):
    assert [
        name for name in re.findall(r"\bhwpmu\.(\w+)\(", code) if not hasattr(hwpmu, name)
    ] == []
    check(code, run, sys.executable, data, tmp_path)


@pytest.mark.parametrize("code", [b for b in blocks() if not OTHER_PACKAGES.search(b.values[0])])
def test_a_block_runs_for_an_ordinary_user(code, data, ordinary_user, public_path):
    check(code, ordinary_user.run, ordinary_user.python, data, public_path)


@pytest.mark.full
def test_the_plot_of_two_services_is_drawn(resctrl_model, run, monkeypatch, tmp_path):
    block = run(ROOT / "scripts/manual-block", "doc/notebooks.md", "llc_occupancy").stdout
    order = resctrl_model(tmp_path)
    for pid, name, size in (100, "db", "12M"), (200, "web", "4M"):
        order(f"spawn {pid} {pid} system.slice/{name}.service")
        order(f"work {pid} 0 {size} 2G")
    monkeypatch.setattr(hwpmu, "cqm_monitor", hwpmu.Context(tmp_path).cqm_monitor)
    monkeypatch.setattr("time.sleep", lambda seconds: order("advance 100"))
    *statements, shown = block.splitlines()
    names = {"hwpmu": hwpmu}
    exec("\n".join(statements), names)
    (axes,) = eval(shown, names).axes
    last = sorted(line.get_ydata()[-1] for line in axes.lines if len(line.get_ydata()) == 60)
    assert (last[0], last[-1]) == pytest.approx((4, 12), rel=0.1)
