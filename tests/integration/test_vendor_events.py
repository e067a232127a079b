"""Vendors' event names, compared with what perf sends to the kernel for the same names."""

import os
import platform

import pytest
from test_event_encodings import PMUS, by_hwpmu, perf_attributes

pytestmark = pytest.mark.skipif(
    platform.machine() != "x86_64", reason="architecture: these tables are x86's"
)

# Both sides' codes count the same: every cycle, and each cycle in which nothing retired.
EQUIVALENT = {"uops_retired.total_cycles", "uops_retired.stall_cycles"}
# Intel has changed its code since perf 6.1, and we have the later one.
REVISED = {"arith.idiv_active"}


@pytest.fixture
def root(real_machine):
    folder = real_machine("intel-broadwell-e5-2630v4")
    (folder / PMUS / "cpu/format/frontend").write_text("config1:0-23\n")
    return folder


@pytest.fixture
def perf(build, tool, run, root):
    def run_perf(cpu, *words):
        # perf opens an event once for each CPU of its cpumask.
        for cpumask in (root / PMUS).glob("*/cpumask"):
            cpumask.write_text("0\n")
        variables = {"SYSFS_PATH": str(root / "sys"), "PERF_CPUID": cpu, "LC_ALL": "C"}
        variables["LD_PRELOAD"] = str(build / "tests/unit/libno_events.so")
        return run(tool("perf"), *words, env=os.environ | variables)

    return run_perf


def by_perf(perf, cpu, names):
    return perf_attributes(perf(cpu, "stat", "-vv", "--no-merge", "-e", names, "true").stderr)


@pytest.mark.parametrize(
    ("table", "model"), [("bdw_ep", "4F"), ("skx", "55"), ("icx", "6A"), ("spr", "8F")]
)
def test_every_name_that_perf_has_too_gets_perfs_code(table, model, root, perf, build, run):
    cpu = f"GenuineIntel-6-{model}-4"
    command = build / "examples/list_events", "--root", root
    forced = os.environ | {"LIBPFM_FORCE_PMU": table}
    listed = {line.split("\t")[0] for line in run(*command, env=forced).stdout.splitlines()}
    shared = listed & set(perf(cpu, "list", "--raw-dump", "pmu").stdout.split())
    names = sorted(name for name in shared - EQUIVALENT - REVISED if "." in name)
    assert len(names) > 200

    ours = by_hwpmu(run(*command, ",".join(names), env=forced))
    theirs = by_perf(perf, cpu, ",".join(names))
    assert dict(zip(names, ours, strict=True)) == dict(zip(names, theirs, strict=True))


def test_an_event_of_the_memory_controllers_reaches_each_one(root, perf, build, tool, run):
    """libpfm4 looks for these PMUs in the real sysfs, so the tree is mounted over that."""
    private = tool("unshare"), "--map-root-user", "--mount"
    if run(*private, "true", status=None).returncode:
        pytest.skip("this user may not make a mount namespace")
    name = "unc_m_cas_count.rd"
    script = 'mount --bind "$0" /sys && exec "$@"'
    forced = os.environ | {"LIBPFM_FORCE_PMU": "bdx_unc_imc0"}
    command = *private, "sh", "-c", script, root / "sys", build / "examples/list_events", name
    ours = by_hwpmu(run(*command, env=forced))
    assert len(ours) == 5
    assert sorted(ours) == sorted(by_perf(perf, "GenuineIntel-6-4F-1", name))
