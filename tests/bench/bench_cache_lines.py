"""The table of cache lines beside perf c2c report, on a million samples."""

import importlib
import json
import os
import random
import re
import sys
from pathlib import Path

from harness import Bench

SAMPLES = 1_000_000
HEAP = 0x7F0000000000
# Of a hundred samples, so many miss all over 64 MiB. The rest go to 256 lines, for which 8 threads
# contend. perf's time grows with the number of different lines, so the last is its best case.
SCATTERED = (50, 10, 0)
CODE, INSTRUCTIONS = 0x401000, 200


def write(path: Path, machine: str, scattered: int) -> None:
    sys.path.append(str(Path(__file__).resolve().parents[1] / "python"))
    recording = importlib.import_module("memory_recording").Recording(machine)
    dice = random.Random(1)
    recording.map(HEAP, 1 << 30)
    for _ in range(SAMPLES):
        thread = dice.randrange(8)
        if dice.randrange(100) < scattered:
            address = HEAP + (1 << 20) + 8 * dice.randrange(1 << 23)
            recording.access("ram", 1 + thread, address, ip=CODE + dice.randrange(INSTRUCTIONS))
        else:
            kind, line = (
                dice.choice(("hit", "hit", "store", "store", "modified")),
                dice.randrange(256),
            )
            address, ip = HEAP + 64 * line + 8 * thread, CODE + line % INSTRUCTIONS
            recording.access(kind, 1 + thread, address, ip=ip)
    recording.save(path)


def compare(bench: Bench, path: Path, machine: str, scattered: int) -> None:
    ours = [sys.executable, "-m", "hwpmu", "report", "--table", "cache-lines", path]
    perf = ["perf", "c2c", "report", "--stdio", "-i", path]
    write(path, machine, scattered)
    rows = json.loads(bench.output(*ours, "--json"))["rows"]
    found = sum(row["modified_loads"] for row in rows)
    if not re.search(
        rf"Load Local HITM +: +{found}$", bench.output(*perf, "--stats"), re.MULTILINE
    ):
        raise RuntimeError(f"perf does not find our {found} loads of modified lines")
    mine, perfs = bench.side_by_side(ours, perf, runs=3)
    work = f"cache lines of 1 M {machine} samples, {scattered}% scattered"
    ratio = perfs.cpu_seconds / mine.cpu_seconds
    goal = 10 if scattered == SCATTERED[0] else None
    bench.report(work, ratio, "x faster than perf c2c", at_least=goal)
    bench.report("  its time, with Python's start", mine.cpu_seconds * 1000, "ms")
    bench.report("  its memory", mine.peak_mib / perfs.peak_mib, "x perf's")
    path.unlink()


def run(bench: Bench) -> None:
    # An installed package has its bytecode.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = str(bench.scratch / "bytecode")
    os.environ["PYTHONPATH"] = str(bench.build / "python")
    compare(bench, bench.scratch / "memory.data", "zen4", SCATTERED[0])
    for scattered in SCATTERED:
        compare(bench, bench.scratch / "memory.data", "intel", scattered)
