"""The units, on machine trees, a real catalog and the model of resctrl."""

import csv
import errno
import os
from itertools import takewhile

import hwpmu
import pytest
from exports import assert_same_everywhere
from workloads import fresh_pages, touch

CATALOG = "catalogs/power8-2015-08-rebuilt"


@pytest.fixture
def machine(real_machine):
    return lambda name: hwpmu.Context(root=real_machine(name))


@pytest.fixture
def resctrl(resctrl_model, source, tmp_path):
    """A context on four scripted services, and a function that commands the model."""
    script = source / "tests/support/resctrl_model/noisy-neighbour.script"
    command = resctrl_model(tmp_path, "--script", script)
    with hwpmu.Context(root=tmp_path) as context:
        yield context, command


def test_the_doctor_explains_what_is_missing(tmp_path):
    findings = {row.feature: row for row in hwpmu.Context(root=tmp_path).doctor()}
    assert {"timer", "ibs", "lbr", "cqm", "iommu", "24x7"} <= set(findings)
    with pytest.raises(hwpmu.Error) as caught:
        hwpmu.Context(root=tmp_path).open_ibs(period=65536)
    ibs = findings["ibs"]
    assert (ibs.available, ibs.reason, ibs.remedy) == (
        False,
        caught.value.reason,
        caught.value.remedy,
    )


def test_the_doctors_remedies_name_pythons_calls(machine):
    (ibs,) = machine("intel-broadwell-e5-2630v4").doctor("ibs")
    assert "hwpmu.open_sampler()" in ibs.remedy


def test_an_amd_server_is_listed_and_encoded(machine):
    context = machine("amd-zen4-8iommu-mixed")
    (event,) = context.encode("amd_iommu_0/mem_trans_total,devid=0x10,devid_mask=0xffff/")
    assert (event.pmu, event.type) == ("amd_iommu_0", 13)
    assert (event.config, event.config1, event.config2) == (0x1005, 0xFFFF, 0)
    assert [iommu.number for iommu in context.iommus()] == list(range(8))
    assert len(context.events("amd_iommu_3")) == 24
    pmus = {pmu.name: pmu for pmu in context.pmus()}
    assert (len(pmus), pmus["cpu"].caps["branches"]) == (20, "16")
    assert pmus["amd_iommu_0"].fields["csource"] == "config:0-7"
    with pytest.raises(hwpmu.Error, match="41:00"):
        context.find_iommu("41:00.0")


@pytest.mark.full
def test_iommu_values_are_the_same_in_a_table_a_data_frame_and_prometheus(tmp_path):
    """The IOMMUs are the kernel's software PMU: one counts page faults, and the other nothing."""
    pandas = pytest.importorskip("pandas")
    allowed = os.sched_getaffinity(0)
    cpu, page_faults, nothing = min(allowed), 2, 9
    files = {"devices/system/cpu/online": cpu}
    for unit, source in enumerate([page_faults, nothing]):
        pmu = f"bus/event_source/devices/amd_iommu_{unit}"
        files |= {f"{pmu}/type": 1, f"{pmu}/cpumask": cpu, f"{pmu}/format/csource": "config:0-7"}
        for event, number in ("dte_hit", nothing), ("dte_mis", source), ("trans_total", source):
            files[f"{pmu}/events/mem_{event}"] = f"csource={number}"
    for name, content in files.items():
        (tmp_path / "sys" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "sys" / name).write_text(f"{content}\n")
    try:
        counters = hwpmu.Context(tmp_path).counters_iommu("mem_trans_total", "dte_miss_rate")
    except hwpmu.Error as error:
        if error.errno != errno.EACCES:
            raise
        pytest.skip(error.message)
    os.sched_setaffinity(0, [cpu])
    try:
        with counters:
            touch(fresh_pages(1000))
    finally:
        os.sched_setaffinity(0, allowed)

    reading = counters.read()
    values = assert_same_everywhere(reading)
    assert values["mem_trans_total", None] == values["mem_trans_total", "amd_iommu_0"] >= 1000
    assert values["mem_trans_total", "amd_iommu_1"] == 0
    units = None, "amd_iommu_0", "amd_iommu_1"
    assert [values["dte_miss_rate", unit] for unit in units] == [1, 1, None]
    frame = reading.to_pandas()[["name", "pmu", "value"]]
    rows = [[None if pandas.isna(cell) else cell for cell in row] for row in frame.to_numpy()]
    assert {(name, unit): value for name, unit, value in rows} == values


def test_saved_lbr_registers_become_branches(tmp_path):
    broadwell = {
        "proc/cpuinfo": "processor : 0\nvendor_id : GenuineIntel\ncpu family : 6\nmodel : 79\n",
        "sys/bus/event_source/devices/cpu/type": "4\n",
        "sys/bus/event_source/devices/cpu/caps/branches": "16\n",
    }
    for name, content in broadwell.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    layout = hwpmu.Context(root=tmp_path).lbr_stack()
    assert (layout.kind, layout.depth, layout.from_msr, layout.info_msr) == (
        "legacy",
        16,
        0x680,
        None,
    )
    sources, targets = [0] * 16, [0] * 16
    sources[2:4], targets[2:4] = [0x1000, 1 << 63 | 0x2000], [0x1100, 0x2100]
    branches = layout.decode(sources, targets, tos=3)
    found = [(branch.source, branch.target, branch.mispredicted) for branch in branches]
    assert found == [(0x2000, 0x2100, True), (0x1000, 0x1100, False)]
    with pytest.raises(hwpmu.Error, match="length"):
        layout.decode(sources, targets[:3])


