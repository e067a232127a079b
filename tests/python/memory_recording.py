"""Recordings of memory samples as Intel's and AMD's drivers write them, fit for perf c2c."""

import struct
from pathlib import Path

PID, CPUS, CODE = 500, 4, 0x401000
PRIVATE, SHARED = 2, 1
EXACT = 2 | 1 << 14  # a precise sample in user space

IP, TID, TIME, ADDR, CPU, PERIOD, RAW = 1, 2, 4, 8, 1 << 7, 1 << 8, 1 << 10
WEIGHT, DATA_SRC = 1 << 14, 1 << 15
FIELDS = IP | TID | TIME | ADDR | CPU | PERIOD | WEIGHT | DATA_SRC

# The kernel's perf_mem_data_src.
LOAD, STORE, HIT, LOCKED, REMOTE = 1 << 1, 1 << 2, 1 << 6, 1 << 25, 1 << 37
L1, L3 = 1 << 8 | 1 << 33, 1 << 11 | 3 << 33
RAM, FAR_CACHE = 1 << 12 | 13 << 33, 1 << 16 | 11 << 33 | REMOTE
SNOOP_HIT, SNOOP_MODIFIED = 1 << 21, 1 << 23

# IBS's IbsOpData3, and its IbsOpData2 as of Zen 4.
OP_LOAD, OP_STORE, OP_LOCKED, OP_MISSED = 1, 2, 1 << 15, 1 << 7 | 1 << 20
OP_HAS_ADDRESS = 1 << 17
LOCAL_CACHE, DRAM, FAR_CCX, OWNED = 1, 3, 5, 1 << 5

# For each kind of access: the data source, IbsOpData2 and IbsOpData3.
KINDS = {
    "hit": (LOAD | HIT | L1, 0, OP_LOAD),
    "store": (STORE | HIT | L1, 0, OP_STORE),
    "ram": (LOAD | HIT | RAM, DRAM, OP_LOAD | OP_MISSED),
    "clean": (LOAD | HIT | L3 | SNOOP_HIT, LOCAL_CACHE | OWNED, OP_LOAD | OP_MISSED),
    "modified": (LOAD | HIT | L3 | SNOOP_MODIFIED, LOCAL_CACHE, OP_LOAD | OP_MISSED),
    "remote": (LOAD | HIT | FAR_CACHE | SNOOP_MODIFIED, FAR_CCX, OP_LOAD | OP_MISSED),
    "atomic": (
        LOAD | HIT | L3 | SNOOP_MODIFIED | LOCKED,
        LOCAL_CACHE,
        OP_LOAD | OP_STORE | OP_LOCKED | OP_MISSED,
    ),
}
MACHINES = {
    "intel": ("GenuineIntel,6,106,6", "cpu", "cpu/mem-loads,ldlat=30/P"),
    "zen3": ("AuthenticAMD,25,1,1", "ibs_op", "ibs_op//"),
    "zen4": ("AuthenticAMD,25,17,1", "ibs_op", "ibs_op//"),
}
PLAIN_SAMPLE = struct.Struct("<IHHQIIQQQQQQ")
IBS_SAMPLE = struct.Struct("<IHHQIIQQQQII8QQQ")


def text(value):
    padded = value.encode().ljust(len(value) // 64 * 64 + 64, b"\0")
    return struct.pack("<I", len(padded)) + padded


class Recording:
    def __init__(self, machine="intel"):
        self.machine, self._records, self._time = machine, [], 1

    def _add(self, kind, misc, body, pid):
        self._time += 1
        body += bytes(8 - len(body) % 8) + struct.pack("<IIQQ", pid, pid, self._time, 0)
        self._records.append(struct.pack("<IHH", kind, misc, 8 + len(body)) + body)

    def map(self, start, length, path="//anon", *, offset=0, prot=3, flags=PRIVATE, pid=PID):
        inode = path.stat().st_ino if isinstance(path, Path) else 0 if path == "//anon" else 77
        fixed = struct.pack(
            "<IIQQQIIQQII", pid, pid, start, length, offset, 0, 0, inode, 0, prot, flags
        )
        self._add(10, 2 if prot & 4 else 2 | 1 << 13, fixed + str(path).encode(), pid)

    def fork(self, child, *, ahead):
        """Its time lies so far ahead of its place, as that of another CPU's record may."""
        time = self._time + ahead
        body = struct.pack("<4IQIIQQ", child, PID, child, PID, time, child, child, time, 0)
        self._records.append(struct.pack("<IHH", 7, 0, 8 + len(body)) + body)

    def access(self, kind, tid, address, *, times=1, latency=100, ip=CODE, width=8, pid=PID):
        source, data2, data3 = KINDS[kind]
        latency = latency if data3 & OP_MISSED else 0
        for _ in range(times):
            self._time += 1
            front = ip, pid, tid, self._time, address, tid % CPUS, 1000
            if self.machine == "intel":
                record = PLAIN_SAMPLE.pack(9, EXACT, PLAIN_SAMPLE.size, *front, latency, source)
            else:
                access = data3 | OP_HAS_ADDRESS | width.bit_length() << 22 | latency << 32
                caps = 0xBFF if self.machine == "zen4" else 0x3FF
                raw = 68, caps, 0x61000, ip, 0, data2, access, address, 0, 0
                record = IBS_SAMPLE.pack(9, 2, IBS_SAMPLE.size, *front, *raw, latency, source)
            self._records.append(record)
            if self._time % 4096 == 0:
                self._records.append(struct.pack("<IHH", 68, 0, 8))

    def save(self, path):
        cpu_id, pmu, name = MACHINES[self.machine]
        kind, config, fields = (4, 0x1CD, FIELDS) if pmu == "cpu" else (11, 0, FIELDS | RAW)
        attr = struct.pack("<IIQQQQQ", kind, 128, config, 1000, fields, 0, 1 << 18).ljust(
            128, b"\0"
        )
        features = {
            6: text("x86_64"),
            7: struct.pack("<II", CPUS, CPUS),
            9: text(cpu_id),
            12: struct.pack("<II", 1, 128) + attr + struct.pack("<I", 0) + text(name),
            14: struct.pack("<IIQQ", 1, 0, 1 << 20, 1 << 19) + text(f"0-{CPUS - 1}"),
            16: struct.pack("<II", 1, kind) + text(pmu),
        }
        content, start = b"".join(self._records), 104 + 144
        offset, index = start + len(content) + 16 * len(features), b""
        for feature in features.values():
            index += struct.pack("<QQ", offset, len(feature))
            offset += len(feature)
        present = sum(1 << bit for bit in features)
        sections = 104, 144, start, len(content), 0, 0
        header = b"PERFILE2" + struct.pack("<12Q", 104, 144, *sections, present, 0, 0, 0)
        parts = header, attr, bytes(16), content, index, *features.values()
        Path(path).write_bytes(b"".join(parts))
        return path
