"""BOLT and llvm-profgen read our exports, of branches that were found by single-stepping."""

import os
import platform
import re
import shutil
import struct
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import pytest

pytestmark = pytest.mark.full

PROGRAM = """
#include <signal.h>
volatile int sink;
__attribute__((noinline)) static void hot(void) {
    for (int i = 0; i < 100; i++)
        if (sink++ % 3)
            sink += 3;
}
__attribute__((noinline)) void warm(void) { sink++; }
__attribute__((noinline)) void never(void) { sink--; }
int main(int argc, char **argv) {
    raise(SIGTRAP);
    for (int i = 0; i < 200000; i++) {
        hot();
        warm();
        if (argc > 5)
            never();
    }
}
"""
# Stops filter.c once it has filled its array.
LAST_RAND_TRAPS = """
#include <signal.h>
#include <stdlib.h>
int rand(void) {
    static int calls;
    if (++calls == 4096)
        raise(SIGTRAP);
    return random();
}
"""
DEPTH = 32


@dataclass
class Stepped:
    binary: Path
    recording: Path
    calls: Counter


def record(kind, body):
    return struct.pack("=IHH", kind, 2, 8 + len(body)) + body


def write_recording(path, mapping, stacks):
    """A perf.data whose samples have an ip, a thread, and branches of any kind."""
    start, end, offset, name = mapping
    name += b"\0" * (8 - len(name) % 8)
    data = record(1, struct.pack("=IIQQQ", 1, 1, start, end - start, offset) + name)
    for stack in stacks:
        entries = b"".join(struct.pack("=QQQ", *branch, 2) for branch in reversed(stack))
        data += record(9, struct.pack("=QIIQ", stack[-1][1], 1, 1, len(stack)) + entries)
    attr = struct.pack("=IIQQQ40xQ16x", 0, 80, 0, 1000, 1 | 2 | 1 << 11, 1 << 3)
    header = struct.pack("=8s6Q48x", b"PERFILE2", 104, 96, 104, 96, 200, len(data))
    path.write_bytes(header + attr + data)


