"""Opening streams."""

from __future__ import annotations

import io
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, Protocol

from . import _native as c
from ._handle import Calls
from ._inputs import (
    Names,
    Path,
    Target,
    bits,
    choose,
    choose_all,
    constants,
    joined,
    listed,
    make,
    path_of,
    refuse_unknown,
    target_of,
)
from ._stream import Stream

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["open_ibs", "open_lbr", "open_memory", "open_sampler", "replay"]

Order = Literal["time", "arrival"]

BRANCH_KINDS = (
    *("any", "calls", "returns", "conditional", "call_stack"),
    *("direct_calls", "indirect_calls", "indirect_jumps"),
)


class HasFileno(Protocol):
    def fileno(self) -> int: ...


class Sampling(Target, total=False):
    """The keywords that all live streams take.

    One that has the name of a HWPMU_LIVE_ flag or of a field in C needs no other mention.
    """

    period: int | None
    frequency: int | None
    fields: Names
    start: bool
    order: Order
    user_only: bool
    kernel_only: bool
    stacks: bool
    records: bool
    data_maps: bool
    per_thread: bool
    ring_bytes: int
    max_descriptors: int
    stack_bytes: int
    max_callchain: int
    regs_mask: int


def sampling_of(options: Mapping[str, Any]) -> dict[str, object]:
    refuse_unknown(options, Sampling.__annotations__)
    rest = dict(options)
    target = {name: rest.pop(name, None) for name in Target.__annotations__}
    order = choose("order", rest.pop("order", None), constants("ORDER"))
    flags = bits(
        "LIVE",
        stopped=not rest.pop("start", True),
        no_records=not rest.pop("records", True),
        time_order=order == c.HWPMU_ORDER_TIME,
    )
    flags |= bits("LIVE", **{name: rest.pop(name, False) for name in constants("LIVE")})
    fields = choose_all("field", rest.pop("fields", ()), constants("FIELD"))
    return {**rest, "flags": flags, "fields": fields, "target": target_of(target)}


class StreamCalls(Calls):
    def _open_stream(self, function: Any, opts: Any) -> Stream:
        return Stream(self._open("stream", function, opts, c.hwpmu_stream_close))

    def open_sampler(self, *events: Names, **options: Unpack[Sampling]) -> Stream:
        """Samples events in perf's syntax; by default CPU time, 1,000 times a second.

        Give `period` or `frequency`. `fields` adds to ip, tid, time and period, as in
        `fields=["addr", "callchain"]`; `stacks=True` adds all that whole stacks need. The target is
        the calling process unless `pid`, `tid`, `cgroup`, `cpus` or `scope` says otherwise. With
        `start=False` it waits for `start()`.
        """
        opts = make(c.hwpmu_sampler_opts, event=joined(events), **sampling_of(options))
        return self._open_stream(c.hwpmu_open_sampler, opts)

    def open_ibs(
        self,
        *units: Names,
        count_ops: bool = False,
        randomize: bool = False,
        l3_miss_only: bool = False,
        streaming_only: bool = False,
        load_latency: int | None = None,
        fetch_latency: int | None = None,
        **options: Unpack[Sampling],
    ) -> Stream:
        """Samples with AMD IBS: "op" (the default), "fetch" or both.

        `count_ops` makes the period count micro-ops, not cycles. The latencies, in cycles, keep
        only slower loads and fetches. See `Sample.ibs` and `open_sampler`.
        """
        known = {"op": c.HWPMU_IBS_OP, "fetch": c.HWPMU_IBS_FETCH}
        opts = make(
            c.hwpmu_ibs_opts,
            units=choose_all("IBS unit", listed(units) or "op", known),
            options=bits(
                "IBS",
                count_ops=count_ops,
                randomize=randomize,
                l3_miss_only=l3_miss_only,
                streaming_only=streaming_only,
            ),
            load_latency=load_latency,
            fetch_latency=fetch_latency,
            **sampling_of(options),
        )
        return self._open_stream(c.hwpmu_open_ibs, opts)

    def open_lbr(
        self,
        event: str | None = None,
        *,
        kinds: Names = "any",
        types: bool = True,
        **options: Unpack[Sampling],
    ) -> Stream:
        """Samples with branch records. See `Sample.branches` and `open_sampler`.

        `kinds` filters them, as in "calls" or "conditional". `types=False` saves the kernel the
        work of finding each branch's type.
        """
        known = {name: constants("LBR")[name] for name in BRANCH_KINDS}
        opts = make(
            c.hwpmu_lbr_opts,
            event=event,
            kinds=choose_all("kind of branch", kinds, known),
            options=bits("LBR", no_types=not types),
            **sampling_of(options),
        )
        return self._open_stream(c.hwpmu_open_lbr, opts)

    def open_memory(self, *, min_latency: int | None = None, **options: Unpack[Sampling]) -> Stream:
        """Samples loads and stores with the best unit here. See `Sample.memory`."""
        opts = make(c.hwpmu_memory_opts, min_latency=min_latency, **sampling_of(options))
        return self._open_stream(c.hwpmu_open_memory, opts)

    def replay(
        self,
        path: Path | int | HasFileno,
        *,
        order: Order = "time",
        max_buffer_bytes: int | None = None,
    ) -> Stream:
        """Reads a perf.data recording: a path, or an open file or pipe, which stays yours.

        `order="arrival"` is faster. Time order holds back at most `max_buffer_bytes`, 128 MiB.
        """
        opts = {
            "order": choose("order", order, constants("ORDER")),
            "max_buffer_bytes": max_buffer_bytes,
        }
        if isinstance(path, str | bytes | os.PathLike):
            by_path = make(c.hwpmu_replay_opts, path=path_of(path), **opts)
            return self._open_stream(c.hwpmu_open_replay, by_path)
        by_fd = make(c.hwpmu_replay_opts, fd=descriptor_of(path), flags=c.HWPMU_REPLAY_FD, **opts)
        stream = self._open_stream(c.hwpmu_open_replay, by_fd)
        stream._handle.kept.append(path)
        return stream


def descriptor_of(source: int | HasFileno) -> int:
    if isinstance(source, int):
        return source
    try:
        descriptor = source.fileno()
    except (AttributeError, io.UnsupportedOperation):
        raise TypeError(f"a recording is a path, a descriptor or a file, not {source!r}") from None
    file = getattr(source, "file", source)  # A temporary file wraps one.
    if isinstance(file, io.BufferedReader | io.BufferedRandom) and file.seekable():
        # This empties its buffer, so that the descriptor stands where the file does.
        position = file.tell()
        file.seek(0, os.SEEK_END)
        file.seek(position)
    return descriptor


_default = StreamCalls()
open_sampler = _default.open_sampler
open_ibs = _default.open_ibs
open_lbr = _default.open_lbr
open_memory = _default.open_memory
replay = _default.replay
