"""Profiles beside perf: the cost of sampling, and the time from a recording to a table."""

import statistics

from harness import Bench, Command

ROUNDS = 7
# Enough to fill the whole copy of the stack.
DEEP_FRAMES = 120


def slow_down(bench: Bench) -> None:
    busy = bench.program("bench_profile_busy")
    perf = ["perf", "record", "-q", "-N", "--no-bpf-event", "-g", "-F", "1000", "-e", "cpu-clock"]
    commands: list[Command] = [
        [busy],
        [busy, "frame-pointers"],
        [*perf, "-o", bench.scratch / "busy.data", busy],
        [busy, "default"],
        [busy, "frame-pointers", DEEP_FRAMES],
        [busy, "default", DEEP_FRAMES],
    ]
    rounds = [[bench.output(*command).split() for command in commands] for _ in range(ROUNDS)]

    def medians(column: int) -> list[float]:
        runs = zip(*rounds, strict=True)
        return [statistics.median(100 * float(run[column]) for run in each) for each in runs]

    alone, *slowed = medians(0)
    chains, perfs, default, deep_chains, deep_default = (share - alone for share in slowed)
    _, chains_cpu, _, default_cpu, _, deep_cpu = medians(1)
    bench.report("slow-down at 1 kHz with frame pointers", chains, "%")
    bench.report("  ratio", chains / perfs, "x perf record -g's", at_most=1.1)
    bench.report("  CPU time of the profile's threads", chains_cpu, "%")
    for work, ours, base, cpu in (
        ("slow-down of the default, 12 frames", default, chains, default_cpu),
        (f"the same, {DEEP_FRAMES} frames that fill the copy", deep_default, deep_chains, deep_cpu),
    ):
        bench.report(work, ours, "%")
        bench.report("  ratio", ours / base, "x frame pointers'", at_most=1.25)
        bench.report("  CPU time of the profile's threads", cpu, "%", at_most=1)


def table(bench: Bench, work: str, *, chains: bool, goal: float) -> float:
    recording = bench.recording(chains=chains)
    ours, theirs = bench.side_by_side(
        [bench.build / "examples/report", recording],
        ["perf", "report", "--stdio", "--sort", "sym", "-i", recording],
        runs=3,
    )
    bench.report(work, theirs.cpu_seconds / ours.cpu_seconds, "x perf report", at_least=goal)
    bench.report("  CPU time", 1000 * ours.cpu_seconds, "ms")
    return ours.peak_mib


def run(bench: Bench) -> None:
    slow_down(bench)
    table(bench, "flat profile of 1.5 M samples", chains=False, goal=4)
    peak_mib = table(bench, "the same with call chains", chains=True, goal=30)
    bench.report("  peak memory", peak_mib, "MiB", at_most=64)
