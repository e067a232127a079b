"""A profile's recording against that live profile, and against perf."""

import collections
import ctypes
import hashlib
import itertools
import json
import mmap
import os
import re
import resource
import shutil
import signal
import statistics
import subprocess
import threading
import time

import hwpmu
import pytest
from command import HWPMU, PATIENCE, PYTHON, python, touching

pytestmark = pytest.mark.usefixtures("live")

TABLES = [name for name in hwpmu.Profile.__annotations__ if not name.startswith("_")]
FAULTS = ["-e", "page-faults", "-c", "1"]
PAGES = 1000


def everything(profile):
    """All that can be asked of a profile. The order of rows that tie is left open."""
    profile.lines()
    found = {"summary": profile.summary(), "notes": sorted(profile.notes)}
    found["stacks"] = sorted(profile.export("folded").splitlines())
    for name in TABLES:
        try:
            rows = getattr(profile, name)()
            found[name] = (sorted(map(repr, rows)), rows.caveat)
        except hwpmu.Error as error:
            found[name] = error.message
    assert profile.samples and "top" in found
    return found


def read(path, **options):
    return hwpmu.profile(stream=hwpmu.replay(path), **options)


def assert_same(live, path):
    expected, reported = everything(live), everything(read(path))
    for name, value in expected.items():
        assert reported[name] == value, name


def follow(command, path, **options):
    """A profile of a command, with its recording."""
    waiting = ["sh", "-c", 'read go; exec "$@"', "sh", *command]
    with subprocess.Popen(waiting, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        with hwpmu.profile(pid=process.pid, record=path, **options) as profile:
            process.communicate(b"\n", PATIENCE)
        assert process.returncode == 0
    return profile


@pytest.fixture(scope="module")
def built(run, tool, source, public_folder):
    programs = source / "tests/integration/ordinary"
    waiting, shop = public_folder / "recorded-waiting", public_folder / "recorded-shop"
    run(tool("gcc"), "-O2", "-g", "-pthread", programs / "waiting.c", "-o", waiting)
    run(tool("g++"), "-O2", "-g", programs / "shop.cc", "-lsqlite3", "-lz", "-o", shop)
    return {"waiting": waiting, "shop": shop}


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(1000))


def nap():
    time.sleep(0.1)


@pytest.mark.parametrize("wall", [False, True])
@pytest.mark.statistical
def test_python_frames_regions_and_waits_come_back(tmp_path, wall):
    with hwpmu.profile(record=tmp_path / "perf.data", wall=wall) as live:
        with live.region("a/b"):
            spin(0.1)
            with live.region("inner"):
                spin(0.1)
                nap()
        spin(0.05)
    assert_same(live, tmp_path / "perf.data")
    reported = read(tmp_path / "perf.data")
    assert {"a/b", "a/b/inner"} <= {row.symbol for row in reported.regions()}
    rows = {row.symbol: row for row in reported.top()}
    assert rows["spin"].module == "test_record.py"
    assert not wall or rows["nap"].blocked_events > 0.05e9


@pytest.mark.parametrize(("name", "options"), [("shop", {}), ("waiting", {"wall": True})])
def test_a_recording_has_its_names_after_the_program_is_gone(built, tmp_path, name, options):
    program = shutil.copy(built[name], tmp_path)
    live = follow([program], tmp_path / "perf.data", **options)
    assert any(row.module == f"recorded-{name}" and row.line for row in live.lines())
    assert_same(live, tmp_path / "perf.data")
    os.unlink(program)
    assert_same(live, tmp_path / "perf.data")


def test_the_kernels_names_come_along(tmp_path):
    with hwpmu.profile(record=tmp_path / "perf.data") as live, open("/dev/urandom", "rb") as file:
        while live.samples < 50:
            file.read(1 << 22)
    elsewhere = hwpmu.Context(root=tmp_path)
    reported = elsewhere.profile(stream=elsewhere.replay(tmp_path / "perf.data"))
    assert everything(reported)["top"] == everything(live)["top"]
    if os.geteuid() == 0:
        assert any(row.module == "[kernel]" and "random" in row.symbol for row in reported.top())


