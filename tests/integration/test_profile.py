"""Profiles beside perf and pprof, and the examples that use them."""

import re
import time
import xml.etree.ElementTree as ET
from collections import Counter
from datetime import datetime

import pytest


def number(text):
    return int(text.replace(",", ""))


def function_rows(text):
    """The self share, total share and samples of each function in a table's text."""
    rows = re.findall(r"^ *([\d.]+)% +([\d.]+)% +([\d,]+)  (\S+) +(\S+)$", text, re.MULTILINE)
    return {
        (name, module): (float(own), float(total), number(samples))
        for own, total, samples, name, module in rows
    }


@pytest.fixture(scope="module")
def split(build):
    return build / "tests/integration/profile_split"


@pytest.fixture(scope="module")
def report(build):
    return build / "examples/report"


@pytest.fixture(scope="module")
def recording(perf_record, split, tmp_path_factory):
    path = tmp_path_factory.mktemp("profile") / "perf.data"
    perf_record(path, "-g", "-e", "cpu-clock:u", split)
    return path


def test_functions_match_perf_report(tool, run, report, recording):
    options = ["--stdio", "-n", "-g", "none", "--children", "--sort", "dso,sym", "-t", "|"]
    theirs = {}
    for line in run(tool("perf"), "report", "-i", recording, *options).stdout.splitlines():
        if line.count("|") == 4 and not line.startswith("#"):
            total, own, samples, module, name = (cell.strip(" %") for cell in line.split("|"))
            theirs[name.removeprefix("[.] "), module] = (float(own), float(total), int(samples))
    ours = function_rows(run(report, recording).stdout)

    for name in "three_parts", "one_part", "main":
        key = name, "profile_split"
        assert ours[key][2] == theirs[key][2]
        assert ours[key][:2] == pytest.approx(theirs[key][:2], abs=0.06)
    by_module = [Counter(), Counter()]
    for counts, rows in zip(by_module, (ours, theirs), strict=True):
        for (_, module), (_, _, samples) in rows.items():
            counts[module] += samples
    assert +by_module[0] == +by_module[1]


def test_hottest_line_is_the_inlined_loop(run, source, report, recording):
    lines = (source / "tests/integration/programs/profile_split.c").read_text().splitlines()
    body = next(i for i, line in enumerate(lines, 1) if "sink++" in line)
    first_row = run(report, "-t", "lines", "-n", "1", recording).stdout.split("\n\n")[1]
    assert re.search(rf" spin profile_split\.c:({body}|{body - 1}) ", first_row)


def test_folded_stacks_add_up_to_the_samples_that_perf_sees(tool, run, report, recording, tmp_path):
    run(report, "-o", tmp_path / "out.FOLDED", recording)
    lines = (tmp_path / "out.FOLDED").read_text().splitlines()
    stacks = {stack: int(count) for stack, count in (line.rsplit(" ", 1) for line in lines)}
    samples = run(tool("perf"), "script", "-i", recording, "-G", "-F", "tid").stdout.split()
    assert len(stacks) == len(lines)
    assert sum(stacks.values()) == len(samples)
    assert max(stacks, key=stacks.get).endswith(";main;three_parts;spin")


@pytest.mark.full
@pytest.mark.statistical
def test_pprof_shows_a_three_to_one_split(tool, run, perf_events, split, tmp_path):
    """A live process serves a profile of itself as pprof, without stopping and without perf."""
    path = tmp_path / "split.pb.gz"
    before = time.time()
    run(split, path)
    after = time.time()

    def pprof(*options):
        return run(tool("go"), "tool", "pprof", *options, path).stdout

    top = pprof("-top", "-unit=ms")
    times = {name: float(ms) for ms, name in re.findall(r"([\d.]+)ms +[\d.]+% +(\w+)$", top, re.M)}
    assert times["three_parts"] / times["one_part"] == pytest.approx(3, rel=0.2)
    assert "File: profile_split" in top
    assert "Type: cpu-clock" in top
    assert "spin (inline)" in top
    assert re.search(r"source: cpu-clock.* samples, .*0 lost", pprof("-comments"))
    assert "profile_split.c:" in pprof("-top", "-lines")
    in_region = pprof("-top", "-tagfocus=region=the end")
    assert "one_part" in in_region
    assert "three_parts" not in in_region
    tags = dict(re.findall(r"^ (\w+): Total.*\n.*%\): (.*)", pprof("-tags"), re.M))
    assert tags["process"] == tags["thread"] == tags["module"] == "profile_split"
    assert tags["pid"] == tags["tid"]
    assert "three_parts" in pprof("-top", f"-tagfocus=pid={tags['pid']}")
    began = re.search(r"^Time: (\S+ [\d:]+)\S* (\S+)", pprof("-raw"), re.M)
    began = datetime.strptime(" ".join(began.groups()), "%Y-%m-%d %H:%M:%S %z").timestamp()
    assert int(before) <= began <= after