def test_a_catalog_gives_ibms_events(data):
    with (data / f"{CATALOG}.events.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    usable = [(int(r["domain"]), int(r["offset"], 16)) for r in rows if r["status"] == "ok"]
    catalog = hwpmu.catalog_24x7(data / f"{CATALOG}.bin")
    catalog.check()
    assert len(usable) == 337
    assert set(usable) <= {(event.domain, event.offset) for event in catalog}
    assert len(catalog.events(skipped=True)) == len(rows)
    event = catalog[rows[0]["name"].lower()]
    assert event.name == rows[0]["name"]
    assert event in map(catalog.event_at, catalog.groups()[event.group].events)
    assert [each.domain for each in catalog.expand(event.name)] == [2, 3, 4, 5, 6]
    assert "NO_SUCH_EVENT" not in catalog
    assert len(catalog.formulas()) == catalog.header.formula_count == 36
    assert catalog.schemas()[0].fields
    assert catalog.evaluate("reads * 128 / time", {"reads": 3, "time": 2}) == 192


def test_a_damaged_catalog_gives_what_is_whole_and_then_fails(data):
    content = bytearray((data / f"{CATALOG}.bin").read_bytes())
    whole, damaged = hwpmu.catalog_24x7(data=content), "HPM_2THRD_NON_IDLE_CCYC"
    name = content.index(damaged.encode())
    content[name - 2 : name] = b"\xff\xff"
    seen = []
    with pytest.raises(hwpmu.Error) as caught:
        seen.extend(hwpmu.catalog_24x7(data=content))
    assert caught.value.reason == "bad_data"
    assert seen == list(takewhile(lambda event: event.name != damaged, whole)) != []


def test_a_cache_group_reads_the_models_truth(resctrl, tmp_path):
    context, command = resctrl
    group = context.cqm_group(cgroup="system.slice/db.service")
    command("advance 1000")
    usage = group.read()
    truth = int(command("truth system.slice/db.service")[0])
    assert usage.occupancy.value == pytest.approx(truth, rel=0.02)
    assert (usage.occupancy.unit, usage.occupancy.simulated, usage.members) == ("bytes", True, 2)
    assert sum(domain.occupancy.value for domain in usage.domains) == usage.occupancy.value
    assert (usage.occupancy.status, usage.occupancy.lower_bound) == ("estimated", True)
    assert "a lower bound" in str(usage.occupancy) and "a lower bound" in usage._repr_html_()
    del group
    assert os.listdir(tmp_path / "sys/fs/resctrl/mon_groups") == []


def test_someone_elses_group_is_read_and_left(resctrl, tmp_path):
    context, command = resctrl
    folder = tmp_path / "sys/fs/resctrl/mon_groups/pod7"
    folder.mkdir()
    (folder / "tasks").write_text("200\n")
    command("advance 1000")
    with context.cqm_group(existing="mon_groups/pod7") as group:
        assert group.read().occupancy.value > 0
        for domain in ("00", "01"):
            command(f"force mon_groups/pod7/mon_data/mon_L3_{domain}/llc_occupancy Unavailable")
        usage = group.read()
    assert (usage.occupancy.value, usage.occupancy.status) == (None, "not_measured")
    assert "unavailable" in usage.notes
    assert folder.is_dir()


def test_a_monitor_has_a_budget_and_its_groups_outlive_it(resctrl):
    context, command = resctrl
    with context.cqm_monitor(max_ids=1) as monitor:
        group = monitor.group(pid=200, name="web")
        with pytest.raises(hwpmu.Error, match=r"budget|most"):
            monitor.group(pid=300)
        group.add(tid=400)
        assert command("where 400") == command("where 200") != command("where 300")
        group.remove(tid=400)
        assert command("where 400") == command("where 300")
        monitor.set_threshold(1 << 20)
        info = monitor.info()
        assert (info.source, info.ids, info.id_budget, info.threshold) == (
            "resctrl",
            16,
            1,
            1 << 20,
        )
        assert "self" in {entry.owner for entry in monitor.entries()}
        assert monitor.tick() == 0
        assert 'group="web"' in hwpmu.prometheus(monitor.read())
    with group:
        assert (group.name, group.read().members) == ("web", 1)


def test_a_monitor_is_read_while_its_thread_logs(resctrl, script, tmp_path):
    """The thread holds the monitor's lock and needs the GIL."""
    source = """if True:
        import faulthandler, pathlib, sys, threading, time, hwpmu
        faulthandler.dump_traceback_later(60, exit=True)
        is_logging = threading.Event()

        def log(level, text):
            is_logging.set()
            time.sleep(0.02)

        context = hwpmu.Context(sys.argv[1], log=log)
        with context.cqm_monitor(tick_thread=True, tick=0.01) as monitor:
            with monitor.group(cgroup="system.slice/db.service"):
                cgroup = pathlib.Path(sys.argv[1], "sys/fs/cgroup/system.slice/db.service")
                (cgroup / "cgroup.threads").unlink()
                (cgroup / "cgroup.threads").mkdir()
                for call in monitor.info, monitor.entries, monitor.read:
                    is_logging.clear()
                    is_logging.wait()
                    call()
        print("done")
    """
    assert script(source, tmp_path) == "done\n"
