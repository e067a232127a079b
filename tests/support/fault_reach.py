"""Checks that a fault fired inside every public function that can fail.

usage: fault_reach.py FOLDER_OF_TRACES FOLDER_OF_TEST_PROGRAMS
"""

import bisect
import re
import subprocess
import sys
from pathlib import Path

HEADERS = Path(__file__).resolve().parents[2] / "include/hwpmu"

# These allocate nothing and make no system call, so they fail only on what they are given.
NOTHING_TO_FAIL = {
    "hwpmu_24x7_catalog_expand",
    "hwpmu_24x7_catalog_find",
    "hwpmu_24x7_catalog_iter",
    "hwpmu_24x7_catalog_search",
    "hwpmu_branch_decode",
    "hwpmu_counters_check",  # copies an error that the open kept
    "hwpmu_ibs_fetch_decode",
    "hwpmu_ibs_fetch_decode_registers",
    "hwpmu_ibs_get_registers",
    "hwpmu_ibs_op_decode",
    "hwpmu_ibs_op_decode_registers",
    "hwpmu_jit_find",
    "hwpmu_jit_release_match",
    "hwpmu_symbols_forget",
    "hwpmu_jit_retire",
    "hwpmu_lbr_decode_registers",
    "hwpmu_memory_decode",
    "hwpmu_objects_find",
    "hwpmu_objects_release_match",
    "hwpmu_objects_retire",
    "hwpmu_profile_region_end",  # the region's beginning made room for its end
}


def fallible_functions():
    text = "".join(header.read_text() for header in HEADERS.glob("*.h"))
    return set(re.findall(r"HWPMU_API[^;(]*\b(hwpmu_\w+)\([^;]*struct hwpmu_error \*", text))


def functions_in(trace, program):
    listing = subprocess.check_output(
        ["nm", "--numeric-sort", "--defined-only", program], text=True
    )
    rows = [line.split(maxsplit=2) for line in listing.splitlines()]
    starts = [int(row[0], 16) for row in rows]
    base = next(int(row[0], 16) for row in rows if row[2] == "__executable_start")
    # A return address may be the first byte after its function.
    calls = {base + int(line, 16) - 1 for line in trace.read_text().split()}
    return {rows[bisect.bisect_right(starts, call) - 1][2] for call in calls}


def main(traces, programs):
    public = fallible_functions()
    reached = set()
    for trace in traces.iterdir():
        reached |= functions_in(trace, programs / trace.name) & public
    problems = {
        "no inject_faults() scenario makes a fault fire in": public - reached - NOTHING_TO_FAIL,
        "NOTHING_TO_FAIL is wrong about": NOTHING_TO_FAIL - (public - reached),
    }
    for problem, names in problems.items():
        for name in sorted(names):
            print(f"FAILED: {problem} {name}")
    print(
        f"Faults fired in {len(reached)} of {len(public)} public functions that can fail;"
        f" {len(NOTHING_TO_FAIL)} have no allocation or system call."
    )
    return 1 if any(problems.values()) or not reached else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2])))
