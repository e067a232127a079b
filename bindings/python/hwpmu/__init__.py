"""Performance-monitoring hardware, from inside your own process.

    with hwpmu.counters("task-clock", "page-faults") as c:
        work()
    print(c["page-faults"])

    with hwpmu.profile() as p:
        work()
    print(p.top(10))

`hwpmu.doctor()` tells what this machine offers. Failures raise `hwpmu.Error`.
"""

import _thread
import os as _os

from . import _native

__version__: str = _native.hwpmu_version()

# Each topic is imported at its first use, which keeps `import hwpmu` short.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from . import notebook as notebook
    from ._column import *  # noqa: F403
    from ._context import *  # noqa: F403
    from ._counters import *  # noqa: F403
    from ._cqm import *  # noqa: F403
    from ._cqm_survey import *  # noqa: F403
    from ._diff import *  # noqa: F403
    from ._display import *  # noqa: F403
    from ._error import *  # noqa: F403
    from ._events import *  # noqa: F403
    from ._hv24x7 import *  # noqa: F403
    from ._ibs import *  # noqa: F403
    from ._iommu import *  # noqa: F403
    from ._lbr import *  # noqa: F403
    from ._open import *  # noqa: F403
    from ._profile import *  # noqa: F403
    from ._ranking import *  # noqa: F403
    from ._reading import *  # noqa: F403
    from ._registry import *  # noqa: F403
    from ._sample import *  # noqa: F403
    from ._stream import *  # noqa: F403
    from ._symbols import *  # noqa: F403
    from ._table import *  # noqa: F403
else:
    _TOPICS = {
        "_column": "Column",
        "_context": "Context",
        "_counters": "Counters Metric counters metrics",
        "_cqm": "CqmEntry CqmGroup CqmInfo CqmMonitor CqmUsage cqm_group cqm_monitor",
        "_cqm_survey": "CqmSurvey CqmTenant cqm_survey",
        "_diff": "Change Changes Diff diff",
        "_display": "load_ipython_extension",
        "_error": "Error",
        "_events": "Encoding Event Finding Pmu doctor encode events find_events pmus",
        "_hv24x7": (
            "Catalog CatalogEvent CatalogField CatalogFormula CatalogGroup CatalogHeader "
            "CatalogMatch CatalogSchema catalog_24x7 counters_24x7"
        ),
        "_ibs": "IbsFetch IbsOp IbsRegisters",
        "_iommu": "Iommu counters_iommu find_iommu iommus",
        "_lbr": "Branch LbrLayout lbr_stack",
        "_open": "open_ibs open_lbr open_memory open_sampler replay",
        "_profile": "Profile profile",
        "_ranking": (
            "BranchRow CacheLineRow CodePlace CodeRow DataRow InstructionRow LineOffset "
            "ProfileSummary Ranking"
        ),
        "_reading": "Reading Row Series Value prometheus topdown",
        "_registry": "CodeMatch Jit ObjectMatch Objects jit objects",
        "_sample": "Machine MemoryAccess Origin Record Sample SampleCount",
        "_stream": "Batches Stream StreamInfo StreamPmu StreamStats",
        "_symbols": "Module Stack Symbol Symbols",
        "_table": "Rows Table",
    }
    _HOMES = {name: topic for topic, names in _TOPICS.items() for name in names.split()}
    __all__ = sorted(_HOMES)

    # A child that was forked during another thread's import would wait for that for good.
    _importing = _thread.RLock()
    _os.register_at_fork(
        before=_importing.acquire,
        after_in_parent=_importing.release,
        after_in_child=_importing.release,
    )

    def __getattr__(name: str) -> object:
        if name not in _HOMES and name != "notebook":
            raise AttributeError(f"module 'hwpmu' has no attribute {name!r}")
        with _importing:
            topic = __import__(_HOMES.get(name, name), globals(), level=1)
        found = globals()[name] = getattr(topic, name) if name in _HOMES else topic
        return found

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
