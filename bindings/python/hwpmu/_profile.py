"""Profiles."""

from __future__ import annotations

import atexit
import os
import threading
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from . import _native as c
from ._display import Shown
from ._error import bad_input
from ._handle import Handle, Measuring, lent
from ._inputs import (
    Path,
    Target,
    bits,
    choose,
    constants,
    encode,
    is_process,
    make,
    path_of,
    search_path_of,
    target_of,
)
from ._kinds import FORMATS, TABLE_KINDS, TableKind
from ._ranking import (
    ANNOTATION,
    BranchRow,
    CacheLineRow,
    CodeRow,
    DataRow,
    InstructionRow,
    ProfileSummary,
    Ranking,
)
from ._regions import Label
from ._registry import Jit, Objects, RegistryCalls
from ._stream import Stream
from ._struct import Struct, indexed

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["Profile", "profile"]

T = TypeVar("T", bound=Struct)

ROW_TYPES: dict[int, tuple[type[Struct], Callable[..., Any]]] = {
    c.HWPMU_ROWS_CODE: (CodeRow, c.hwpmu_profile_table_code),
    c.HWPMU_ROWS_DATA: (DataRow, c.hwpmu_profile_table_data),
    c.HWPMU_ROWS_BRANCH: (BranchRow, c.hwpmu_profile_table_branch),
    c.HWPMU_ROWS_INSTRUCTION: (InstructionRow, c.hwpmu_profile_table_instruction),
    c.HWPMU_ROWS_CACHE_LINE: (CacheLineRow, c.hwpmu_profile_table_cache_line),
}


class Ranker(Protocol[T]):
    def __call__(
        self, limit: int | None = None, *, by: str | None = None, region: str | None = None
    ) -> Ranking[T]: ...


