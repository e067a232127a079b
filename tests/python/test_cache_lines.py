"""The table of cache lines: its verdicts on known patterns, and its counts against perf c2c."""

import json
import mmap
import platform
import random
import re
from collections import Counter

import hwpmu
import pytest
from command import HWPMU
from memory_recording import CODE, PID, SHARED, Recording
from pages import Page

HEAP = 0x7F0000000000
MACHINES = ["intel", "zen4"]


@pytest.fixture
def lines_of(tmp_path):
    def rank(recording, *, objects=None, **options):
        stream = hwpmu.replay(recording.save(tmp_path / "perf.data"))
        return hwpmu.profile(stream=stream, objects=objects).cache_lines(**options)

    return rank


def with_heap(machine="intel"):
    recording = Recording(machine)
    recording.map(HEAP, 1 << 30)
    return recording


# Each access is a kind, a thread, an offset and a number of times.
PATTERNS = {
    "a counter for each thread": ("false", [("atomic", 1, 0, 50), ("atomic", 2, 8, 50)]),
    "one counter for all": ("true", [("atomic", 1, 0, 50), ("atomic", 2, 0, 50)]),
    "plain increments": (
        "false",
        [("store", 1, 0, 9), ("store", 2, 8, 9), ("modified", 1, 0, 9), ("modified", 2, 8, 9)],
    ),
    "a setting that all read, beside one thread's counter": (
        "false",
        [("store", 1, 0, 40), ("hit", 1, 8, 9), ("modified", 2, 8, 20), ("modified", 3, 8, 20)],
    ),
    "a producer and a consumer": ("true", [("store", 1, 0, 40), ("modified", 2, 0, 20)]),
    "a lock with all that it guards": (
        "true",
        [("atomic", thread, at, 9) for thread in (1, 2) for at in range(0, 64, 8)],
    ),
    "counters that a third thread sets up and adds up": (
        "false",
        [("store", 3, 0, 1), ("store", 3, 8, 1), ("atomic", 1, 0, 99), ("atomic", 2, 8, 99)],
    ),
    "a shared counter beside a private one": (
        "mixed",
        [("atomic", 1, 0, 30), ("atomic", 2, 0, 30), ("atomic", 3, 8, 40)],
    ),
    "only loads, apart": ("false", [("modified", 1, 0, 9), ("modified", 2, 8, 9)]),
    "only loads, together": ("true", [("modified", 1, 0, 9), ("modified", 2, 0, 9)]),
    "only loads, everywhere": (None, [("modified", t, at, 9) for t in (1, 2) for at in (0, 8)]),
    "one thread": (None, [("modified", 1, 0, 9), ("store", 1, 8, 9)]),
}


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("pattern", PATTERNS)
def test_the_verdict_on_a_known_pattern(lines_of, machine, pattern):
    verdict, accesses = PATTERNS[pattern]
    recording = with_heap(machine)
    for kind, thread, offset, times in accesses:
        recording.access(kind, thread, HEAP + 64 + offset, times=times)
    (row,) = lines_of(recording)
    assert (row.address, row.sharing) == (HEAP + 64, verdict)
    assert row.samples == sum(times for *_, times in accesses)
    assert row.threads == tuple(sorted({thread for _, thread, *_ in accesses}))


def test_a_wide_store_shares_the_bytes_of_a_narrow_load(lines_of):
    recording = with_heap("zen4")
    recording.access("store", 1, HEAP, times=9, width=32)
    recording.access("modified", 2, HEAP + 24, times=9)
    recording.access("modified", 3, HEAP + 32, times=1)
    (row,) = lines_of(recording)
    assert (row.true_loads, row.false_loads) == (9, 1)
    assert [each.sharing for each in row.offsets] == [None, "true", "false"]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="architecture: it assembles x86")
