"""The simulated units through the package. tests/guest/test_python.sh runs it in the guest."""

import ctypes
import os
import time
from pathlib import Path

import hwpmu
from exports import assert_same_everywhere
from workloads import spin


def command(unit, line):
    Path(f"/sys/kernel/debug/hwpmu_sim/{unit}/control").write_text(line + "\n")


def some_samples(stream):
    samples = []
    while len(samples) < 5:
        spin(0.01)
        stream.poll(samples.append)
    return samples


def doctor():
    findings = hwpmu.doctor("ibs", "lbr", "cqm", "iommu", "24x7")
    assert [(row.available, row.simulated) for row in findings] == [(True, True)] * 5, findings


def ibs():
    missed_load = 1 | 1 << 7 | 1 << 17 | 300 << 32
    command("ibs", f"op data={320 << 16} data3={missed_load} linear=0x7000")
    with hwpmu.open_ibs(period=65536) as stream:
        for s in some_samples(stream):
            op = s.ibs
            assert (op.is_load, op.is_store, op.data_address) == (True, False, 0x7000), op
            assert (op.miss_latency, op.tag_to_retire, s.simulated) == (300, 320, True), op
        while not (table := stream.table()):
            spin(0.01)
    assert set(table["ibs_miss_latency"]) == {300}
    assert table.metadata["simulated"]
    with hwpmu.open_ibs("fetch", period=65536) as stream:
        assert all(s.ibs is None and s.ibs_fetch for s in some_samples(stream))
    with hwpmu.open_ibs("op", "fetch", period=65536) as stream:
        assert [o.pmu for o in stream.origins if not o.no_samples] == ["ibs_op", "ibs_fetch"]
    with hwpmu.open_memory(period=65536) as stream:
        assert {s.memory.latency for s in some_samples(stream)} == {300}


def ibs_lines():
    """The op unit reports one address, so each function's loads go to an array of its own."""
    arrays = {"first": bytearray(64), "second": bytearray(64)}
    addresses = {name: ctypes.addressof(ctypes.c_char.from_buffer(a)) for name, a in arrays.items()}
    missed_load = 1 | 1 << 7 | 1 << 17 | 300 << 32

    def first():
        for _ in range(100_000): pass  # noqa: E701  # fmt: skip

    def second():
        for _ in range(100_000): pass  # noqa: E701  # fmt: skip

    p = hwpmu.profile(objects=arrays, frequency=200, start=False)
    for work in first, second:
        command("ibs", "clear")
        command("ibs", f"op data3={missed_load} linear={addresses[work.__name__]}")
        # By work and not by time, since a busy host stretches the reader's slow start alike.
        with p:
            for _ in range(100):
                work()
    assert p.source == "ibs_op" and "can't raise a signal" in "".join(p.notes), p.notes
    for work in first, second:
        row = next(row for row in p.accesses(by="count") if row.object == work.__name__)
        assert (row.code.line, row.latency_p50) == (work.__code__.co_firstlineno + 1, 300), p.notes


def lbr():
    layout = hwpmu.lbr_stack()
    assert (layout.depth, layout.format, layout.from_msr, layout.simulated) == (32, 5, 0x680, True)
    command("lbr", "branch cond 0x1000 0x2000 cycles=7 mispredicted=1")
    command("lbr", "branch call 0x3000 0x4000 cycles=9")
    with hwpmu.open_lbr() as stream:
        for s in some_samples(stream):
            found = [(b.source, b.target, b.cycles, b.mispredicted) for b in s.branches]
            assert found == [(0x3000, 0x4000, 9, False), (0x1000, 0x2000, 7, True)], found