class Profile(Measuring, Shown):
    """Samples, added up by stack.

    A `with` block samples from its start to its end and leaves the profile open. Entering it again
    adds to what is there, and blocks that nest or overlap count as one. The rankings take the most
    rows to give, an order to rank `by`, and a `region` to look inside.
    """

    # Each of the library's kinds of table becomes a method, below. These only tell their types.
    top: Ranker[CodeRow]
    lines: Ranker[CodeRow]
    regions: Ranker[CodeRow]
    processes: Ranker[CodeRow]
    threads: Ranker[CodeRow]
    modules: Ranker[CodeRow]
    instructions: Ranker[InstructionRow]
    fetches: Ranker[InstructionRow]
    objects: Ranker[DataRow]
    fields: Ranker[DataRow]
    accesses: Ranker[DataRow]
    cache_lines: Ranker[CacheLineRow]
    branches: Ranker[BranchRow]
    ranges: Ranker[BranchRow]

    def __init__(
        self, handle: Handle, *, is_live: bool = False, stream: Stream | None = None
    ) -> None:
        super().__init__(handle)
        self._is_live = is_live
        self._stream = stream

    def _set_running(self, is_running: bool) -> None:
        if self._stream:
            self._stream._in_background = is_running

    def start(self) -> None:
        """Goes on sampling. It does nothing if the profile is running."""
        with self._handle as profile:
            c.hwpmu_profile_start(profile)
            self._set_running(True)

    def stop(self) -> None:
        """Stops sampling, and takes in the last samples."""
        with self._handle as profile:
            try:
                c.hwpmu_profile_stop(profile)
            finally:
                self._set_running(False)

    def close(self) -> None:
        """Stops and frees it. Rankings and snapshots stay usable."""
        was_open = not self.closed
        super().close()
        if was_open:
            self._set_running(False)

    def _start_block(self) -> None:
        if self._is_live:
            self.start()

    def snapshot(self, *, reset: bool = False) -> Profile:
        """The samples so far, as a profile that never changes. `reset` moves them there."""
        with self._handle as profile:
            copy = c.hwpmu_profile_snapshot(profile, bits("SNAPSHOT", reset=reset))
        return Profile(Handle("profile", copy, c.hwpmu_profile_close, self._handle.parent))

    def region(self, name: str) -> Label:
        """Labels the samples of this thread, or asyncio task, during a block or a function.

        Regions nest, and a task that is started inside one is in it too, until it ends. On a
        generator function, it labels each step, and not the code that takes the items.
        """
        return Label(self._handle, encode(name))

    def _raw_summary(self) -> Any:
        raw = c.hwpmu_profile_summary()
        with self._handle as profile:
            c.hwpmu_profile_get_summary(profile, raw)
        return raw

    def summary(self) -> ProfileSummary:
        """The totals so far."""
        return ProfileSummary._of(self._raw_summary())

    @property
    def source(self) -> str:
        """The event that is sampled, such as "cpu-clock"."""
        return self.summary().source

    @property
    def samples(self) -> int:
        """How many samples it holds."""
        return self.summary().samples

    @property
    def lost(self) -> int:
        """How many were dropped, or missed in new threads."""
        return self.summary().lost

    @property
    def notes(self) -> list[str]:
        """A sentence for each fallback, and for each reason why names are missing."""
        with self._handle as profile:
            return str(c.hwpmu_profile_notes(profile)).splitlines()

    def _rank(
        self, kind: TableKind, limit: int | None, by: str | None, region: str | None
    ) -> Ranking[Any]:
        opts = table_opts(kind, limit, by, region)
        with self._handle as profile:
            pointer = c.hwpmu_profile_table_open(profile, opts)
        return self._ranking_of(pointer, kind.name, kind.row_type)

    def annotate(
        self,
        function: str | None = None,
        *,
        region: str | None = None,
        source_path: Path | Iterable[Path] | None = None,
        whole: bool = False,
        intel_syntax: bool = False,
    ) -> Ranking[InstructionRow]:
        """Every instruction of a function, by default the hottest, with its source and its costs.

        Printed, a long function has its cold stretches folded, unless `whole` is set. The files in
        the folders of `source_path` are trusted to be what was compiled. The disassembly takes
        objdump; the result's `caveat` tells of whatever could not be shown.
        """
        opts = make(
            c.hwpmu_annotate_opts,
            flags=bits("ANNOTATE", whole=whole, intel_syntax=intel_syntax),
            function=function,
            region=region,
            source_path=search_path_of(source_path),
        )
        with self._handle as profile:
            pointer = c.hwpmu_profile_annotate(profile, opts)
        return self._ranking_of(pointer, ANNOTATION, c.HWPMU_ROWS_INSTRUCTION)

    def _ranking_of(self, pointer: Any, kind: str, rows: int) -> Ranking[Any]:
        owner = Handle("table", pointer, c.hwpmu_profile_table_close, immutable=True)
        row_type, row_at = ROW_TYPES[rows]
        with owner as table:
            summary = self._raw_summary()
            return Ranking(
                map(row_type._of, indexed(row_at, table)),
                row_type,
                kind=kind,
                summary=ProfileSummary._of(summary),
                caveat=c.hwpmu_profile_table_caveat(table),
                losses=c.hwp_loss_lines(summary).splitlines(),
                text=c.hwpmu_profile_table_text(table),
            )

    def export(
        self,
        format: str = "text",
        *,
        weight: str | None = None,
        region: str | None = None,
        title: str | None = None,
        module: Path | None = None,
    ) -> bytes:
        """An export in memory. `title` is a flame graph's; `module` is for BOLT and AutoFDO."""
        opts = export_opts(format, weight, region, title, module)
        with self._handle as profile:
            return bytes(c.hwpmu_profile_export(profile, opts))

    def save(
        self,
        path: Path,
        format: str | None = None,
        *,
        weight: str | None = None,
        region: str | None = None,
        title: str | None = None,
        module: Path | None = None,
    ) -> None:
        """Writes an export, by default in the format that the end of the file's name tells."""
        opts = export_opts(format, weight, region, title, module)
        with self._handle as profile:
            c.hwpmu_profile_save(profile, path_of(path), opts)

    def _describe(self) -> str:
        summary = self.summary()
        source = ("simulated " if summary.simulated else "") + summary.source
        return f"{summary.samples:,} samples of {source}, {summary.lost:,} lost"


def method_name(kind: TableKind) -> str:
    return "top" if kind.kind == c.HWPMU_TABLE_FUNCTIONS else kind.name.replace("-", "_")


def table_opts(kind: TableKind, limit: int | None, by: str | None, region: str | None) -> Any:
    if limit is not None and limit < 1:
        raise bad_input(f"a ranking has one row at least, not {limit}", "give None for all")
    return make(
        c.hwpmu_profile_table_opts,
        kind=kind.kind,
        order=choose("order", by, constants("BY")),
        limit=limit,
        region=region,
    )


def add_ranking_method(kind: TableKind) -> None:
    def rank(
        self: Profile, limit: int | None = None, *, by: str | None = None, region: str | None = None
    ) -> Ranking[Any]:
        return self._rank(kind, limit, by, region)

    rank.__name__ = method_name(kind)
    rank.__qualname__ = f"Profile.{rank.__name__}"
    rank.__doc__ = f"{kind.description} `by` is one of: {', '.join(kind.orders)}."
    setattr(Profile, rank.__name__, rank)


for table_kind in TABLE_KINDS.values():
    add_ranking_method(table_kind)


