"""Branch entries and memory accesses of real recordings, against perf."""

import re
from collections import Counter

import pytest

BRANCH_RECORDINGS = [
    "brstack-etm-hwindex-arm64-5.15.data",
    "brstack-etm-kernel-arm64.data",
    "lbr-amd-zen4-spec-5.19.data",
    "lbr-any-callchain-sandybridge-3.8.data",
    "lbr-any-lost-simpleperf-x86.data",
    "lbr-any-raw-callchain-sandybridge-3.4.data",
    "lbr-any-skylake-4.14.data",
    "lbr-any-skylakex-4.13-with-elf.data",
    "lbr-callstack-coffeelake-5.4.data",
]
LOAD, LOCKED, LOCAL, TLB_HIT, TLB_MISS = 1, 8, 1, 1, 4


@pytest.fixture
def dump(build, run):
    return lambda *words: run(build / "tests/integration/dump_units", *words).stdout


def stacks(output):
    """Each sample's entries: source, target, prediction, transaction, abort and cycles."""
    entry = re.compile(r"(0x\w+|0)/(0x\w+|0)/(.)/(.)/(.)/(\d+)")
    found = (entry.findall(line) for line in output.splitlines())
    return Counter(
        tuple((int(e[0], 16), int(e[1], 16), *e[2:]) for e in each) for each in found if each
    )


@pytest.mark.parametrize("name", BRANCH_RECORDINGS)
def test_branches_agree_with_perf(name, data, manifest, tool, run, dump):
    path = data / "recordings" / name
    row = manifest[path]
    ours = stacks(dump("branches", path))

    assert sum(len(stack) * count for stack, count in ours.items()) == int(row["branch entries"])
    assert ours == stacks(run(tool("perf"), "script", "-f", "-F", "brstack", "-i", path).stdout)


def test_zen4_tells_speculation_and_no_cycles(data, dump):
    output = dump("branches", data / "recordings/lbr-amd-zen4-spec-5.19.data")
    entries = [entry.split("/") for entry in output.split()]

    assert Counter(entry[2] for entry in entries) == {"M": 9, "P": 119}
    assert {entry[5] for entry in entries} == {"0"}
    assert "0" not in {entry[7] for entry in entries}


def test_load_latency_agrees_with_perf(data, tool, run, dump):
    path = data / "recordings/mem-weightstruct-skylakex-5.17.data"
    script = run(tool("perf"), "script", "-f", "-F", "addr,data_src,weight", "-i", path).stdout
    pattern = r"(\w+) +\w+ \|OP LOAD\|LVL (L\d|LFB).* hit\|SNP .*\|TLB .* (\w+)\|LCK (\w+).* (\d+)"
    expected = []
    for address, level, tlb, locked, weight in re.findall(pattern, script):
        flags = LOAD | (LOCKED if locked == "Yes" else 0)
        name, locality = ("fill_buffer", 0) if level == "LFB" else (level, LOCAL)
        outcome = TLB_HIT if tlb == "hit" else TLB_MISS
        expected.append(f"{address} {weight} {name} {flags} {locality} {outcome}")

    assert len(expected) == 14
    assert sorted(dump("memory", path).splitlines()) == sorted(expected)


def test_page_faults_are_no_memory_accesses(perf_record, tmp_path, dump):
    path = tmp_path / "faults.data"
    perf_record(path, "-B", "-d", "-c", "1", "-e", "page-faults:u", "true")

    assert set(dump("memory", path).splitlines()) == {""}
