"""The table of cache lines beside perf c2c report, on a million samples."""

import importlib
import os
import random
import re
import sys
from pathlib import Path

from harness import Bench

SAMPLES = 1_000_000
HEAP = 0x7F0000000000
# Of a hundred samples, so many miss all over 64 MiB. The rest go to 256 lines, for which 8 threads
# contend.
SCATTERED = {"a few hot lines": 0, "a tenth of them scattered": 10}


def write(path: Path, machine: str, scattered: int) -> None:
    sys.path.append(str(Path(__file__).resolve().parents[1] / "python"))
    recording = importlib.import_module("memory_recording").Recording(machine)
    dice = random.Random(1)
    recording.map(HEAP, 1 << 30)
    for _ in range(SAMPLES):
        thread = dice.randrange(8)
        if dice.randrange(100) < scattered:
            recording.access("ram", 1 + thread, HEAP + (1 << 20) + 8 * dice.randrange(1 << 23))
        else:
            kind = dice.choice(("hit", "hit", "store", "store", "modified"))
            recording.access(kind, 1 + thread, HEAP + 64 * dice.randrange(256) + 8 * thread)
    recording.save(path)


def run(bench: Bench) -> None:
    os.environ["PYTHONPATH"] = str(bench.build / "python")
    path = bench.scratch / "memory.data"
    ours = [sys.executable, "-m", "hwpmu", "report", "--table", "cache-lines", "-n", "0", path]
    perf = ["perf", "c2c", "report", "--stdio", "-i", path]
    for machine, (work, scattered) in zip(("zen4", "intel"), SCATTERED.items(), strict=True):
        write(path, machine, scattered)
        lines = re.findall(r"% +([\d,]+) .* false ", bench.output(*ours))
        found = sum(int(count.replace(",", "")) for count in lines)
        if not re.search(rf"Load Local HITM +: +{found}$", bench.output(*perf), re.MULTILINE):
            raise RuntimeError(f"perf does not find our {found} loads of modified lines")
        mine, perfs = bench.side_by_side(ours, perf, runs=3)
        ratio = perfs.cpu_seconds / mine.cpu_seconds
        bench.report(
            f"cache lines of 1 M samples, {machine}: {work}",
            ratio,
            "x faster than perf c2c",
            at_least=10,
        )
        bench.report("  its time, with Python's start", mine.cpu_seconds * 1000, "ms")
        bench.report("  its memory", mine.peak_mib / perfs.peak_mib, "x perf's")
    path.unlink()