def export_opts(
    format: str | None,
    weight: str | None,
    region: str | None,
    title: str | None,
    module: Path | None,
) -> Any:
    return make(
        c.hwpmu_export_opts,
        format=choose("format", format, {name: each.format for name, each in FORMATS.items()}),
        weight=choose("weight", weight, constants("WEIGHT")),
        region=region,
        title=title,
        module=path_of(module),
    )


def interruptibly(read: Callable[[], Handle], stream: Stream) -> Handle:
    """C reads a recording in one call; on another thread, Ctrl-C can end that with a wake."""
    outcome: list[Handle | Exception] = []
    done = threading.Event()

    def work() -> None:
        try:
            outcome.append(read())
        except Exception as error:
            outcome.append(error)
        finally:
            done.set()

    threading.Thread(target=work, name="hwpmu", daemon=True).start()
    try:
        done.wait()
    except BaseException:
        stream.wake()
        raise
    result = outcome.pop()
    if isinstance(result, Exception):
        raise result
    return result


def is_of_this_process(target: Mapping[str, object]) -> bool:
    is_task = target["scope"] in (None, 0, c.HWPMU_SCOPE_PROCESS, c.HWPMU_SCOPE_THREAD)
    is_ours = not target["id"] or os.path.exists(f"/proc/self/task/{target['id']}")
    return is_task and is_ours and not any(target[name] for name in ("pids", "cgroup", "cpus"))


class ProfileCalls(RegistryCalls):
    def profile(
        self,
        event: str | None = None,
        *,
        period: int | None = None,
        frequency: int | None = None,
        stream: Stream | None = None,
        objects: Objects | Mapping[str, object] | None = None,
        memory: bool = False,
        jit: Jit | None = None,
        python: bool | None = None,
        wall: bool = False,
        parked: bool = False,
        start: bool = True,
        user_only: bool = False,
        flat: bool = False,
        unwind: bool = False,
        frame_pointers: bool = False,
        search_path: Path | Iterable[Path] | None = None,
        kallsyms: Path | None = None,
        record: Path | None = None,
        ring_bytes: int | None = None,
        stack_bytes: int | None = None,
        **target: Unpack[Target],
    ) -> Profile:
        """Starts a profile: by default of this process and its workers, with the best source here.

        `children=False` leaves out the child processes, both present and future.
        `stream` takes the samples from one that has not delivered yet, such as `replay(path)`.
        `memory=True` samples memory accesses, or else page faults, and ranks the data in them.
        `objects`, such as `{"grid": array}`, does the same, and gives those arrays their names.
        `wall=True` profiles elapsed time, with waits; `parked=True` keeps those of idle threads.
        `python=False` shows the interpreter's insides in place of Python's functions, and
        `python=True` says that another process is known to run Python, so that it is read sooner.
        Stacks are unwound where that is possible: `unwind` fails where it is not, and
        `frame_pointers` follows those alone, which costs less.
        `record` also writes a perf.data file with all names, which is complete after each stop.
        For another machine's recording, `kallsyms` is a copy of its /proc/kallsyms.
        """
        registry = self.objects(objects) if isinstance(objects, Mapping) else objects
        if stream is None and target.get("children") is None and is_process(target):
            target["children"] = True
        plain = {
            "flags": bits(
                "PROFILE",
                stopped=not start,
                user_only=user_only,
                flat=flat,
                unwind=unwind,
                frame_pointers=frame_pointers,
                wall=wall,
                parked=parked,
                memory=memory,
            ),
            "event": event,
            "period": period,
            "frequency": frequency,
            "ring_bytes": ring_bytes,
            "stack_bytes": stack_bytes,
            "search_path": search_path_of(search_path),
            "kallsyms": path_of(kallsyms),
            "record": path_of(record),
            "target": target_of(target),
        }

        is_live = stream is None or getattr(stream, "_is_live", True)
        runtime = None
        if is_live and (python is None or python):
            is_ours = stream is None and is_of_this_process(target_of(target))
            runtime = c.new_runtime(is_ours, is_ours or python)
            plain["runtime"] = runtime

        def open_handle() -> Handle:
            with (
                lent(stream, Stream) as source,
                lent(jit, Jit) as code,
                lent(registry, Objects) as data,
            ):
                opts = make(c.hwpmu_profile_opts, stream=source, jit=code, objects=data, **plain)
                pointer = self._call(c.hwpmu_profile_open, opts)
            handle = Handle("profile", pointer, c.hwpmu_profile_close, self._handle, stream)
            handle.kept += [jit, registry, stream, runtime]
            return handle

        if stream is not None and not is_live:
            return Profile(interruptibly(open_handle, stream))
        made = Profile(open_handle(), is_live=True, stream=stream)
        made._set_running(start)
        return made


profile = ProfileCalls().profile
atexit.register(c.end_frames)
