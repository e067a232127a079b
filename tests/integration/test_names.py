"""Names and stacks, compared with perf and addr2line, and with what real runtimes write."""

import os
import re
import socket
from collections import Counter, namedtuple
from pathlib import Path

import pytest

LINES = 1
CUT, UNWOUND = 1, 2

Frame = namedtuple("Frame", "address module file line inlined function")
Stack = namedtuple("Stack", "pid flags frames")

SORTER = """
#include <stdlib.h>
#include <time.h>
static volatile int sink;
static inline int weigh(int x) { for (int i = 0; i < 9; i++) sink += x * i; return x; }
static inline int order(int a, int b) { return weigh(a) - weigh(b); }
static int compare(const void *a, const void *b) { return order(*(int *)a, *(int *)b); }
int main(void) {
    static int values[50000];
    while (clock() < CLOCKS_PER_SEC / 4) {
        for (int i = 0; i < 50000; i++) values[i] = rand();
        qsort(values, 50000, sizeof(int), compare);
    }
}
"""

SCRIPT = """function crunch(n) {
  let sum = 0;
  for (let i = 0; i < n; i++) sum = (sum * 31 + i) | 0;
  return sum;
}
while (process.cpuUsage().user < 600000) crunch(1e6);
"""


@pytest.fixture
def record(perf_record, tmp_path):
    def record_command(*arguments):
        path = tmp_path / "perf.data"
        done = perf_record(path, "-e", "cpu-clock:u", "-F", "997", *arguments, cwd=tmp_path)
        return path, done.stdout

    return record_command


@pytest.fixture
def stacks(build, run):
    def read(recording, flags=0, *more, **options):
        program = build / "tests/integration/name_samples"
        result = run(program, recording, flags, *more, **options)
        found = []
        for block in result.stdout.split("\n\n")[:-1]:
            head, *lines = block.split("\n")
            frames = [Frame(*line.split("\t", 5)) for line in lines]
            found.append(Stack(*map(int, head.split("\t")), frames))
        return found, result.stderr

    return read


@pytest.fixture
def sorter(tool, run, tmp_path):
    def compile_with(*options, compiler="cc"):
        (tmp_path / "sorter.c").write_text(SORTER)
        command = [tool(compiler), "-O2", "-g", "-Wl,--build-id", *options]
        run(*command, "sorter.c", "-o", "sorter", cwd=tmp_path)
        return tmp_path / "sorter"

    return compile_with


@pytest.mark.parametrize("layout", ["-pie", "-no-pie", "-static"])
def test_functions_agree_with_perf(layout, sorter, record, stacks, run):
    program = sorter(layout)
    recording, _ = record(program)
    theirs = run("perf", "script", "-i", recording, "-F", "ip,sym,dso").stdout.splitlines()
    ours = [stack.frames[0] for stack in stacks(recording)[0]]
    compared = 0
    for line, frame in zip(theirs, ours, strict=True):
        _, function, module = line.split()
        assert f"({frame.module})" == module
        # A unit test compares stubs with objdump. perf keeps the versions of names.
        if function != "[unknown]" and "@plt" not in function + frame.function:
            assert frame.function == function.split("@")[0]
            compared += 1
    assert compared > 100


@pytest.mark.parametrize(
    ("compiler", "option"),
    [
        ("cc", "-gdwarf-4"),
        ("cc", "-gz"),
        ("cc", "-flto"),
        pytest.param("clang", "-gdwarf-5", marks=pytest.mark.full),
    ],
)
def test_lines_and_inlined_frames_agree_with_addr2line(
    compiler, option, sorter, record, stacks, tool, run
):
    program = sorter(option, compiler=compiler)
    found, _ = stacks(record(program)[0], LINES)
    places = {s.frames[0].address: s.frames for s in found if s.frames[0].module == str(program)}
    places = {address: frames for address, frames in places.items() if frames[0].line != "0"}
    assert ["weigh", "order", "compare"] in [[f.function for f in p] for p in places.values()]
    for address, frames in places.items():
        lines = run(tool("addr2line"), "-fi", "-e", program, address).stdout.splitlines()
        assert [f.line for f in frames] == [re.search(r":(\d+)", x)[1] for x in lines[1::2]]
        assert frames[-1].function == lines[-2]
        assert {f.file for f in frames} == {f"{program}.c"}


@pytest.mark.parametrize(
    "tables", ["-fasynchronous-unwind-tables", "-fno-asynchronous-unwind-tables"]
)
def test_unwinding_finds_main_from_inside_qsort(tables, sorter, record, stacks):
    program = sorter("-fomit-frame-pointer", tables)
    found, _ = stacks(record("--call-graph", "dwarf", program)[0])
    in_libc = [s for s in found if "libc" in s.frames[0].module and len(s.frames) > 8]
    compared = [s for s in found if s.frames[0].function == "compare"]
    assert in_libc
    assert compared
    for stack in compared:
        assert "libc" in stack.frames[1].module
        assert "main" in [frame.function for frame in stack.frames]
        assert stack.flags == UNWOUND


