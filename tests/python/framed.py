"""Programs that profile themselves and check what they see. `python -m framed NAME` runs one."""

import asyncio
import ctypes
import errno
import inspect
import mmap
import multiprocessing
import os
import random
import select
import signal
import struct
import subprocess
import sys
import threading
import time
import warnings
import zlib
from contextlib import contextmanager

import hwpmu
from workloads import fresh_pages

LIBC = ctypes.CDLL(None, use_errno=True)
PAGE = os.sysconf("SC_PAGESIZE")
NOISE = random.Random(1).randbytes(1 << 16)
FAST = {"event": "cpu-clock", "frequency": 20_000}


def totals(profile, kind="top"):
    return {row.symbol: row for row in getattr(profile, kind)() if row.module == "framed.py"}


def is_exact(profile):
    return not any("approximate" in note for note in profile.notes)


def stacks(profile):
    lines = profile.export("folded").decode().splitlines()
    return [line.rpartition(" ")[0].split(";") for line in lines]


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    (offset,) = (i for i, line in enumerate(lines) if text in line)
    return first + offset


def count(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(i * i for i in range(500))


def compress(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        zlib.compress(NOISE)


def generate(seconds):
    for _ in range(10):
        yield count(seconds / 10)


async def coroutine(seconds):
    await asyncio.sleep(0)
    count(seconds)


def in_thread(seconds):
    compress(seconds)


def größe_λ_𠀋(seconds):
    count(seconds)


def shares():
    thread = threading.Thread(target=in_thread, args=[0.2])
    with hwpmu.profile("cpu-clock") as p:
        thread.start()
        list(generate(0.3))
        asyncio.run(coroutine(0.1))
        größe_λ_𠀋(0.4)
        thread.join()
    rows = totals(p)
    expected = {"in_thread": 0.2, "generate": 0.3, "coroutine": 0.1, "größe_λ_𠀋": 0.4}
    sampled = p.summary().events
    for name, share in (expected | {"shares": 0.8}).items():
        assert abs(rows[name].total_events / sampled - share) < 0.04, (name, p.top(20, by="total"))
    assert is_exact(p), p.notes
    assert not any("_PyEval_EvalFrameDefault" in stack for stack in stacks(p) if "count" in stack)
    assert not os.path.exists(f"/tmp/perf-{os.getpid()}.map")


def native_view():
    with hwpmu.profile("cpu-clock", python=False) as p:
        count(0.1)
    assert not totals(p)
    assert any("_PyEval_EvalFrameDefault" in stack for stack in stacks(p))


def call_order():
    """The C library's sort lies between the function that calls it and the one that it calls."""

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
    def compare(_left, _right):
        count(0.01)
        return 0

    with hwpmu.profile("cpu-clock") as p:
        LIBC.qsort(ctypes.create_string_buffer(12), 12, 1, compare)
    inside = [";".join(stack) for stack in stacks(p) if "count" in stack]
    assert inside
    for stack in inside:
        places = [stack.index(name) for name in (";call_order;", "sort", "compare;", ";count")]
        assert places == sorted(places), stack


def touch_by_turns(first, second):
    for offset in range(0, len(first), PAGE):
        first[offset] = 1
        second[3 * offset] = second[3 * offset + PAGE] = second[3 * offset + 2 * PAGE] = 2


def page_faults():
    first, second = fresh_pages(500), fresh_pages(1500)
    with hwpmu.profile("page-faults", period=1, objects={"first": first, "second": second}) as p:
        touch_by_turns(first, second)
    lines = [line_of(touch_by_turns, text) for text in ("= 1", "= 2")]
    found = {
        (row.object, row.code.line, row.samples) for row in p.accesses() if row.object[0] != "["
    }
    assert found == {("first", lines[0], 500), ("second", lines[1], 1500)}, p.accesses()
    assert [row.line for row in p.lines(2)] == lines[::-1], p.lines()
    assert p.lines(1)[0].file == __file__


def freed_code():
    """Each function is freed before the next is made, which then gets the same addresses."""
    pages = [fresh_pages(5) for _ in range(300)]
    with hwpmu.profile(
        "page-faults", period=1, objects={str(i): memory for i, memory in enumerate(pages)}
    ) as p:
        for i, memory in enumerate(pages):
            names = {}
            source = f"def f{i:03}(m):\n" + "\n" * (i % 3) + f" m[::{PAGE}] = b'12345'"
            exec(compile(source, f"made{i:03}", "exec"), names)
            names.pop(f"f{i:03}")(memory)
    found = {row.object: (row.code.symbol, row.code.file, row.code.line) for row in p.accesses()}
    for i in range(300):
        assert found[str(i)] == (f"f{i:03}", f"made{i:03}", 2 + i % 3), (i, found[str(i)])


def work_elsewhere(seconds):
    count(seconds)


def workers():
    for method in "fork", "spawn":
        worker = multiprocessing.get_context(method).Process(target=work_elsewhere, args=[0.3])
        with hwpmu.profile("cpu-clock") as p:
            worker.start()
            worker.join()
        assert worker.exitcode == 0
        assert 0.25e9 < totals(p)["work_elsewhere"].total_events < 0.35e9, p.top(20, by="total")
        assert not is_exact(p)


def recurse(depth):
    return recurse(depth - 1) + 1 if depth else 0


def recursion():
    with hwpmu.profile(**FAST) as p:
        end = time.monotonic() + 2
        while time.monotonic() < end:
            recurse(400)
            recurse(900)
    row = totals(p)["recurse"]
    assert row.total_samples > 0.8 * p.samples, p.top(5)


def resets():
    """Whoever asks for the default action, and however: each of these would end the process."""
    with hwpmu.profile(**FAST) as p:
        signal.signal(signal.SIGTRAP, signal.SIG_DFL)
        count(0.02)
        for name in "signal", "sysv_signal", "bsd_signal", "sigset":
            getattr(LIBC, name)(signal.SIGTRAP, None)
            count(0.02)
        LIBC.sigaction(signal.SIGTRAP, bytes(256), None)
        count(0.02)
        before = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        count(0.02)
        assert signal.sigtimedwait([signal.SIGTRAP], 0) is None
        count(0.02)
        signal.signal(signal.SIGTRAP, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
        signal.signal(signal.SIGTRAP, signal.SIG_IGN)
        count(0.02)
        signal.signal(signal.SIGTRAP, signal.SIG_DFL)
        count(0.02)
    assert totals(p)["count"].total_samples > 0.8 * p.samples


def raw_call(name):
    numbers = {"rt_sigaction": (13, 134), "execve": (59, 221)}
    return numbers[name][os.uname().machine == "aarch64"]


def resets_through_old_pointers():
    """It must run first in its process, since these are looked up before any profile."""
    set_handler, set_action, syscall = LIBC.signal, LIBC.sigaction, LIBC.syscall
    old, size = ctypes.create_string_buffer(b"x" * 32), ctypes.c_long(8)
    with hwpmu.profile(**FAST) as p:
        assert set_handler(signal.SIGTRAP, None) == signal.SIG_DFL
        count(0.05)
        assert set_action(signal.SIGTRAP, bytes(256), None) == 0
        count(0.05)
        for number in signal.SIGTRAP, signal.SIGUSR1:
            assert syscall(raw_call("rt_sigaction"), number, bytes(32), old, size) == 0
            assert old.raw[:8] == bytes(8)
        count(0.05)
        assert syscall(raw_call("rt_sigaction"), signal.SIGKILL, bytes(32), None, size) == -1
        assert ctypes.get_errno() == errno.EINVAL
    assert totals(p)["count"].total_samples > 0.8 * p.samples and is_exact(p), p.notes


def executes_through_an_old_pointer():
    syscall = LIBC.syscall
    _running = hwpmu.profile(**FAST)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTRAP])
    count(0.02)
    words = [os.fsencode(sys.executable), b"-c", b"import signal; signal.pthread_sigmask(2, [])"]
    syscall(raw_call("execve"), words[0], (ctypes.c_char_p * 4)(*words), None)
    raise AssertionError("the exec failed")


def masked_waits():
    none, microsecond = bytes(128), struct.pack("ll", 0, 1000)
    poller, events = LIBC.epoll_create1(0), ctypes.create_string_buffer(64)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTRAP])
    with hwpmu.profile(**FAST):
        for _ in range(20):
            count(0.002)
            assert LIBC.ppoll(None, 0, microsecond, none) == 0
            assert LIBC.pselect(0, None, None, None, microsecond, none) == 0
            assert LIBC.epoll_pwait(poller, events, 1, 1, none) == 0


