"""Regions, which follow their thread, or inside asyncio their task."""

from __future__ import annotations

import functools
import inspect
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import Context, ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from . import _native as c
from ._error import Error
from ._handle import Handle

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(eq=False)
class Region:
    handle: Handle
    name: bytes
    is_open: bool = True

    def begin(self) -> None:
        with self.handle as profile:
            c.hwpmu_profile_region_begin(profile, self.name)

    def end(self) -> None:
        if self.handle.is_usable():
            with self.handle as profile:
                c.hwpmu_profile_region_end(profile)


class Begun(threading.local):
    """The regions of tasks that the library has this thread in."""

    def __init__(self) -> None:
        self.regions: list[Region] = []

    def move_to(self, regions: tuple[Region, ...]) -> None:
        wanted = [region for region in regions if region.is_open]
        while self.regions != wanted[: len(self.regions)]:
            self.regions.pop().end()
        for region in wanted[len(self.regions) :]:
            region.begin()
            self.regions.append(region)


of_task: ContextVar[tuple[Region, ...]] = ContextVar("hwpmu regions", default=())
begun = Begun()


class StepHook:
    """asyncio has no hook for a task's steps, so its handles are wrapped while a region is open."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._users = 0
        self._wrapper: Any = None

    def hold(self, handle_type: Any) -> None:
        with self._lock:
            self._users += 1
            if self._wrapper is None:
                self._wrapper = handle_type._run = self._wrap(handle_type._run)

    def release(self, handle_type: Any) -> None:
        with self._lock:
            self._users -= 1
            # Whoever has wrapped ours in turn must keep working.
            if not self._users and handle_type._run is self._wrapper:
                handle_type._run, self._wrapper = self._wrapper.__wrapped__, None

    @staticmethod
    def _wrap(run: Any) -> Any:
        def run_in_regions(handle: Any) -> None:
            # A profile that is closed or full must not stop the program's loop.
            with suppress(Error):
                begun.move_to(handle._context.get(of_task, ()))
            try:
                run(handle)
            finally:
                begun.move_to(())

        run_in_regions.__wrapped__ = run  # type: ignore[attr-defined]
        return run_in_regions


step_hook = StepHook()


@contextmanager
def following_task(region: Region, asyncio: Any, loop: Any) -> Iterator[None]:
    begun.move_to((*of_task.get(), region))
    of_task.set((*of_task.get(), region))
    step_hook.hold(asyncio.Handle)
    # This step began unwrapped. One more keeps the loop's own wait out of the region.
    loop.call_soon(int, context=Context())
    try:
        yield
    finally:
        region.is_open = False
        step_hook.release(asyncio.Handle)
        of_task.set(tuple(each for each in of_task.get() if each.is_open))
        with suppress(Error):
            begun.move_to(of_task.get())


@contextmanager
def labelled(handle: Handle, name: bytes) -> Iterator[None]:
    region = Region(handle, name)
    asyncio = sys.modules.get("asyncio")
    loop = asyncio and asyncio._get_running_loop()
    if asyncio and isinstance(loop, asyncio.BaseEventLoop):
        with following_task(region, asyncio, loop):
            yield
        return
    region.begin()
    try:
        yield
    finally:
        region.end()


class Label:
    """A region for one `with` block, or for each call of a function that it decorates."""

    def __init__(self, handle: Handle, name: bytes) -> None:
        self._make = functools.partial(labelled, handle, name)
        self._block = self._make()

    def __enter__(self) -> None:
        self._block.__enter__()

    def __exit__(self, *exception: Any) -> None:
        self._block.__exit__(*exception)

    def __call__(self, function: Function) -> Function:
        if not inspect.iscoroutinefunction(function):
            return self._make()(function)

        @functools.wraps(function)
        async def in_region(*arguments: object, **keywords: object) -> object:
            with self._make():
                return await function(*arguments, **keywords)

        return cast(Function, in_region)
