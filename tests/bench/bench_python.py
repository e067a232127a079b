"""The Python package against `perf script`, and the cost of importing it."""

import os
import statistics
import sys

from harness import Bench

# Each program prints the CPU seconds of its work, with its children's, and what it found.
TIMED = """
import os, resource, subprocess, sys
# A BLAS worker spins for a while after the import, which would count as our CPU time.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
import numpy
from hwpmu import replay

def seconds():
    used = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(each.ru_utime + each.ru_stime for each in used)

path, start = sys.argv[1], seconds()
{work}
print(seconds() - start, {found})
"""
OUR_COLUMNS = """
table = replay(path).table("tid", "time", "ip")
tid, time, ip = (numpy.asarray(table[name]) for name in table)
"""
OUR_DEFAULT_COLUMNS = """
table = replay(path).table()
tid, time, ip = (numpy.asarray(table[name]) for name in ("tid", "time", "ip"))
"""
PERFS_COLUMNS = """
perf = subprocess.Popen(
    ["perf", "script", "-i", path, "--ns", "-G", "-F", "tid,time,ip"], stdout=subprocess.PIPE
)
converters = {1: lambda text: float(text[:-1]), 2: lambda text: int(text, 16)}
types = [("tid", "u4"), ("time", "f8"), ("ip", "u8")]
tid, time, ip = numpy.loadtxt(perf.stdout, types, converters=converters, unpack=True)
perf.wait()
"""
OUR_CALLBACK = """
import sys, hwpmu
total = 0
def on_sample(sample):
    global total
    total += sample.ip
hwpmu.replay(sys.argv[1]).run(on_sample)
print(total)
"""
PERFS_CALLBACK = """
total = 0
def process_event(event):
    global total
    total += event["sample"]["ip"]
def trace_end():
    print(total)
"""
# Prints the median ratio of run times, profiled to not. Hashing runs without the GIL.
MANY_WORKERS = """
import hashlib, statistics, threading, time, hwpmu
block = bytes(8 << 20)
all_started = threading.Barrier(128)

def work():
    all_started.wait()
    hashlib.sha256(block)

def run_time():
    workers = [threading.Thread(target=work) for _ in range(all_started.parties)]
    start = time.perf_counter()
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    return time.perf_counter() - start

def profiled_run_time():
    with hwpmu.profile() as profile:
        seconds = run_time()
    assert profile.samples
    return seconds

print(statistics.median(profiled_run_time() / run_time() for _ in range(9)))
"""


def columns(bench: Bench) -> None:
    def timed(work: str) -> tuple[float, str]:
        program = TIMED.format(work=work, found="len(time), tid.sum(), ip.sum()")
        output = bench.output(sys.executable, "-c", program, bench.recording(chains=False))
        seconds, found = output.split(maxsplit=1)
        return float(seconds), found

    # Each is the first table of a new process, after seconds in which its memory lay unused.
    works = (PERFS_COLUMNS, OUR_COLUMNS, PERFS_COLUMNS, OUR_DEFAULT_COLUMNS)
    rounds = [[timed(work) for work in works] for _ in range(3)]
    answers = {found for each in rounds for _, found in each}
    if len(answers) > 1:
        raise RuntimeError(f"our columns and perf's differ: {answers}")
    seconds = [[took for took, _ in runs] for runs in zip(*rounds, strict=True)]
    perfs, faster = statistics.median(seconds[0] + seconds[2]), "x faster than perf + loadtxt"
    count = int(answers.pop().split()[0])
    for work, ours, goal in (
        (f"{count:,} samples to three NumPy columns in time order", seconds[1], 40),
        ("the same with all the default columns", seconds[3], 20),
    ):
        bench.report(work, perfs / statistics.median(ours), faster)
        bench.report("  in the slowest run", perfs / max(ours), faster, at_least=goal)
        bench.report("  its time", statistics.median(ours) * 1000, "ms")


def callback(bench: Bench) -> None:
    recording, handler = bench.recording(chains=False), bench.scratch / "handler.py"
    handler.write_text(PERFS_CALLBACK)
    perfs, ours = bench.side_by_side(
        ["perf", "script", "-i", recording, "-s", handler],
        [sys.executable, "-c", OUR_CALLBACK, recording],
        runs=1,
    )
    ratio = perfs.cpu_seconds / ours.cpu_seconds
    bench.report("a Python callback for each", ratio, "x faster than perf script -s", at_least=10)
    bench.report("  its time, with Python's start", ours.cpu_seconds * 1000, "ms")


def many_workers(bench: Bench) -> None:
    ratio = float(bench.output(sys.executable, "-c", MANY_WORKERS))
    bench.report("128 native workers under a profile", ratio, "x their time without")


def importing(bench: Bench) -> None:
    programs = ["pass", "import hwpmu", "import hwpmu; hwpmu.counters", "from hwpmu import *"]
    commands = ([sys.executable, "-c", program] for program in programs)
    bare, imported, counters, all_names = (
        usage.cpu_seconds for usage in bench.side_by_side(*commands, runs=15)
    )
    bench.report("import hwpmu", imported / bare, "x a bare start", at_most=3)
    bench.report("  and load the counters at their first use", counters / bare, "x a bare start")
    bench.report("  and load everything", all_names / bare, "x a bare start")


def run(bench: Bench) -> None:
    os.environ["PYTHONPATH"] = str(bench.build / "python")
    columns(bench)
    callback(bench)
    many_workers(bench)
    importing(bench)
