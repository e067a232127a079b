"""Counters and streams on the running kernel, with software events."""

import ctypes
import mmap
import os
import select
import sys
import threading
import time

import hwpmu
import pytest
from workloads import fresh_pages, touch

pytestmark = pytest.mark.usefixtures("live")


def addresses_in(pages):
    start = ctypes.addressof(ctypes.c_char.from_buffer(pages))
    return list(range(start, start + len(pages), mmap.PAGESIZE))


def faults(**options):
    return hwpmu.open_sampler("page-faults", period=1, fields="addr", user_only=True, **options)


def test_counters_cover_a_block_and_may_be_entered_again():
    counters = hwpmu.counters("task-clock", "page-faults")
    assert (counters["page-faults"].value, counters["page-faults"].status) == (None, "not_measured")
    for count in (2000, 500):
        with counters:
            touch(fresh_pages(count))
        touch(fresh_pages(300))
        value = counters["page-faults"]
        assert count <= value.value < count + 200
        assert (type(value.value), value.status, value.scope) == (int, "exact", "process")
    assert counters["task-clock"].unit == "ns"
    assert list(counters) == ["task-clock", "page-faults"]
    assert "exact, process" in repr(counters)


def test_blocks_that_nest_count_as_one():
    """A function that measures itself is called by itself."""
    counters = hwpmu.counters("page-faults")
    profile = hwpmu.profile("page-faults", period=1, start=False)
    with profile, counters:
        touch(fresh_pages(1000))
        with profile, counters:
            touch(fresh_pages(100))
        touch(fresh_pages(1000))
    touch(fresh_pages(1000))
    assert 2100 <= counters["page-faults"].value < 3000
    assert 2100 <= profile.samples + profile.lost < 3000


def test_a_block_counts_every_thread_and_tells_them_apart():
    """Someone wraps a block that hands its work to a pool of threads."""
    go, ids = threading.Event(), []

    def work():
        go.wait()
        touch(fresh_pages(1000))

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
        ids.append(str(thread.native_id))
    with hwpmu.counters("page-faults") as whole, hwpmu.counters("page-faults", tid=0) as own:
        go.set()
        for thread in threads:
            thread.join()
    assert 4000 <= whole["page-faults"].value < 4500
    assert own["page-faults"].value < 500
    parts = {row.labels["thread"]: row.value.value for row in whole.read() if row.part}
    assert all(1000 <= parts[tid] < 1200 for tid in ids)


def test_a_scope_of_none_does_not_widen_a_thread():
    with hwpmu.counters("page-faults", tid=0, scope=None) as counters:
        pass
    assert counters["page-faults"].scope == "thread"


def test_readings_become_prometheus_text_and_series():
    with hwpmu.counters("page-faults", name='a"b') as counters:
        series = hwpmu.Series.record(counters, 3, interval=0)
    reading = counters.read()
    counters.close()
    total = reading["page-faults"].value.value
    assert ("page-faults" in reading, "cycles" in reading) == (True, False)
    lines = hwpmu.prometheus(reading).splitlines()
    assert any('group="a\\"b"' in line and line.endswith(f" {total}") for line in lines)
    assert len(set(series.table()["time"])) == 3


@pytest.mark.parametrize("kind", ["counters", "profile", "stream"])
def test_a_waiting_command_is_measured_from_its_exec(kind, script):
    source = """if True:
        import os, sys, hwpmu, workloads
        gate, opener = os.pipe()
        if (pid := os.fork()) == 0:
            os.close(opener)
            os.read(gate, 1)
            workloads.touch(workloads.fresh_pages(20000))
            work = "from workloads import *; touch(fresh_pages(3000))"
            os.execv(sys.executable, [sys.executable, "-S", "-c", work])
        target = {"pid": pid, "on_exec": True, "children": True}
        opened = {
            "counters": lambda: hwpmu.counters("page-faults", **target),
            "profile": lambda: hwpmu.profile("page-faults", period=1, **target),
            "stream": lambda: hwpmu.open_sampler("page-faults", period=1, **target),
        }[sys.argv[1]]()
        with opened as measured:
            os.write(opener, b"x")
            if sys.argv[1] == "stream":
                print(sum(1 for _ in measured) + measured.stats().lost)
            assert os.waitpid(pid, 0)[1] == 0
        if sys.argv[1] == "counters":
            print(measured["page-faults"].value)
        if sys.argv[1] == "profile":
            print(measured.samples + measured.lost)
    """
    assert 3000 < int(script(source, kind)) < 15000


