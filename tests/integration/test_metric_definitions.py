"""Each CPU's metrics, compared with the formulas and encodings in perf's own tables."""

import functools
import json
import random
import re
from pathlib import Path

import hwpmu
import pytest

pytestmark = pytest.mark.full

PMUS = "sys/bus/event_source/devices"
TOPDOWN = ["frontend_bound", "backend_bound", "bad_speculation", "retiring"]
SECONDS = 2.5
AMD = ["amdzen2", "amdzen3", "amdzen4", "amdzen5"]
WITH_SMT_FORMULA = ["broadwell", "broadwellde", "broadwellx", "skylake", "skylakex", "cascadelakex"]
HYBRID = ["alderlake", "meteorlake", "lunarlake", "arrowlake"]
INTEL = [
    *WITH_SMT_FORMULA,
    *HYBRID,
    *("icelake", "icelakex", "tigerlake", "rocketlake", "alderlaken", "sierraforest", "grandridge"),
    *("sapphirerapids", "emeraldrapids", "graniterapids"),
]
# perf's table, the part, the revision and the slots in a cycle, by Arm's manuals.
NEOVERSE = [
    ("n1", 0xD0C, 0, None),
    ("v1", 0xD40, 1, 8),
    ("n2-v2", 0xD49, 0, 5),
    ("n2-v2", 0xD49, 3, 5),
    ("n2-v2", 0xD4F, 0, 8),
    ("n3", 0xD8E, 0, 5),
    ("v3", 0xD83, 0, 10),
]
# What Linux's drivers list in sysfs.
SLOT_EVENTS = {
    "slots": 0x400,
    "topdown-retiring": 0x8000,
    "topdown-bad-spec": 0x8100,
    "topdown-fe-bound": 0x8200,
    "topdown-be-bound": 0x8300,
}
# perf's names for the kernel's generic events.
GENERIC = {
    "cycles": "ls_not_halted_cyc cpu_clk_unhalted.thread cpu_clk_unhalted.core cpu_cycles",
    "instructions": "inst_retired",
    "branches": "ex_ret_brn",
    "branch-misses": "ex_ret_brn_misp",
}
GENERIC_OF = {name: generic for generic, names in GENERIC.items() for name in names.split()}
# Where one of perf's tables has another name for an event, or only its parts.
OTHER_NAMES = {
    "ls_dispatch.all": r"ls_dispatch\.\w+_dispatch",
    "demand_fills": r"ls_(refills|dmnd_fills)_from_sys\.(?!all).*",
    "demand_fills_from_beyond_l2": r"ls_(refills|dmnd_fills)_from_sys\.(?!.*(all|l2)$).*",
    "demand_fills_from_beyond_ccx": (
        r"ls_(refills|dmnd_fills)_from_sys\.(?!.*(all|l2|ccx|lcl_cache|int_cache)$).*"
    ),
    "ls_l1_d_tlb_miss.all_l2_miss": "l2_dtlb_misses",
    "bp_l1_tlb_fetch_hit.all": "bp_l1_tlb_fetch_hit",
    "bp_l1_tlb_miss_l2_tlb_hit": "bp_l1_tlb_miss_l2_hit",
    "bp_l1_tlb_miss_l2_tlb_miss.all": "bp_l1_tlb_miss_l2_tlb_miss",
    **{f"dram_{n}": f"dram_channel_data_controller_{n}" for n in range(8)},
}
# Intel's architecture fixes this one, and the tables of three clients leave it out.
ARCHITECTURAL = {"longest_lat_cache.reference": 0x4F2E}


@pytest.fixture(scope="module")
def tables(source, run):
    return Path(run(source / "scripts/perf-tables", timeout=1200).stdout.strip())


@functools.cache
def entries(folder):
    files = (path for path in sorted(folder.glob("*.json")) if path.stem != "metricgroups")
    return [entry for path in files for entry in json.loads(path.read_text())]


def config_of(entry):
    def field(name):
        return int(entry.get(name, "0").split(",")[0], 0)

    code = field("EventCode")
    config = code & 0xFF | code >> 8 << 32
    shifts = {"UMask": 8, "RdWrMask": 8, "EdgeDetect": 18, "Invert": 23, "CounterMask": 24}
    return config | sum(field(name) << shift for name, shift in shifts.items())