def iommu():
    (event,) = hwpmu.encode("amd_iommu_0/mem_trans_total,devid=0x10,devid_mask=0xffff/")
    assert (event.config, event.config1) == (0x1005, 0xFFFF)
    with hwpmu.counters_iommu("mem_trans_total", iommu=0, filter={"devid": 0x10}) as counters:
        command("iommu", "dma 0 mem_trans_total 1000 devid=0x10")
        command("iommu", "dma 0 mem_trans_total 50000 devid=0x11")
    value = counters["mem_trans_total"]
    # A slow guest may pause long enough to make it an estimate.
    assert abs(value.value * value.coverage - 1000) <= 1 and value.simulated, value


def iommu_events(count, modifier=""):
    events = [f"amd_iommu_0/mem_trans_total,name=e{n}/{modifier}" for n in range(count)]
    return hwpmu.counters(events, scope="machine")


def never_ran():
    """Pinned events hold all eight counters."""
    with iommu_events(8, "D") as pinned, iommu_events(1) as starved:
        command("iommu", "dma 0 mem_trans_total 1000")
    pinned.close()
    value, reading = starved["e0"], starved.read()
    assert (value.value, value.status) == (None, "not_measured"), value
    assert str(value).startswith("not measured: an event got no turn"), value
    assert set(reading.table()["value"]) == {None}
    assert "hwpmu_events_total" not in hwpmu.prometheus(reading)


def multiplexed():
    """Twelve events share eight counters, so each sees only some of the bursts."""
    with iommu_events(12) as counters:
        for _ in range(100):
            command("iommu", "dma 0 mem_trans_total 1000")
            time.sleep(0.005)
    seen = 0
    for value in counters.values():
        assert value.status == "estimated" and 0 < value.coverage < 1, value
        bursts = value.value * value.coverage / 1000
        assert abs(bursts - round(bursts)) < 0.01, value
        seen += round(bursts)
    assert 0 < seen <= 8 * 100, seen


def iommu_exports():
    with hwpmu.counters_iommu("mem_trans_total", "dte_miss_rate") as counters:
        for line in "0 mem_trans_total 1000", "1 mem_trans_total 234", "1 mem_dte_mis 5":
            command("iommu", f"dma {line}")
    reading = counters.read()
    parts = [row.value for row in reading if row.part and row.name == "mem_trans_total"]
    assert [round(part.value * part.coverage) for part in parts] == [1000, 234], reading
    values, units = assert_same_everywhere(reading), (None, "amd_iommu_0", "amd_iommu_1")
    assert [values["dte_miss_rate", unit] for unit in units] == [1, None, 1], reading
    assert set(reading.table()["simulated"]) == {True}


def hv24x7():
    offsets = {event.name: event.offset for event in hwpmu.catalog_24x7()}
    assert offsets["SIM_MEMORY_READS"] == 0x20
    with hwpmu.counters_24x7("SIM_MEMORY_READS", indexes=[1]) as counters:
        command("24x7", "add chip 0 0x20 1000")
        command("24x7", "add chip 1 0x20 234")
    assert counters["SIM_MEMORY_READS"].value == 234


def cqm():
    cgroup = Path("/sys/fs/cgroup/system.slice/db.service")
    cgroup.mkdir(parents=True)
    with hwpmu.cqm_group(cgroup="system.slice/db.service") as group:
        (cgroup / "cgroup.procs").write_text(str(os.getpid()))
        while group.read().occupancy.status != "estimated":
            time.sleep(0.05)
        command("cqm", f"fill 1 {3 << 20}")
        while not (occupancy := group.read().occupancy).value:
            time.sleep(0.05)
    Path("/sys/fs/cgroup/cgroup.procs").write_text(str(os.getpid()))
    cgroup.rmdir()
    cgroup.parent.rmdir()
    assert (occupancy.value, occupancy.simulated) == (3 << 20, True), occupancy
    assert occupancy.lower_bound, occupancy


SCENARIOS = doctor, ibs, ibs_lines, lbr, iommu, never_ran, multiplexed, iommu_exports, hv24x7, cqm
for scenario in SCENARIOS:
    scenario()
    print(f"python: {scenario.__name__} works")
