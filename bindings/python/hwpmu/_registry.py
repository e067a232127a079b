"""Names that a program gives to its data and to the code that it generates.

Times are nanoseconds of `time.monotonic_ns()`, like those of live samples; by default, now.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

from . import _native as c
from ._error import bad_input
from ._handle import Calls, Handle, Resource
from ._inputs import Path, bits, make, path_of, struct_array
from ._struct import Struct, computed, unless

__all__ = ["CodeMatch", "Jit", "ObjectMatch", "Objects", "jit", "objects"]

Fields = Mapping[str, tuple[int, int]]


class ObjectMatch(Struct):
    """The object at an address, and the element and field of it."""

    name: str
    address: int
    length: int
    element: int
    field: str | None
    field_offset: int | None = computed(lambda raw: raw.field_offset if raw.field else None)


class CodeMatch(Struct):
    """The generated code at an address."""

    name: str
    address: int
    length: int
    file: str | None
    line: int | None = unless("line", 0)


def extent_of(buffer: object) -> tuple[int, int, int]:
    """Its address, its bytes, and those of one item."""
    extent: tuple[int, int, int] | None = c.address_of(buffer)
    if extent is None:
        raise bad_input(
            "the array has gaps, whose accesses would count as its own",
            "name the array that it is a view of",
        )
    return extent


def pinned(buffer: Any) -> object:
    """What keeps a buffer from being freed or resized."""
    try:
        return memoryview(buffer)
    except ValueError:  # NumPy's dates and times have no format.
        return buffer


def fields_of(array: Any) -> Fields:
    """Those of a structured NumPy array."""
    dtype = getattr(array, "dtype", None)
    names = getattr(dtype, "names", None) or ()
    layout = {name: array.dtype.fields[name] for name in names}
    return {name: (at, kind.itemsize) for name, (kind, at, *_) in layout.items() if kind.itemsize}


class Objects(Resource):
    """Named data, by which a profile ranks its memory samples. Any thread may use it."""

    def __init__(self, handle: Handle) -> None:
        super().__init__(handle)
        # For each address, the lengths and buffers that start there, the innermost last.
        self._pinned: dict[int, list[tuple[int, object]]] = {}
        handle.kept.append(self._pinned)

    def add(self, name: str, buffer: object, *, fields: Fields | None = None) -> None:
        """Names a NumPy array or any other buffer, which then stays in place until it is retired.

        `fields` has the offset and length of each field of an item; a structured array has its own.
        """
        address, length, item_size = extent_of(buffer)
        layout = fields_of(buffer) if fields is None else fields
        self.add_range(name, address, length, element_size=item_size, fields=layout)
        with self._handle:
            outer = [pin for pin in self._pinned.get(address, []) if pin[0] > length]
            self._pinned[address] = [*outer, (length, pinned(buffer))]

    def add_range(
        self,
        name: str,
        address: int,
        length: int,
        *,
        element_size: int | None = None,
        fields: Fields | None = None,
        time: int = 0,
    ) -> None:
        """Names `length` bytes. It hides older objects where they overlap."""
        layout = [
            {"name": field, "offset": offset, "length": size}
            for field, (offset, size) in (fields or {}).items()
        ]
        array = struct_array("object_field", layout)
        described = make(
            c.hwpmu_object,
            name=name,
            address=address,
            length=length,
            time=time,
            element_size=element_size,
            fields=array.items,
            field_count=len(layout),
        )
        with self._handle as registry:
            c.hwpmu_objects_add(registry, described)

    def retire(self, what: object, time: int = 0) -> None:
        """Says that a buffer, or the object at an address, is gone. It keeps its samples."""
        address = int(what) if isinstance(what, Integral) else extent_of(what)[0]
        with self._handle as registry:
            c.hwpmu_objects_retire(registry, address, time)
            if outer := self._pinned.pop(address, [])[:-1]:
                self._pinned[address] = outer

    def find(self, address: int, time: int = 0) -> ObjectMatch | None:
        """What held an address at a time."""
        match = c.hwpmu_object_match()
        with self._handle as registry:
            try:
                found = c.hwpmu_objects_find(registry, address, time, match)
                return ObjectMatch._of(match) if found else None
            finally:
                c.hwpmu_objects_release_match(registry, match)

    def close(self) -> None:
        """Releases it and its buffers. Profiles that use it keep its names."""
        super().close()
        self._pinned.clear()


class Jit(Resource):
    """Named generated code, for profiles and resolvers. Any thread may use it."""

    def add(
        self,
        name: str,
        address: int,
        length: int,
        *,
        file: Path | None = None,
        lines: Iterable[tuple[int, int] | tuple[int, int, str]] = (),
        time: int = 0,
    ) -> None:
        """Names code before it runs. `lines` has (offset, line) or (offset, line, file)."""
        table = [dict(zip(("offset", "line", "file"), row, strict=False)) for row in lines]
        array = struct_array("jit_line", table)
        code = make(
            c.hwpmu_jit_code,
            name=name,
            address=address,
            length=length,
            time=time,
            file=path_of(file),
            lines=array.items,
            line_count=len(table),
        )
        with self._handle as registry:
            c.hwpmu_jit_add(registry, code)

    def move(self, old_address: int, new_address: int, time: int = 0) -> None:
        """Says that code now starts elsewhere."""
        with self._handle as registry:
            c.hwpmu_jit_move(registry, old_address, new_address, time)

    def retire(self, address: int, time: int = 0) -> None:
        """Says that the code which starts at an address is gone. It keeps its samples."""
        with self._handle as registry:
            c.hwpmu_jit_retire(registry, address, time)

    def load(self, path: Path) -> int:
        """Adds the code in a perf map or a jitdump file, and returns how many pieces that was."""
        with self._handle as registry:
            return int(c.hwpmu_jit_load(registry, path_of(path)))

    def find(self, address: int, time: int = 0) -> CodeMatch | None:
        """What held an address at a time."""
        match = c.hwpmu_jit_match()
        with self._handle as registry:
            try:
                found = c.hwpmu_jit_find(registry, address, time, match)
                return CodeMatch._of(match) if found else None
            finally:
                c.hwpmu_jit_release_match(registry, match)


class RegistryCalls(Calls):
    def objects(
        self, buffers: Mapping[str, object] | None = None, *, pid: int | None = None
    ) -> Objects:
        """A registry of data objects, at first with these buffers by their names."""
        opts = make(c.hwpmu_objects_opts, pid=pid)
        made = Objects(self._open("registry", c.hwpmu_objects_open, opts, c.hwpmu_objects_close))
        for name, buffer in (buffers or {}).items():
            made.add(name, buffer)
        return made

    def jit(
        self,
        *,
        perf_map: bool = False,
        jitdump: bool = False,
        folder: Path | None = None,
        pid: int | None = None,
    ) -> Jit:
        """A registry of generated code. It can also write files for other tools, in `folder`."""
        flags = bits("JIT", write_perf_map=perf_map, write_jitdump=jitdump)
        opts = make(c.hwpmu_jit_opts, flags=flags, folder=path_of(folder), pid=pid)
        return Jit(self._open("registry", c.hwpmu_jit_open, opts, c.hwpmu_jit_close))


_default = RegistryCalls()
objects = _default.objects
jit = _default.jit
