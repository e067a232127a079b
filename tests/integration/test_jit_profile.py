"""The JIT example, and perf as the reader of the files that it writes."""

import re
from collections import Counter
from pathlib import Path

import pytest


@pytest.mark.statistical
def test_both_versions_keep_their_samples(build, run, perf_events):
    """A runtime recompiles a function into the same memory. The second runs three times as long."""
    output = run(build / "examples/jit_profile").stdout
    rows = re.findall(r"([\d.]+)%  (\w+)  (\S+)  at 0x(\w+)", output)
    assert [row[1:3] for row in rows] == [("loop_v2", "loops.toy:20"), ("loop_v1", "loops.toy:10")]
    assert float(rows[0][0]) / float(rows[1][0]) == pytest.approx(3, rel=0.35)
    assert int(rows[0][3], 16) // 16 == int(rows[1][3], 16) // 16


def test_perf_reads_our_perf_map_and_jitdump(build, run, tool, perf_events, maps_in_tmp, tmp_path):
    perf = [tool("perf"), "--buildid-dir", tmp_path / "cache"]
    recording, injected = tmp_path / "perf.data", tmp_path / "injected.data"
    options = ["-q", "-N", "--no-bpf-event", "-k", "mono", "-e", "cpu-clock:u", "-F", "997"]
    example = [build / "examples/jit_profile", "--files"]
    output = run(*perf, "record", *options, "-o", recording, *example).stdout
    pid = re.search(r"perf-(\d+)\.map", output)[1]
    try:
        from_map = run(*perf, "script", "-i", recording, "-F", "ip,sym").stdout
        run(*perf, "inject", "--jit", "-i", recording, "-o", injected)
        from_dump = run(*perf, "script", "-i", injected, "-F", "ip,sym,srcline").stdout
        ours = run(build / "tests/integration/name_samples", recording, 1).stdout
    finally:
        for pattern in (f"jit-{pid}.dump", f"jitted-{pid}-*.so"):
            for path in Path("/tmp").glob(pattern):
                path.unlink()
    theirs = Counter(re.findall(r"(loop_v\d)\s+loops\.toy:(\d+)", from_dump))
    assert set(theirs) == {("loop_v1", "10"), ("loop_v2", "20")}
    assert Counter((f, n) for n, f in re.findall(r"loops\.toy\t(\d+)\t0\t(\w+)", ours)) == theirs
    assert from_map.count("loop_v") == theirs.total()