@pytest.mark.parametrize(
    ("store", "verdict"), [("movups %xmm0, (%rdi)", "true"), ("movq %rax, (%rdi)", "false")]
)
def test_an_intel_stores_width_is_its_instructions(run, tool, tmp_path, store, verdict):
    source, library = tmp_path / "store.s", tmp_path / "libstore.so"
    source.write_text(f'.text\n.ascii "store here"\n{store}\nret\n')
    run(tool("gcc"), "-shared", "-nostdlib", source, "-o", library)
    offset = library.read_bytes().index(b"store here") + len("store here")
    recording = with_heap()
    recording.map(CODE, 1 << 16, library, prot=5)
    recording.access("store", 1, HEAP, times=9, ip=CODE + offset)
    recording.access("modified", 2, HEAP + 8, times=9)
    stream = hwpmu.replay(recording.save(tmp_path / "perf.data"))
    (row,) = hwpmu.profile(stream=stream, search_path=tmp_path).cache_lines()
    assert row.sharing == verdict


def random_accesses(machine):
    recording, dice = with_heap(machine), random.Random(1)
    kinds = ["hit", "store", "ram", "clean", "modified", "modified", "remote"]
    for _ in range(6000):
        line = int(dice.expovariate(0.2))
        address = HEAP + 4160 * line + 8 * dice.randrange(4)
        kind = dice.choice(kinds if line % 5 else kinds[:4])
        recording.access(kind, dice.randrange(1, 7), address, latency=60 + line)
    return recording


def c2c_tables(text):
    """The rows of perf's table of lines, and those of its offsets by their lines' addresses."""
    lines, _, offsets = text.partition("Shared Cache Line Distribution Pareto")
    rows = re.findall(r"^ +\d+ +(0x\w+) +\S+ +\d+ +[\d.]+% ((?: +\d+)+)", lines, re.M)
    parts = re.split(r"^ +\d+(?: +\d+){5} +(0x\w+)$", offsets, flags=re.M)[1:]
    return rows, dict(zip(parts[::2], parts[1::2], strict=True))


@pytest.mark.parametrize("machine", MACHINES)
def test_lines_and_offsets_agree_with_perf_c2c(lines_of, tool, run, tmp_path, machine):
    ours = lines_of(random_accesses(machine))
    words = "c2c", "report", "--stdio", "--show-all", "-d", "tot", "-c", "tid"
    rows, offsets = c2c_tables(run(tool("perf"), *words, "-i", tmp_path / "perf.data").stdout)

    expected = {}
    for address, numbers in rows:
        modified, _, remote, samples, loads, stores = map(int, numbers.split()[:6])
        # perf counts a load from a remote cache once more, as one from remote RAM: its last column.
        twice = int(numbers.split()[-1])
        if modified:
            expected[int(address, 16)] = modified, remote, samples - twice, loads - twice, stores
    assert len(expected) > 20
    assert expected == {
        row.address: (row.modified_loads, row.remote_loads, row.samples, row.loads, row.stores)
        for row in ours
    }
    assert [row.modified_loads for row in ours] == [each[0] for each in expected.values()]

    shares = r"^ +([\d.]+)% +([\d.]+)%(?: +[\d.]+%){3}"
    part = shares + r" +(0x\w+) +\S+ +\d+ +(\d+):\S* +(\d+) +(\d+) "
    for row in ours:
        modified, threads, cycles = Counter(), set(), set()
        for far, near, at, tid, *means in re.findall(part, offsets[hex(row.address)], re.M):
            local = row.modified_loads - row.remote_loads
            modified[int(at, 16)] += round(
                (float(far) * row.remote_loads + float(near) * local) / 100
            )
            threads.add((int(at, 16), int(tid)))
            cycles |= set(map(int, means)) - {0}
        assert modified == Counter({each.offset: each.modified_loads for each in row.offsets})
        # perf leaves out a thread that only loaded there, and never found the line modified.
        assert threads <= {(each.offset, tid) for each in row.offsets for tid in each.threads}
        assert cycles == {row.latency_mean}


def test_processes_share_a_line_only_through_shared_memory(lines_of):
    recording = Recording()
    for pid, start, offset in (PID, 0x10000, 0), (PID + 1, 0x50000, 8):
        recording.map(HEAP, 4096, pid=pid)
        recording.map(
            start - 512 * offset,
            8192,
            "/dev/shm/slots",
            offset=4096 - 512 * offset,
            flags=SHARED,
            pid=pid,
        )
        recording.access("atomic", pid, start + offset, times=9, pid=pid)
        recording.access("atomic", pid, HEAP + offset, times=2, pid=pid)
    assert [(row.object, row.address, row.sharing, row.threads) for row in lines_of(recording)] == [
        ("[slots]", 0x10000, "false", (PID, PID + 1)),
        ("[anonymous]", HEAP, None, (PID,)),
        ("[anonymous]", HEAP, None, (PID + 1,)),
    ]


