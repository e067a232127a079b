"""Profiles, data objects and generated code."""

import array
import gzip
import mmap
import multiprocessing
import os
import threading
import xml.etree.ElementTree as ElementTree
import zlib
from pathlib import Path

import hwpmu
import pytest
from workloads import fault_pages, fresh_pages, spin, touch

LBR = "recordings/lbr-any-skylakex-4.13-with-elf.data"


def test_a_block_is_profiled_and_saved(live, tmp_path):
    with hwpmu.profile() as p:
        spin(0.2)
    samples = p.samples
    spin(0.02)
    assert p.samples == samples > 20
    assert (p.lost, p.source in repr(p), len(p.top(1))) == (0, True, 1)
    assert sum(row.samples for row in p.top()) == samples
    assert sum(row.share for row in p.top()) == pytest.approx(1)
    assert p.top()[0].symbol in repr(p.top(1))
    for name in ("a.pb.gz", "a.folded", "a.svg"):
        p.save(tmp_path / name)
    assert p.top()[0].module.encode() in gzip.decompress((tmp_path / "a.pb.gz").read_bytes())
    assert ElementTree.parse(tmp_path / "a.svg").getroot().tag.endswith("svg")
    stacks = p.export("folded", weight="samples").splitlines()
    sampled = [line for line in stacks if not line.startswith(b"[not sampled]")]
    assert sum(int(line.split()[-1]) for line in sampled) == samples
    with p:
        spin(0.05)
    assert p.samples > samples


def test_regions_and_snapshots(live):
    with hwpmu.profile("page-faults", period=1) as p:
        with p.region("outer"):
            touch(fresh_pages(300))
            p.region("in ner")(touch)(fresh_pages(900))
        snapshot = p.snapshot(reset=True)
    assert not any(row.samples for row in p.regions() if row.symbol.startswith("outer"))
    p.close()
    counts = {row.symbol: row.samples for row in snapshot.regions()}
    assert 300 <= counts["outer"] < 400
    assert 900 <= counts["outer/in ner"] < 1000
    assert sum(row.samples for row in snapshot.lines(region="in ner")) == counts["outer/in ner"]
    with pytest.raises(hwpmu.Error, match="elsewhere"):
        snapshot.top(region="elsewhere")


def test_many_native_workers_are_all_sampled(live):
    """128 threads work in native code, which faults in their pages; none is paused or missed."""
    ready = threading.Barrier(129)

    def work(pages):
        ready.wait()
        zlib.crc32(pages)

    workers = [threading.Thread(target=work, args=[fresh_pages(20)]) for _ in range(128)]
    for worker in workers:
        worker.start()
    with hwpmu.profile("page-faults", period=1) as p:
        ready.wait()
        for worker in workers:
            worker.join()
    assert p.samples + p.lost >= 128 * 20


@pytest.mark.parametrize("method", ["fork", "spawn"])
@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_the_workers_of_an_earlier_pool_are_seen_unless_left_out(live, method):
    faults = {"event": "page-faults", "period": 1, "flat": True}
    with multiprocessing.get_context(method).Pool(1) as pool:
        worker = pool.apply(fault_pages, [1])
        name = Path(f"/proc/{worker}/comm").read_text().strip()
        with hwpmu.profile(**faults) as family, hwpmu.profile(**faults, children=False) as alone:
            pool.apply(fault_pages, [700])
    (row,) = (row for row in family.processes() if row.pid == worker)
    assert 700 <= row.samples < 900
    assert row.symbol == name
    assert worker not in {row.pid for row in alone.processes()}


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_forked_worker_gets_neither_our_regions_nor_our_objects(live):
    pages = fresh_pages(300)
    worker = multiprocessing.get_context("fork").Process(target=touch, args=[pages])
    p = hwpmu.profile("page-faults", period=1, flat=True, objects={"pages": pages})
    with p, p.region("ours"):
        worker.start()
        worker.join()
    assert worker.exitcode == 0
    assert sum(row.samples for row in p.processes() if row.pid == worker.pid) >= 300
    assert {row.pid for row in p.processes(region="ours")} == {os.getpid()}
    assert "pages" not in {row.object for row in p.objects()}


@pytest.mark.parametrize("target", [{"tid": 0}, {"scope": "Thread"}, {"pid": 0, "children": None}])
def test_the_default_of_children_suits_the_target(live, target):
    with hwpmu.profile("page-faults", period=1, flat=True, **target) as p:
        fault_pages(100)
    assert p.threads()[0].tid == threading.get_native_id()


