"""The manual's commands that build hwpmu or drive other tools run as they are written."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest

STAND_INS = {
    "sudo": 'exec "$@"',
    "ldconfig": "",
    "hwpmu": f'exec "{sys.executable}" -m hwpmu "$@"',
}


@pytest.fixture
def follow(run, source, build, tmp_path):
    """Runs a page's block in `tmp_path`, installing nothing outside it, and gives its output."""
    programs = tmp_path / "bin"
    programs.mkdir()
    for name, script in STAND_INS.items():
        (programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (programs / name).chmod(0o755)
    environment = os.environ | {
        "PATH": f"{programs}:{build}/tools:{os.environ['PATH']}",
        "PYTHONPATH": str(build / "python"),
        "HOME": str(tmp_path),
        "DESTDIR": str(tmp_path / "installed"),
        "HWPMU_BUILD_DIR": str(tmp_path / "build"),
        "CMAKE_BUILD_TYPE": "None",  # which compiles fastest
    }

    def follow_block(page, text, shell="bash -e", lines=None, **options):
        block = run(source / "scripts/manual-block", page, text).stdout
        words = *shell.split(), "-c", "\n".join(block.splitlines()[:lines])
        return run(*words, cwd=tmp_path, env=environment, input="", timeout=900, **options).stdout

    return follow_block


@pytest.fixture
def checkout(source, tmp_path):
    made = shutil.ignore_patterns(".*", "build", "build-*", "dist")
    shutil.copytree(source, tmp_path, ignore=made, dirs_exist_ok=True)
    return tmp_path


@pytest.mark.full
def test_building_and_installing(follow, checkout, tool, perf_events):
    """In one folder, so that the library is compiled once."""
    tool("doxygen")
    installed = checkout / "installed/usr/local"
    follow("README.md", "cmake --install")
    assert (installed / "include/hwpmu/hwpmu.h").exists()
    assert [*installed.glob("lib*/**/libhwpmu.so.1")]
    follow("doc/packaging.md", "--target reference")
    assert (installed / "share/man/man3/hwpmu_profile_open.3").exists()
    follow("README.md", "./dev demo", lines=1)
    assert "<svg" in (checkout / "build/flamegraph.svg").read_text()
    assert "0 tests failed out of 1" in follow("doc/contributing.md", "ctest")


@pytest.mark.full
def test_configuring_for_another_machine(follow, checkout, tool):
    compiler = tool("aarch64-linux-gnu-gcc")
    follow("doc/packaging.md", "build-arm64")
    (found,) = checkout.glob("build-arm64/CMakeFiles/*/CMakeCCompiler.cmake")
    assert compiler in found.read_text()


def test_the_selftest(follow, perf_events, tmp_path):
    """A busy machine may fail a check, so the statuses of the two commands do not count."""
    shown = follow("doc/selftest.md", "report.txt", shell="bash", status=(0, 1))
    totals = r"^\d+ passed, \d+ failed, \d+ inconclusive, \d+ unavailable$"
    report = (tmp_path / "report.txt").read_text()
    assert re.search(totals, shown, re.M) and re.search(totals, report, re.M)
    units = r"^(\w+)\S* +(?:pass|FAIL|inconclusive|unavailable) "
    assert set(re.findall(units, shown, re.M)) == {"timer", "core", "lbr"}
    assert len(set(re.findall(units, report, re.M))) == 8


def test_perf_injects_a_jitdump(follow, build, perf_events, maps_in_tmp, tmp_path):
    runtime = tmp_path / "runtime"
    runtime.write_text(f'#!/bin/sh\necho $$ >pid\nexec "{build}/examples/jit_profile" --files\n')
    runtime.chmod(0o755)
    try:
        shown = follow("doc/jit.md", "perf inject")
    finally:
        pid = (tmp_path / "pid").read_text().strip()
        for path in [*Path("/tmp").glob(f"jitted-{pid}-*.so"), Path(f"/tmp/jit-{pid}.dump")]:
            path.unlink(missing_ok=True)
    for name in "loop_v1", "loop_v2":
        assert re.search(rf"% .* jitted-{pid}-\d+\.so +\[\.\] {name}$", shown, re.M), shown