class Perf:
    """One of perf's tables, for one kind of core. Its formulas are nearly Python's."""

    def __init__(self, rows, pmu, **literals):
        rows = [
            row for row in rows if not row.get("Unit", "").startswith("cpu_") or row["Unit"] == pmu
        ]
        self.configs = {r["EventName"].lower(): config_of(r) for r in rows if "EventName" in r}
        self.formulas = {r["MetricName"]: r["MetricExpr"] for r in rows if "MetricExpr" in r}
        self.literals = {"duration_time": SECONDS, "core_wide": 0, **literals}
        # A fixed counter's event has a twin on the general ones.
        self.configs |= {
            n[:-2]: c
            for n, c in self.configs.items()
            if n.startswith("topdown_") and n.endswith("_p")
        }
        self.configs |= {"topdown.slots": SLOT_EVENTS["slots"], **SLOT_EVENTS}
        self.counts = Counts()

    def config(self, name):
        if name in self.configs:
            return self.configs[name]
        parts = [c for n, c in self.configs.items() if re.fullmatch(OTHER_NAMES.get(name, ""), n)]
        return functools.reduce(int.__or__, parts) if parts else ARCHITECTURAL[name]

    def __getitem__(self, name):
        name = name.replace("__", ".").replace("_dash_", "-")
        functions = {"max": max, "d_ratio": lambda a, b: a / b}
        if name in functions | self.literals:
            return (functions | self.literals)[name]
        if name in self.formulas:
            return self.evaluate(self.formulas[name])
        name = name.lower()
        if name == "int_misc.recovery_cycles_any":
            # Only root may count the other thread too, so hwpmu takes it to be like this one.
            return 2 * self["int_misc.recovery_cycles"]
        return self.counts[GENERIC_OF.get(name) or self.configs[name]]

    def evaluate(self, formula):
        text = re.sub(r"cpu_\w+@|@|#", "", formula.replace("\\-", "_dash_"))
        return eval(identifiers(text), {"__builtins__": {}}, self)


class Counts(dict):
    """Made-up counts by encoding. They are small beside the cycles, so no share is cut off at 0."""

    def __missing__(self, key):
        if key == SLOT_EVENTS["slots"]:
            return sum(self[config] for name, config in SLOT_EVENTS.items() if name != "slots")
        # Slots, started operations and Arm's stalls exceed what is taken away from them.
        large = {"cycles": 100, 0x07AA: 4, 0x010E: 4, 0x3B: 4, 0x3D: 200, 0x3E: 200, 0x3F: 200}
        scale = 100 if key in SLOT_EVENTS.values() else large.get(key, 1)
        return random.Random(str(key)).randrange(10_000, 20_000) * scale


def identifiers(formula):
    return re.sub(r"\b[A-Za-z_][\w.]*", lambda name: name[0].replace(".", "__"), formula)


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")


def pmu_files(name, number, events=(), **files):
    files = {
        "type": number,
        **files,
        **{f"events/{e}": f"config={c}" for e, c in dict(events).items()},
    }
    return {f"{PMUS}/{name}/{path}": text for path, text in files.items()}


def x86_machine(root, vendor, family, model, stepping, cores, *, smt=False):
    cpuinfo = f"vendor_id: {vendor}\ncpu family: {family}\nmodel: {model}\nstepping: {stepping}"
    files = {
        "proc/cpuinfo": cpuinfo,
        "sys/devices/system/cpu/online": "0-3",
        "sys/devices/system/cpu/smt/active": int(smt),
    }
    for cpu, name in enumerate(cores):
        events = SLOT_EVENTS if name in ("cpu", "cpu_core") else {}
        files |= pmu_files(name, 4 + cpu, events, **({"cpus": cpu} if cores[1:] else {}))
    for number, name in enumerate(["amd_df", "amd_umc_0", "uncore_imc_0"]):
        files |= pmu_files(name, 20 + number, cpumask=0)
    write(root, files)
    return hwpmu.Context(root=root)


