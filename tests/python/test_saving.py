"""Saving to pipes and descriptors, and waits for pipes, from Python and from the command."""

import fcntl
import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import hwpmu
import pytest
from command import HWPMU, PATIENCE, python, touching

pytestmark = pytest.mark.usefixtures("live")

RECORD_TO_STDOUT = """
import hwpmu, mmap, sys, threading

is_attached = threading.Event()

def touch():
    is_attached.wait()
    area = mmap.mmap(-1, 300 * mmap.PAGESIZE)
    area.madvise(mmap.MADV_NOHUGEPAGE)
    for at in range(0, len(area), mmap.PAGESIZE):
        area[at] = 1

options = {"period": 1, "user_only": True, "per_thread": sys.argv[1] == "per-thread"}
samples = []
with hwpmu.open_sampler("faults", **options) as stream, stream.saving("/dev/stdout"):
    bytearray(1 << 20)
    stream.poll(samples.append)
    latecomer = threading.Thread(target=touch)
    latecomer.start()
    stream.poll(samples.append)
    is_attached.set()
    while latecomer.is_alive():
        stream.poll(samples.append, 0.02)
    stream.stop()
    stream.poll(samples.append)
print(len(samples), sum(s.tid == latecomer.native_id for s in samples), file=sys.stderr)
"""


@pytest.fixture
def fifo(tmp_path):
    os.mkfifo(tmp_path / "fifo.folded")
    return tmp_path / "fifo.folded"


@pytest.fixture(scope="module")
def piped_recording(tool):
    record = [tool("perf"), "record", "-q", "-e", "page-faults:u", "-c1", "-o-", "true"]
    return subprocess.run(record, capture_output=True, check=True).stdout


def is_waiting_for_a_pipe(pid):
    return re.search("poll|partner|fifo|pipe", Path(f"/proc/{pid}/wchan").read_text())


@contextmanager
def started(*command, **options):
    """Yields a process once it waits for a pipe."""
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, **options) as process:
        try:
            deadline = time.monotonic() + PATIENCE
            while not is_waiting_for_a_pipe(process.pid):
                assert process.poll() is None, process.stderr.read()
                assert time.monotonic() < deadline
                time.sleep(0.01)
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("attach", ["inherited", "per-thread"])
def test_perf_reads_a_recording_from_a_pipe(tool, tmp_path, attach):
    command = [sys.executable, "-c", RECORD_TO_STDOUT, attach]
    recorded = subprocess.run(command, capture_output=True, timeout=PATIENCE, check=True)
    count, of_latecomer = map(int, recorded.stderr.split())
    assert of_latecomer >= 300
    script = [tool("perf"), "script", "-i-", "-F", "event,ip,dso"]
    read = subprocess.run(script, input=recorded.stdout, capture_output=True, check=True)
    lines = read.stdout.decode().splitlines()
    assert len(lines) == count and all(line.split()[0].startswith("faults") for line in lines)
    assert sum("[unknown]" not in line for line in lines) >= of_latecomer

    (tmp_path / "kept").write_bytes(recorded.stdout)
    with hwpmu.replay(tmp_path / "kept") as stream:
        assert sum(1 for _ in stream) == count


def test_build_ids_pass_through_a_pipe(tool, run, tmp_path):
    perf, original, copy = tool("perf"), tmp_path / "original", tmp_path / "copy"
    run(perf, "record", "-q", "-N", "-e", "page-faults:u", "-c1", "-o", original, "true")
    listed = run(perf, "buildid-list", "-i", original).stdout
    with (
        open(copy, "wb") as out,
        hwpmu.replay(original) as stream,
        stream.saving(f"/dev/fd/{out.fileno()}"),
    ):
        assert sum(1 for _ in stream) > 0
    ids = re.findall(r"^([0-9a-f]{40}) ", listed, re.M)
    assert ids and all(bytes.fromhex(each) in copy.read_bytes() for each in ids)
    script = [perf, "script", "-F", "event,ip,sym,dso"]
    with open(copy, "rb") as piped:
        assert run(*script, "-i-", stdin=piped).stdout == run(*script, "-i", original).stdout


def test_a_handler_that_raises_nothing_does_not_end_the_open(fifo, piped_recording):
    main, handled = threading.get_ident(), threading.Semaphore(0)

    def write():
        with open(fifo, "wb", buffering=0) as out:
            for part in (piped_recording[:5], piped_recording[5:60]):
                out.write(part)
                while not is_waiting_for_a_pipe(os.getpid()):
                    time.sleep(0.01)
                signal.pthread_kill(main, signal.SIGUSR1)
                assert handled.acquire(timeout=PATIENCE)
            out.write(piped_recording[60:])

    usual = signal.signal(signal.SIGUSR1, lambda *_: handled.release())
    writer = threading.Thread(target=write, daemon=True)
    writer.start()
    try:
        with hwpmu.replay(fifo) as stream:
            assert sum(1 for _ in stream) > 10
        writer.join()
    finally:
        signal.signal(signal.SIGUSR1, usual)


