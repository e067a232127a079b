"""Streams against perf: what it reads we read alike, and what we write it reads."""

import json
import re
import subprocess
from collections import Counter

import pytest

ADDR, READ, CALLCHAIN, CPU, USER_REGS = 1 << 3, 1 << 4, 1 << 5, 1 << 7, 1 << 12
PER_THREAD = 1 << 6
RECORD_MAP = 1
# Touches 2,000 pages on each of two threads.
WORK = """
import mmap, threading
def touch():
    pages = mmap.mmap(-1, 2000 * mmap.PAGESIZE)
    for i in range(2000): pages[i * mmap.PAGESIZE] = 1
thread = threading.Thread(target=touch); thread.start(); touch(); thread.join()
"""
# Where `perf report -D` prints these fields.
DUMPED = {"weight": r"\.\.\. weight: (\d+)", "data_src": r" \. data_src: (0x[0-9a-f]+|0)"}


@pytest.fixture
def dump(build, run):
    def lines_by_kind(*arguments, **options):
        output = run(build / "tests/integration/dump_stream", *arguments, **options).stdout
        found = {"sample": [], "record": [], "pmu": [], "binary": [], "summary": []}
        for line in output.splitlines():
            item = json.loads(line)
            found[item["what"]].append(item)
        return found

    return lines_by_kind


@pytest.fixture
def perf(tool, run):
    def output_of(command, path, *options):
        return run(tool("perf"), command, "-f", "-i", path, *options).stdout

    return output_of


@pytest.fixture
def work(tool):
    return [tool("python3"), "-c", WORK]


@pytest.fixture
def readable(manifest):
    paths = [path for path, row in manifest.items() if row["whether perf 6.1 reads it"] == "yes"]
    assert len(paths) >= 25
    return paths


def script_rows(perf, path, samples):
    """perf's samples and ours, as tuples of the fields that all of ours have."""
    shared = [f for f in ("cpu", "period", "addr") if all(f in sample for sample in samples)]
    fields = ",".join(["pid", "tid", "time", "event", "ip", *shared])
    pattern = re.compile(
        r"\s*(?P<pid>-?\d+)/(?P<tid>-?\d+)\s+(?:\[(?P<cpu>\d+)\]\s+)?(?P<time>[\d.]+):"
        r"\s+(?:(?P<period>\d+)\s+)?(?P<event>\S+):\s+(?:(?P<addr>[0-9a-f]+)\s+)?(?P<ip>[0-9a-f]+)"
    )
    theirs = []
    for line in perf("script", path, "--ns", "-G", "--no-itrace", "-F", fields).splitlines():
        found = pattern.match(line)
        assert found, line
        theirs.append(
            (
                int(found["time"].replace(".", "")),
                int(found["pid"]) % 2**32,
                int(found["tid"]) % 2**32,
                int(found["ip"], 16),
                found["event"].split(":")[0],
                *(int(found[f], 16 if f == "addr" else 10) for f in shared),
            )
        )
    ours = [
        (s["time"], s["pid"], s["tid"], s["ip"], s["event"].split(":")[0], *(s[f] for f in shared))
        for s in samples
    ]
    assert theirs
    return sorted(theirs), sorted(ours)


def dumped_parts(perf, path):
    """Each sample's chain, registers, weight and data source, from perf's raw dump."""
    parts = Counter()
    for text in re.split(r"PERF_RECORD_SAMPLE", perf("report", path, "-D", "--no-itrace"))[1:]:
        text = text.split("\n\n")[0]
        chain = re.search(r"FP chain: nr:\d+\n((?:\.{5} +\d+: \w+\n)*)", text)
        numbers = [re.search(pattern, text) for pattern in DUMPED.values()]
        key = (
            tuple(int(word, 16) for word in re.findall(r": (\w+)", chain[1] if chain else "")),
            tuple(int(word, 16) for word in re.findall(r"^\.{4} \w+ +0x(\w+)$", text, re.M)),
            *(int(found[1], 0) if found else None for found in numbers),
        )
        parts[key] += 1
    assert parts
    return parts


def our_parts(samples):
    return Counter(
        (tuple(s["callchain"]), tuple(s["user_regs"] + s["intr_regs"]), *map(s.get, DUMPED))
        for s in samples
    )


def test_fields_agree_with_perf_on_real_recordings(dump, perf, readable):
    for path in readable:
        samples = dump(path)["sample"]
        theirs, ours = script_rows(perf, path, samples)
        assert ours == theirs, path.name


@pytest.mark.parametrize(
    "name", ["callchain-sandybridge-3.8", "zstd-dwarf-zen2", "mem-weightstruct-skylakex-5.17"]
)
def test_chains_registers_and_weights_agree_with_perfs_dump(dump, perf, data, name):
    path = data / "recordings" / f"{name}.data"
    assert our_parts(dump(path)["sample"]) == dumped_parts(perf, path)


