"""POWER's 24x7 counters and their catalog."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, Literal, TypeVar

from . import _native as c
from ._counters import Counters
from ._display import Shown
from ._error import Error
from ._handle import Calls, Handle, Resource
from ._inputs import (
    Names,
    Numbers,
    Path,
    assignments,
    bits,
    choose,
    encode,
    joined,
    make,
    number_list,
    path_of,
    plain_array,
)
from ._struct import Struct, computed, indexed, through, unless, walk
from ._table import Rows

__all__ = [
    "Catalog",
    "CatalogEvent",
    "CatalogField",
    "CatalogFormula",
    "CatalogGroup",
    "CatalogHeader",
    "CatalogMatch",
    "CatalogSchema",
    "catalog_24x7",
    "counters_24x7",
]

T = TypeVar("T", bound=Struct)

DOMAINS = {
    c.hwpmu_24x7_domain_name(number): number
    for number in range(c.HWPMU_24X7_CHIP, c.HWPMU_24X7_VCPU_REMOTE_NODE + 1)
}


class CatalogHeader(Struct):
    """A catalog's first page. The counts are of the records that could be read."""

    version: int
    timestamp: str
    pages: int
    event_count: int
    usable_count: int
    group_count: int
    schema_count: int
    formula_count: int
    simulated: bool = through("simulated", bool)


class CatalogEvent(Struct):
    """An event. `domain` and `offset` are perf's terms; `skipped` says why it can't be counted."""

    name: str
    domain: int
    domain_name: str = through("domain", c.hwpmu_24x7_domain_name)
    offset: int
    description: str
    long_description: str
    index: int
    group: int | None = unless("group", c.HWPMU_24X7_NONE)
    duplicate: int
    flags: int
    skipped: str | None = through("skipped", lambda n: c.hwpmu_24x7_skip_name(n) if n else None)


def listed_events(raw: Any) -> tuple[int, ...]:
    return tuple(c.hwpmu_u32_at(raw.events, index) for index in range(raw.event_count))


class CatalogGroup(Struct):
    """The counters that the hypervisor keeps in one record. `events` has their indexes."""

    name: str
    domain: int
    description: str
    record_offset: int
    record_length: int
    schema: int | None = unless("schema", c.HWPMU_24X7_NONE)
    flags: int
    events: tuple[int, ...] = computed(listed_events)


class CatalogField(Struct):
    """One field of a schema."""

    kind: int
    offset: int
    length: int
    flags: int


class CatalogSchema(Struct):
    """The layout of a group's record."""

    descriptor: int
    version: int
    fields: tuple[CatalogField, ...]


class CatalogFormula(Struct):
    """A formula over events."""

    name: str
    expression: str
    unit: str
    description: str
    flags: int


class CatalogMatch(Struct):
    """What a search found: an event, which has a `domain`, or a formula."""

    name: str
    domain: str | None = through("domain", lambda n: c.hwpmu_24x7_domain_name(n) if n else None)
    unit: str
    description: str
    expression: str | None