@pytest.mark.parametrize("sent", [None, 0, 60])
def test_ctrl_c_ends_the_open_of_a_pipe(fifo, piped_recording, sent):
    with open(os.devnull if sent is None else fifo, "r+b", buffering=0) as out:
        out.write(piped_recording[:sent])
        with started(*HWPMU, "report", fifo) as process:
            process.send_signal(signal.SIGINT)
            assert process.wait(PATIENCE) in (-signal.SIGINT, 128 + signal.SIGINT)
            assert b"Traceback" not in process.stderr.read()


@pytest.mark.parametrize("verb", ["stat", "profile"])
@pytest.mark.parametrize("has_reader", [False, True])
def test_ctrl_c_ends_the_wait_for_a_reader(fifo, verb, has_reader):
    words = [verb, "-e", "page-faults", *(["-c1"] if verb == "profile" else []), "-o", fifo]
    with open(fifo if has_reader else os.devnull, "r+b", buffering=0) as idle:
        if has_reader:
            idle.write(bytes(fcntl.fcntl(idle, fcntl.F_GETPIPE_SZ)))
        with started(*HWPMU, *words, "true") as process:
            deadline = time.monotonic() + PATIENCE
            # An earlier wait may have taken the signal as the end of the measurement.
            while process.poll() is None and time.monotonic() < deadline:
                process.send_signal(signal.SIGINT)
                time.sleep(0.2)
            assert process.returncode in (-signal.SIGINT, 128 + signal.SIGINT)


def test_stat_writes_at_the_offset_of_a_descriptor(run, tmp_path):
    (tmp_path / "link").symlink_to("/dev/stdout")
    script = '{ echo earlier; "$@"; echo later; } >log'
    words = ["stat", "-e", "page-faults", "--json", "-o", "link", "true"]
    run("sh", "-c", script, "sh", *HWPMU, *words, cwd=tmp_path)
    first, *result, last = (tmp_path / "log").read_text().splitlines()
    assert (first, last) == ("earlier", "later")
    assert json.loads("".join(result))["exit_status"] == 0


def test_the_command_writes_a_writable_file_in_a_closed_folder(ordinary_user):
    folder = ordinary_user.folder / "closed"
    folder.mkdir()
    outputs = [folder / name for name in ("out.json", "out.folded")]
    for path in outputs:
        path.write_text("old")
        path.chmod(0o666)
    folder.chmod(0o555)
    words = ["profile", "-e", "page-faults", "-c1", *(f"-o{path}" for path in outputs), "true"]
    ordinary_user.hwpmu(*words)
    assert json.loads(outputs[0].read_text())["rows"]
    assert re.search(r" \d+$", outputs[1].read_text())
    assert {path.stat().st_uid for path in outputs} == {os.geteuid()}
    refused = ordinary_user.hwpmu("stat", "-o", folder / "new", "true", status=125)
    assert "no file may be made" in refused.stderr


def test_a_read_only_output_is_refused_before_the_command_runs(run, tmp_path):
    (tmp_path / "out").write_text("old")
    (tmp_path / "out").chmod(0o444)
    result = run(*HWPMU, "stat", "-o", "out", "touch", "ran", cwd=tmp_path, status=125)
    assert "read-only" in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_non_blocking_output_that_is_full_loses_nothing():
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    filled = os.write(writer, b" " * (1 << 20))
    words = ["stat", "-e", "page-faults", "--json", *python(touching(1))]
    with open(reader, "rb") as output, started(*HWPMU, *words, stdout=writer) as process:
        os.close(writer)
        assert json.loads(output.read()[filled:])["exit_status"] == 0
        assert process.wait(PATIENCE) == 0


def test_a_program_that_was_rebuilt_in_place_gives_a_recording_no_names(tool, run, tmp_path):
    program, recording = tmp_path / "program", tmp_path / "perf.data"

    def build_with(name):
        body = "for (volatile long i = 0; i < 100000000; i++);"
        source = f"void {name}(void) {{ {body} }} int main(void) {{ {name}(); }}"
        run(tool("cc"), "-xc", "-", "-Wl,--build-id=none", "-o", tmp_path / "built", input=source)
        with open(program, "r+b" if program.exists() else "wb") as same_inode:
            same_inode.write((tmp_path / "built").read_bytes())
        program.chmod(0o755)

    def report():
        return run(*HWPMU, "report", recording).stdout

    build_with("first_name")
    run(tool("perf"), "record", "-q", "-B", "-e", "cpu-clock:u", "-o", recording, program)
    assert "first_name" in report()
    build_with("other_name")
    after = report()
    assert "[unknown]" in after and "other_name" not in after
