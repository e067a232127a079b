"""What a profile tells: its summary, and its ranked rows."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from . import _native as c
from ._struct import Struct, computed, flag, indexed, named, renamed, through, unless, unless_nan
from ._table import Rows

__all__ = [
    "BranchRow",
    "CacheLineRow",
    "CodePlace",
    "CodeRow",
    "DataRow",
    "InstructionRow",
    "LineOffset",
    "ProfileSummary",
    "Ranking",
]

T = TypeVar("T", bound=Struct)

# The `kind` of a ranking that has a function's instructions in their own order.
ANNOTATION = "annotation"


class ProfileSummary(Struct):
    """What a profile holds, and what it lacks. `events` is the sum of the periods, in `unit`.

    `unsampled_events` are those of a live target that no sample stands for.
    """

    source: str
    unit: str
    samples: int
    events: int
    unsampled_events: int
    lost: int
    throttles: int
    lost_records: int
    other_samples: int
    cut_stacks: int
    duration_ns: int
    data_samples: int
    branches: int
    empty_branches: int
    unmapped_branches: int
    wrong_path_branches: int
    repeated_branches: int
    ranges: int
    reversed_ranges: int
    cross_module_ranges: int
    simulated: bool = flag(c.HWPMU_SUMMARY_SIMULATED)
    user_only: bool = flag(c.HWPMU_SUMMARY_USER_ONLY)
    precise: bool = flag(c.HWPMU_SUMMARY_PRECISE)
    page_faults: bool = flag(c.HWPMU_SUMMARY_PAGE_FAULTS)
    truncated: bool = flag(c.HWPMU_SUMMARY_TRUNCATED)
    lost_at_least: bool = flag(c.HWPMU_SUMMARY_LOST_AT_LEAST)
    wall: bool = flag(c.HWPMU_SUMMARY_WALL)
    memory: bool = flag(c.HWPMU_SUMMARY_MEMORY)


class CodePlace(Struct):
    """A place in code. `address` is the one that objdump shows."""

    symbol: str
    module: str
    file: str | None = unless("file", "")
    line: int | None = unless("line", 0)
    address: int | None = unless("address", 0)


class CodeRow(Struct):
    """A function, line, region, process, thread or module, whose whole name is `symbol`.

    Totals include callees, and shares are from 0 to 1. In a profile of elapsed time,
    `blocked_events` and `queued_events` are the parts of the total that were spent blocked, and
    waiting for a CPU.
    """

    symbol: str = renamed("code.symbol")
    module: str = renamed("code.module")
    samples: int
    share: float
    total_samples: int
    total_share: float
    events: int
    total_events: int
    blocked_events: int
    queued_events: int
    file: str | None = unless("code.file", "")
    line: int | None = unless("code.line", 0)
    address: int | None = unless("code.address", 0)
    pid: int | None = unless("pid", 0)
    tid: int | None = unless("tid", 0)
    process: str | None = unless("process", "")


def where_known(name: str) -> Any:
    """A count of samples by level, which is None if no sample tells its level."""

    def read(raw: Any) -> int | None:
        is_known = raw.l1 or raw.l2 or raw.l3 or raw.ram or raw.other_level
        return getattr(raw, name) if is_known else None

    return computed(read)


class DataRow(Struct):
    """An object or a field, with the line that touches it most. Latencies are in cycles.

    `object` is a registered object, a variable of the binary `object_module`, or a mapping such as
    "[heap]".
    """

    object: str
    field: str | None = unless("field", "")
    samples: int
    share: float
    events: int
    loads: int
    stores: int
    l1: int | None = where_known("l1")
    l2: int | None = where_known("l2")
    l3: int | None = where_known("l3")
    ram: int | None = where_known("ram")
    other_level: int | None = where_known("other_level")
    unknown_level: int
    tlb_samples: int
    tlb_misses: int | None = computed(lambda raw: raw.tlb_misses if raw.tlb_samples else None)
    latency_samples: int
    latency_total: float | None = unless_nan("latency_total")
    latency_p50: float | None = unless_nan("latency_p50")
    latency_p90: float | None = unless_nan("latency_p90")
    latency_p99: float | None = unless_nan("latency_p99")
    code: CodePlace = through("code", CodePlace._of)
    object_module: str | None = unless("object_module", "")


def thread_ids(raw: Any) -> tuple[int, ...]:
    return tuple(c.hwpmu_u32_at(raw.threads, i) for i in range(raw.thread_count))


class LineOffset(Struct):
    """What one source line does at one offset of a cache line.

    `name` is the object and the field with the indexes of arrays, such as "workers[2].hits".
    """

    offset: int
    name: str
    object: str
    field: str | None = unless("field", "")
    sharing: str | None = named("sharing", "SHARING")
    samples: int
    loads: int
    stores: int
    modified_loads: int
    latency_total: float | None = unless_nan("latency_total")
    latency_mean: float | None = unless_nan("latency_mean")
    threads: tuple[int, ...] = computed(thread_ids)
    code: CodePlace = through("code", CodePlace._of)


class CacheLineRow(Struct):
    """A cache line that `modified_loads` found modified by another core; latencies are theirs.

    `sharing` is "false", "true", "mixed", or None if the samples do not tell.
    """

    address: int
    object: str
    sharing: str | None = named("sharing", "SHARING")
    modified_loads: int
    share: float
    latency_total: float | None = unless_nan("latency_total")
    latency_mean: float | None = unless_nan("latency_mean")
    remote_loads: int
    false_loads: int
    true_loads: int
    samples: int
    loads: int
    stores: int
    pid: int | None = unless("pid", 0)
    threads: tuple[int, ...] = computed(thread_ids)
    offsets: Rows[LineOffset] = computed(
        lambda raw: Rows(map(LineOffset._of, indexed(c.hwpmu_line_offset_at, raw)), LineOffset)
    )


class BranchRow(Struct):
    """A taken branch, or a run of code from `source` to the branch at `target`."""

    source: CodePlace = through("_from", CodePlace._of)
    target: CodePlace = through("to", CodePlace._of)
    count: int
    share: float
    mispredictions: float | None = unless_nan("mispredictions")
    misprediction_rate: float | None = unless_nan("misprediction_rate")
    cycles: float | None = unless_nan("cycles")
    mean_cycles: float | None = unless_nan("mean_cycles")


def count_if_known(name: str) -> Any:
    return through(name, lambda count: None if math.isnan(count) else int(count))


class InstructionRow(Struct):
    """An instruction, or the fetches of a whole function. What no sample says is None.

    `function` holds the machine code, and `code.symbol` may have been inlined into it. `accesses`
    are the samples that describe a load, a store or a fetch; latencies are in cycles. `branches`
    counts IBS's samples of a branch, taken or not, or else its branch records. The last four
    fields are an annotation's.
    """

    function: str
    code: CodePlace = through("code", CodePlace._of)
    function_address: int | None = unless("function_address", 0)
    samples: int
    share: float
    events: int
    accesses: int
    l1_misses: int | None = count_if_known("l1_misses")
    l1_miss_rate: float | None = unless_nan("l1_miss_rate")
    l2_misses: int | None = count_if_known("l2_misses")
    l3_misses: int | None = count_if_known("l3_misses")
    op_cache_misses: int | None = count_if_known("op_cache_misses")
    l1_tlb_misses: int | None = count_if_known("l1_tlb_misses")
    tlb_misses: int | None = count_if_known("tlb_misses")
    latency_total: float | None = unless_nan("latency_total")
    mean_latency: float | None = unless_nan("mean_latency")
    branches: int
    mispredictions: int | None = count_if_known("mispredictions")
    misprediction_rate: float | None = unless_nan("misprediction_rate")
    assembly: str | None = unless("assembly", "")
    source: str | None = unless("source", "")
    function_share: float | None = unless_nan("function_share")
    is_folded: bool = through("is_folded", bool)


class Ranking(Rows[T]):
    """A profile's rows, highest first, with its `summary`.

    `kind` is such as "functions". `caveat` is None, or a sentence on how cut stacks or unsampled
    events limit the figures; for instructions it may have more lines.
    """

    def __init__(
        self,
        rows: Iterable[T],
        row_type: type[T],
        *,
        kind: str,
        summary: ProfileSummary,
        caveat: str | None,
        losses: list[str],
        text: str,
    ) -> None:
        super().__init__(rows, row_type)
        self.summary = summary
        self.kind = kind
        self.caveat = caveat
        self._losses = losses  # the summary's in words, with the lost samples first
        self._text = text
        self._as_ranked = list(self)

    def _metadata(self) -> Mapping[str, object]:
        names = ("source", "samples", "lost", "unsampled_events", "throttles", "simulated")
        return {name: getattr(self.summary, name) for name in names}

    def __repr__(self) -> str:
        return self._text.rstrip("\n") if self == self._as_ranked else super().__repr__()
