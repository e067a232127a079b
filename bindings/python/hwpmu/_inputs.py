"""From Python's arguments to C's structs."""

from __future__ import annotations

import math
import operator
import os
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any, Literal, SupportsIndex, TypedDict

from . import _native as c
from ._error import bad_input

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Names = str | Iterable[str]
Numbers = str | int | Iterable[int]


class Target(TypedDict, total=False):
    """What to measure; by default the calling process, with all its threads."""

    pid: int | list[int] | tuple[int, ...]
    tid: int
    cgroup: Path
    cpus: Numbers
    scope: Literal["thread", "process", "cgroup", "cpus", "machine"]
    children: bool
    on_exec: bool


def encode(text: Path) -> bytes:
    """A text or a path, for C."""
    encoded = text.encode(errors="surrogateescape") if isinstance(text, str) else os.fsencode(text)
    if b"\0" in encoded:
        raise bad_input(f"{reprlib.repr(text)} holds a NUL character")
    return encoded


def path_of(path: Path | None) -> bytes | None:
    return None if path is None else encode(os.fsencode(path))


def search_path_of(folders: Path | Iterable[Path] | None) -> bytes | None:
    if folders is None or isinstance(folders, str | bytes | os.PathLike):
        return path_of(folders)
    return encode(b":".join(map(os.fsencode, folders)))


def listed(names: Names | Iterable[Names]) -> list[str]:
    """One name, several, or lists of them, as one list."""
    if isinstance(names, str):
        return [names]
    if isinstance(names, bytes) or not isinstance(names, Iterable):
        raise TypeError(f"expected a name, not {names!r}")
    return [name for item in names for name in listed(item)]


def joined(names: Names | Iterable[Names]) -> str | None:
    return ",".join(listed(names)) or None


def number_list(numbers: Numbers | None) -> str | None:
    if numbers is None or isinstance(numbers, str):
        return numbers
    if isinstance(numbers, bytes):
        raise TypeError(f"expected numbers, not {numbers!r}")
    if not isinstance(numbers, Iterable):
        return str(numbers)
    if text := ",".join(map(str, numbers)):
        return text
    raise bad_input("the list of numbers is empty")


def assignments(values: str | Mapping[str, object] | None) -> str | None:
    if values is None or isinstance(values, str):
        return values
    return ",".join(f"{name}={value}" for name, value in values.items()) or None


def milliseconds(seconds: float) -> int:
    """Rounds up, since to C a zero means the default."""
    return math.ceil(seconds * 1000)


@cache
def constants(prefix: str) -> dict[str, int]:
    """C's constants that start with HWPMU_`prefix`_, by the rest of their names in lower case."""
    start = f"HWPMU_{prefix}_"
    return {k[len(start) :].lower(): v for k, v in vars(c).items() if k.startswith(start)}


def choose(what: str, name: str | None, choices: Mapping[str, int]) -> int:
    """The number for a name; zero, which is C's default, for None."""
    if name is None:
        return 0
    try:
        return choices[str(name).strip().lower()]
    except KeyError:
        known = ", ".join(choice for choice in choices if choice != "default")
        raise bad_input(f"{name!r} is not a known {what}", f"choose from: {known}") from None


def choose_all(what: str, names: Names, choices: Mapping[str, int]) -> int:
    words = (word for name in listed(names) for word in name.split(","))
    return sum({choose(what, word, choices) for word in words})


def bits(prefix: str, **switches: object) -> int:
    """The flags whose switches are on."""
    return sum(constants(prefix)[name] for name, is_on in switches.items() if is_on)


def refuse_unknown(options: Mapping[str, object], known: Iterable[str]) -> None:
    for name in sorted(options.keys() - set(known)):
        raise TypeError(f"unexpected keyword argument {name!r}")


def task_id(name: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, SupportsIndex):
        raise TypeError(f"{name} can't be {value!r}")
    number = operator.index(value)
    if not 0 <= number < 2**31:
        remedy = "give threading.get_native_id() or a thread's native_id" if name == "tid" else ""
        raise bad_input(f"{name} can't be {number}", remedy)
    return number


def target_scopes() -> dict[str, int]:
    return {k: v for k, v in constants("SCOPE").items() if v <= c.HWPMU_SCOPE_MACHINE}


def is_process(target: Mapping[str, Any]) -> bool:
    """Whether the keywords of `Target` name a process, and not a thread, a cgroup or CPUs."""
    scope = choose("scope", target.get("scope"), target_scopes())
    is_other = any(target.get(name) is not None for name in ("tid", "cgroup", "cpus"))
    return scope in (c.HWPMU_SCOPE_DEFAULT, c.HWPMU_SCOPE_PROCESS) and not is_other


def target_of(options: Mapping[str, Any]) -> dict[str, object]:
    """The fields of a hwpmu_target, for the keywords of `Target`."""
    refuse_unknown(options, Target.__annotations__)
    if options.get("pid") is not None and options.get("tid") is not None:
        raise bad_input("a target is a process or a thread: give pid or tid, not both")
    scopes = target_scopes()
    scope, task = choose("scope", options.get("scope"), scopes), None
    pids = None
    for name, its_scope in ("pid", "process"), ("tid", "thread"):
        if options.get(name) is not None:
            if scope not in (c.HWPMU_SCOPE_DEFAULT, scopes[its_scope]):
                raise bad_input(f"{name} names a {its_scope}, but scope is {options['scope']!r}")
            scope = scopes[its_scope]
            if name == "pid" and isinstance(options[name], list | tuple):
                pids = number_list([task_id(name, each) for each in options[name]])
            else:
                task = task_id(name, options[name])
    return {
        "scope": scope,
        "id": task,
        "pids": pids,
        "cgroup": path_of(options.get("cgroup")),
        "cpus": number_list(options.get("cpus")),
        "flags": bits("TARGET", children=options.get("children"), on_exec=options.get("on_exec")),
    }


def fill(struct: Any, values: Mapping[str, object], kept: list[object]) -> None:
    """Sets the fields that are not None. The struct borrows what is added to `kept`."""
    for name, value in values.items():
        getattr(type(struct), name)  # SWIG's structs would take any attribute.
        if isinstance(value, dict):
            fill(getattr(struct, name), value, kept)
        elif value is not None:
            kept.append(encode(value) if isinstance(value, str) else value)
            try:
                setattr(struct, name, kept[-1])
            except OverflowError as error:
                raise bad_input(f"{name}: {error}") from None
            except TypeError:
                raise TypeError(f"{name} can't be {value!r}") from None


def make(struct_type: Any, /, **values: object) -> Any:
    """A new struct, which keeps its texts alive."""
    struct = struct_type()
    struct.kept = []
    fill(struct, values, struct.kept)
    return struct


def struct_array(name: str, items: Sequence[Mapping[str, object]]) -> Any:
    array = getattr(c, f"hwpmu_{name}_array")(len(items))
    array.kept = []
    for index, values in enumerate(items):
        fill(getattr(c, f"hwpmu_{name}_at")(array.items, index), values, array.kept)
    return array


def plain_array(name: str, items: Iterable[object]) -> Any:
    kept = list(items)
    array = getattr(c, f"hwpmu_{name}_array")(len(kept))
    array.kept = kept
    for index, item in enumerate(kept):
        getattr(c, f"hwpmu_{name}_put")(array.items, index, item)
    return array