def test_accesses_wait_for_the_first_contention_only_so_long(lines_of):
    recording = with_heap()
    recording.access("store", 1, HEAP, times=10)
    for i in range(65536 - 7):
        recording.access("ram", 1, HEAP + 64 + 64 * i)
    recording.access("modified", 2, HEAP + 8)
    (row,) = lines_of(recording)
    assert (row.stores, row.modified_loads, row.sharing) == (7, 1, "false")


def test_lines_rank_by_loads_or_by_latency(lines_of):
    recording = with_heap()
    recording.access("modified", 1, HEAP, times=3, latency=50)
    recording.access("remote", 1, HEAP + 64, times=1, latency=400)
    recording.access("ram", 1, HEAP + 64, times=9, latency=300)
    rows = lines_of(recording)
    assert [(row.share, row.latency_total) for row in rows] == [(0.75, 150), (0.25, 400)]
    assert [row.address for row in lines_of(recording, by="latency", limit=1)] == [HEAP + 64]


def test_no_contention_is_an_empty_table_only_where_the_processor_could_tell(lines_of):
    recordings = {machine: with_heap(machine) for machine in ("zen3", "zen4")}
    for recording in recordings.values():
        recording.access("clean", 1, HEAP, times=9)
    empty = lines_of(recordings["zen4"])
    assert not empty and "no sampled load found its line modified" in empty.caveat
    assert empty.caveat in repr(empty) and empty.caveat in empty._repr_html_()
    with pytest.raises(hwpmu.Error, match="do not say whether another core") as caught:
        lines_of(recordings["zen3"])
    assert caught.value.remedy


def test_page_faults_give_no_cache_lines(live):
    with hwpmu.profile("page-faults", period=1, memory=True) as profile:
        mmap.mmap(-1, mmap.PAGESIZE)[0] = 1  # The heap may have no page that is untouched.
    assert profile.summary().data_samples and not profile.summary().memory
    with pytest.raises(hwpmu.Error, match="do not say which cache"):
        profile.cache_lines()


def two_counters():
    recording = Recording()
    recording.map(HEAP, 4096, "/tmp/<b>\x1b[0m")
    recording.access("atomic", 1, HEAP, times=30, latency=80)
    recording.access("atomic", 2, HEAP + 8, times=10, latency=120, ip=CODE + 16)
    return recording


def test_a_notebook_shows_each_line_above_its_offsets(lines_of):
    rows = lines_of(two_counters())
    page = Page(rows._repr_html_())
    shown = [(r["cache line"], r["modified"], r["cycles"], r["sharing"]) for r in page.records()]
    assert shown == [
        (hex(HEAP), "40", "90", "false"),
        ("+0", "30", "80", ""),
        ("+8", "10", "120", ""),
    ]
    assert "[<b>" in page.text and len(page.all("b")) == 2
    assert list(rows.table()["offsets"]) == [2]
    assert list(rows[0].offsets.table()["modified_loads"]) == [30, 10]


def test_the_command_ranks_lines_and_by_default_data(run, tmp_path):
    path = two_counters().save(tmp_path / "perf.data")

    def report(*words):
        return json.loads(run(*HWPMU, "report", "--json", path, *words).stdout)

    text = run(*HWPMU, "report", "--table", "cache-lines", path).stdout
    assert re.search(rf"^100.0% +40 +90 +40 +40  false +{HEAP:#x} .* 2 threads$", text, re.M)
    assert re.search(r"^ +10 +120 +10 +10 +\+8 ", text, re.M) and "\x1b" not in text
    (row,) = report("--table", "cache_lines")["rows"]
    assert [(each["offset"], each["threads"]) for each in row["offsets"]] == [(0, [1]), (8, [2])]
    assert report()["table"] == "accesses"
    assert report("--sort", "total")["table"] == "functions"
