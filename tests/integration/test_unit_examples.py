"""The examples for IBS, branch records and the doctor."""

import re
from collections import Counter

import pytest
from test_ibs_decode import CPUS, VALID, write_recording

# Later units come after these.
FEATURES = ["timer", "core", "ibs", "lbr", "memory", "cqm", "iommu", "24x7", "module"]


def table(output):
    return [line.split() for line in output.splitlines()[2:]]


def test_ibs_misses_ranks_by_cycles(build, run, tmp_path):
    def op(ip, data3, source=0, latency=0):
        return [VALID["op"], ip, 0, source, data3 | latency << 32, 0, 0, 0]

    load, store, missed = 1, 2, 1 << 7 | 1 << 20
    ops = [op(0x1000, load | missed, 2, 40)] * 5 + [op(0x2000, load | missed, 3, 300)] * 2
    ops += [op(0x3000, kind, 3, 9999) for kind in (load, store | missed, missed)]
    path = write_recording(tmp_path / "ibs.data", "op", CPUS["zen2"], ops)
    output = run(build / "examples/ibs_misses", path).stdout

    assert output.startswith("10 ops sampled, 0 samples lost")
    assert table(output) == [["600", "2", "2", "0x2000", "?"], ["200", "5", "0", "0x1000", "?"]]


def test_lbr_mispredicts_agrees_with_perf(build, data, tool, run):
    path = data / "recordings/lbr-any-skylakex-4.13-with-elf.data"
    script = run(tool("perf"), "script", "-f", "-F", "brstack", "-i", path).stdout
    script, copies = re.subn(r"(?m)^ *(0x\w+/0x\w+/)\S* +(?=\1)", "", script)
    taken = Counter(re.findall(r"(0x\w+)/0x\w+/[PM]/", script))
    wrong = Counter(re.findall(r"(0x\w+)/0x\w+/M/", script))
    rows = table(run(build / "examples/lbr_mispredicts", path).stdout)

    assert copies >= 966
    assert wrong.total() == 5
    assert {r[2]: (int(r[0]), int(r[1])) for r in rows} == {a: (wrong[a], taken[a]) for a in wrong}


@pytest.mark.parametrize("example", ["ibs_misses", "lbr_mispredicts"])
def test_recording_without_the_data_is_an_error(example, build, data, run):
    path = data / "recordings/plain-skylakex-5.6.data"

    assert "there are no" in run(build / "examples" / example, path, status=1).stderr


@pytest.mark.parametrize(
    ("example", "feature"), [("ibs_misses", "ibs"), ("lbr_mispredicts", "lbr")]
)
def test_live_run_works_or_says_what_the_doctor_says(example, feature, build, run):
    report = run(build / "examples/doctor").stdout
    refusal = re.search(rf"^{feature} +no +(.*) \[\w+\]\n(?: +-> (.*))?", report, re.MULTILINE)
    result = run(build / "examples" / example, status=(0, 1))

    assert re.findall(r"^(\w+) +(?:yes|no) ", report, re.MULTILINE)[: len(FEATURES)] == FEATURES
    if refusal:
        assert result.returncode == 1
        assert result.stderr.splitlines() == [text for text in refusal.groups() if text]
    elif result.returncode:
        # Zen 3's records don't tell their prediction.
        assert "prediction" in result.stderr
    else:
        assert "sampled" in result.stdout
