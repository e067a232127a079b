"""`./dev test NAME`, in a small project that has the real scripts and a few tests of each kind."""

import os
import shutil

import pytest

FILES = {
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.18)
        project(small C)
        enable_testing()
        set(CMAKE_RUNTIME_OUTPUT_DIRECTORY tests/unit)
        find_package(PkgConfig)
        pkg_check_modules(CHECK REQUIRED IMPORTED_TARGET check)
        add_executable(test_fruit tests/unit/fruit/test_apples.c tests/unit/fruit/test_pears.c
          {source}/tests/support/main.c {source}/tests/support/test.c)
        target_compile_definitions(test_fruit PRIVATE _GNU_SOURCE TEST_SOURCE_DIR="")
        target_include_directories(test_fruit PRIVATE {source}/tests {source}/include)
        target_link_libraries(test_fruit PkgConfig::CHECK {build}/libhwpmu/libhwpmu.so)
        add_custom_target(test_unbuildable ALL false)
        add_custom_target(python_tests)
        add_custom_target(lua_tests)
        add_custom_target(guest_tests)
        add_custom_target(integration_tests)
        """,
    "tests/unit/fruit/test_apples.c": """
        #include "support/test.h"
        TEST_EACH(is_ripe, 3) {{}}
        TEST(is_absent) {{ test_skip(SKIP_HARDWARE, "no orchard"); }}
        """,
    "tests/unit/fruit/test_pears.c": """
        #include "support/test.h"
        TEST(is_ripe_and_soft) {{}}
        TEST_HEAVY(falls_in_a_storm, 1) {{}}
        """,
    "tests/unit/unbuildable/test_nothing.c": "TEST(never_runs)",
    "tests/python/test_roots.py": """
        import pytest
        @pytest.mark.parametrize("kind", ["beet", "leek"])
        def test_it_is_ripe(kind): pass
        def test_it_is_rotten(): assert False
        @pytest.mark.full
        def test_a_whole_field(): pass
        """,
    "tests/lua/host/nuts_spec.lua": """
        describe("a nut", function()
          it("is ripe", function() end)
          it("has a shell, and dry", function() end)
          it("is 100% hard (or more), and dry", function() end)
        end)
        """,
    "tests/guest/test_seeds.sh": "",
    "scripts/vm": """#!/bin/sh
        [ "$*" = "--test seeds" ] && echo "[6.1] Linux 6.1.0: 1 passed, 0 skipped, 0 failed"
        """,
    "scripts/packages.txt": "",
    "build/cache/venv/bin/pip": "#!/bin/sh\nexit 1",
}
COPIED = [
    "dev",
    "scripts/test",
    "scripts/select_tests.py",
    "scripts/common.sh",
    "tests/conftest.py",
    "tests/statistical.py",
]
COPIED += ["tests/pytest.ini", "tests/lua/run", "tests/lua/support/report.lua"]


@pytest.fixture(scope="module")
def dev_test(source, build, run, tool, tmp_path_factory):
    tool("busted")
    root = tmp_path_factory.mktemp("project")
    for name in [*FILES, *COPIED]:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
    for name in COPIED:
        shutil.copy(source / name, root / name)
    for name, text in FILES.items():
        (root / name).write_text(
            text.format(source=source, build=build).replace("\n" + 8 * " ", "\n")
        )
        (root / name).chmod(0o755)
    # The tools count as installed, so those on PATH are used.
    for folder in "scripts/requirements", "build/cache/venv":
        shutil.copytree(source / "scripts/requirements", root / folder, dirs_exist_ok=True)
    environment = {name: value for name, value in os.environ.items() if "HWPMU_" not in name}
    environment["HWPMU_TEST_PYTHONS"] = "unused"
    return lambda words, **options: run(root / "dev", "test", *words, env=environment, **options)


@pytest.mark.parametrize(
    ("words", "passed", "skipped"),
    [
        (["fruit"], 4, 1),
        (["tests/unit/fruit/", "--full"], 5, 1),
        (["apples"], 3, 1),
        (["fruit/test_pears.c"], 1, 0),
        (["--full", "storm"], 1, 0),
        (["Is Ripe"], 4 + 2 + 2, 0),
        (["tests/python/test_roots.py::test_it_is_ripe[leek]"], 1, 0),
        (["whole_field", "--full"], 1, 0),
        (["nuts"], 6, 0),
        (["100% hard", "soft", "pears"], 2 + 1, 0),
        (["--full", "seeds"], 1, 0),
    ],
    ids=str,
)
def test_only_what_matches_is_built_and_run(dev_test, words, passed, skipped):
    output = dev_test(words).stdout
    assert output.endswith(f"\n{passed} passed, 0 failed, {skipped} skipped\n")
    assert ("skipped 1: no orchard" in output) == bool(skipped)


def test_a_failure_is_shown_and_the_rest_still_runs(dev_test):
    output = dev_test(["roots", "nuts"], status=1).stdout
    assert "test_it_is_rotten" in output
    assert output.endswith("\n8 passed, 1 failed, 0 skipped\n")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("fruit bananas", 'no area, file or test matches "bananas"'),
        ("storm", "only with --full"),
        ("whole_field", "only with --full"),
        ("seeds", "only with --full"),
        ("--ful", "usage"),
    ],
)
def test_a_run_of_nothing_fails_and_says_why(dev_test, words, cause):
    assert cause in dev_test(words.split(), status=1).stderr


def test_a_build_that_breaks_fails_the_run(dev_test):
    assert "passed" not in dev_test(["unbuildable"], status=1).stdout