def test_generated_code_and_registered_data_keep_their_names(tmp_path):
    stores = {"x86_64": "c6 07 01 c3", "aarch64": "1f 00 00 39 c0 03 5f d6"}
    if os.uname().machine not in stores:
        pytest.skip("architecture: there is no code for it here")
    code = mmap.mmap(-1, mmap.PAGESIZE, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
    code.write(bytes.fromhex(stores[os.uname().machine]))
    area = mmap.mmap(-1, 30 * mmap.PAGESIZE)
    entry, first = (ctypes.addressof(ctypes.c_char.from_buffer(each)) for each in (code, area))
    store, jit = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(entry), hwpmu.jit()
    options = {"jit": jit, "objects": {"area": area}, "record": tmp_path / "perf.data"}
    with hwpmu.profile("page-faults", period=1, **options) as live:
        for name, pages in ("older", range(10)), ("newer", range(10, 30)):
            jit.add(name, entry, 8)
            for page in pages:
                store(first + page * mmap.PAGESIZE)
    assert_same(live, tmp_path / "perf.data")
    reported = read(tmp_path / "perf.data")
    samples = {row.symbol: row.samples for row in reported.top()}
    assert (samples["older"], samples["newer"]) == (10, 20)
    assert {row.object: row.samples for row in reported.objects()}["area"] == 30


def test_debug_data_that_only_the_reader_has_fills_the_gaps(built, run, tool, tmp_path):
    run(tool("strip"), built["shop"], "-o", tmp_path / "shop")
    live = follow([tmp_path / "shop"], tmp_path / "perf.data", frequency=200)
    (tmp_path / "debug").mkdir()
    shutil.copy(built["shop"], tmp_path / "debug/shop")
    reported = read(tmp_path / "perf.data", search_path=tmp_path / "debug")
    for profile, is_named in (live, False), (reported, True):
        assert ("main" in {row.symbol for row in profile.top(by="total")}) == is_named
        assert any("stripped" in note and "shop" in note for note in profile.notes) != is_named


def test_a_saved_copy_of_a_recording_has_all_of_it(tmp_path):
    with hwpmu.profile(record=tmp_path / "perf.data") as live:
        spin(0.05)
    with hwpmu.replay(tmp_path / "perf.data") as stream, stream.saving(tmp_path / "copy.data"):
        assert sum(1 for _ in stream) == live.samples
    assert_same(live, tmp_path / "copy.data")


def test_no_stack_is_copied_and_the_file_is_private(tmp_path):
    secret = "correct-horse-" + "battery"
    command = ["env", f"PASSWORD={secret}", "sh", "-c", "true"]
    follow(command, tmp_path / "perf.data", event="page-faults", period=1)
    samples = read(tmp_path / "perf.data").samples
    content = (tmp_path / "perf.data").read_bytes()
    assert samples > 50 and secret.encode() not in content
    assert (tmp_path / "perf.data").stat().st_mode & 0o777 == 0o600


def perfs_stacks(run, tool, path, *options):
    done = run(tool("perf"), "script", "-i", path, "-F", "period,ip,sym", *options)
    assert "Warning" not in done.stderr and "fail" not in done.stderr
    for sample in done.stdout.strip().split("\n\n"):
        period, *frames = sample.splitlines()
        yield int(period), [frame.split(None, 1)[1] for frame in frames]


def test_perf_finds_the_same_callers_and_the_same_time(built, each_user, run, tool, public_path):
    path = public_path / "perf.data"
    each_user.hwpmu("record", "--wall", "-o", path, built["waiting"])
    totals = collections.Counter()
    for period, names in perfs_stacks(run, tool, path, "-f", "--no-inline"):
        totals.update(dict.fromkeys(names, period))
    reported = json.loads(each_user.hwpmu("report", "-i", path, "--json").stdout)
    rows = {row["symbol"]: row["total_events"] for row in reported["rows"]}
    for name in "work", "take_lock", "ask_backend", "compute":
        assert totals[name] == rows[name]
    header = run(tool("perf"), "report", "-f", "-i", path, "--stdio", "-g", "none").stdout
    assert "of event 'wall-clock'" in header
    assert f"(approx.): {reported['summary']['events']}\n" in header


def test_perf_reads_pythons_functions_from_a_pipe(run, tool):
    job = python("def my_function(): sum(range(10_000_000))\nmy_function()")
    with subprocess.Popen([*HWPMU, "record", "-o", "-", *job], stdout=subprocess.PIPE) as recorder:
        content = recorder.stdout.read()
    assert recorder.returncode == 0
    for reader in [tool("perf"), "script", "-i", "-"], [*HWPMU, "report", "-"]:
        assert b"my_function" in run(*reader, input=content, errors=None).stdout


def test_what_was_not_sampled_comes_back_for_an_ordinary_user(ordinary_user, public_path):
    command = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=3000"]
    live = json.loads(ordinary_user.hwpmu("record", "--json", *command, cwd=public_path).stdout)
    reported = json.loads(ordinary_user.hwpmu("report", "--json", cwd=public_path).stdout)
    assert reported["summary"] == live["summary"]
    assert set(reported["notes"]) == set(live["notes"])
    if live["summary"]["user_only"] and live["summary"]["unit"] == "nanoseconds":
        assert reported["rows"][0]["symbol"] == "[not sampled]"


def test_the_command_reports_a_programs_own_regions(run, tmp_path):
    with hwpmu.profile(record=tmp_path / "perf.data") as live, live.region("mine"):
        spin(0.05)
    assert re.search(r"% .*mine", run(*HWPMU, "report", "--table", "regions", cwd=tmp_path).stdout)


def test_a_killed_recorder_leaves_a_file_that_both_read(run, tool, tmp_path):
    path = tmp_path / "perf.data"
    job = python(f"{touching(PAGES)}def wait(): input()\nwait()")
    words = [*HWPMU, "record", *FAULTS, "-o", path, *job]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as recorder:
        deadline = time.monotonic() + PATIENCE
        while not path.exists() or read(path).samples < PAGES + 500:
            assert time.monotonic() < deadline
            time.sleep(0.2)
        recorder.kill()
    reported = read(path)
    assert reported.summary().truncated and os.listdir(tmp_path) == ["perf.data"]
    assert len(list(perfs_stacks(run, tool, path))) == reported.samples
    assert "<module>" in {row.symbol for row in reported.top()}
    assert any(row.module.startswith("ld-") and row.symbol[0] != "[" for row in reported.top())


def test_an_earlier_recording_outlasts_a_failed_run(run, tmp_path):
    def record(*words, **options):
        return run(*HWPMU, "record", *words, cwd=tmp_path, **options).stderr

    record(*FAULTS, "true")
    first = (tmp_path / "perf.data").read_bytes()
    record("no-such-program", status=127)
    record("-e", "no-such-event", "true", status=125)
    assert "report -o" in record("-o", "app.svg", "true", status=2)
    assert os.listdir(tmp_path) == ["perf.data"]

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)

    assert "too large" in record(*FAULTS, "true", status=125, preexec_fn=limit_files)
    assert os.listdir(tmp_path) == ["perf.data"] and (tmp_path / "perf.data").read_bytes() == first
    assert "now perf.data.old" in record(*FAULTS, "false", status=1)
    assert (tmp_path / "perf.data.old").read_bytes() == first


