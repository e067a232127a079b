"""Who fills the cache."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from . import _native as c
from ._cqm import CqmUsage
from ._display import Shown
from ._error import bad_input
from ._handle import Calls, Resource
from ._inputs import Numbers, Path, encode, make, number_list
from ._reading import Reading
from ._struct import Struct, computed, indexed, named
from ._table import Rows

__all__ = ["CqmSurvey", "CqmTenant", "cqm_survey"]


class CqmTenant(Struct):
    """A container, cgroup, process or group of a survey, or the machine.

    `existing` is the other program's group that is read for it. One that is not monitored has a
    `problem` and a `remedy`.
    """

    name: str
    kind: str = named("kind", "CQM_KIND")
    cgroup: str | None
    command: str
    existing: str | None
    problem: str | None
    remedy: str | None
    usage: CqmUsage = computed(lambda raw: CqmUsage._of(raw.usage))


class CqmSurvey(Resource, Shown):
    """A group for each of the machine's tenants. Closing it removes those that it made."""

    def read(self) -> Reading:
        """Looks for tenants that came or went, and reads all. Rates are since the last read."""
        with self._handle as survey:
            return Reading(c.hwpmu_cqm_survey_reading(survey))

    def tenants(self) -> Rows[CqmTenant]:
        """Those of the last read, by falling occupancy, and then the machine."""
        with self._handle as survey:
            return Rows(_tenants(survey), CqmTenant)

    def text(self, domain: int | None = None) -> str:
        """The last read as a ranked table: of all cache domains, or of the one with this id."""
        with self._handle as survey:
            chosen = c.HWPMU_CQM_ALL_DOMAINS if domain is None else domain
            return str(c.hwpmu_cqm_survey_text(survey, chosen))

    def _describe(self) -> str:
        count = sum(tenant.kind != "machine" for tenant in self.tenants())
        return f"{count} tenants" if count else "open"


def _tenants(survey: Any) -> Iterator[CqmTenant]:
    for rank, raw in enumerate(indexed(c.hwpmu_cqm_survey_tenant, survey)):
        domains = tuple(map(CqmUsage._of, indexed(c.hwpmu_cqm_survey_domain, survey, rank)))
        yield CqmTenant._of(raw, usage=CqmUsage._of(raw.usage, domains=domains))


class CqmSurveyCalls(Calls):
    def cqm_survey(
        self, *cgroups: Path, pid: Numbers | None = None, max_ids: int | None = None
    ) -> CqmSurvey:
        """Monitors these cgroups and processes, or else every container and cgroup with threads.

        It reads the groups that container runtimes have made, and makes the rest.
        """
        paths = [encode(cgroup) for cgroup in cgroups]
        if not all(path.strip() and b"\n" not in path for path in paths):
            raise bad_input("a cgroup's path is empty, or has several lines")
        opts = make(
            c.hwpmu_cqm_survey_opts,
            cgroups=b"\n".join(paths) or None,
            pids=number_list(pid),
            max_ids=max_ids,
        )
        release = c.hwpmu_cqm_survey_close
        return CqmSurvey(self._open("cache survey", c.hwpmu_cqm_survey_open, opts, release))


cqm_survey = CqmSurveyCalls().cqm_survey
