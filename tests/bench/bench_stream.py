"""Draining a ring, and replaying a recording."""

import os
import platform
import struct
from pathlib import Path

from harness import Bench

DATA_SECTION_AT, FEATURES_AT, HEADER_SIZE = 40, 72, 104


def repeat_data(source: Path, target: Path, times: int) -> None:
    """The same records again and again, without the feature sections that follow them."""
    content = source.read_bytes()
    offset, size = struct.unpack_from("=QQ", content, DATA_SECTION_AT)
    front = bytearray(content[:offset])
    struct.pack_into("=QQ", front, DATA_SECTION_AT, offset, size * times)
    front[FEATURES_AT:HEADER_SIZE] = bytes(HEADER_SIZE - FEATURES_AT)
    with target.open("wb") as file:
        file.write(front)
        for _ in range(times):
            file.write(content[offset : offset + size])


def build_libperf(bench: Bench) -> Path | None:
    """From the newest kernel source that `./dev vm --stock` has fetched."""
    cache = Path(os.environ.get("HWPMU_CACHE_DIR", bench.build / "cache"))
    found = sorted(cache.glob("stock/linux-*/tools/lib/perf/mmap.c"))
    if not found:
        return None
    tools, library = found[-1].parents[2], bench.scratch / "libperf.so"
    arch = {"x86_64": "x86", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
    folders = ["lib/perf/include", "lib", "include", "include/uapi"]
    folders += [f"arch/{arch}/include", f"arch/{arch}/include/uapi"]
    # Without this file of sysfs it asks libc for the CPUs, which spares building its helpers.
    no_sysfs = bench.scratch / "no_sysfs.c"
    no_sysfs.write_text("int sysfs__read_str(void) { return -1; }\n")
    sources = [*tools.glob("lib/perf/*.c"), tools / "lib/zalloc.c", tools / "lib/api/fd/array.c"]
    sources.append(no_sysfs)
    options = ["-w", "-O2", "-D_GNU_SOURCE", "-shared", "-fPIC", "-fvisibility=hidden"]
    bench.output(
        "cc", *options, *(f"-I{tools / name}" for name in folders), *sources, "-o", library
    )
    return library


def drain(bench: Bench) -> None:
    program, libperf = bench.program("bench_drain"), build_libperf(bench)
    peer = [libperf] if libperf else []

    def instructions(function: str, column: int) -> float:
        # Under callgrind its own faults are sampled too, so that run's count is the divisor.
        counted = bench.scratch / "drained"
        redirected = ["sh", "-c", f'exec "$0" flat 20 "$@" >{counted}', program, *peer]
        total = bench.instructions(f"{function}*", "--trace-children=yes", *redirected)
        return total / int(counted.read_text().split()[column])

    cost = instructions("drain_with_hwpmu", 0)
    bench.report("drain, decode and call back", cost, "instructions", at_most=45)
    _, allocations, ours, _, theirs, _ = map(
        float, bench.output(program, "flat", 201, *peer).split()
    )
    bench.report("  its time", ours, "ns a sample")
    bench.report("  its allocations", allocations, "", at_most=0)
    if libperf:
        bench.report(
            "libperf, without decoding", instructions("drain_with_libperf", 5), "instructions"
        )
        bench.report("  its time", theirs, "ns a sample")
        bench.report("  hwpmu's time", ours / theirs, "x libperf's", at_most=1)
    else:
        print("NOT MEASURED beside libperf, whose source comes with './dev vm --stock'.")
    _, _, ours, walked, *_ = map(float, bench.output(program, "chains", 201).split())
    bench.report("drain with 16-entry chains", ours / walked, "x a bare walk", at_most=1.25)


def replay(bench: Bench) -> None:
    program, recording = bench.program("bench_replay"), bench.recording(chains=False)
    samples = int(bench.output(program, "arrival", recording))
    perf, arrival, in_time = bench.side_by_side(
        ["perf", "report", "--stats", "-i", recording],
        [program, "arrival", recording],
        [program, "time", recording],
        runs=7,
    )
    faster = "x faster than perf --stats"
    work = f"replay {samples:,} samples in arrival order"
    bench.report(work, perf.cpu_seconds / arrival.cpu_seconds, faster, at_least=5)
    bench.report("  its memory", arrival.peak_mib, "MiB", at_most=16)
    larger = bench.scratch / "larger.data"
    repeat_data(recording, larger, 10)
    peak = bench.usage(program, "arrival", larger).peak_mib
    larger.unlink()
    bench.report("  its memory at ten times the size", peak, "MiB", at_most=16)
    bench.report(
        "the same in time order", perf.cpu_seconds / in_time.cpu_seconds, faster, at_least=5
    )
    bench.report("  its memory", in_time.peak_mib, "MiB")


def run(bench: Bench) -> None:
    drain(bench)
    replay(bench)
