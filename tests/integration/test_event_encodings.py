"""Event encodings, compared with what `perf stat -vv` sends to the kernel on the same sysfs."""

import os
import re

import hwpmu
import pytest

PMUS = "sys/bus/event_source/devices"
TREES = [
    "amd-zen4-8iommu-mixed",
    "arm-aws-armv8-partial",
    "go-perfevent-madeup",
    "intel-broadwell-e5-2630v4",
    "intel-hybrid-i7-1365u-partial",
    "pcp-core-madeup",
    "pcp-fail-format-madeup",
]
# Not exclude_guest, which perf sets by its own policy.
FIELDS = [
    "type",
    "config",
    "config1",
    "config2",
    "bp_type",
    "precise_ip",
    "pinned",
    "exclusive",
    "exclude_user",
    "exclude_kernel",
    "exclude_hv",
    "exclude_idle",
    "exclude_host",
]
MODIFIED = [
    f"cycles:{letters}"
    for letters in ["u", "k", "h", "uk", "kh", "p", "pp", "ppp", "I", "G", "H", "D", "e", "upp"]
]
BREAKPOINTS = ["mem:0x1000", "mem:0x1000:w", "mem:4096/8:rw", "mem:0x1000/2:w:u", "mem:0x1000:x"]
SPELLINGS = [
    "cpu-cycles",
    "branch-instructions",
    "idle-cycles-frontend",
    "idle-cycles-backend",
    "faults",
    "cs",
    "migrations",
    "l1d-read-miss",
    "L1-data-write",
    "l1i-speculative-load",
    "L2-access",
    "d-tlb-stores-misses",
    "btb-misses",
    "node",
    "r0",
    "r1c4",
    "rFFFFFFFF",
]
# perf sets these PMUs up with settings of its own.
PRESET = ("intel_pt", "intel_bts")
BAD_USAGE = 129


@pytest.fixture
def unpack(real_machine):
    def unpack_tree(name):
        root = real_machine(name)
        # With a cpumask, perf would open each event on this machine's CPUs, and several times.
        for cpumask in (root / PMUS).glob("*/cpumask"):
            cpumask.unlink()
        return root

    return unpack_tree


def as_tuple(fields):
    return tuple(int(fields.get(name, "0"), 0) for name in FIELDS)


def perf_attributes(output):
    counting = output.split("Control descriptor is not initialized")[-1]
    field = re.compile(r"^  (?:\{ \w+, )?(\w+)(?: \})? +(\w+)", re.MULTILINE)
    blocks = counting.split("perf_event_attr:\n")[1:]
    return [as_tuple(dict(field.findall(block))) for block in blocks]


@pytest.fixture
def by_perf(build, tool, run):
    def encode(root, events, status=0):
        environment = {**os.environ, "SYSFS_PATH": str(root / "sys"), "LC_ALL": "C"}
        environment["LD_PRELOAD"] = str(build / "tests/unit/libno_events.so")
        command = [tool("perf"), "stat", "-vv", "--no-merge", "-e", events, "true"]
        return perf_attributes(run(*command, env=environment, status=status).stderr)

    return encode


@pytest.fixture
def list_events(build, run):
    return lambda root, *events, **options: run(
        build / "examples/list_events", "--root", root, *events, **options
    )


def by_hwpmu(result):
    attributes = [line.split("\t")[2] for line in result.stdout.splitlines()]
    return [as_tuple(dict(word.split("=") for word in each.split())) for each in attributes]


def field_events(root):
    """Each format field at 1, at its largest, and at a pattern that shows the order of its bits."""
    for path in sorted((root / PMUS).glob("*/format/*")):
        ranges = [part.split("-") for part in path.read_text().split(":")[1].split(",")]
        largest = (1 << sum(int(each[-1]) - int(each[0]) + 1 for each in ranges)) - 1
        if path.parts[-3] not in PRESET:
            for value in sorted({1, largest, 0x0123456789ABCDEB & largest}):
                yield f"{path.parts[-3]}/{path.name}={value:#x}/"


def alias_events(root):
    for path in sorted((root / PMUS).glob("*/events/*")):
        if not path.suffix and path.name != "cm_event1":
            parameters = re.findall(r"(\w+)=\?", path.read_text())
            terms = [path.name, *(f"{name}={n + 2}" for n, name in enumerate(parameters))]
            yield f"{path.parts[-3]}/{','.join(terms)}/"


