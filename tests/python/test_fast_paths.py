"""The short cuts of replays and profiles give what the long way would."""

import random
import sys

import hwpmu
import pytest
from workloads import CALLCHAIN, pack, record, sample, write_recording

USER = 2**64 - 512


def chained(ip, time, callers, tid=7, claimed=None):
    chain = [USER, ip, *callers]
    return sample(ip, time, tid, pack(f"{len(chain) + 1}Q", claimed or len(chain), *chain))


def rings(chance, count, each):
    """Threads that run at once: a ring after the other, with chains of changing length."""
    for tid in range(count):
        time = 0
        for n in range(each):
            time += chance.randint(0, 9)
            yield time + 1, tid, n, [tid + 1] * (n // 50 % 3)


@pytest.mark.parametrize("count", [2, 5])
def test_samples_that_take_short_turns_come_in_order(tmp_path, count):
    made = list(rings(random.Random(count), count, 9000))
    records = [chained(n, time, callers, tid) for time, tid, n, callers in made]
    path = write_recording(tmp_path / "perf.data", records, CALLCHAIN)
    batches = hwpmu.replay(path).batches("time", "tid", "ip", "callchain", rows=777)
    rows = [row for table in batches for row in zip(*(table[name] for name in table), strict=True)]
    assert rows == [(time, tid, n, [n, *callers]) for time, tid, n, callers in sorted(made)]


def test_damage_among_such_samples_is_reported_with_its_place(tmp_path):
    records = [chained(1, 2 * n + tid + 1, [2], tid) for tid in (0, 1) for n in range(100)]
    records[150] = chained(1, 102, [2], 1, claimed=9)
    path = write_recording(tmp_path / "perf.data", records, CALLCHAIN)
    offset, times = path.read_bytes().index(records[150]), []
    with pytest.raises(hwpmu.Error, match=f"at offset {offset} is a sample whose fields"):
        hwpmu.replay(path).run(lambda each: times.append(each.time))
    assert times == list(range(1, 102))


def mapping(start, name):
    return record(1, pack("IIQQQ16s", 5, 5, start, 0x1000, 0, name))


def test_a_repeated_chain_follows_a_new_mapping_of_its_caller(tmp_path):
    def repeated(first_time, count):
        return [chained(0x1010, first_time + n, [0x3010]) for n in range(count)]

    records = [mapping(0x1000, b"/no/leaf"), mapping(0x3000, b"/no/first"), *repeated(1, 10)]
    records += [mapping(0x3000, b"/no/second"), *repeated(100, 20)]
    records += [chained(0x1010, 200, [0x1020])] * 5
    path = write_recording(tmp_path / "perf.data", records, CALLCHAIN)
    modules = hwpmu.profile(stream=hwpmu.replay(path, order="arrival")).modules()
    totals = {row.symbol: row.total_samples for row in modules}
    assert totals == {"leaf": 35, "first": 10, "second": 20}


def test_a_repeated_address_of_unknown_code_follows_new_mappings(tmp_path):
    def repeated(first_time, count):
        return [sample(0x1010, first_time + n, 7) for n in range(count)]

    records = [*repeated(1, 10), mapping(0x1000, b"/no/first"), *repeated(100, 20)]
    records += [mapping(0x1000, b"/no/second"), *repeated(200, 40)]
    path = write_recording(tmp_path / "perf.data", records)
    modules = hwpmu.profile(stream=hwpmu.replay(path, order="arrival")).modules()
    assert {row.symbol: row.samples for row in modules} == {
        "[unknown]": 10,
        "first": 20,
        "second": 40,
    }


def test_a_verb_loads_no_other_verb(run, tmp_path):
    path = write_recording(tmp_path / "perf.data", [sample(0x1010, 1, 7)])
    script = "import sys, hwpmu.cli; hwpmu.cli.main(sys.argv[1:]); print(*sys.modules)"
    loaded = run(sys.executable, "-c", script, "report", path).stdout.split()
    assert "hwpmu.cli.report" in loaded
    assert not {"hwpmu.cli.stat", "hwpmu.cli.profile", "hwpmu._counters"} & set(loaded)
