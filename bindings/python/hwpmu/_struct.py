"""From C's structs to frozen dataclasses, which hold no pointer."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Iterator, Mapping
from itertools import count
from operator import attrgetter
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from . import _native as c
from ._inputs import constants

if TYPE_CHECKING:
    from typing_extensions import Self, dataclass_transform
else:

    def dataclass_transform(**_):
        return lambda cls: cls


T = TypeVar("T")
Reader = Callable[[Any], object]

ADDRESSES = ("address", "ip", "source", "target", "start", "_msr", "config", "config1", "config2")


@dataclass_transform(kw_only_default=True, frozen_default=True)
class Struct:
    """A subclass is a frozen dataclass. A field copies C's of its name, unless it says how."""

    _readers: ClassVar[dict[str, Reader]]

    def __init_subclass__(cls) -> None:
        made: Any = dataclasses.dataclass(frozen=True, kw_only=True, repr=False, eq=False)(cls)
        cls._readers = {
            field.name: field.metadata.get("reader", attrgetter(field.name))
            for field in dataclasses.fields(made)
        }

    @classmethod
    def _of(cls, raw: Any, **given: object) -> Self:
        made = object.__new__(cls)
        values = vars(made)
        for name, reader in cls._readers.items():
            values[name] = given[name] if name in given else reader(raw)
        return made

    # The dataclass's own would be compiled anew for each class, at every start.
    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Struct) or type(other) is not type(self):
            return NotImplemented
        return self._contents() == other._contents()

    def __hash__(self) -> int:
        return hash(self._contents())

    def _contents(self) -> tuple[object, ...]:
        return tuple(getattr(self, name) for name in self._readers)

    def __repr__(self) -> str:
        shown = (show(name, value) for name, value in vars(self).items() if value is not None)
        return f"{type(self).__name__}({', '.join(shown)})"


def show(name: str, value: object) -> str:
    is_address = isinstance(value, int) and name.endswith(ADDRESSES)
    return f"{name}={value:#x}" if is_address else f"{name}={value!r}"


def computed(reader: Reader) -> Any:
    return dataclasses.field(metadata={"reader": reader})


def renamed(name: str) -> Any:
    return computed(attrgetter(name))


def flag(bit: int, word: str = "flags") -> Any:
    return computed(lambda raw: bool(getattr(raw, word) & bit))


def valid_if(name: str, bit: int, word: str = "fields") -> Any:
    return computed(lambda raw: getattr(raw, name) if getattr(raw, word) & bit else None)


def unless(name: str, absent: object) -> Any:
    """None where C has `absent`."""
    get = attrgetter(name)
    return computed(lambda raw: None if (value := get(raw)) == absent else value)


def unless_nan(name: str) -> Any:
    return computed(lambda raw: None if math.isnan(value := getattr(raw, name)) else value)


def names_by_number(choices: str | Mapping[str, int]) -> dict[int, str]:
    found = constants(choices) if isinstance(choices, str) else choices
    return {number: name for name, number in found.items() if name != "unknown"}


def named(name: str, choices: str | Mapping[str, int]) -> Any:
    """The name of a constant, of the given prefix; None for an unknown one."""
    names = names_by_number(choices)
    return computed(lambda raw: names.get(getattr(raw, name)))


def named_bits(name: str, prefix: str) -> Any:
    known = constants(prefix).items()
    return computed(lambda raw: tuple(word for word, bit in known if getattr(raw, name) & bit))


def through(name: str, convert: Callable[[Any], object]) -> Any:
    return computed(lambda raw: convert(getattr(raw, name)))


def pairs(text: str, separator: str | None) -> dict[str, str]:
    """From "a=1,b=2" to a dict."""
    split = (item.partition("=") for item in text.split(separator) if item)
    return {key: value for key, _, value in split}


def indexed(function: Callable[..., Any], *arguments: object) -> Iterator[Any]:
    """What a C function gives for each index, up to its first NULL."""
    for index in count():
        if (item := function(*arguments, index)) is None:
            return
        yield item


def walk(convert: Callable[[Any], T], function: Callable[..., Any], *arguments: object) -> list[T]:
    """Copies of what a C function hands to its callback."""
    found: list[T] = []
    function(*arguments, lambda raw: found.append(convert(raw)))
    return found


def scope_name(scope: int) -> str | None:
    return c.hwpmu_scope_name(scope) if scope else None
