"""Names for addresses."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from . import _native as c
from ._handle import Handle, Resource, lent
from ._inputs import Path, bits, make, path_of, search_path_of
from ._registry import Jit
from ._struct import Struct, computed, flag, indexed, named, renamed, through, unless

if TYPE_CHECKING:
    from ._sample import Sample
    from ._stream import Stream

__all__ = ["Module", "Stack", "Symbol", "Symbols"]

LATEST = 2**64 - 1


class Module(Struct):
    """A binary, or what stands in for one. `local_path` is the file that was read for it."""

    name: str
    path: str
    local_path: str | None
    kind: str | None = named("kind", "MODULE")
    build_id: str | None = computed(lambda raw: raw.build_id[: raw.build_id_size].hex() or None)


class Symbol(Struct):
    """One frame of the function `name`. `address` is objdump's, unless it `is_file_offset`."""

    name: str | None = renamed("function")
    mangled: str | None
    file: str | None
    line: int | None = unless("line", 0)
    module: Module = through("module", Module._of)
    address: int
    start: int | None = unless("start", 0)
    length: int | None = unless("length", 0)
    is_file_offset: bool = flag(c.HWPMU_SYMBOL_FILE_OFFSET)
    ambiguous: bool = flag(c.HWPMU_SYMBOL_AMBIGUOUS)
    inlined_into: Symbol | None = through("inlined_into", lambda raw: raw and Symbol._of(raw))

    def __str__(self) -> str:
        place = f" at {self.file}:{self.line}" if self.file and self.line else ""
        return f"{self.name or hex(self.address)} ({self.module.name}){place}"


def frames_of(raw: Any) -> tuple[Symbol, ...]:
    return tuple(Symbol._of(c.hwpmu_stack_frame(raw, index)) for index in range(raw.count))


class Stack(Struct):
    """A sample's frames, innermost first. It is `cut` if its outer frames are missing."""

    frames: tuple[Symbol, ...] = computed(frames_of)
    cut: bool = flag(c.HWPMU_STACK_CUT)
    unwound: bool = flag(c.HWPMU_STACK_UNWOUND)


class Symbols(Resource):
    """Names a stream's addresses, as the mappings stood at their time. It outlives the stream."""

    def __init__(self, handle: Handle, stream: Stream) -> None:
        super().__init__(handle)
        self._stream = stream

    def _check_stream(self) -> None:
        if not self._stream.closed:
            self._stream._refuse_in_background()

    def resolve(self, address: int, pid: int, time: int | None = None) -> Symbol:
        """The innermost frame at an address of a process or the kernel; by default, the latest."""
        with self._handle as symbols:
            self._check_stream()
            when = LATEST if time is None else time
            return Symbol._of(c.hwpmu_symbols_resolve(symbols, pid, when, address))

    def stack(self, sample: Sample) -> Stack:
        """A sample's stack: by DWARF with registers and stack, else its call chain, else its ip."""
        with self._handle as symbols:
            self._check_stream()
            return Stack._of(c.hwpmu_symbols_stack(symbols, sample))

    def forget(self, time: int) -> None:
        """Frees what only samples from before `time` could need, on a live stream."""
        with self._handle as symbols:
            self._check_stream()
            c.hwpmu_symbols_forget(symbols, time)

    @property
    def notes(self) -> list[str]:
        """A sentence for each reason why names are missing."""
        with self._handle as symbols:
            self._check_stream()
            return list(indexed(c.hwpmu_symbols_note, symbols))


def open_symbols(
    stream: Stream,
    switches: Mapping[str, bool],
    search_path: Path | Iterable[Path] | None,
    kallsyms: Path | None,
    jit: Jit | None,
) -> Symbols:
    with stream._handle as source, lent(jit, Jit) as registry:
        opts = make(
            c.hwpmu_symbols_opts,
            flags=bits("SYMBOLS", **switches),
            search_path=search_path_of(search_path),
            kallsyms=path_of(kallsyms),
            jit=registry,
        )
        pointer = c.hwpmu_symbols_open(source, opts)
    handle = Handle("resolver", pointer, c.hwpmu_symbols_close, stream._handle, stream)
    handle.kept.append(jit)
    return Symbols(handle, stream)
