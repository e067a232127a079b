"""The ABI check passes what may change, and fails on what may not."""

import shutil
import sys

import pytest

pytestmark = pytest.mark.full

LAST_OPTION = "\tvoid *log_user; /**< Passed to `log`. */\n"
VERSION = "HWPMU_API const char *hwpmu_version(void);\n"
APPEND = ("base.h", LAST_OPTION, LAST_OPTION + "\tuint64_t later;\n")
LABEL = "\tconst char *value; /**< Any text. */\n"

HARMLESS = {
    "nothing": [],
    "an appended option": [APPEND],
    "a field in reserved space": [
        ("base.h", "uint8_t reserved[84];", "uint32_t later;\n\tuint8_t reserved[80];")
    ],
    "a new reason": [("base.h", "\tHWPMU_REASON_EMPTY", "\tLATER = 999,\n\tHWPMU_REASON_EMPTY")],
    "a new function": [
        ("base.h", VERSION, VERSION + "HWPMU_API int hwpmu_later(void);\n"),
        ("hwpmu.map", "HWPMU_1.0 {", "LATER { global: hwpmu_later; };\nHWPMU_1.0 {"),
    ],
}
BREAKS = {
    "hwpmu_context_opts": [("base.h", "\tconst char *root;", "\tuint64_t x;\n\tconst char *root;")],
    "log_level": [APPEND, ("base.h", "uint32_t log_level;", "uint16_t log_level;")],
    "hwpmu_label": [("reading.h", LABEL, LABEL + "\tuint64_t later;\n")],
    "hwpmu_error": [("base.h", "reserved[84];", "reserved[84];\n\tuint64_t later;")],
    "HWPMU_REASON_BUSY": [("base.h", "HWPMU_REASON_BUSY = 19", "HWPMU_REASON_BUSY = 99")],
    "HWPMU_CHAIN_USER": [("sample.h", "0xfffffffffffffe00ULL", "0xfffffffffffffd00ULL")],
    "hwpmu_scope_name": [("base.h", "_name(uint32_t scope)", "_name(uint64_t scope)")],
    "hwpmu_version": [("hwpmu.map", "\thwpmu_version;\n", "")],
    "HWPMU_1.0": [
        ("hwpmu.map", "HWPMU_1.0 {", "HWPMU_2.0 {"),
        ("hwpmu.map", "} HWPMU_1.0;", "} HWPMU_2.0;"),
    ],
}


@pytest.fixture
def check_with(source, tool, run, tmp_path):
    def check(edits, status):
        tool("abidiff")
        shutil.copytree(source / "include", tmp_path / "include")
        (tmp_path / "libhwpmu").mkdir()
        shutil.copy(source / "libhwpmu/hwpmu.map", tmp_path / "libhwpmu")
        for name, old, new in edits:
            (path,) = tmp_path.rglob(name)
            assert old in path.read_text()
            path.write_text(path.read_text().replace(old, new, 1))
        script = source / "tests/abi/compare.py"
        return run(sys.executable, script, "--root", tmp_path, status=status).stdout

    return check


@pytest.mark.parametrize("change", HARMLESS)
def test_growth_passes(check_with, change):
    check_with(HARMLESS[change], status=0)


@pytest.mark.parametrize("culprit", BREAKS)
def test_a_break_fails_and_is_named(check_with, culprit):
    assert culprit in check_with(BREAKS[culprit], status=1)


def test_the_baseline_has_no_paths(source):
    assert "='/" not in (source / "tests/abi/libhwpmu.so.1.abi").read_text()
