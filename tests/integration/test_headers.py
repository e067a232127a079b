"""The public headers: they stand alone, leave no padding, and agree with the version script."""

import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
HEADERS = sorted(ROOT.glob("include/hwpmu/*.h"))
TEXT = "".join(path.read_text() for path in HEADERS)
STRICT = ["-fsyntax-only", "-Wall", "-Wextra", "-Werror", "-pedantic", f"-I{ROOT}/include"]


def read_structs():
    expand = ["cc", "-E", "-P", f"-I{ROOT}/include", ROOT / "include/hwpmu/hwpmu.h"]
    code = subprocess.check_output(expand, text=True)
    return {
        name: re.findall(r"(\w+)(?:\[[^]]+\])?;", body)
        for name, body in re.findall(r"^struct (hwpmu_\w+) \{(.*?)\};", code, re.M | re.S)
    }


STRUCTS = read_structs()
SIZED = [name for name, fields in STRUCTS.items() if fields[0] == "size"]
FUNCTIONS = re.findall(r"^HWPMU_API[^;(]*?(hwpmu_\w+)\(", TEXT, re.M)


@pytest.mark.parametrize("standard", ["c99", "c11", "c++11"])
def test_each_header_compiles_alone(run, standard):
    language = "c++" if "++" in standard else "c"
    run("cc", *STRICT, "-x", language, f"-std={standard}", *HEADERS)


def test_hwpmu_h_includes_the_others(run):
    used = run("cc", "-MM", f"-I{ROOT}/include", ROOT / "include/hwpmu/hwpmu.h").stdout
    assert [path.name for path in HEADERS if f"/{path.name}" not in used] == []


def assert_no_padding(run, compiler, names):
    lines = ["#include <hwpmu/hwpmu.h>"]
    for name in names:
        fields = " + ".join(f"sizeof(((struct {name} *)0)->{field})" for field in STRUCTS[name])
        lines.append(f'_Static_assert(sizeof(struct {name}) == {fields}, "{name} has padding");')
    run(compiler, *STRICT, "-x", "c", "-", input="\n".join(lines) + "\n")


def test_no_struct_has_padding(run):
    assert len(STRUCTS) == len(re.findall(r"^struct \w+ {", TEXT, re.M)) > len(SIZED) > 0
    assert_no_padding(run, "cc", STRUCTS)


@pytest.mark.full
def test_a_callers_struct_has_no_padding_on_32_bit_arm(tool, run):
    # A later field would land in the padding, which an older program leaves uninitialised.
    assert_no_padding(run, tool("arm-linux-gnueabihf-gcc"), SIZED)


def test_every_struct_with_a_size_is_tried_in_other_sizes():
    tests = "".join(path.read_text() for path in ROOT.glob("tests/unit/abi/*.c"))
    tried = re.findall(r"\b(?:GIVEN|FILLED)\((\w+),", tests)
    assert [name for name in SIZED if name.removeprefix("hwpmu_") not in tried] == []


def test_the_version_script_names_each_function():
    listed = re.findall(r"^\t(hwpmu_\S+);", (ROOT / "libhwpmu/hwpmu.map").read_text(), re.M)
    assert sorted(listed) == sorted(FUNCTIONS)


def test_every_function_has_a_comment():
    assert len(re.findall(r"\*/\nHWPMU_API", TEXT)) == len(FUNCTIONS) > 0
