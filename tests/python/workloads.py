"""Work whose events are known, and recordings whose samples are."""

import mmap
import os
import struct
import sys
import time
from pathlib import Path

IP, TID, TIME, ADDR, CALLCHAIN, RAW, DATA_SRC = 1, 2, 4, 8, 32, 1024, 1 << 15
ORDER = "<" if sys.byteorder == "little" else ">"
PMU_TYPE = 42


def fresh_pages(count):
    pages = mmap.mmap(-1, count * mmap.PAGESIZE, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    pages.madvise(mmap.MADV_NOHUGEPAGE)
    return pages


def touch(pages):
    """One page fault for each page."""
    for offset in range(0, len(pages), mmap.PAGESIZE):
        pages[offset] = 1


def fault_pages(count):
    """Gives the id of the process that did it, which may be a pool's worker."""
    touch(fresh_pages(count))
    return os.getpid()


def spin(cpu_seconds):
    end = time.thread_time() + cpu_seconds
    while time.thread_time() < end:
        for _ in range(10_000):
            pass


def pack(layout, *values):
    return struct.pack(ORDER + layout, *values)


def record(kind, body):
    return pack("IHH", kind, 2, 8 + len(body)) + body


def sample(ip, time, tid=7, rest=b""):
    return record(9, pack("QIIQ", ip, 5, tid, time) + rest)


def text(value):
    padded = value + bytes(8 - len(value) % 8)
    return pack("I", len(padded)) + padded


def write_recording(path, records, fields=0, pmu=b"made_up"):
    """A perf.data file of one event, from a Zen 2 machine, whose samples have ip, tid and time."""
    attr = pack("IIQQQ", PMU_TYPE, 128, 0, 1000, IP | TID | TIME | fields).ljust(144, b"\0")
    content = b"".join(records)
    features = {6: text(b"x86_64"), 9: text(b"AuthenticAMD,23,49,0")}
    features[16] = pack("II", 1, PMU_TYPE) + text(pmu)
    start = 104 + len(attr)
    offset, index = start + len(content) + 16 * len(features), b""
    for feature in features.values():
        index += pack("QQ", offset, len(feature))
        offset += len(feature)
    present = sum(1 << bit for bit in features)
    magic = int.from_bytes(b"PERFILE2", "little")
    header = pack("13Q", magic, 104, 144, 104, 144, start, len(content), 0, 0, present, 0, 0, 0)
    Path(path).write_bytes(header + attr + content + index + b"".join(features.values()))
    return path


def numbered(path, count):
    """Sample n has the address n and the time n + 1."""
    return write_recording(path, [sample(n, n + 1) for n in range(count)])


def ibs_sample(time, data=0, data3=0, address=0):
    enabled_and_valid = 3 << 17
    raw = pack("I8Q", 0x3FF, enabled_and_valid | 0x1000, 0x401000, data, 0, data3, address, 0, 0)
    return sample(0x401000, time, rest=pack("I", len(raw)) + raw)


def ibs_ops(path):
    """A load that missed for 300 cycles, a store that hit, and an op without memory."""
    load, store, missed, has_address = 1, 2, 1 << 7, 1 << 17
    records = [
        ibs_sample(1, 320 << 16, load | missed | has_address | 300 << 32, 2**64 - 4096),
        ibs_sample(2, 9 << 16, store | has_address, 0x7000),
        ibs_sample(3, 4 << 16),
    ]
    return write_recording(path, records, RAW, b"ibs_op")