def read_traps(comes_first):
    def open_signalfd():
        return LIBC.signalfd(-1, struct.pack("Q120x", 1 << signal.SIGTRAP - 1), os.O_NONBLOCK)

    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTRAP])
    fd = comes_first and open_signalfd()
    with hwpmu.profile(**FAST) as p:
        count(0.02)
        fd = fd or open_signalfd()
        count(0.1)
        assert not select.select([fd], [], [], 0)[0]
        signal.raise_signal(signal.SIGTRAP)
        assert struct.unpack("I124x", os.read(fd, 1024)) == (signal.SIGTRAP,)
    assert any("signalfd" in note for note in p.notes), p.notes


def earlier_signalfd():
    read_traps(comes_first=True)


def later_signalfd():
    read_traps(comes_first=False)


def work_on_alternate_stack(size):
    """Beyond the stack lies a page that can't be touched."""
    memory = mmap.mmap(-1, PAGE + size)
    guard = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    assert LIBC.mprotect(ctypes.c_void_p(guard), PAGE, 0) == 0
    with hwpmu.profile("cpu-clock") as p:
        assert LIBC.sigaltstack(struct.pack("PiP", guard + PAGE, 0, size), None) == 0
        count(0.2)
        assert LIBC.sigaltstack(struct.pack("PiP", 0, 2, 0), None) == 0
    assert totals(p)["count"].total_samples > 0.8 * p.samples
    return p