def test_a_thread_has_a_row_under_each_of_its_names(live):
    def work():
        for name, count in ("first <b>", 200), ("second", 400):
            Path("/proc/thread-self/comm").write_text(name)
            fault_pages(count)

    thread = threading.Thread(target=work)
    with hwpmu.profile("page-faults", period=1, flat=True) as p:
        thread.start()
        thread.join()
    rows = {row.symbol: row for row in p.threads() if row.tid == thread.native_id}
    assert 200 <= rows["first <b>"].samples < 300 < 400 <= rows["second"].samples < 500
    assert rows["second"].pid == os.getpid()
    assert rows["second"].process == Path("/proc/self/comm").read_text().strip()


def test_a_stream_with_stacks_gives_a_profile_whole_ones(live):
    with hwpmu.open_sampler("page-faults", period=1, user_only=True, stacks=True) as stream:
        with hwpmu.profile(stream=stream, python=False) as p:
            p.summary()  # This empties the ring of copies.
            fault_pages(50)
        totals = {row.symbol: row.total_samples for row in p.top()}
    assert totals["_PyEval_EvalFrameDefault"] >= 50


@pytest.mark.full
def test_pprof_weighs_what_was_not_sampled(live, tool, run, tmp_path):
    """Each thread ends before its thousandth fault, and so without a sample."""
    with hwpmu.profile("page-faults", period=1000, flat=True) as p:
        for _ in range(20):
            thread = threading.Thread(target=fault_pages, args=[400])
            thread.start()
            thread.join()
    p.save(tmp_path / "a.pb.gz")
    top = run(tool("go"), "tool", "pprof", "-top", tmp_path / "a.pb.gz").stdout
    (weight,) = (line.split()[0] for line in top.splitlines() if line.endswith("[not sampled]"))
    assert int(weight) == p.summary().unsampled_events >= 2000


def test_a_recording_is_profiled(data):
    with hwpmu.profile(stream=hwpmu.replay(data / LBR)) as p:
        assert (p.source, p.samples, p.lost) == ("cycles:u", 3740, 0)
    summary = p.summary()
    left_out = summary.empty_branches + summary.unmapped_branches
    assert summary.repeated_branches == 966
    assert sum(row.count for row in p.branches()) + left_out == 119424 - 966
    assert p.ranges(1)[0].mean_cycles > 0
    with pytest.raises(hwpmu.Error, match="address"):
        p.objects()


def test_any_buffer_becomes_a_data_object(live):
    large, small = fresh_pages(600), fresh_pages(200)
    with hwpmu.profile("page-faults", period=1, objects={"large": large, "small": small}) as p:
        touch(large)
        touch(small)
    rows = {row.object: row for row in p.objects()}
    assert (rows["large"].samples, rows["small"].samples) == (600, 200)
    assert (rows["large"].l1, rows["large"].latency_p50, rows["large"].tlb_misses) == (None,) * 3


def test_a_registered_buffer_stays_in_place_until_it_is_retired():
    numbers = array.array("d", range(10))
    address = numbers.buffer_info()[0]
    with hwpmu.objects() as objects:
        objects.add("numbers", numbers, fields={"low": (0, 4), "high": (4, 4)})
        match = objects.find(address + 29)
        assert (match.name, match.element, match.field, match.length) == ("numbers", 3, "high", 80)
        with pytest.raises(BufferError):
            numbers.append(1)
        objects.retire(numbers)
        numbers.append(1)
        assert objects.find(address) is None
        with pytest.raises(hwpmu.Error, match="gaps"):
            objects.add("every other", memoryview(numbers)[::2])


@pytest.mark.full
def test_a_structured_numpy_array_brings_its_fields(live):
    numpy = pytest.importorskip("numpy")
    page = mmap.PAGESIZE
    table = numpy.frombuffer(fresh_pages(400), [("key", f"V{page}"), ("value", f"{page}u1")])
    dates = numpy.zeros(4, "datetime64[s]")
    with hwpmu.profile("page-faults", period=1, objects={"table": table, "dates": dates}) as p:
        table["value"][:, 0] = 1
    top = p.fields()[0]
    assert (top.object, top.field, top.samples) == ("table", "value", 200)


def test_generated_code_is_found_by_address_and_time(tmp_path):
    with hwpmu.jit(perf_map=True, folder=tmp_path) as jit:
        jit.add("λ", 0x1000, 64, file="a.lisp", lines=[(0, 3), (32, 9, "b.lisp")], time=10)
        jit.move(0x1000, 2**63, time=20)
        jit.retire(2**63, time=30)
        assert (jit.find(0x1000, 15).name, jit.find(0x1000, 15).line) == ("λ", 3)
        assert jit.find(2**63 + 40, 25).file == "b.lisp"
        assert jit.find(0x1000, 25) is jit.find(2**63, 35) is None
    (written,) = tmp_path.iterdir()
    assert hwpmu.jit().load(written) == 2