class Catalog(Resource, Shown):
    """A 24x7 catalog. Iterating gives its usable events, and `catalog[name]` one, in any case."""

    def __iter__(self) -> Iterator[CatalogEvent]:
        found: list[CatalogEvent] = []
        try:
            with self._handle as catalog:
                c.hwpmu_24x7_catalog_iter(
                    catalog, 0, lambda raw: found.append(CatalogEvent._of(raw))
                )
        except Error:
            yield from found  # Those before the damage hold.
            raise
        yield from found

    def __len__(self) -> int:
        return self.header.usable_count

    def __getitem__(self, name: str) -> CatalogEvent:
        with self._handle as catalog:
            return CatalogEvent._of(c.hwpmu_24x7_catalog_find(catalog, encode(name)))

    def __contains__(self, name: str) -> bool:
        try:
            self[name]
        except Error as error:
            if error.reason != "not_found":
                raise
            return False
        return True

    def _walk(self, function: Any, argument: object) -> Rows[CatalogEvent]:
        with self._handle as catalog:
            return Rows(walk(CatalogEvent._of, function, catalog, argument), CatalogEvent)

    def _all(self, kind: type[T], function: Any) -> Rows[T]:
        with self._handle as catalog:
            return Rows(map(kind._of, indexed(function, catalog)), kind)

    def events(self, *, skipped: bool = False, expand: bool = False) -> Rows[CatalogEvent]:
        """The usable events, or the `skipped` ones too; `expand` is as the method of that name."""
        flags = bits("24X7_ITER", skipped=skipped, expand=expand)
        return self._walk(c.hwpmu_24x7_catalog_iter, flags)

    def expand(self, name: str) -> Rows[CatalogEvent]:
        """A core event in each of its five domains; any other event as it is."""
        return self._walk(c.hwpmu_24x7_catalog_expand, encode(name))

    def search(self, words: str = "") -> Rows[CatalogMatch]:
        """The formulas and events whose names and descriptions have all these words."""
        with self._handle as catalog:
            found = walk(CatalogMatch._of, c.hwpmu_24x7_catalog_search, catalog, encode(words))
        return Rows(found, CatalogMatch)

    def event_at(self, index: int) -> CatalogEvent:
        """The event at an index, such as one that a group lists."""
        with self._handle as catalog:
            if (raw := c.hwpmu_24x7_catalog_event(catalog, index)) is None:
                raise IndexError(f"the catalog has no event {index}")
            return CatalogEvent._of(raw)

    @property
    def header(self) -> CatalogHeader:
        """Its version and counts."""
        with self._handle as catalog:
            return CatalogHeader._of(c.hwpmu_24x7_catalog_header(catalog))

    def groups(self) -> Rows[CatalogGroup]:
        """Its groups."""
        return self._all(CatalogGroup, c.hwpmu_24x7_catalog_group)

    def formulas(self) -> Rows[CatalogFormula]:
        """Its formulas."""
        return self._all(CatalogFormula, c.hwpmu_24x7_catalog_formula)

    def schemas(self) -> Rows[CatalogSchema]:
        """Its schemas."""
        schemas = Rows([], CatalogSchema)
        with self._handle as catalog:
            for index, raw in enumerate(indexed(c.hwpmu_24x7_catalog_schema, catalog)):
                fields = indexed(c.hwpmu_24x7_catalog_field, catalog, index)
                schemas.append(CatalogSchema._of(raw, fields=tuple(map(CatalogField._of, fields))))
        return schemas

    def evaluate(self, formula: str, inputs: Mapping[str, float]) -> float:
        """A formula, by name or as an expression, from event counts and constants."""
        names = plain_array("text", map(encode, inputs))
        values = plain_array("double", map(float, inputs.values()))
        with self._handle as catalog:
            arguments = encode(formula), names.items, values.items, len(names.kept)
            return float(c.hwpmu_24x7_catalog_evaluate(catalog, *arguments))

    def check(self) -> None:
        """Raises `Error` if it is damaged, or if it is the machine's and no longer current."""
        with self._handle as catalog:
            c.hwpmu_24x7_catalog_check(catalog)

    def _describe(self) -> str:
        header = self.header
        kind = "simulated " if header.simulated else ""
        return f"{header.usable_count:,} {kind}events, version {header.version:#x}"


class Hv24x7Calls(Calls):
    def catalog_24x7(self, path: Path | None = None, *, data: bytes | None = None) -> Catalog:
        """Reads a 24x7 catalog: a file, its bytes, or else this machine's."""
        content = {} if data is None else {"data": bytes(data), "data_size": len(bytes(data))}
        opts = make(c.hwpmu_24x7_catalog_opts, path=path_of(path), **content)
        pointer = self._call(c.hwpmu_24x7_catalog_open, opts)
        release = c.hwpmu_24x7_catalog_close
        return Catalog(Handle("catalog", pointer, release, self._handle, immutable=True))

    def counters_24x7(
        self,
        *events: Names,
        domain: str | int | None = None,
        indexes: Numbers | None = None,
        partition: int | Literal["this"] | None = None,
        constants: str | Mapping[str, float] | None = None,
        name: str | None = None,
    ) -> Counters:
        """Opens stopped counters of the catalog's events and formulas, or of memory traffic.

        `indexes` picks chips, cores or virtual CPUs, and `constants` has what formulas lack.
        """
        opts = make(
            c.hwpmu_24x7_opts,
            events=joined(events),
            domain=domain if isinstance(domain, int) else choose("domain", domain, DOMAINS),
            indexes=number_list(indexes),
            partition=c.HWPMU_24X7_THIS_PARTITION if partition == "this" else partition,
            constants=assignments(constants),
            name=name,
        )
        return Counters(
            self._open("counter group", c.hwpmu_24x7_counters_open, opts, c.hwpmu_counters_close)
        )


_default = Hv24x7Calls()
catalog_24x7 = _default.catalog_24x7
counters_24x7 = _default.counters_24x7