def test_a_recorder_that_cannot_write_stops_by_itself(run):
    done = run(*HWPMU, "record", "-p", os.getpid(), "-o", "/dev/full", status=1, timeout=PATIENCE)
    assert "can't write /dev/full" in done.stderr


def test_a_program_that_never_stops_its_profile_leaves_a_whole_file(script, tmp_path):
    path = tmp_path / "perf.data"
    script("import hwpmu, sys; p = hwpmu.profile(record=sys.argv[1]); sum(range(10**7))", path)
    assert read(path).samples and not read(path).summary().truncated


def test_a_file_whose_folder_is_closed_is_overwritten(ordinary_user, public_path):
    path = public_path / "perf.data"
    path.write_text("old")
    path.chmod(0o666)
    public_path.chmod(0o555)
    try:
        ordinary_user.hwpmu("record", *FAULTS, "-o", path, "true")
    finally:
        public_path.chmod(0o777)
    assert read(path).samples and os.listdir(public_path) == ["perf.data"]


def test_the_guides_commands_give_what_it_shows(run, tool, source, tmp_path):
    page = (source / "doc/guide-record.md").read_text()
    (tmp_path / "job.py").write_text(re.search(r"```python\n(.*?)```", page, re.S)[1])
    programs = {"hwpmu": HWPMU, "perf": [tool("perf")], "python3": [PYTHON]}
    outputs = []
    for line in re.findall(r"^\$ (.*)", page, re.M):
        words = [part for word in line.split() for part in programs.get(word, [word])]
        done = run(*words, cwd=tmp_path)
        outputs.append(done.stdout + done.stderr)
    recorded, reported, by_perf = outputs
    assert "wrote job.data" in recorded and "source: wall-clock" in reported
    assert "parse.<locals>.<genexpr>" in reported and "[k] fetch" in by_perf


@pytest.mark.statistical
def test_a_samples_period_is_the_time_since_the_last_while_short_threads_vary_it(tmp_path):
    """The kernel goes on reporting an old period for a thread that was there at the open."""
    done, block = threading.Event(), bytes(1 << 20)

    def keep_hashing():
        while not done.is_set():
            hashlib.sha256(block)

    worker = threading.Thread(target=keep_hashing)
    worker.start()
    with hwpmu.profile(record=tmp_path / "perf.data"):
        for _ in range(500):
            short = threading.Thread(target=time.sleep, args=[0.002])
            short.start()
            short.join()
    done.set()
    worker.join()
    table = hwpmu.replay(tmp_path / "perf.data").table("tid", "time", "period")
    rows = zip(table["tid"], table["time"], table["period"], strict=True)
    samples = sorted((int(at), int(period)) for tid, at, period in rows if tid == worker.native_id)
    assert len({period for _, period in samples}) > 5
    # Waiting for a CPU lengthens some gaps, and nothing shortens them.
    deciles = statistics.quantiles(
        [(at - before) / period for (before, _), (at, period) in itertools.pairwise(samples)], n=10
    )
    assert deciles[4] < 1.15 * deciles[0], deciles