@pytest.mark.parametrize("option", ["-gz", "-fno-asynchronous-unwind-tables"])
def test_an_allocation_that_fails_in_a_dependency_is_an_error_and_changes_no_name(
    option, sorter, record, build, run
):
    # Static, so that the work does not depend on whether libc's debug file is installed.
    program = sorter("-static", option)
    recording, _ = record("-z", "--call-graph", "dwarf", program)
    names, outcomes = run(build / "tests/integration/starve", recording).stdout.split("\n\n")
    assert re.search(r"^main .*sorter\.c:\d+$", names, re.M)
    counts = Counter(line.split()[1] for line in outcomes.splitlines())
    # libdw itself does not check one allocation for each compilation unit.
    units = run("readelf", "--debug-dump=info", program).stdout.count("DW_TAG_compile_unit")
    assert counts.pop("crashed", 0) <= units
    assert set(counts) == {"right", "refused"}


@pytest.mark.full
def test_debug_information_that_dwz_shared_out(sorter, record, stacks, tool, run, tmp_path):
    sorter("-O1").rename(tmp_path / "sibling")
    program = sorter()
    run(tool("dwz"), "-m", "shared.debug", "sorter", "sibling", cwd=tmp_path)
    recording, _ = record(program)
    found, _ = stacks(recording, LINES)
    assert ["weigh", "order", "compare"] in [[f.function for f in s.frames] for s in found]
    (tmp_path / "shared.debug").unlink()
    found, notes = stacks(recording, LINES)
    assert "shared.debug was not found" in notes
    assert "compare" in [s.frames[0].function for s in found]


def test_split_dwarf_gives_lines(sorter, record, stacks):
    found, _ = stacks(record(sorter("-gsplit-dwarf"))[0], LINES)
    assert ("compare", "5") in [(s.frames[-1].function, s.frames[0].line) for s in found]


def test_stacks_without_frame_pointers_are_cut(sorter, record, stacks):
    found, _ = stacks(record("-g", sorter("-fomit-frame-pointer"))[0])
    compared = [s for s in found if s.frames[0].function == "compare"]
    assert compared
    for stack in compared:
        assert stack.flags == CUT or "main" in [frame.function for frame in stack.frames]


def test_a_rebuilt_program_needs_its_old_copy(sorter, record, stacks, tmp_path):
    program = sorter()
    recording, _ = record(program)
    (tmp_path / "old").mkdir()
    program.rename(tmp_path / "old/sorter")
    sorter("-O0")
    found, notes = stacks(recording)
    assert {s.frames[0].function for s in found if s.frames[0].module == str(program)} == {""}
    assert "another build id" in notes
    found, _ = stacks(recording, 0, tmp_path / "old")
    assert "compare" in [s.frames[0].function for s in found]


def test_no_debuginfod_server_is_asked(sorter, record, stacks, tool, run):
    program = sorter()
    run(tool("strip"), program)
    recording, _ = record(program)
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        environment = {**os.environ, "DEBUGINFOD_URLS": url, "LD_DEBUG": "files"}
        _, log = stacks(recording, LINES, env=environment)
        assert "is stripped" in log
        assert "libdebuginfod" not in log
        with pytest.raises(BlockingIOError):
            server.accept()


def test_other_machines_recordings_get_no_names_from_this_one(manifest, stacks):
    for recording, row in manifest.items():
        found, _ = stacks(recording, LINES)
        assert len(found) == int(row["samples"]), recording
        assert {f.function for stack in found for f in stack.frames} == {""}, recording


@pytest.mark.full
@pytest.mark.parametrize("option", ["--perf-basic-prof", "--perf-prof"])
@pytest.mark.statistical
def test_node_names_its_functions(option, tool, record, stacks, maps_in_tmp, tmp_path):
    (tmp_path / "work.js").write_text(SCRIPT)
    recording, _ = record("-k", "mono", tool("node"), option, "work.js")
    found, _ = stacks(recording, LINES)
    generated = [s.frames[0] for s in found if s.frames[0].module == "[jit]"]
    hot = [
        frame for frame in generated if "crunch" in frame.function or "work.js" in frame.function
    ]
    assert len(hot) > 0.9 * len(generated) > 100
    if option == "--perf-prof":
        hottest = Counter((Path(f.file).name, f.line) for f in hot).most_common(1)[0][0]
        # Node.js 20 garbles the names of files in its jitdump.
        assert hottest in [("work.js", "3"), ("", "3")]