@pytest.fixture(scope="module", params=["-no-pie", "-pie"])
def stepped(request, tool, run, build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("compilers")
    (folder / "small.c").write_text(PROGRAM)
    options = ["-O1", "-gdwarf-4", "-fPIE", request.param, "-Wl,--emit-relocs"]
    run(tool("cc"), *options, "-o", folder / "small", folder / "small.c")
    return step_through(folder / "small", tool, run, build)


def step_through(binary, tool, run, build, **options):
    """From where it raises SIGTRAP. The recording is put beside it."""
    if platform.machine() != "x86_64":
        pytest.skip("architecture: the stepper reads x86-64 registers")
    folder, stepper = binary.parent, build / "tests/integration/profile_stepper"
    maps, trace = run(stepper, binary, 20000, **options).stdout.split("\n\n")
    found = re.search(rf"^(\w+)-(\w+) r-xp (\w+) .*{re.escape(str(binary))}$", maps, re.MULTILINE)
    start, end, offset = (int(word, 16) for word in found.groups())
    is_position_independent = binary.read_bytes()[16] == 3
    bias = start - offset if is_position_independent else 0
    listing = run(tool("objdump"), "-d", "--no-show-raw-insn", binary).stdout
    starts = [int(word, 16) + bias for word in re.findall(r"^ +(\w+):\t", listing, re.MULTILINE)]
    following = dict(pairwise(starts))
    executed = [int(word, 16) for word in trace.split()]
    taken = [(a, b) for a, b in pairwise(executed) if a in following and following[a] != b]
    taken = taken[: len(taken) // DEPTH * DEPTH]

    stacks = [taken[i : i + DEPTH] for i in range(0, len(taken), DEPTH)]
    write_recording(folder / "perf.data", (start, end, offset, bytes(binary)), stacks)
    names = {int(a, 16) + bias: n for a, n in re.findall(r"^(\w+) <(\w+)>:", listing, re.MULTILINE)}
    return Stepped(binary, folder / "perf.data", Counter(names[b] for _, b in taken if b in names))


@pytest.fixture
def export(run, build, stepped, tmp_path):
    def export_to(name, recording):
        run(
            build / "examples/report", "-s", stepped.binary.parent, "-o", tmp_path / name, recording
        )
        return tmp_path / name

    return export_to


@pytest.fixture
def optimise(tool, run, tmp_path):
    """Has BOLT rebuild a binary, and gives the execution count of each function that it saw run."""

    def optimise_with(binary, profile):
        options = ["--reorder-blocks=ext-tsp", "--print-profile-stats", "--print-cfg"]
        output = tmp_path / "optimised"
        result = run(tool("llvm-bolt-16"), binary, "--data", profile, "-o", output, *options)
        assert "invalid (possibly stale)" not in result.stdout + result.stderr
        assert output.exists()
        functions = result.stdout.split('\nBinary Function "')[1:]
        counts = {re.match(r"\w+", f)[0]: re.findall(r"Exec Count *: (\d+)", f) for f in functions}
        return {name: [int(count) for count in each] for name, each in counts.items() if each}

    return optimise_with


def test_bolt_finds_the_hot_function(tool, run, stepped, export, optimise, tmp_path):
    """Compiler input is written directly, so that no converter stands between."""
    fdata = tmp_path / "small.fdata"
    profile = export("small.preagg", stepped.recording)
    options = ["--aggregate-only", "--pa", "-p", profile, "-o", fdata]
    result = run(tool("llvm-bolt-16"), stepped.binary, *options)
    assert "traces mismatching disassembled function contents: 0" in result.stdout
    counts = optimise(stepped.binary, fdata)
    assert counts["hot"][0] == stepped.calls["hot"] > 0
    assert counts["warm"][0] == stepped.calls["warm"] > 0
    assert max(counts, key=lambda name: max(counts[name])) == "hot"
    assert not any(counts.get("never", []))


def test_llvm_profgen_finds_the_hot_function(tool, run, stepped, export, tmp_path):
    profile = export("small.profgen", stepped.recording)
    options = [f"--binary={stepped.binary}", f"--unsymbolized-profile={profile}", "--format=text"]
    run(tool("llvm-profgen-16"), *options, f"--output={tmp_path / 'small.prof'}")
    text = (tmp_path / "small.prof").read_text()
    heads = {n: (int(t), int(h)) for n, t, h in re.findall(r"^(\w+):(\d+):(\d+)$", text, re.M)}
    assert max(heads, key=heads.get) == "hot"
    assert heads["hot"][1] == stepped.calls["hot"] > 0
    assert heads["warm"][1] == stepped.calls["warm"]
    assert "never" not in heads


def test_bolt_takes_plain_samples(run, build, perf_record, stepped, export, optimise, tmp_path):
    """Without branch hardware there is a labelled profile of addresses, but no branch table."""
    recording = tmp_path / "clock.data"
    ignoring_the_trap = ["sh", "-c", 'trap "" TRAP; exec "$0"', stepped.binary]
    perf_record(recording, "-e", "cpu-clock:u", *ignoring_the_trap)
    profile = export("small.fdata", recording)
    assert profile.read_text().startswith("no_lbr cpu-clock")
    counts = optimise(stepped.binary, profile)
    assert max(counts, key=lambda name: max(counts[name])) == "hot"
    refused = run(build / "examples/report", "-t", "branches", recording, status=1)
    assert "no records of taken branches" in refused.stderr


def test_the_guides_commands_rebuild_its_program(tool, run, build, source, tmp_path):
    def commands(page, text):
        return run(source / "scripts/manual-block", page, text).stdout

    def shell(script):
        folder = Path(tool("llvm-bolt-16")).resolve().parent
        env = os.environ | {"PATH": f"{os.environ['PATH']}:{folder}"}
        return run("bash", "-ec", script, cwd=tmp_path, env=env)

    shutil.copy(source / "tests/stock/programs/filter.c", tmp_path)
    shell(commands("doc/guide-branches.md", "--emit-relocs").splitlines()[0])
    run("cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "trap.so", input=LAST_RAND_TRAPS)
    preload = os.environ | {"LD_PRELOAD": str(tmp_path / "trap.so")}
    stepped = step_through(tmp_path / "filter", tool, run, build, env=preload)
    for name in "filter.preagg", "filter.profgen":
        run(build / "examples/report", "-s", tmp_path, "-o", tmp_path / name, stepped.recording)

    bolt = shell(commands("doc/guide-branches.md", "llvm-bolt")).stdout
    assert "traces mismatching disassembled function contents: 0" in bolt
    assert re.search(r"modified layout of [1-9]", bolt), bolt
    shell(commands("doc/guide-branches.md", "llvm-profgen"))
    assert "Function: sum_large" in shell("llvm-profdata-16 show --sample filter.prof").stdout
    shell("./filter.bolt; ./filter.autofdo")
