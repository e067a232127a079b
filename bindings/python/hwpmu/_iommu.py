"""The counters of AMD's and Intel's IOMMUs."""

from __future__ import annotations

from collections.abc import Mapping

from . import _native as c
from ._counters import Counters
from ._handle import Calls
from ._inputs import Names, assignments, encode, joined, make
from ._struct import Struct, computed, through, unless, walk
from ._table import Rows

__all__ = ["Iommu", "counters_iommu", "find_iommu", "iommus"]


class Iommu(Struct):
    """One IOMMU. `find_iommu` also gives the device's address, and the id that it goes by here."""

    name: str
    number: int
    cpu: int
    simulated: bool = through("simulated", bool)
    pci_address: str | None = unless("pci_address", "")
    device_id: int | None = computed(lambda raw: raw.device_id if raw.pci_address else None)


class IommuCalls(Calls):
    def iommus(self) -> Rows[Iommu]:
        """The IOMMUs that have counters. If there is none, `Error` says why."""
        return Rows(walk(Iommu._of, self._call, c.hwpmu_iommu_iter), Iommu)

    def find_iommu(self, device: str) -> Iommu:
        """The IOMMU in front of a PCI address, a network interface or a disk."""
        found = c.hwpmu_iommu()
        self._call(c.hwpmu_iommu_find, encode(device), found)
        return Iommu._of(found)

    def counters_iommu(
        self,
        *events: Names,
        iommu: str | int | None = None,
        device: str | None = None,
        filter: str | Mapping[str, int] | None = None,
        name: str | None = None,
    ) -> Counters:
        """Opens stopped counters of events and metrics, such as "tlb_miss_rate", on the IOMMUs.

        `device` is as for `find_iommu`; `filter` is such as `{"pasid": 5}`.
        """
        opts = make(
            c.hwpmu_iommu_opts,
            events=joined(events),
            iommu=None if iommu is None else str(iommu),
            device=device,
            filter=assignments(filter),
            name=name,
        )
        return Counters(
            self._open("counter group", c.hwpmu_iommu_counters_open, opts, c.hwpmu_counters_close)
        )


_default = IommuCalls()
iommus = _default.iommus
find_iommu = _default.find_iommu
counters_iommu = _default.counters_iommu