def small_alternate_stacks():
    kernel_needs = LIBC.getauxval(51)
    assert is_exact(work_on_alternate_stack(kernel_needs + 512))
    least = 5120 if os.uname().machine == "aarch64" else 2048
    assert is_exact(work_on_alternate_stack(least)) == (least >= kernel_needs + 512)


def blocked_signal():
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTRAP])
    with hwpmu.profile("cpu-clock") as p:
        count(0.2)
    assert totals(p)["count"].total_samples > 0.8 * p.samples
    assert not is_exact(p)


def owners():
    """A handler gets its own signals and none of ours, whether it came before or after."""
    taken = []
    for comes_first in True, False:
        signal.signal(
            signal.SIGTRAP, (lambda *_: taken.append(1)) if comes_first else signal.SIG_DFL
        )
        with hwpmu.profile("cpu-clock") as p:
            signal.signal(signal.SIGTRAP, lambda *_: taken.append(1))
            count(0.1)
            signal.raise_signal(signal.SIGTRAP)
        assert is_exact(p) != comes_first, p.notes
        assert totals(p)["count"].total_samples > 0.8 * p.samples
    assert taken == [1, 1]


def dies_of_its_own_trap():
    with hwpmu.profile("cpu-clock"):
        signal.raise_signal(signal.SIGTRAP)


