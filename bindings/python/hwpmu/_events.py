"""What the machine has: its features, PMUs and events."""

from __future__ import annotations

from . import _native as c
from ._handle import Calls
from ._inputs import Names, choose_all, joined, make
from ._inputs import encode as to_bytes
from ._struct import Struct, computed, flag, pairs, renamed, through, unless, walk
from ._table import Rows

__all__ = [
    "Encoding",
    "Event",
    "Finding",
    "Pmu",
    "doctor",
    "encode",
    "events",
    "find_events",
    "pmus",
]


class Finding(Struct):
    """The verdict on one feature. `reason` is None if it is available, else as in `Error`."""

    feature: str = renamed("name")
    available: bool = flag(c.HWPMU_FINDING_AVAILABLE)
    reason: str | None = through("reason", lambda n: c.hwpmu_reason_name(n) if n else None)
    message: str = computed(lambda raw: (raw.error or raw).message)
    remedy: str = computed(lambda raw: (raw.error or raw).remedy)
    simulated: bool = flag(c.HWPMU_FINDING_SIMULATED)
    user_only: bool = flag(c.HWPMU_FINDING_USER_ONLY)


class Pmu(Struct):
    """A performance monitoring unit. One that is `shared` counts for the machine only."""

    name: str
    type: int
    cpus: str | None = unless("cpus", "")
    shared: bool = flag(c.HWPMU_PMU_SHARED)
    simulated: bool = flag(c.HWPMU_PMU_SIMULATED)
    caps: dict[str, str] = through("caps", lambda text: pairs(text, ","))
    fields: dict[str, str] = through("fields", lambda text: pairs(text, None))
    feature: str | None = unless("feature", "")


class Event(Struct):
    """An event that has a name. In `terms`, "?" is a parameter."""

    name: str
    pmu: str
    terms: str
    unit: str
    scale: float
    description: str


class Encoding(Struct):
    """One event on one PMU, as the kernel is asked for it."""

    name: str
    pmu: str
    type: int
    config: int
    config1: int
    config2: int
    config3: int
    cpus: str | None = unless("cpus", "")
    leader: str | None = unless("leader", "")
    unit: str
    scale: float
    shared: bool = flag(c.HWPMU_PMU_SHARED)
    simulated: bool = flag(c.HWPMU_PMU_SIMULATED)
    attribute: str


def feature_names() -> dict[str, int]:
    """The bit of each feature that the library has."""
    known: dict[str, int] = {}
    while name := c.hwpmu_feature_name(1 << len(known)):
        known[name] = 1 << len(known)
    return known


def feature_bits(names: Names) -> int:
    """The mask of these features."""
    return choose_all("feature", names, feature_names())


class EventCalls(Calls):
    def doctor(self, *features: Names) -> Rows[Finding]:
        """Tries each feature, or those that are named: what works here, and why not."""
        opts = make(c.hwpmu_doctor_opts, features=feature_bits(joined(features) or ()))
        return Rows(walk(Finding._of, self._call, c.hwpmu_doctor, opts), Finding)

    def pmus(self) -> Rows[Pmu]:
        """The machine's PMUs."""
        return Rows(walk(Pmu._of, self._call, c.hwpmu_pmu_iter), Pmu)

    def events(self, pmu: str | None = None) -> Rows[Event]:
        """The named events, of all PMUs or of one. Tracepoints are left out."""
        name = None if pmu is None else to_bytes(pmu)
        return Rows(walk(Event._of, self._call, c.hwpmu_event_iter, name), Event)

    def find_events(self, words: str = "") -> Rows[Event]:
        """The events and tracepoints that have all these words in their names or descriptions."""
        return Rows(walk(Event._of, self._call, c.hwpmu_event_search, to_bytes(words)), Event)

    def encode(self, *events: Names) -> Rows[Encoding]:
        """What events in perf's syntax mean to the kernel, on each of their PMUs."""
        text = to_bytes(joined(events) or "")
        return Rows(walk(Encoding._of, self._call, c.hwpmu_event_encode, text), Encoding)


_default = EventCalls()
doctor = _default.doctor
pmus = _default.pmus
events = _default.events
find_events = _default.find_events
encode = _default.encode
