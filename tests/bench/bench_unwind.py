"""Unwinding and naming the stacks of one recording, beside samply and perf."""

import re
import shutil

from harness import Bench

# A stock interpreter, built without frame pointers, and the libraries under it.
WORK = """
import json, re, sqlite3, time, zlib
rows = [{"id": i, "text": "row %d" % (i * 7919 % 1009)} for i in range(2000)]
while time.process_time() < 6:
    text = json.dumps(rows, indent=1)
    zlib.compress(re.sub(r"\\d+", lambda found: found[0][::-1], text).encode())
    with sqlite3.connect(":memory:") as base:
        base.execute("create table t (id, text)")
        base.executemany("insert into t values (:id, :text)", json.loads(text))
        base.execute("select text, count(*) from t group by 1 order by 2").fetchall()
"""


def run(bench: Bench) -> None:
    recording = bench.scratch / "unwind.data"
    options = ["-q", "-N", "--no-bpf-event", "-m", "1024", "-e", "cpu-clock:u", "-F", "4000"]
    options += ["--call-graph", "dwarf,16384", "-o", str(recording)]
    bench.output("perf", "record", *options, "/usr/bin/python3", "-c", WORK)
    stats = bench.output("perf", "report", "--stats", "-i", recording)
    samples = int(re.findall(r"SAMPLE events: +(\d+)", stats)[0])

    ours = [bench.build / "examples/report", recording]
    perf = ["perf", "script", "--no-inline", "-F", "ip,sym", "-i", recording]
    commands = {"hwpmu": ours, "perf script": perf}
    if shutil.which("samply"):
        # Without this option it leaves naming to its viewer.
        named = ["--unstable-presymbolicate", "-o", bench.scratch / "unwind.json"]
        commands["samply import"] = ["samply", "import", "--save-only", *named, recording]
    usages = bench.side_by_side(*commands.values(), runs=3)
    times = {name: usage.cpu_seconds for name, usage in zip(commands, usages, strict=True)}
    for name, seconds in times.items():
        bench.report(f"unwinding and naming: {name}", 1e6 * seconds / samples, "us a sample")
    if "samply import" in times:
        bench.report("  ratio", times["hwpmu"] / times["samply import"], "x samply's", at_most=0.5)
    else:
        print("samply is not installed; ./dev bench gets it if micromamba is there")
    count = bench.instructions("hwp_symbols_locate_stack", *ours)
    bench.report("  unwinding alone, with first uses", count / samples, "instructions a sample")