@pytest.mark.parametrize("tree", TREES)
def test_encodings_agree_with_perf(tree, unpack, by_perf, list_events):
    root = unpack(tree)
    listed = [line.split("\t")[0] for line in list_events(root).stdout.splitlines()]
    generic = [name for name in listed if "/" not in name and name != "bpf-output"]
    events = [*generic, *SPELLINGS, *MODIFIED, *BREAKPOINTS]
    events += [*alias_events(root), *field_events(root)]

    for first in range(0, len(events), 200):
        batch = ",".join(events[first : first + 200])
        ours = by_hwpmu(list_events(root, batch))
        assert len(ours) >= len(events[first : first + 200])
        assert sorted(ours) == sorted(by_perf(root, batch))


@pytest.mark.parametrize(
    ("tree", "event", "instances"),
    [
        ("intel-broadwell-e5-2630v4", "uncore_imc/cas_count_read/", 5),
        ("intel-broadwell-e5-2630v4", "cbox/event=0x34,umask=3/", 10),
        ("intel-broadwell-e5-2630v4", "cas_count_write", 5),
        ("amd-zen4-8iommu-mixed", "amd_iommu/mem_trans_total,devid=0x10,devid_mask=0xffff/", 8),
        ("intel-hybrid-i7-1365u-partial", "instructions", 2),
    ],
)
def test_instances_agree_with_perf(tree, event, instances, unpack, by_perf, list_events):
    root = unpack(tree)
    ours = by_hwpmu(list_events(root, event))
    assert len(ours) == instances
    assert sorted(ours) == sorted(by_perf(root, event))


@pytest.mark.parametrize(
    ("tree", "event", "cause"),
    [
        ("pcp-fail-format-madeup", "pmu2/cm_event1/", "no field 'umask'"),
        ("pcp-core-madeup", "pmu1/event1,domain=2/", "parameter 'core'"),
        ("go-perfevent-madeup", "fake/splitevent=16/", "0 to 0xf "),
    ],
)
def test_refuses_what_perf_refuses(tree, event, cause, unpack, by_perf, list_events):
    root = unpack(tree)
    assert cause in list_events(root, event, status=1).stderr
    assert by_perf(root, event, status=BAD_USAGE) == []


# As drivers/iommu/intel/perfmon.c has them.
DMAR = {
    "type": "4321",
    "format/event": "config:0-27",
    "format/event_group": "config:28-31",
    "format/filter_requester_id_en": "config1:0",
    "format/filter_domain_en": "config1:1",
    "format/filter_requester_id": "config1:16-31",
    "format/filter_domain": "config1:32-47",
    "events/iotlb_hit": "event_group=0x3,event=0x002",
}


def test_a_device_on_intels_iommu_is_filtered_as_perf_would(tmp_path, by_perf):
    files = {f"{PMUS}/dmar3/{name}": text for name, text in DMAR.items()}
    device = "sys/bus/pci/devices/0000:c1:1f.7"
    for name, text in {**files, "sys/devices/system/cpu/online": "0", f"{device}/x": ""}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    (tmp_path / device / "iommu").symlink_to("../iommu/dmar3")
    lines = []
    context = hwpmu.Context(tmp_path, log=lambda _, text: lines.append(text), log_level="debug")
    with pytest.raises(hwpmu.Error):  # This kernel has no PMU of that type.
        context.counters_iommu("iotlb_hit", device="c1:1f.7", filter="domid=0x1234")
    opened = next(line for line in lines if "config=" in line)
    terms = (
        "filter_requester_id=0xc1ff,filter_requester_id_en,filter_domain=0x1234,filter_domain_en"
    )
    (expected,) = by_perf(tmp_path, f"dmar3/iotlb_hit,{terms}/")
    assert as_tuple(dict(re.findall(r"(\w+)=(\w+)", opened))) == expected


def test_lists_every_alias_of_a_real_machine(unpack, list_events):
    lines = list_events(unpack("intel-broadwell-e5-2630v4")).stdout.splitlines()
    # The tree's manifest says 56, which takes in one NAME.snapshot file.
    assert sum("/" in line.split("\t")[0] for line in lines) == 55
    assert "uncore_imc_0/cas_count_read/\tevent=0x04,umask=0x03\tMiB" in lines
