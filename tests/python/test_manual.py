"""The manual's Python runs. A block that needs hardware may stop at the library's refusal."""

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

# What the pages take for granted.
SETTING = """
import array, time
import hwpmu

particles = array.array("d", bytes(1 << 20))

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
            marks = [pytest.mark.full] if LIBRARIES.search(block[1]) else []
            found.append(pytest.param(block[1], id=f"{page.name}:{line}", marks=marks))
    return found


def check(code, run, python, data, folder):
    shutil.copyfile(data / "recordings/plain-skylakex-5.6.data", folder / "perf.data")
    imports = "".join(f"import {name}\n" for name in LIBRARIES.findall(code))
    result = run(python, "-c", imports + SETTING + code, cwd=folder, status=(0, 1))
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
