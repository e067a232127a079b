"""What a user does with an installed wheel. scripts/check-install runs it in a bare root."""

import ctypes.util
import gzip
import importlib.metadata
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import hwpmu

PROGRAM = """
def squares():
    return sum([i * i for i in range(6_000_000)])

squares()
"""


def command(*words, **variables):
    program = Path(sys.executable).with_name("hwpmu")
    options = {"env": os.environ | variables, "stdout": subprocess.PIPE, "check": True}
    return json.loads(subprocess.run([program, words[0], "--json", *words[1:]], **options).stdout)


def encodings(table, root, events):
    code = (
        "import hwpmu, json, sys; found = hwpmu.Context(sys.argv[1]).encode(sys.argv[2]);"
        "print(json.dumps({e.pmu: e.config for e in found}))"
    )
    variables = os.environ | {"LIBPFM_FORCE_PMU": table}
    return json.loads(
        subprocess.check_output([sys.executable, "-c", code, root, events], env=variables)
    )


def machine(folder, **pmus):
    for name, files in pmus.items():
        pmu = folder / "sys/bus/event_source/devices" / name
        pmu.mkdir(parents=True)
        for file, content in files.items():
            (pmu / file).write_text(content)
    return folder


def cubes():
    total = 0
    for i in range(6_000_000):
        total += i * i * i
    return total


def the_root_is_bare(_):
    assert not any(map(shutil.which, ["cc", "gcc", "clang", "perf"]))
    assert ctypes.util.find_library("c")
    assert not any(map(ctypes.util.find_library, ["dw", "elf", "pfm"]))


def a_profile_has_the_users_functions(folder):
    with hwpmu.profile() as profile:
        cubes()
    profile.save(folder / "work.pb.gz")
    assert b"cubes" in gzip.decompress((folder / "work.pb.gz").read_bytes())
    profile.save(folder / "work.folded")
    stacks = [line.rsplit(" ", 1) for line in (folder / "work.folded").read_text().splitlines()]
    inside = sum(int(weight) for stack, weight in stacks if "cubes" in stack)
    assert inside > sum(int(weight) for _, weight in stacks) / 2, stacks


def the_command_profiles_a_script(folder):
    (folder / "app.py").write_text(PROGRAM)
    command("profile", "-o", folder / "app.folded", sys.executable, folder / "app.py")
    assert "squares" in (folder / "app.folded").read_text()


def vendors_names_have_the_codes_of_their_manuals(folder):
    plain = machine(folder / "plain", cpu={"type": "4"})
    assert encodings("gnr", plain, "mem_load_retired.l3_miss") == {"cpu": 0x20D1}
    mispredicted = "retired_branch_instructions_mispredicted"
    assert encodings("amd64_fam1ah_zen5", plain, mispredicted) == {"cpu": 0xC3}


def each_kind_of_core_gets_its_own_events(folder):
    cores = {"cpu_core": {"type": "4", "cpus": "0"}, "cpu_atom": {"type": "10", "cpus": "1"}}
    hybrid = machine(folder / "hybrid", **cores)
    assert encodings("adl_glc", hybrid, "mem_load_retired.l3_miss") == {"cpu_core": 0x20D1}
    assert encodings("adl_grt", hybrid, "mem_load_uops_retired.l2_hit") == {"cpu_atom": 0x02D1}
    assert encodings("adl_glc", hybrid, "cpu_clk_unhalted.ref_tsc") == {"cpu_core": 0x0300}
    large_only = machine(folder / "large", cpu_core=cores["cpu_core"])
    words = "list", "--root", large_only, "mem_load_uops_retired"
    assert command(*words, LIBPFM_FORCE_PMU="adl_grt")["events"] == []


def the_libraries_are_the_wheels_own_and_have_their_licences(_):
    hwpmu.find_events("l2")
    loaded = re.findall(r"/hwpmu\.libs/lib([a-z0-9]+)", Path("/proc/self/maps").read_text())
    assert set(loaded) == {"dw", "elf", "pfm", "zstd", "lzma", "bz2"}
    wheel = importlib.metadata.distribution("hwpmu")
    texts = {
        name: wheel.read_text(f"licenses/{name}") for name in wheel.metadata.get_all("License-File")
    }
    assert "LESSER GENERAL PUBLIC" in texts["elfutils/COPYING-LGPLV3"]
    assert "Permission is hereby granted" in texts["libpfm4/COPYING"]
    for name in "elfutils", "libpfm4", "zstd", "liblzma", "bzip2":
        assert "https://" in texts[f"{name}/SOURCE"]


for check in (
    the_root_is_bare,
    a_profile_has_the_users_functions,
    the_command_profiles_a_script,
    vendors_names_have_the_codes_of_their_manuals,
    each_kind_of_core_gets_its_own_events,
    the_libraries_are_the_wheels_own_and_have_their_licences,
):
    with tempfile.TemporaryDirectory() as scratch:
        check(Path(scratch))
