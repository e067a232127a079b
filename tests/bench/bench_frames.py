"""Python's frames beside a native profile and py-spy: their cost, and their error."""

import json
import os
import statistics
import sys
from collections import Counter
from pathlib import Path

from harness import Bench

ROUNDS = 7
WORK = Path(__file__).with_name("frames_workload.py")


def py_spy(bench: Bench, options: list[str]) -> list[object]:
    output = ["-f", "raw", "-o", bench.scratch / "spy.folded"]
    return ["py-spy", "record", "-r", "1000", *options, *output, "--", sys.executable, WORK]


def result_of(bench: Bench, *command: object) -> dict[str, float]:
    (line,) = (line for line in bench.output(*command).splitlines() if line.startswith("{"))
    return json.loads(line)


def error(found: dict[str, float], truth: dict[str, float]) -> float:
    total, true_total = sum(found.get(name, 0) for name in truth), sum(truth.values())
    return 100 * max(abs(found.get(name, 0) / total - truth[name] / true_total) for name in truth)


def spied_samples(bench: Bench) -> Counter[str]:
    samples: Counter[str] = Counter()
    for line in (bench.scratch / "spy.folded").read_text().splitlines():
        stack, _, count = line.rpartition(" ")
        samples.update({frame.split()[0]: int(count) for frame in stack.split(";") if frame})
    return samples


def run(bench: Bench) -> None:
    os.environ["PYTHONPATH"] = str(bench.build / "python")
    spies = {"py-spy": [], "py-spy --native": ["--native"]}
    commands = {way: [sys.executable, WORK, "gaps", way] for way in ("none", "native", "frames")}
    commands |= {way: [*py_spy(bench, options), "gaps", "none"] for way, options in spies.items()}
    rounds = [
        {way: result_of(bench, *command)["gaps"] for way, command in commands.items()}
        for _ in range(ROUNDS)
    ]
    slowed = {way: 100 * statistics.median(each[way] for each in rounds) for way in commands}
    bench.report("slow-down at 1 kHz of a native profile", slowed["native"] - slowed["none"], "%")
    bench.report("  what Python's frames add", slowed["frames"] - slowed["native"], "%", at_most=1)
    for way in spies:
        bench.report(f"slow-down under {way}", slowed[way] - slowed["none"], "%")

    ours = result_of(bench, sys.executable, WORK, "shares", "frames")
    bench.report("largest error of a share", error(ours["found"], ours["truth"]), "points")
    for way, options in spies.items():
        truth = result_of(bench, *py_spy(bench, options), "shares", "none")["truth"]
        bench.report(f"  under {way}", error(spied_samples(bench), truth), "points")
