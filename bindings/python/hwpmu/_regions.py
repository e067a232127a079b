"""Regions, which follow their thread, or inside asyncio their task."""

from __future__ import annotations

import functools
import inspect
import sys
import threading
import time
from collections.abc import AsyncGenerator, Callable, Generator, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import Context, ContextVar, copy_context
from dataclasses import dataclass
from types import FrameType
from typing import Any, TypeVar, cast

from . import _native as c
from ._error import Error
from ._handle import Handle

Function = TypeVar("Function", bound=Callable[..., Any])
Block = Callable[[], AbstractContextManager[None]]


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
    """Regions that the library has this thread in. They may end in any order."""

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
outside_tasks = Begun()


def run_step(regions: tuple[Region, ...], step: Callable[..., Any], *arguments: object) -> None:
    # A profile that is closed or full must not stop the program's loop.
    with suppress(Error):
        begun.move_to(regions)
    try:
        step(*arguments)
    finally:
        begun.move_to(())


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
            run_step(handle._context.get(of_task, ()), run, handle)

        run_in_regions.__wrapped__ = run  # type: ignore[attr-defined]
        return run_in_regions


step_hook = StepHook()


class SoonHook:
    """For other loops, such as uvloop's. Each step of a task goes through `call_soon`."""

    LINGERS_FOR = 1.0  # seconds, so that a server's next request finds it in place

    def __init__(self, loop: Any) -> None:
        self.users = 0
        self.unused_since = 0.0
        self._loop = loop
        self._call_soon = loop.call_soon
        loop.call_soon = self

    def __call__(self, callback: Any, *arguments: object, context: Context | None = None) -> Any:
        is_idle = not self.users and time.monotonic() > self.unused_since + self.LINGERS_FOR
        if is_idle and self._loop.call_soon is self:
            self._loop.call_soon = self._call_soon
        context = copy_context() if context is None else context
        regions = context.get(of_task, ())
        return self._call_soon(run_step, regions, callback, *arguments, context=context)


def leave_regions_at_next_await(asyncio: Any, loop: Any) -> Callable[..., None] | None:
    """Steps that were queued before the hook would else run inside this task's regions."""
    task = asyncio.current_task(loop)
    outermost = getattr(task and task.get_coro(), "cr_frame", None)
    waiters = (getattr(each, "_fut_waiter", None) for each in asyncio.all_tasks(loop) - {task})
    if not outermost or sys.getprofile() or all(each and not each.done() for each in waiters):
        return None

    def watch(frame: FrameType, event: str, _: object) -> None:
        if frame is outermost and event == "return":
            sys.setprofile(None)
            begun.move_to(())

    sys.setprofile(watch)
    return watch


@contextmanager
def hooked(asyncio: Any, loop: Any) -> Iterator[None]:
    if isinstance(loop, asyncio.BaseEventLoop):
        step_hook.hold(asyncio.Handle)
        try:
            yield
        finally:
            step_hook.release(asyncio.Handle)
        return
    hook, watch = loop.call_soon, None
    if not isinstance(hook, SoonHook):
        hook, watch = SoonHook(loop), leave_regions_at_next_await(asyncio, loop)
    hook.users += 1
    try:
        yield
    finally:
        hook.users -= 1
        hook.unused_since = time.monotonic()
        if watch and sys.getprofile() is watch:
            sys.setprofile(None)


@contextmanager
def following_task(region: Region, asyncio: Any, loop: Any) -> Iterator[None]:
    begun.move_to((*of_task.get(), region))
    of_task.set((*of_task.get(), region))
    try:
        with hooked(asyncio, loop):
            # This step began unwrapped. One more keeps the loop's own wait out of the region.
            loop.call_soon(int, context=Context())
            yield
    finally:
        region.is_open = False
        of_task.set(tuple(each for each in of_task.get() if each.is_open))
        with suppress(Error):
            begun.move_to(of_task.get())


@contextmanager
def labelled(handle: Handle, name: bytes) -> Iterator[None]:
    region = Region(handle, name)
    asyncio = sys.modules.get("asyncio")
    loop = asyncio and asyncio._get_running_loop()
    if hasattr(loop, "__dict__"):
        with following_task(region, asyncio, loop):
            yield
        return
    outside_tasks.move_to((*outside_tasks.regions, region))
    try:
        yield
    finally:
        region.is_open = False
        with suppress(Error):
            outside_tasks.move_to(tuple(outside_tasks.regions))


def each_step_in(block: Block, function: Callable[..., Any]) -> Callable[..., Any]:
    def steps(*arguments: object, **keywords: object) -> Generator[object, object, object]:
        generator = function(*arguments, **keywords)
        step, given = generator.send, None
        while True:
            try:
                with block():
                    item = step(given)
            except StopIteration as end:
                return end.value
            try:
                step, given = generator.send, (yield item)
            except BaseException as thrown:
                step, given = generator.throw, thrown

    return steps


def each_async_step_in(block: Block, function: Callable[..., Any]) -> Callable[..., Any]:
    async def steps(*arguments: object, **keywords: object) -> AsyncGenerator[object, object]:
        generator = function(*arguments, **keywords)
        # Hidden from the loop, which would else close it while this one does.
        hooks = sys.get_asyncgen_hooks()
        sys.set_asyncgen_hooks(None, None)
        step = generator.asend(None)
        sys.set_asyncgen_hooks(*hooks)
        while True:
            try:
                with block():
                    item = await step
            except StopAsyncIteration:
                return
            try:
                step = generator.asend((yield item))
            except BaseException as thrown:
                step = generator.athrow(thrown)

    return steps


def each_await_in(block: Block, function: Callable[..., Any]) -> Callable[..., Any]:
    async def call(*arguments: object, **keywords: object) -> object:
        with block():
            return await function(*arguments, **keywords)

    return call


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
        for is_kind, wrap in (
            (inspect.iscoroutinefunction, each_await_in),
            (inspect.isgeneratorfunction, each_step_in),
            (inspect.isasyncgenfunction, each_async_step_in),
        ):
            if is_kind(function):
                return cast(Function, functools.wraps(function)(wrap(self._make, function)))
        return self._make()(function)