def test_poll_gives_each_fault():
    pages, seen = fresh_pages(500), []
    with faults() as stream:
        touch(pages)
        assert stream.poll(seen.append) == len(seen)
        assert (stream.info.scope, stream.stats().lost) == ("process", 0)
    assert set(addresses_in(pages)) <= {s.addr for s in seen}
    assert {s.pid for s in seen} == {os.getpid()}


def test_a_table_takes_what_is_there_and_a_stopped_stream_ends():
    first, second = fresh_pages(100), fresh_pages(100)
    with faults(start=False) as stream:
        assert stream.poll(print) == 0
        stream.start()
        touch(first)
        assert set(addresses_in(first)) <= set(stream.table()["addr"])
        touch(second)
        stream.stop()
        assert select.select([stream], [], [], 60)[0]
        assert set(addresses_in(second)) <= {s.addr for s in stream}


@pytest.mark.full
def test_the_background_thread_takes_more_than_a_ring_holds():
    pages = fresh_pages(20_000)
    with faults(tid=0) as stream:
        with stream.background():
            touch(pages)
            with pytest.raises(hwpmu.Error, match="background"):
                stream.poll(print)
        stream.stop()
        addresses, stats = set(stream.table("addr")["addr"]), stream.stats()
    assert len(addresses & set(addresses_in(pages))) + stats.lost >= 20_000
    assert stats.samples + stats.lost == stats.events


def test_a_saved_stream_replays_the_same(tmp_path):
    with faults() as stream, stream.saving(tmp_path / "saved.data"):
        touch(fresh_pages(100))
        stream.stop()
        taken = sorted((s.time, s.addr) for s in stream)
    assert len(taken) >= 100
    assert sorted((s.time, s.addr) for s in hwpmu.replay(tmp_path / "saved.data")) == taken


@pytest.mark.parametrize("action", ["wake", "stop", "close"])
def test_another_thread_ends_a_wait(action):
    stream = hwpmu.open_sampler("emulation-faults", period=1)
    outcome = []
    waiter = threading.Thread(target=lambda: outcome.append(stream.run(print)), daemon=True)
    waiter.start()
    while sys._current_frames()[waiter.ident].f_code.co_name != "_wait":
        waiter.join(0.01)
    getattr(stream, action)()
    waiter.join(60)
    assert outcome == [0]


def test_a_context_logs_and_what_it_opened_outlives_it():
    lines = []
    with hwpmu.Context(log=lambda *line: lines.append(line), log_level="debug") as context:
        counters = context.counters("page-faults")
    with counters:
        touch(fresh_pages(10))
    assert counters["page-faults"].value >= 10
    assert "debug" in {level for level, _ in lines}
    with pytest.raises(hwpmu.Error, match="the context is closed"):
        context.doctor()


def test_addresses_get_names_after_their_stream_is_closed():
    function = ctypes.cast(ctypes.pythonapi.PyList_Append, ctypes.c_void_p).value
    with hwpmu.jit() as jit, faults(tid=0) as stream:
        jit.add("generated", 0x1000, 16, time=1)
        symbols = stream.symbols(jit=jit)
        touch(fresh_pages(10))
        stream.stop()
        last = list(stream)[-1]
    assert symbols.resolve(function + 1, os.getpid()).name == "PyList_Append"
    assert symbols.resolve(0x1008, os.getpid()).name == "generated"
    assert symbols.resolve(8, os.getpid()).name is None
    assert symbols.stack(last).frames == (symbols.resolve(last.ip, last.pid, last.time),)


def test_a_resolver_names_later_samples_after_it_forgets():
    with hwpmu.jit() as jit, hwpmu.open_sampler() as stream, stream.symbols(jit=jit) as symbols:
        jit.add("short-lived", 0x1000, 64)
        sampled = time.monotonic_ns()
        jit.retire(0x1000)
        symbols.forget(sampled)
        assert symbols.resolve(0x1000, os.getpid(), sampled).name == "short-lived"
