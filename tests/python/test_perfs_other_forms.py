"""Recordings by perf that are not one finished file."""

import collections
import os
import signal
import subprocess
import time

import hwpmu
import pytest
from command import PATIENCE, python, touching

PROGRAM = """
#include <stdio.h>
#include <time.h>
volatile long sink;
__attribute__((noinline)) void inner(void) { for (int i = 0; i < 100000; i++) sink++; }
__attribute__((noinline)) void outer(void) { while (clock() < 1000000) inner(); sink++; }
int main(void) { outer(); return getchar() != EOF; }
"""


@pytest.mark.parametrize("options", [[], ["-z"]])
def test_the_folder_of_threads_has_what_perf_finds_in_it(perf_record, run, tool, tmp_path, options):
    folder = tmp_path / "perf.data"
    on_each_cpu = "import os\nfor cpu in sorted(os.sched_getaffinity(0))[:4]:\n"
    on_each_cpu += f"  os.sched_setaffinity(0, [cpu]); exec({touching(500)!r})"
    perf_record(folder, "--threads", *options, "-e", "page-faults", "-c", "1", *python(on_each_cpu))
    listed = run(tool("perf"), "script", "-i", folder, "-F", "ip").stdout.split()
    samples = [(sample.time, f"{sample.ip:x}") for sample in hwpmu.replay(folder)]
    assert len(samples) > 500 and samples == sorted(samples, key=lambda sample: sample[0])
    assert collections.Counter(ip for _, ip in samples) == collections.Counter(listed)
    modules = hwpmu.profile(stream=hwpmu.replay(folder)).modules()
    assert "[unknown]" not in {row.symbol for row in modules}


@pytest.mark.parametrize("options", [["-m", "4"], ["-m", "32", "--call-graph", "dwarf"]])
def test_a_killed_perfs_recording_has_names(run, tool, perf_events, tmp_path, options):
    program, path = tmp_path / "spin", tmp_path / "perf.data"
    run(tool("gcc"), "-O1", "-x", "c", "-", "-o", program, input=PROGRAM)
    words = [tool("perf"), "record", "-q", "-N", "--no-bpf-event", "-e", "cpu-clock", *options]
    with subprocess.Popen(
        [*words, "-F", "2000", "-o", path, program], stdin=subprocess.PIPE
    ) as perf:
        deadline = time.monotonic() + PATIENCE
        while not path.exists() or path.stat().st_size < (400_000 if options[2:] else 16_000):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        perf.send_signal(signal.SIGKILL)

    def names():
        profile = hwpmu.profile(stream=hwpmu.replay(path))
        assert profile.summary().truncated
        assert not any("another kernel" in note for note in profile.notes)
        return {row.symbol for row in profile.top(by="total")}

    assert names() >= ({"inner", "outer", "main"} if options[2:] else {"inner"})
    # A program that was built again since may have other code at those addresses.
    os.utime(program, (time.time() + 60,) * 2)
    assert "inner" not in names()
