"""What a stream delivers."""

from __future__ import annotations

import struct
from typing import Any, NamedTuple, TypeVar

from . import _native as c
from ._ibs import IbsFetch, IbsOp, IbsRegisters
from ._inputs import constants
from ._lbr import MODES, Branch
from ._struct import Struct, computed, flag, named, named_bits, through, unless

__all__ = ["Machine", "MemoryAccess", "Origin", "Record", "Sample", "SampleCount"]

T = TypeVar("T", bound=Struct)

NO_ID = 2**32 - 1
NO_INDEX = 2**64 - 1
RECORD_KINDS = {
    name: number
    for name, number in constants("RECORD").items()
    if not name.startswith(("is_", "not_"))
}


class Machine(Struct):
    """The machine that took the samples: for a recording, not the one that reads it."""

    vendor: str | None = named("vendor", "VENDOR")
    family: int
    model: int
    stepping: int
    arch: str
    cpu_id: str
    cpu_name: str
    kernel: str


class Origin(Struct):
    """An event of a stream."""

    name: str
    pmu: str
    index: int
    type: int
    config: int
    config1: int
    config2: int
    config3: int
    precise: int
    period: int | None = unless("period", 0)
    frequency: int | None = unless("frequency", 0)
    fields: tuple[str, ...] = named_bits("fields", "FIELD")
    branch_filter: int
    user_regs_mask: int
    intr_regs_mask: int
    simulated: bool = flag(c.HWPMU_ORIGIN_SIMULATED)
    no_user: bool = flag(c.HWPMU_ORIGIN_NO_USER)
    no_kernel: bool = flag(c.HWPMU_ORIGIN_NO_KERNEL)
    no_samples: bool = flag(c.HWPMU_ORIGIN_NO_SAMPLES)
    other_endian: bool = flag(c.HWPMU_ORIGIN_OTHER_ENDIAN)
    monotonic: bool = flag(c.HWPMU_ORIGIN_MONOTONIC)


def level_name(level: int) -> str | None:
    return c.hwpmu_memory_level_name(level) if level else None


class MemoryAccess(Struct):
    """A sampled access, whatever the vendor. False and None mean that it was not reported."""

    address: int | None = unless("address", 0)
    physical_address: int | None = unless("physical_address", 0)
    is_load: bool = flag(c.HWPMU_MEMORY_LOAD)
    is_store: bool = flag(c.HWPMU_MEMORY_STORE)
    is_prefetch: bool = flag(c.HWPMU_MEMORY_PREFETCH)
    locked: bool = flag(c.HWPMU_MEMORY_LOCKED)
    modified: bool = flag(c.HWPMU_MEMORY_MODIFIED)
    level: str | None = through("level", level_name)
    missed: str | None = through("missed", level_name)
    locality: str | None = named("locality", "LOCALITY")
    tlb: str | None = named("tlb", "TLB")
    latency: int | None = unless("latency", 0)
    width: int | None = unless("width", 0)


class Record(Struct):
    """Something other than a sample. Fields that its kind does not use are zero or empty.

    The kinds are "map", "name", "fork", "exit", "lost", "throttle", "unthrottle" and "switch".
    """

    kind: str = named("kind", RECORD_KINDS)
    time: int
    pid: int | None = unless("pid", NO_ID)
    tid: int | None = unless("tid", NO_ID)
    parent_pid: int
    parent_tid: int
    name: str
    address: int
    length: int
    offset: int
    inode: int
    build_id: str | None = computed(lambda raw: raw.build_id.hex() or None)
    count: int
    is_exec: bool = flag(c.HWPMU_RECORD_IS_EXEC)
    is_data: bool = flag(c.HWPMU_RECORD_IS_DATA)
    is_kernel: bool = flag(c.HWPMU_RECORD_IS_KERNEL)
    is_out: bool = flag(c.HWPMU_RECORD_IS_OUT)
    is_synthetic: bool = flag(c.HWPMU_RECORD_IS_SYNTHETIC)
    is_shared: bool = flag(c.HWPMU_RECORD_IS_SHARED)
    is_inaccessible: bool = flag(c.HWPMU_RECORD_IS_INACCESSIBLE)
    not_samples: bool = flag(c.HWPMU_RECORD_NOT_SAMPLES)


class SampleCount(NamedTuple):
    """A counter of the sampled event's group. The value is not scaled."""

    value: int
    id: int
    lost: int


