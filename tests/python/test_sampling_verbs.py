"""`hwpmu lbr` and `hwpmu ibs` without the hardware: on recordings, and on machines that lack it."""

import json
import re
from collections import Counter

import hwpmu
import pytest
from command import HWPMU
from made_up import ibs_recording

SKYLAKE = "recordings/lbr-any-skylakex-4.13-with-elf.data"
PEBS = "recordings/mem-weightstruct-skylakex-5.17.data"


def test_lbr_finds_the_mispredictions_that_perf_lists(data, run, tool):
    script = run(tool("perf"), "script", "-f", "-F", "brstack", "-i", data / SKYLAKE).stdout
    wrong = Counter(re.findall(r"0x(\w+)/0x(\w+)/M/", script))
    result = json.loads(run(*HWPMU, "lbr", "--json", "-i", data / SKYLAKE).stdout)
    rows = result["tables"]["mispredicted"]["rows"]

    assert sum(wrong.values()) == 5
    # A binary is loaded at the start of a page.
    assert {
        (row["source"]["address"] % 4096, row["target"]["address"] % 4096): row["mispredictions"]
        for row in rows
    } == {(int(a[-3:], 16), int(b[-3:], 16)): count for (a, b), count in wrong.items()}
    (worst,) = hwpmu.profile(stream=hwpmu.replay(data / SKYLAKE)).instructions(
        1, by="mispredictions"
    )
    assert (worst.code.address, worst.mispredictions) == (rows[0]["source"]["address"], 5)


def test_lbr_shows_each_table_under_one_heading(data, run):
    text = run(*HWPMU, "lbr", "-n", "2", "-i", data / SKYLAKE).stdout
    assert text.count("source: ") == text.count(" branches kept") == 1
    assert [len(part.splitlines()) for part in text.split("\n\n")[1:4]] == [4, 3, 4]
    text = run(*HWPMU, "lbr", "--table", "ranges", "-i", data / SKYLAKE).stdout
    assert "a pass" in text and "mispredicted" not in text


def test_the_latencies_of_pebs_by_instruction_are_perfs(data, run, tool):
    script = run(tool("perf"), "script", "-f", "-F", "weight,ip", "-i", data / PEBS).stdout
    expected = Counter()
    for weight, address in map(str.split, script.splitlines()):
        expected[int(address[-3:], 16)] += int(weight)
    ours = Counter()
    for row in hwpmu.profile(stream=hwpmu.replay(data / PEBS)).instructions(by="latency"):
        ours[row.code.address % 4096] += row.latency_total
    assert len(expected) > 5 and ours == expected


def test_ibs_says_why_a_table_is_empty(run, tmp_path):
    ibs_recording(tmp_path / "perf.data", [100, 300, None])
    words = [*HWPMU, "ibs", "-i", "perf.data", "-o", "out.json", "-o", "out.folded"]
    text = run(*words, cwd=tmp_path).stdout
    tables = json.loads((tmp_path / "out.json").read_text())["tables"]

    (load,) = tables["loads"]["rows"]
    assert (load["samples"], load["l3_misses"], load["mean_latency"]) == (3, 2, 200)
    assert tables["branches"]["rows"] == [] and tables["branches"]["caveat"] in text
    assert (tmp_path / "out.folded").read_text().endswith(" 3\n")


@pytest.mark.parametrize(
    ("unit", "machine"), [("ibs", "intel-broadwell-e5-2630v4"), ("lbr", "arm-aws-armv8-partial")]
)
@pytest.mark.parametrize("target", [[], ["true"]])
def test_a_missing_unit_gets_the_doctors_words(run, real_machine, unit, machine, target):
    root = real_machine(machine)
    (finding,) = hwpmu.Context(root).doctor(unit)
    result = run(*HWPMU, unit, "--json", "--root", root, *target, status=125 if target else 1)
    error = json.loads(result.stdout)["error"]
    assert not finding.available and error["remedy"]
    assert (error["reason"], error["message"]) == (finding.reason, finding.message)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["lbr", "-o", "app.preagg"], "nothing to measure"),
        (["lbr", "--kind", "loops", "true"], "invalid choice"),
        (["lbr", "--kind", "calls", "-i", "perf.data"], "--kind is of no use"),
        (["lbr", "-o", "app.bolt", "true"], "tells no format"),
        (["profile", "--table", "fetches", "true"], "hwpmu ibs --fetch"),
        (["record", "--table", "fetches", "true"], "hwpmu ibs --fetch"),
        (["ibs", "--fetch", "--count-ops", "true"], "does not go with --fetch"),
        (["ibs", "-e", "cycles", "true"], "among a recording's events"),
        (["ibs", "--min-latency", "5", "true"], "128"),
        (["ibs", "--sort", "cycles", "true"], "instructions can't be ranked by cycles"),
    ],
)
def test_bad_usage_is_named(run, tmp_path, words, message):
    assert message in run(*HWPMU, *words, cwd=tmp_path, status=2).stderr