@pytest.mark.full
def test_pprof_roots_cut_stacks_in_a_frame_of_their_own(tool, run, report, data, tmp_path):
    """None of the recording's programs is here, so no chain can be seen to reach its start."""
    recording = data / "recordings/callchain-sandybridge-3.8.data"
    cut = re.search(r"([\d,]+) with cut stacks", run(report, "-n", "1", recording).stdout)[1]
    run(report, "-o", tmp_path / "a.pb.gz", recording)
    options = ["-top", "-cum", "-sample_index=samples"]
    top = run(tool("go"), "tool", "pprof", *options, tmp_path / "a.pb.gz").stdout
    assert re.search(rf"^ +0 +0% +\S+ +{number(cut)} +\S+ +\[cut stack\]$", top, re.M)


@pytest.mark.parametrize("name", ["callchain-sandybridge-3.8", "zstd-dwarf-zen2"])
def test_threads_of_real_recordings_match_perf(tool, run, report, data, manifest, name):
    path = data / f"recordings/{name}.data"
    script = run(tool("perf"), "script", "-i", path, "-G", "-F", "comm,pid,tid").stdout
    theirs = Counter(re.findall(r"^ *(.*?) +(\d+)/(\d+) *$", script, re.M))
    ours = Counter()
    rows = r"^ *[\d.]+% +([\d,]+) +(\S+) +(\S+)  (.*?)  "
    for samples, pid, tid, thread in re.findall(
        rows, run(report, "-t", "threads", path).stdout, re.M
    ):
        ours[thread, pid.replace("-", "0"), tid.replace("-", "0")] += number(samples)
    assert ours == theirs
    assert ours.total() == int(manifest[path]["samples"])


def test_demo_names_its_hottest_functions(run, build, perf_events, tmp_path):
    text = run(build / "examples/self_profile", tmp_path / "flame.svg").stdout
    assert re.match(r"source: (cycles|cpu-clock).* samples, .*\d lost", text)
    assert {"draw_row", "sift_down", "count_primes"} <= {name for name, _ in function_rows(text)}
    titles = ET.parse(tmp_path / "flame.svg").iter("{http://www.w3.org/2000/svg}title")
    assert {"drawing", "arithmetic", "draw_row"} <= {title.text.split("\n")[0] for title in titles}
    assert str(build) not in (tmp_path / "flame.svg").read_text()


def test_example_ranks_two_arrays_by_page_faults(run, build, perf_events):
    text = run(build / "examples/data_objects", "page-faults").stdout
    rows = re.findall(r"% +([\d,]+)  (\S+) *(\S*)", text)
    assert rows[:2] == [
        ("3,000", "particles.mass", "set_masses"),
        ("1,000", "cells", "clear_cells"),
    ]
    assert "[unattributed]" in [row[1] for row in rows]
    assert "page faults" in text
    assert "miss" not in text


def test_every_sample_of_real_recordings_is_accounted_for(run, report, manifest):
    for path, row in manifest.items():
        heading = run(report, "-n", "1", path).stdout.split("\n")[0]
        counted = re.findall(r"([\d,]+) (?:samples?|of other events)", heading)
        assert sum(map(number, counted)) == int(row["samples"].split()[0]), row["file"]


def test_flame_graphs_of_real_recordings_are_sound(run, report, data, tmp_path):
    """Each is well-formed XML, in which every frame rests on one that is at least as wide."""
    for name in "callchain-sandybridge-3.8", "zstd-dwarf-zen2", "lost-offcpu-simpleperf-arm64":
        run(report, "-o", tmp_path / "flame.svg", data / f"recordings/{name}.data")
        below = {}
        for frame in ET.parse(tmp_path / "flame.svg").iter("{http://www.w3.org/2000/svg}g"):
            start, total, depth = (int(frame.get(f"data-{k}")) for k in ("start", "total", "depth"))
            below[depth] = start, start + total
            if depth:
                assert below[depth - 1][0] <= start < start + total <= below[depth - 1][1]
        assert len(below) > 1


def test_every_branch_of_real_recordings_is_accounted_for(run, report, manifest):
    rows = {path: row for path, row in manifest.items() if re.match("lbr-(any|amd)", path.name)}
    assert rows
    for path, row in rows.items():
        text = run(report, "-t", "branches", path).stdout
        counts = re.findall(r"\d[\d,]*", text.splitlines()[1].split(";")[0])
        assert sum(map(number, counts)) == int(row["branch entries"]), row["file"]


def test_latencies_of_a_real_recording_match_perf(tool, run, report, data):
    path = data / "recordings/mem-weightstruct-skylakex-5.17.data"
    lines = run(tool("perf"), "script", "-i", path, "-F", "addr,weight").stdout.splitlines()
    weights = sorted(int(line.split()[1]) for line in lines if int(line.split()[0], 16) >> 63)
    cells = run(report, "-t", "objects", path).stdout.splitlines()[3].split()
    assert cells[12] == "[kernel]"
    assert number(cells[1]) == len(weights)
    assert number(cells[8]) == sum(weights)
    assert number(cells[9]) == pytest.approx(weights[(len(weights) - 1) // 2], rel=0.01)
    assert number(cells[11]) == pytest.approx(weights[-1], rel=0.01)
