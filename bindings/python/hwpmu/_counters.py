"""Counting events."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from . import _native as c
from ._display import Shown
from ._error import Error
from ._handle import Calls, Handle, Measuring
from ._inputs import Names, Target, bits, joined, make, target_of
from ._reading import Reading, Value
from ._struct import Struct, flag, indexed, through, walk
from ._table import Rows

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["Counters", "Metric", "counters", "metrics"]


class Metric(Struct):
    """A quantity that follows from `events` by `formula`. Counters take its name.

    It is `available` if the kernel shows those events. One that is `shared` is measured for the
    whole machine only. Those that are `topdown` add up to 1.
    """

    name: str
    unit: str
    description: str
    formula: str
    events: tuple[str, ...] = through("events", lambda text: tuple(text.split(", ")))
    available: bool = flag(c.HWPMU_METRIC_AVAILABLE)
    shared: bool = flag(c.HWPMU_METRIC_SHARED)
    topdown: bool = flag(c.HWPMU_METRIC_TOPDOWN)


class Counters(Measuring, Mapping[str, Value], Shown):
    """Events that count together: a mapping from each name to its total since the start.

    A `with` block counts from zero to its end, and leaves the counters open for reading.
    Blocks that nest or overlap count as one.
    """

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __init__(self, handle: Handle, *, waits_for_exec: bool = False) -> None:
        super().__init__(handle)
        self._waits_for_exec = waits_for_exec
        with handle as counters:
            self._names: list[str] = list(indexed(c.hwpmu_counters_name, counters))

    def start(self) -> None:
        """Starts counting from zero."""
        with self._handle as counters:
            c.hwpmu_counters_start(counters)

    def stop(self) -> None:
        """Stops counting. The values stay as they are until the next start."""
        with self._handle as counters:
            c.hwpmu_counters_stop(counters)

    def _start_block(self) -> None:
        if self._waits_for_exec:
            self._waits_for_exec = False
        else:
            self.start()

    def totals(self) -> dict[str, Value]:
        """All the values, from one moment."""
        count = len(self._names)
        array = c.hwpmu_value_array(count)
        found: dict[str, Value] = {}
        with self._handle as counters:
            c.hwpmu_counters_read(counters, array.items, count)
            for index, name in enumerate(self._names):
                found.setdefault(name, Value._of(c.hwpmu_value_at(array.items, index)))
        return found

    def read(self) -> Reading:
        """The totals with their parts (threads, CPUs, units), and rates since the last reading."""
        with self._handle as counters:
            return Reading(c.hwpmu_counters_reading(counters))

    @property
    def refusals(self) -> dict[str, Error]:
        """Why each event that is left out was refused, with a remedy."""
        found: dict[str, Error] = {}
        with self._handle as counters:
            for index, name in enumerate(self._names):
                try:
                    c.hwpmu_counters_check(counters, index)
                except Error as error:
                    found.setdefault(name, error.with_traceback(None))
        return found

    def __getitem__(self, name: str) -> Value:
        if name not in self._names:
            raise KeyError(f"no counter {name!r}; there are: {', '.join(self._names)}")
        return self.totals()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(self._names))

    def __len__(self) -> int:
        return len(set(self._names))

    def _describe(self) -> str:
        return "; ".join(f"{name} {value}" for name, value in self.totals().items())


class CounterCalls(Calls):
    def counters(
        self,
        *events: Names,
        name: str | None = None,
        rdpmc: bool = True,
        skip_refused: bool = False,
        usual_metrics: bool = False,
        **target: Unpack[Target],
    ) -> Counters:
        """Opens stopped counters for events in perf's syntax and metrics; or for the usual events.

        The target is the whole calling process unless `pid`, `tid`, `cgroup`, `cpus` or `scope`
        says otherwise. `name` labels its readings. With `on_exec`, the target's exec starts them.
        With `skip_refused`, as for the usual ones, an event that is refused is not measured.
        `usual_metrics` adds IPC and some miss rates, as far as the machine has them.
        """
        opts = make(
            c.hwpmu_counters_opts,
            events=joined(events),
            name=name,
            flags=bits(
                "COUNTERS",
                no_rdpmc=not rdpmc,
                skip_refused=skip_refused,
                usual_metrics=usual_metrics,
            ),
            target=target_of(target),
        )
        handle = self._open("counter group", c.hwpmu_counters_open, opts, c.hwpmu_counters_close)
        return Counters(handle, waits_for_exec=bool(target.get("on_exec")))

    def metrics(self) -> Rows[Metric]:
        """The metrics that this CPU has the events for, such as "ipc"."""
        return Rows(walk(Metric._of, self._call, c.hwpmu_metric_iter), Metric)


_default = CounterCalls()
counters = _default.counters
metrics = _default.metrics
