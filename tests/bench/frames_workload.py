"""Call-heavy work for bench_frames.py. usage: gaps|shares none|native|frames"""

import contextlib
import json
import sys
import time
import zlib

import hwpmu

DEPTH = 30
LEAST_GAP_NS = 2000


def descend(depth, last):
    return descend(depth - 1, last) if depth else last()


def read_clock():
    return time.perf_counter_ns()


def sum_gaps():
    """Run times vary by more than a profile costs, but the gaps in a loop of calls don't."""
    gaps, start = 0, (last := read_clock())
    while last < start + 1e9:
        now = read_clock()
        gaps += now - last if now - last > LEAST_GAP_NS else 0
        last = now
    return gaps / (last - start)


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def calls():
    fibonacci(17)


def strings():
    ",".join(str(i) for i in range(5000))


def library():
    zlib.compress(bytes(range(256)) * 600)


def time_each():
    truth = dict.fromkeys(("calls", "strings", "library"), 0.0)
    while sum(truth.values()) < 3:
        for name in truth:
            start = time.thread_time()
            globals()[name]()
            truth[name] += time.thread_time() - start
    return truth


job, way = sys.argv[1:]
profile = None if way == "none" else hwpmu.profile("cpu-clock", python=way == "frames")
with profile or contextlib.nullcontext():
    result = {"gaps": descend(DEPTH, sum_gaps)} if job == "gaps" else {"truth": time_each()}
if profile:
    result["found"] = {row.symbol: row.total_events for row in profile.top()}
print(json.dumps(result), flush=True)