def children():
    warnings.simplefilter("ignore", DeprecationWarning)  # of a fork beside other threads
    with hwpmu.profile("page-faults", period=1):
        for _ in range(20):
            assert subprocess.run(["true"]).returncode == os.system("true") == 0
            if not (pid := os.fork()):
                signal.signal(signal.SIGTRAP, signal.SIG_DFL)
                count(0.001)
                os._exit(0)
            assert os.waitpid(pid, 0)[1] == 0


def first_children():
    """Each way of starting a process is sampled from the child's first fault."""
    starts = [
        lambda: subprocess.run(["true"]),
        lambda: os.system("true"),
        lambda: os.waitpid(os.posix_spawnp("true", ["true"], {}), 0),
        lambda: os.spawnlp(os.P_WAIT, "true", "true"),
    ]
    warnings.simplefilter("ignore", DeprecationWarning)
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    for start in starts:
        faults = []
        for python in False, True:
            with hwpmu.profile("page-faults", period=1, flat=True, python=python) as p:
                start()
            faults.append(sum(row.samples for row in p.processes() if row.pid != os.getpid()))
        assert faults[1] > 0.5 * faults[0] > 0, faults


def executes():
    _running = hwpmu.profile(**FAST)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTRAP])
    count(0.02)
    program = os.fsencode(sys.executable)
    LIBC.execl(program, program, b"-c", b"import signal; signal.pthread_sigmask(2, [])", None)
    raise AssertionError("the exec failed")


def exits():
    global running
    running = hwpmu.profile(**FAST)
    for work in compress, count:
        threading.Thread(target=work, args=[100], daemon=True).start()
    count(0.05)


def system_calls():
    microsecond = struct.pack("ll", 0, 1000)
    with hwpmu.profile(**FAST):
        failures = sum(LIBC.nanosleep(microsecond, None) != 0 for _ in range(4000))
    assert failures == 0


def forbid_reading_memory():
    load_number, if_equal, give, kill_process = 0x20, 0x15, 0x06, 0x80000000
    number = {"x86_64": 310, "aarch64": 270, "ppc64le": 351}[os.uname().machine]
    rules = [(load_number, 0, 0, 0), (if_equal, 0, 1, number)]
    rules += [(give, 0, 0, kill_process), (give, 0, 0, 0x7FFF0000)]
    program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
    no_new_privileges, set_seccomp = 38, 22
    assert LIBC.prctl(no_new_privileges, 1, 0, 0, 0) == 0
    assert LIBC.prctl(set_seccomp, 2, struct.pack("HP", 4, ctypes.addressof(program))) == 0


def seccomp():
    forbid_reading_memory()
    page_faults()
    blocked_signal()


def traced():
    with hwpmu.profile("cpu-clock") as p:
        count(0.2)
    assert totals(p)["count"].total_samples > 0.8 * p.samples, p.top(5)
    assert not is_exact(p)


def tasks(run=asyncio.run):
    p = hwpmu.profile("cpu-clock", start=False)

    @p.region("mine")
    async def labelled():
        for _ in range(10):
            count(0.01)
            await asyncio.sleep(0)
        await asyncio.create_task(coroutine(0.1))

    async def other():
        for _ in range(10):
            compress(0.02)
            await asyncio.sleep(0)

    async def both():
        await asyncio.gather(labelled(), other())

    before = asyncio.Handle._run
    with p:
        run(both())
    inside = {row.symbol: row.total_events for row in p.top(region="mine")}
    assert "compress" not in inside and abs(inside["count"] - 0.2e9) < 0.03e9, inside
    assert asyncio.Handle._run is before and sys.getprofile() is None


def uvloop_tasks():
    import uvloop

    tasks(uvloop.run)


def nap():
    time.sleep(0.3)


def wait_for(event):
    event.wait()


def still_waiting(event):
    event.wait()


@contextmanager
def waiting_threads(function, number):
    event = threading.Event()
    threads = [threading.Thread(target=function, args=[event]) for _ in range(number)]
    for thread in threads:
        thread.start()
    time.sleep(0.02)
    try:
        yield
    finally:
        event.set()
        for thread in threads:
            thread.join()