def x86_cpus(tables, folder):
    """Each CPU for which perf takes this table, by the first line of its map that matches."""
    lines = [line.split(",") for line in (tables / "x86/mapfile.csv").read_text().splitlines()]
    patterns = [
        (re.compile(line[0].replace("[[:xdigit:]]", "[0-9A-F]")), line[2]) for line in lines
    ]
    kinds = (
        [("AuthenticAMD", family) for family in (23, 25, 26)]
        if folder in AMD
        else [("GenuineIntel", 6)]
    )
    found = {}
    for vendor, family in kinds:
        for model, stepping in ((model, stepping) for model in range(256) for stepping in (4, 7)):
            names = f"{vendor}-{family}-{model:X}", f"{vendor}-{family}-{model:X}-{stepping:X}"
            table = next((t for p, t in patterns if any(map(p.fullmatch, names))), None)
            if table == folder:
                found.setdefault(model, (vendor, family, model, stepping))
    # Most numbers in AMD's ranges are no product's.
    sold = {
        23: (0x31, 0x60, 0x71),
        25: (0x01, 0x11, 0x21, 0x44, 0x50, 0x61, 0xA0),
        26: (0x02, 0x11, 0x24, 0x44, 0x70),
    }
    return [cpu for model, cpu in found.items() if model in sold.get(cpu[1], [model])]


def encodings(context, metric, pmu):
    """The config of each of the metric's inputs on this PMU, or its generic name."""
    found = {}
    for event in metric.events:
        if event in GENERIC:
            found[event.replace("-", "_")] = event
        elif encoded := [e for e in context.encode(event) if metric.shared or e.pmu == pmu]:
            found[re.sub(r"^\w+/|/$", "", encoded[-1].name)] = encoded[-1].config
    return found


def our_value(context, metric, pmu, counts):
    parts = dict(part.split(": ") for part in metric.formula.split("; ") if ": " in part)
    inputs = {
        identifiers(name): counts[key] for name, key in encodings(context, metric, pmu).items()
    }
    return eval(
        identifiers(parts.get(pmu, metric.formula)), {"max": max, "seconds": SECONDS}, inputs
    )


def compare(context, pmu, perf, formulas):
    metrics = {metric.name: metric for metric in context.metrics()}
    for name, formula in formulas.items():
        expected = perf.evaluate(formula)
        assert expected > 0, name
        assert our_value(context, metrics[name], pmu, perf.counts) == pytest.approx(expected), name


def core_pmus(folder):
    return ["cpu_core", "cpu_atom"] if folder in HYBRID else ["cpu"]


@pytest.mark.parametrize("folder", AMD + INTEL)
def test_x86_encodings_are_perfs(tables, tmp_path, folder):
    cores = core_pmus(folder) + (["cpu_lowpower"] if folder == "arrowlake" else [])
    cpus, checked = x86_cpus(tables, folder), 0
    for cpu in cpus:
        with x86_machine(tmp_path, *cpu, cores, smt=True) as context:
            for pmu in cores:
                perf = Perf(entries(tables / "x86" / folder), pmu)
                for metric in (metric for metric in context.metrics() if metric.available):
                    for name, config in encodings(context, metric, pmu).items():
                        if config in GENERIC or config in SLOT_EVENTS.values():
                            continue
                        # The third kind of core has Meteor Lake's design, and a short table.
                        if pmu == "cpu_lowpower" and name not in perf.configs:
                            perf = Perf(entries(tables / "x86/meteorlake"), "cpu_atom")
                        assert hex(config) == hex(perf.config(name)), (cpu, pmu, name)
                        checked += 1
    assert checked >= 10 * len(cpus) > 0


@pytest.mark.parametrize("folder", INTEL)
def test_intels_top_down_is_perfs(tables, tmp_path, folder):
    cpus = x86_cpus(tables, folder)
    assert cpus
    for cpu, smt, pmu in ((c, s, p) for c in cpus for s in (0, 1) for p in core_pmus(folder)):
        rows = entries(tables / "x86" / folder)
        perf = Perf(rows, pmu, SMT_on=smt, core_wide=not smt)
        with x86_machine(tmp_path, *cpu, core_pmus(folder), smt=smt) as context:
            compare(context, pmu, perf, {name: f"tma_{name}" for name in TOPDOWN})