class Sample(c.Sample):
    """One sample, which is yours to keep. An absent field is None, or empty if it is a tuple."""

    __slots__ = ()

    def _words(self, name: str) -> tuple[int, ...]:
        return tuple(memoryview(self._part(name) or b"").cast("Q"))

    def _word(self, name: str, absent: int) -> int | None:
        return next((word for word in self._words(name) if word != absent), None)

    def _decode(self, kind: type[T], decode: Any, out: Any) -> T | None:
        return kind._of(out) if decode(self, out) else None

    @property
    def mode(self) -> str | None:
        """Where the CPU was running, such as "user" or "kernel"."""
        return MODES.get(self._mode)

    @property
    def origin(self) -> Origin:
        """The event that produced it."""
        return Origin._of(c.hwpmu_origin_of(self))

    @property
    def simulated(self) -> bool:
        """Whether it came from a simulated unit."""
        return bool(c.hwpmu_origin_of(self).flags & c.HWPMU_ORIGIN_SIMULATED)

    @property
    def callchain(self) -> tuple[int, ...]:
        """Addresses, innermost first, without the kernel's markers of a change of mode."""
        marker = c.HWPMU_CHAIN_MARKER
        return tuple([entry for entry in self._words("callchain") if entry < marker])

    @property
    def branches(self) -> tuple[Branch, ...]:
        """Taken branches, newest first."""
        return tuple(map(Branch._make, struct.iter_unpack("3Q", self._part("branches") or b"")))

    @property
    def branch_counters(self) -> tuple[int, ...]:
        """A word for each branch, where the hardware gives them."""
        return self._words("branch_counters")

    @property
    def branch_index(self) -> int | None:
        """The top of the hardware's stack of branches."""
        return self._word("branch_index", NO_INDEX)

    @property
    def counts(self) -> tuple[SampleCount, ...]:
        """The counters of its group, leader first."""
        return tuple(map(SampleCount._make, struct.iter_unpack("3Q", self._part("counts") or b"")))

    @property
    def time_enabled(self) -> int | None:
        """Nanoseconds for which `counts` were enabled."""
        return self._word("time_enabled", 0)

    @property
    def time_running(self) -> int | None:
        """Nanoseconds for which they ran."""
        return self._word("time_running", 0)

    @property
    def user_regs(self) -> tuple[int, ...]:
        """The registers in the origin's `user_regs_mask`, lowest bit first."""
        return self._words("user_regs")

    @property
    def intr_regs(self) -> tuple[int, ...]:
        """The same, at the interrupt."""
        return self._words("intr_regs")

    @property
    def user_stack(self) -> bytes | None:
        """The stack, from its pointer up."""
        return self._part("user_stack")

    @property
    def raw(self) -> bytes | None:
        """The unit's own bytes."""
        return self._part("raw")

    @property
    def aux(self) -> bytes | None:
        """A snapshot of a hardware trace."""
        return self._part("aux")

    @property
    def ibs(self) -> IbsOp | None:
        """The micro-op, if it is a valid IBS op sample. Each use decodes it again."""
        return self._decode(IbsOp, c.hwpmu_ibs_op_decode, c.hwpmu_ibs_op())

    @property
    def ibs_fetch(self) -> IbsFetch | None:
        """The instruction fetch, if it is a valid IBS fetch sample."""
        return self._decode(IbsFetch, c.hwpmu_ibs_fetch_decode, c.hwpmu_ibs_fetch())

    @property
    def ibs_registers(self) -> IbsRegisters | None:
        """The registers of any IBS sample, valid or not."""
        return self._decode(IbsRegisters, c.hwpmu_ibs_get_registers, c.hwpmu_ibs_registers())

    @property
    def memory(self) -> MemoryAccess | None:
        """The memory access, if it is one; page faults and most IBS ops are not."""
        return self._decode(MemoryAccess, c.hwpmu_memory_decode, c.hwpmu_memory_access())

    def __repr__(self) -> str:
        shown = {
            "ip": self.ip and hex(self.ip),
            "addr": self.addr and hex(self.addr),
            **{name: getattr(self, name) for name in ("pid", "tid", "cpu", "time", "period")},
            **{
                name: f"<{n}>"
                for name in ("callchain", "branches")
                if (n := len(getattr(self, name)))
            },
            "simulated": self.simulated or None,
        }
        fields = "".join(f", {name}={value}" for name, value in shown.items() if value is not None)
        return f"Sample(event={self.event!r}{fields})"

    def __copy__(self) -> Sample:
        return self

    def __deepcopy__(self, memo: object) -> Sample:
        return self