def wall():
    with waiting_threads(wait_for, 30), hwpmu.profile(wall=True) as p:
        began = time.monotonic()
        nap()
        slept = time.monotonic() - began
        began = time.monotonic()
        with waiting_threads(still_waiting, 1):
            count(0.3)
            rows = totals(p.snapshot())
            waited = time.monotonic() - began
    assert 0.2 < rows["nap"].blocked_events / 1e9 < slept + 0.02, rows["nap"]
    assert 0.19 < rows["still_waiting"].blocked_events / 1e9 < waited + 0.2, rows["still_waiting"]
    assert rows["count"].blocked_events < 0.02e9 and "wait_for" not in rows
    assert any(note.startswith("30 parked threads") for note in p.notes), p.notes
    assert any(stack[-1] == "[blocked]" and "nap" in stack for stack in stacks(p))
    with waiting_threads(wait_for, 30), hwpmu.profile(wall=True, parked=True) as p:
        nap()
    assert totals(p)["wait_for"].blocked_events > 30 * 0.2e9


def take(lock):
    with lock:
        pass


def fetch_and_store():
    for _ in range(2):
        nap()
        time.sleep(0.3)


def started(function, number, *arguments):
    threads = [threading.Thread(target=function, args=arguments) for _ in range(number)]
    for thread in threads:
        thread.start()
    return threads


def not_parked():
    """A queue at a lock, a worker from before the profile, and waits across a restart."""
    lock = threading.Lock()
    threads = started(fetch_and_store, 1)
    with hwpmu.profile(wall=True) as p:
        with lock:
            threads += started(take, 12, lock)
            time.sleep(0.1)
            p.stop()
            p.start()
            time.sleep(0.9)
        for thread in threads:
            thread.join()
    rows = totals(p)
    assert rows["take"].blocked_events > 12 * 0.8e9, p.top(5)
    assert rows["fetch_and_store"].blocked_events > 0.6e9, p.top(5)


def many_waits():
    with hwpmu.profile(wall=True) as p:
        for thread in started(time.sleep, 200, 0.06):
            thread.join()
    blocked = sum(row.blocked_events for row in p.threads() if row.tid != os.getpid())
    assert blocked > 0.85 * 200 * 0.06e9, p.top(5)


def read_zeroes(file, buffer):
    file.readinto(buffer)


def kernel_time():
    """Calls that alternate quickly, so that no neighbouring sample could tell."""
    truth, buffer = {"read_zeroes": 0.0, "count": 0.0}, bytearray(8 << 20)
    with open("/dev/zero", "rb", buffering=0) as file, hwpmu.profile("cpu-clock") as p:
        while sum(truth.values()) < 2:
            for work, *arguments in (read_zeroes, file, buffer), (count, random.random() / 2000):
                began = time.thread_time()
                work(*arguments)
                truth[work.__name__] += time.thread_time() - began
    rows, unsampled = totals(p), p.summary().unsampled_events / 1e9
    counting, reading = (rows[name].total_events / 1e9 for name in ("count", "read_zeroes"))
    assert abs(counting - truth["count"]) < 0.3, (truth, p.top(6))
    # On a busy machine a thread may leave its CPU before the tick that would have found it.
    assert abs(reading + unsampled - truth["read_zeroes"]) < 0.3, (truth, p.top(6))
    assert reading > truth["read_zeroes"] / 4, (truth, p.top(6))


def become_ordinary_user():
    hwpmu.profile(wall=True).close()  # All is imported while the files can be read.
    inspect.getsource(touch_by_turns)
    if os.geteuid() == 0:
        os.setresuid(65534, 65534, 65534)
        set_dumpable = 4
        LIBC.prctl(set_dumpable, 1, 0, 0, 0)


if __name__ == "__main__":
    for function_name in sys.argv[1:]:
        globals()[function_name]()
