"""A service that registers and looks up names that never repeat does not grow."""

import weakref

import hwpmu
import pytest

SERVICE = """if True:
    import ctypes, sys, hwpmu
    mallinfo = ctypes.CDLL(None).mallinfo
    mallinfo.restype = type("", (ctypes.Structure,), {"_fields_": [("at", ctypes.c_int * 10)]})
    jit, objects = hwpmu.jit(), hwpmu.objects()
    profile = hwpmu.profile(jit=jit, objects=objects)
    profile.stop()
    profile.top()  # It has now had all the samples from the times below.

    def serve(first, count):
        for time in range(first, first + count):
            name, address = f"{time:>1000}", time * 64
            jit.add(name, address, 64, file=name + ".js", time=time)
            objects.add_range(name, address, 64, fields={name: (0, 8)}, time=time)
            assert jit.find(address, time).file == name + ".js"
            assert objects.find(address, time).field == name
            jit.retire(address, time + 1)
            objects.retire(address, time + 1)
        return mallinfo().at[7]

    before = serve(1, 1024)
    print(serve(1025, 10240) - before)
"""


@pytest.mark.usefixtures("live")
def test_names_that_were_looked_up_are_freed(script):
    """The texts come to 40 MB, of which one sweep's worth may be waiting."""
    assert int(script(SERVICE)) < 6_000_000


class Buffer(bytearray):
    """One that a weak reference can watch."""


def test_retired_buffers_leave_nothing_behind():
    buffers = [Buffer(64) for _ in range(100)]
    watched = [weakref.ref(buffer) for buffer in buffers]
    with hwpmu.objects() as objects:
        while buffers:
            objects.add("first name", buffers[-1])
            objects.add("second name", buffers[-1])
            objects.retire(buffers.pop())
        assert [reference() for reference in watched] == [None] * 100
        assert not objects._pinned


def test_an_arena_stays_in_place_after_its_first_part_is_retired():
    arena = bytearray(64)
    with hwpmu.objects({"arena": arena}) as objects:
        objects.add("head", memoryview(arena)[:8])
        objects.retire(arena)
        with pytest.raises(BufferError):
            arena.clear()
        objects.retire(arena)
        arena.clear()