def test_mappings_and_the_header_agree_with_perf(dump, perf, data):
    path = data / "recordings/hybrid-raptorlake-5.15.data"
    ours = dump(path)
    header = perf("report", path, "--header-only")
    assert f"# cpuid : {ours['summary'][0]['cpu_id']}\n" in header
    types = re.findall(r"(\w+) = (\d+)", re.search(r"pmu mappings: (.*)", header)[1])
    assert {p["name"]: str(p["type"]) for p in ours["pmu"]} == dict(types)
    atom = next(p["caps"] for p in ours["pmu"] if p["name"] == "cpu_atom")
    assert f"cpu_atom pmu capabilities: {atom.replace(',', ', ')}\n" in header
    listed = {line.split()[0] for line in perf("buildid-list", path).splitlines()}
    assert {binary["id"] for binary in ours["binary"]} == listed != set()
    text = perf("script", path, "--show-mmap-events", "-F", "tid")
    mapped = re.findall(r"MMAP2? \S+ \[(\w+)\((\w+)\) @ (\w+).*\]: \S+ (\S+)", text)
    assert len(mapped) == 107
    assert sorted((int(a, 0), int(n, 0), int(o, 0), name) for a, n, o, name in mapped) == sorted(
        (r["address"], r["length"], r["offset"], r["name"])
        for r in ours["record"]
        if r["kind"] == RECORD_MAP
    )


@pytest.mark.parametrize(
    "options",
    [
        ["-g", "--user-callchains", "-d", "--sample-cpu", "-W"],
        ["-z", "--user-regs", "-I"],
        ["-e", "task-clock/period=100000/u", "--sample-identifier"],
    ],
)
def test_fields_agree_on_a_fresh_recording(dump, perf, perf_record, tmp_path, work, options):
    path = tmp_path / "fresh.data"
    perf_record(path, "-e", "page-faults/period=1/u", *options, *work)
    samples = dump(path)["sample"]
    theirs, ours = script_rows(perf, path, samples)
    assert len(ours) > 1000
    assert ours == theirs
    assert our_parts(samples) == dumped_parts(perf, path)


def test_a_pipe_from_a_running_perf_is_read(dump, perf_events, work):
    record = ["perf", "record", "-q", "--no-bpf-event", "-c", "1", "-e", "page-faults:u", "-o", "-"]
    with subprocess.Popen([*record, *work], stdout=subprocess.PIPE) as recorder:
        summary = dump("-", stdin=recorder.stdout)["summary"][0]
    assert recorder.returncode == 0
    assert summary["samples"] + summary["lost"] > 4000


def test_the_losses_of_a_fresh_recording_are_counted_once(dump, perf, perf_record, tmp_path, work):
    path = tmp_path / "lossy.data"
    stacks = ["--call-graph", "dwarf,8192", "--user-callchains"]
    perf_record(path, "-m", "4", "-c", "1", *stacks, "-e", "page-faults:u", *work)
    lost = re.search(r"Total Lost Samples: (\d+)", perf("report", path, "--stdio", "-g", "none"))
    assert dump(path)["summary"][0]["lost"] == int(lost[1]) > 0


def test_perf_reads_real_recordings_that_we_saved(dump, perf, readable, tmp_path):
    for path in readable:
        saved = tmp_path / path.name
        original = dump("--save", saved, path)
        theirs, ours = script_rows(perf, saved, original["sample"])
        assert ours == theirs, path.name
        assert dump(saved) == original, path.name


@pytest.mark.parametrize(
    ("event", "period", "fields", "flags"),
    [
        ("page-faults:u", 1, ADDR | CALLCHAIN | CPU, 0),
        ("page-faults:u,minor-faults:u", 7, USER_REGS, 0),
        ("page-faults:u", 1, READ, PER_THREAD),
    ],
)
def test_perf_reads_a_live_stream_that_we_saved(
    dump, perf, perf_events, tmp_path, work, event, period, fields, flags
):
    saved = tmp_path / "live.data"
    live = dump("--save", saved, "--live", event, period, fields, flags, *work)
    theirs, ours = script_rows(perf, saved, live["sample"])
    assert len(ours) > 200
    assert ours == theirs
    assert "FINISHED_ROUND" in perf("report", saved, "--stats")
    assert "python" in perf("script", saved, "-G", "-F", "ip,dso")
    summary = live["summary"][0]
    assert dump(saved)["summary"][0]["lost"] == summary["lost"] + summary["unobserved"]


def test_perf_reads_tracepoints_that_we_saved(build, perf, run, tool, tmp_path):
    saved = tmp_path / "trace.data"
    mounted = 'mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing; "$@"'
    with_tracefs = [tool("unshare"), "-m", "sh", "-c", mounted, "sh"]
    if run(*with_tracefs, "ls", "/sys/kernel/tracing/events/sched", status=None).returncode:
        pytest.skip("this user can't read tracefs")
    program = build / "tests/integration/dump_stream"
    live = ["--live", "sched:sched_process_exit", 0, 1 << 10, 0, "sleep", "0"]
    run(*with_tracefs, program, "--save", saved, *live)
    assert "sched:sched_process_exit: comm=sleep" in perf("script", saved)
