"""A recording beside perf's of the same stacks: its size, and what writing and reading it cost."""

import os
import sys

from harness import Bench, Command

JOB = "import json; [json.loads(json.dumps(list(range(1000)))) for _ in range(10_000)]"


def run(bench: Bench) -> None:
    ours, perfs = bench.scratch / "ours.data", bench.scratch / "dwarf.data"
    hwpmu = ["env", f"PYTHONPATH={bench.build / 'python'}", sys.executable, "-m", "hwpmu"]
    sampling = ["-e", "cpu-clock", "-F", "1000"]
    job = [os.path.realpath(sys.executable), "-c", JOB]
    perf: Command = ["perf", "record", "-q", "-N", "--no-bpf-event", "--call-graph", "dwarf"]
    recorded, profiled = bench.side_by_side(
        [*hwpmu, "record", *sampling, "-o", ours, *job],
        [*hwpmu, "profile", *sampling, *job],
        runs=3,
    )
    bench.usage(*perf, *sampling, "-o", perfs, *job)
    cost = recorded.cpu_seconds / profiled.cpu_seconds
    bench.report("CPU time of hwpmu record, with its command", cost, "x hwpmu profile's")
    smaller = perfs.stat().st_size / ours.stat().st_size
    bench.report("size of perf record --call-graph dwarf", smaller, "x ours", at_least=10)
    reading, perf_reading = bench.side_by_side(
        [bench.build / "examples/report", ours], ["perf", "report", "--stdio", "-i", perfs], runs=3
    )
    bench.report("a table from it", perf_reading.cpu_seconds / reading.cpu_seconds, "x perf report")
