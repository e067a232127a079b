"""Readings and IBS samples for the notebook's tests, with contents that the tests choose."""

import hwpmu
from workloads import RAW, pack, sample, write_recording


def value(number, status="exact", unit="bytes", **fields):
    usual = {"coverage": 1.0, "age_ns": 0, "simulated": False, "user_only": False, "gap": False}
    status = "not_measured" if number is None else status
    return hwpmu.Value(value=number, status=status, unit=unit, scope="cgroup", **usual | fields)


def row(name, amount, rate=None, *, gauge=False, part=False, **labels):
    rate = rate or value(None)
    return hwpmu.Row(name=name, value=amount, rate=rate, gauge=gauge, part=part, labels=labels)


def reading(second, *rows):
    made = object.__new__(hwpmu.Reading)
    made.time, made.rows = second * 10**9, list(rows)
    return made


def ibs_recording(path, latencies):
    """A Zen 2's op samples: a load from DRAM for each latency, and no access for each None."""
    load_that_missed, from_dram = 1 << 0 | 1 << 7 | 1 << 20, 3
    records = []
    for time, latency in enumerate(latencies, 1):
        access = 0 if latency is None else load_that_missed | latency << 32
        registers = [0x61000, 0x401000, 0x200010, from_dram, access, 0, 0, 0]
        records.append(sample(0x401000, time, rest=pack("II8Q", 68, 0x3FF, *registers)))
    return write_recording(path, records, RAW, b"ibs_op")
