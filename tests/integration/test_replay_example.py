"""examples/replay.c on recordings from real machines."""

import re
from collections import Counter


def test_it_prints_the_manifests_counts(build, manifest, run):
    for path, row in manifest.items():
        output = run(build / "examples/replay", path).stdout
        samples, branches, lost = row["samples"], row["branch entries"], row["lost"].split()[0]
        assert f"\n{samples} samples, {branches} branch entries, {lost} lost\n" in output
        assert ("hottest branches" in output) == (branches != "0")


def test_its_hottest_branches_are_perfs(build, data, run, tool):
    path = data / "recordings/lbr-any-skylakex-4.13-with-elf.data"
    stacks = run(tool("perf"), "script", "-f", "-i", path, "-F", "brstack").stdout
    theirs = Counter(re.findall(r"(0x\w+)/(0x\w+)/", stacks))
    ours = re.findall(r"(\d+)  (0x\w+) -> (0x\w+)", run(build / "examples/replay", path).stdout)
    assert len(ours) == 10
    assert [int(count) for count, _, _ in ours] == [count for _, count in theirs.most_common(10)]
    assert all(theirs[source, target] == int(count) for count, source, target in ours)


def test_it_prints_what_a_cut_recording_holds_and_then_the_cause(build, data, run, tmp_path):
    cut = tmp_path / "cut.data"
    cut.write_bytes((data / "recordings/throttle-sandybridge-3.8.data").read_bytes()[:500_000])
    result = run(build / "examples/replay", cut, status=1)
    assert int(re.search(r"(\d+) samples", result.stdout)[1]) > 5000
    assert "ends at offset 500000" in result.stderr
