"""`hwpmu list`, and tracepoint wildcards on the live kernel."""

import json
import os
import platform
import re

import pytest
from command import HWPMU, terminal

x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="architecture: an Intel table")
PMUS = "sys/bus/event_source/devices"


@pytest.fixture
def listed(run, tmp_path):
    """On a Sapphire Rapids with an IOMMU and a tracepoint."""
    files = {
        "proc/cpuinfo": "vendor_id : GenuineIntel\ncpu family : 6\nmodel : 143\nstepping : 8",
        f"{PMUS}/cpu/type": "4",
        f"{PMUS}/cpu/format/event": "config:0-7",
        f"{PMUS}/cpu/format/umask": "config:8-15",
        f"{PMUS}/amd_iommu_0/type": "12",
        f"{PMUS}/amd_iommu_0/events/red\x1b[31m": "config=1",
        "sys/kernel/tracing/events/l2tp/delete_tunnel/id": "9",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content + "\n")

    def hwpmu_list(*words, table="spr"):
        forced = {"LIBPFM_FORCE_PMU": table} if table else {}
        return run(*HWPMU, "list", "--root", tmp_path, *words, env=os.environ | forced)

    return hwpmu_list


@x86
def test_a_word_finds_every_kind_with_names_before_descriptions(listed):
    found = json.loads(listed("--json", "L2").stdout)
    names = [event["name"] for event in found["events"]]
    in_name = ["l2" in name for name in names]
    assert {"mem_load_retired.l2_miss", "l2tp:delete_tunnel"} <= set(names)
    assert in_name == sorted(in_name, reverse=True) and not all(in_name)
    assert found["notes"] == []
    assert "l2_miss_rate" in [metric["name"] for metric in found["metrics"]]


def test_a_metric_is_shown_with_its_events(listed):
    header, row = listed("metric", "ipc", table=None).stdout.splitlines()
    assert (header.split()[0], row.split()[0]) == ("metric", "ipc")
    assert set(row.split("Events: ")[1].split(", ")) == {"instructions", "cycles"}


def test_a_missing_unit_leads_to_the_doctor(listed):
    assert "'hwpmu doctor ibs'" in listed("IBS", table=None).stderr


@x86
def test_an_event_is_not_described_as_one_of_its_siblings(listed):
    _, row = listed("mem_load_retired.l3_miss").stdout.splitlines()
    assert row.split()[:2] == ["mem_load_retired.l3_miss", "cpu"]
    assert "missed L3" in row and "L1" not in row


def test_a_unit_finds_its_pmus_and_no_escape_passes(listed):
    text = listed("iommu", "amd").stdout
    assert re.search(r"^amd_iommu_0 +12 ", text, re.M)
    assert "amd_iommu_0/red\\x1b[31m/" in text and "\x1b" not in text
    assert [pmu["name"] for pmu in json.loads(listed("--json", "core").stdout)["pmus"]] == ["cpu"]


def test_what_is_missing_is_told_with_its_remedy(listed):
    result = listed("mem_load_retired", table=None)
    assert result.stdout == ""
    assert "no events match" in result.stderr and "set LIBPFM_FORCE_PMU" in result.stderr


def test_a_narrow_terminal_gets_descriptions_below_the_names(monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    with terminal("list", "major", "faults") as screen:
        assert screen.finish() == 0
    wrapped = "major-faults [software]\r\n    Page faults that waited\r\n    for a disk\r\n"
    assert wrapped in screen.text


def test_the_manuals_examples_are_what_it_prints(source, run):
    manual = "".join((source / f"doc/{page}.md").read_text() for page in ("command", "events"))
    assert f"$ hwpmu list faults disk\n{run(*HWPMU, 'list', 'faults', 'disk').stdout}```" in manual


def test_a_wildcard_counts_each_tracepoint_as_perf_does(run, tool, live):
    mounted = 'mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing; "$@"'
    with_tracefs = [tool("unshare"), "-m", "sh", "-c", mounted, "sh"]
    if run(*with_tracefs, "ls", "/sys/kernel/tracing/events/sched", status=None).returncode:
        pytest.skip("this user can't read tracefs")
    work = "-e", "sched:sched_process_f*", "sh", "-c", "/bin/true; /bin/true; /bin/true; :"
    rows = json.loads(run(*with_tracefs, *HWPMU, "stat", "--json", *work).stdout)["rows"]
    counts = {row["name"]: row["value"]["value"] for row in rows}
    by_perf = run(*with_tracefs, tool("perf"), "stat", "-x,", *work).stderr
    assert set(counts) == set(re.findall(r"sched:\w+", by_perf)) and len(counts) > 1
    assert counts["sched:sched_process_fork"] == 3
