"""Contexts."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from typing import Literal

from . import _native as c
from ._counters import CounterCalls
from ._cqm import CqmCalls
from ._cqm_survey import CqmSurveyCalls
from ._diff import DiffCalls
from ._events import EventCalls
from ._handle import Handle, Resource
from ._hv24x7 import Hv24x7Calls
from ._inputs import Path, choose, constants, make, path_of
from ._iommu import IommuCalls
from ._lbr import LbrCalls
from ._open import StreamCalls
from ._profile import ProfileCalls
from ._struct import names_by_number

__all__ = ["Context"]

LEVELS = names_by_number("LOG")


def forward(log: Callable[[str, str], object], level: int, text: str) -> None:
    log(LEVELS[level], text)


class Context(
    Resource,
    CounterCalls,
    CqmCalls,
    CqmSurveyCalls,
    DiffCalls,
    EventCalls,
    Hv24x7Calls,
    IommuCalls,
    LbrCalls,
    ProfileCalls,
    StreamCalls,
):
    """The module's functions as methods, on the machine whose sys/ and proc/ are under `root`.

    `log(level, text)` receives each fallback, and details at `log_level="debug"`, on whichever
    thread does the work; it must not call hwpmu. What a context opened outlives it.
    """

    def __init__(
        self,
        root: Path | None = None,
        *,
        log: Callable[[str, str], object] | None = None,
        log_level: Literal["warning", "debug"] = "warning",
    ) -> None:
        receive = None if log is None else partial(forward, log)
        opts = make(
            c.hwpmu_context_opts,
            root=path_of(root),
            log=receive,
            log_user=receive,
            log_level=choose("log level", log_level, constants("LOG")),
        )
        pointer = c.hwpmu_context_open(opts)
        super().__init__(Handle("context", pointer, c.hwpmu_context_close, immutable=True))
        self._handle.kept.append(receive)
        self._root = root

    def close(self) -> None:
        """Releases it, and the monitor of its cache groups."""
        if self._monitor:
            self._monitor.close()
        super().close()

    def _describe(self) -> str:
        return f"root {os.fsdecode(self._root or '/')}"