@pytest.mark.parametrize("folder", ["graniterapids", "sierraforest", "grandridge"])
def test_the_bandwidth_of_intels_subchannels_is_perfs(tables, tmp_path, folder):
    names = {
        "memory_bandwidth": "total",
        "memory_read_bandwidth": "read",
        "memory_write_bandwidth": "write",
    }
    with x86_machine(tmp_path, *x86_cpus(tables, folder)[0], ["cpu"]) as context:
        formulas = {ours: f"1e6 * memory_bandwidth_{its}" for ours, its in names.items()}
        perf = Perf(entries(tables / "x86" / folder), "cpu")
        compare(context, "cpu", perf, formulas)


@pytest.mark.parametrize("folder", AMD)
def test_amds_formulas_are_perfs(tables, tmp_path, folder):
    perf = Perf(entries(tables / "x86" / folder), "cpu")
    branches = "branch_misprediction_" + ("rate" if folder == "amdzen5" else "ratio")
    formulas = {"branch_miss_rate": branches, "l1i_miss_rate": "ic_fetch_miss_ratio"}
    # perf's counts of the L2 take the prefetcher's requests in, and ours leave them out.
    perf.counts |= {config: 0 for name, config in perf.configs.items() if name.startswith("l2_pf_")}
    perf.configs["instructions"] = "instructions"
    suffix = "_pti" if folder == "amdzen5" else ""
    formulas["l2_miss_rate"] = f"all_l2_cache_misses{suffix} / all_l2_cache_accesses{suffix}"
    if folder in ("amdzen4", "amdzen5"):
        formulas |= {name: name for name in [*TOPDOWN, "smt_contention"]}
        for way in ("", "_read", "_write"):
            formulas[f"memory{way}_bandwidth"] = f"1e6 * umc_mem{way}_bandwidth"
        server = (25, 0x11) if folder == "amdzen4" else (26, 0x02)
    else:
        formulas["memory_bandwidth"] = "64 * nps1_die_to_dram / duration_time"
        server = (23, 0x31) if folder == "amdzen2" else (25, 0x01)
    with x86_machine(tmp_path, "AuthenticAMD", *server, 0, ["cpu"]) as context:
        compare(context, "cpu", perf, formulas)


@pytest.mark.parametrize(("folder", "part", "revision", "slots"), NEOVERSE)
def test_arms_formulas_are_perfs(tables, tmp_path, folder, part, revision, slots):
    common = json.loads((tables / "arm64/common-and-microarch.json").read_text())
    standard = json.loads((tables / "arm64/sbsa.json").read_text())
    own = [
        {"MetricName": row.get("ArchStdEvent"), **row}
        for row in entries(tables / f"arm64/arm/neoverse-{folder}")
    ]

    def is_at_least(midr):
        return int(midr >> 4 & 0xFFF == part and revision >= midr & 0xF)

    perf = Perf(standard + own, "", slots=slots, strcmp_cpuid_str=is_at_least)
    perf.configs = {
        row["EventName"].lower(): int(row["EventCode"], 0) for row in common if "EventCode" in row
    }
    cpuinfo = (
        f"CPU implementer: 0x41\nCPU variant: 0x0\nCPU part: {part:#x}\nCPU revision: {revision}"
    )
    events = {name: config for name, config in perf.configs.items() if config < 0x40}
    write(tmp_path, {"proc/cpuinfo": cpuinfo, **pmu_files("armv8_pmuv3_0", 8, events, cpus="0-3")})
    formulas = {
        "ipc": "ipc",
        "branch_miss_rate": "branch_misprediction_ratio",
        "l3_miss_rate": "ll_cache_read_miss_ratio",
        **{f"{cache}_miss_rate": f"{cache}_cache_miss_ratio" for cache in ("l1d", "l1i", "l2")},
        **{f"{tlb}_miss_rate": f"{tlb}_walk_ratio" for tlb in ("dtlb", "itlb")},
        **{name: f"{name} / 100" for name in TOPDOWN if slots},
    }
    with hwpmu.Context(root=tmp_path) as context:
        compare(context, "armv8_pmuv3_0", perf, formulas)
        assert any(metric.topdown for metric in context.metrics()) == bool(slots)
