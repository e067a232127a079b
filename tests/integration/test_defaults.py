"""Default profiles of programs that were not built for profiling, against their own clocks."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "ordinary"


@pytest.fixture(scope="module")
def programs(run, tool, source, public_folder):
    shop = [tool("g++"), "-O2", "-g", PROGRAMS / "shop.cc", "-lsqlite3", "-lz"]
    library = ["-DSELF_PROFILE", f"-I{source}/include", public_folder / "libhwpmu.so.1"]
    threaded = [tool("gcc"), "-O2", "-g", "-pthread"]
    run(*shop, "-o", public_folder / "shop")
    run(*shop, *library, "-o", public_folder / "self-profiling-shop")
    run(*threaded, PROGRAMS / "thread_per_request.c", "-o", public_folder / "requests")
    run(*threaded, PROGRAMS / "request_steps.c", "-o", public_folder / "request-steps")


def seconds_in(output):
    found = {name: float(seconds) for name, seconds in map(str.split, output.splitlines())}
    assert len(found) > 1
    return found


def shares_of(seconds):
    return {name: part / sum(seconds.values()) for name, part in seconds.items()}


def profile_command(user, *words):
    done = user.hwpmu("profile", "--json", *words)
    result = json.loads(done.stdout)
    totals = {row["symbol"]: row["total_share"] for row in result["rows"]}
    return result, totals, seconds_in(done.stderr)


@pytest.mark.statistical
def test_the_command_gives_each_handler_its_share(programs, each_user):
    result, totals, seconds = profile_command(each_user, "./shop")
    assert {name: totals[name] for name in seconds} == pytest.approx(shares_of(seconds), abs=0.03)
    assert result["summary"]["lost"] == 0
    assert result["summary"]["cut_stacks"] < 0.01 * result["summary"]["samples"]


@pytest.mark.statistical
def test_a_program_that_profiles_itself_gives_each_handler_its_share(programs, each_user):
    saved = each_user.folder / "shop.folded"
    seconds = seconds_in(each_user.run("./self-profiling-shop", saved).stderr)
    stacks = [line.rsplit(" ", 1) for line in saved.read_text().splitlines()]
    saved.unlink()
    whole = sum(float(weight) for _, weight in stacks)
    shares = {
        name: sum(float(weight) for stack, weight in stacks if f";main;{name}" in stack) / whole
        for name in seconds
    }
    assert shares == pytest.approx(shares_of(seconds), abs=0.03)


@pytest.mark.statistical
def test_frame_pointers_alone_are_an_option(programs, each_user):
    result, _, _ = profile_command(each_user, "--frame-pointers", "./shop")
    assert result["summary"]["samples"] > 0
    assert not any("bytes of stack" in note for note in result["notes"])
    if os.uname().machine == "x86_64":
        assert result["summary"]["cut_stacks"] > 0.5 * result["summary"]["samples"]


@pytest.mark.statistical
def test_a_share_of_the_locked_memory_of_128_cpus_loses_nothing(programs, ordinary_user, tool):
    limit = f"--memlock={(8 << 20) // 128 * os.cpu_count()}"
    command = [ordinary_user.python, "-m", "hwpmu", "profile", "--json", "./shop"]
    # On one CPU, other work delays the program as much as its reader.
    command = [tool("taskset"), "-c", str(min(os.sched_getaffinity(0))), *command]
    summary = json.loads(ordinary_user.run(tool("prlimit"), limit, *command).stdout)["summary"]
    assert summary["lost"] == 0
    assert summary["cut_stacks"] < 0.05 * summary["samples"]


@pytest.mark.full
@pytest.mark.statistical
def test_short_threads_leave_the_other_shares_true_and_are_mostly_named(programs, each_user):
    result, totals, seconds = profile_command(each_user, "./requests")
    answering = seconds["answer"] / seconds["all"]
    assert totals["tidy_up"] < seconds["tidy_up"] / seconds["all"] + 0.05
    assert totals["answer"] < answering + 0.05
    # The whole may take in time that a hypervisor took, so the lower bounds are on times.
    found = {row["symbol"]: row["total_events"] / 1e9 for row in result["rows"]}
    lost = result["summary"]["lost"] / 1000
    assert found["tidy_up"] + lost > seconds["tidy_up"] - 0.05, result["summary"]
    assert found["answer"] + lost > seconds["answer"] / 2, result["summary"]
    assert totals["answer"] + totals["[not sampled]"] > answering - 0.05


@pytest.mark.full
@pytest.mark.parametrize("cpus_are_idle", [True, False])
@pytest.mark.statistical
def test_a_step_of_identical_short_threads_is_not_taken_for_its_neighbour(
    cpus_are_idle, programs, each_user
):
    words = ["./request-steps", "idle"] if cpus_are_idle else ["./request-steps"]
    result, totals, seconds = profile_command(each_user, *words)
    whole = seconds.pop("all")
    found = [totals.get(step, 0) / (part / whole) for step, part in seconds.items()]
    if any("shown as its neighbour" in note for note in result["notes"]):
        assert not cpus_are_idle
    else:
        # One period would give every other step twice its share, and the rest none.
        assert max(found) < 1.6, found
        assert min(found[2:]) > 0.3, found


@pytest.mark.full
@pytest.mark.statistical
def test_a_rate_that_was_asked_for_stays(programs, each_user):
    result, totals, seconds = profile_command(each_user, "--frequency", "1000", "./requests")
    assert totals["tidy_up"] == pytest.approx(seconds["tidy_up"] / seconds["all"], abs=0.05)
    if result["summary"]["source"] == "cpu-clock":
        assert result["summary"]["events"] == result["summary"]["samples"] * 1_000_000


@pytest.mark.full
@pytest.mark.parametrize("rate", [[], ["--frequency", "1000"]])
@pytest.mark.statistical
def test_a_thread_keeps_its_share_between_the_threads_that_it_starts(
    rate, programs, each_user, tool
):
    on_one_cpu = [tool("taskset"), "-c", min(os.sched_getaffinity(0))]
    _, totals, seconds = profile_command(each_user, *rate, *on_one_cpu, "./requests", "between")
    assert totals["tidy_up"] == pytest.approx(seconds["tidy_up"] / seconds["all"], abs=0.05)


@pytest.mark.parametrize("wrapper", [[], ["sh", "-c", '"$@"; true', "sh"]])
def test_a_program_that_the_kernel_hides_is_not_called_idle(wrapper, ordinary_user, tool):
    hidden = ordinary_user.folder / "unreadable"
    hidden.unlink(missing_ok=True)
    shutil.copy(tool("sleep"), hidden)
    hidden.chmod(0o111)
    command = [*wrapper, hidden, "0.2"]
    notes = " ".join(json.loads(ordinary_user.hwpmu("profile", "--json", *command).stdout)["notes"])
    assert "the time of 1 process is missing" in notes
    assert "mostly idle" not in notes


def test_programs_that_end_at_once_are_not_called_hidden(each_user):
    script = "for i in 1 2 3 4 5 6 7 8 9; do env true; done"
    notes = json.loads(each_user.hwpmu("profile", "--json", "sh", "-c", script).stdout)["notes"]
    assert not any("is missing" in note for note in notes)


ONE_OF_MANY = """
import resource, threading, time, hwpmu

def work():
    go.wait()
    end = time.thread_time() + 0.4
    while time.thread_time() < end:
        sum(range(20000))

resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
go = threading.Event()
for _ in range(60):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
worker = threading.Thread(target=work)
worker.start()
with hwpmu.profile() as p:
    go.set()
    worker.join()
print(p.samples, p.summary().cut_stacks)
"""


@pytest.mark.statistical
def test_the_busy_one_of_many_threads_has_whole_stacks_with_few_descriptors(ordinary_user):
    output = ordinary_user.run(ordinary_user.python, "-c", ONE_OF_MANY).stdout
    samples, cut = map(int, output.split())
    assert samples > 300
    assert cut < samples / 5


JOBLIB = """
import os, time, joblib, hwpmu

def work(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        sum(range(20000))
    return os.getpid()

def run(seconds):
    return set(joblib.Parallel(n_jobs=2)(joblib.delayed(work)(seconds) for _ in range(4)))

run(0.05)
with hwpmu.profile() as p:
    workers = run(0.15)
print(sum(row.share for row in p.processes() if row.pid in workers), p.samples)
"""


@pytest.mark.full
@pytest.mark.statistical
def test_workers_of_joblib_that_exist_already_are_seen(run, build, perf_events):
    environment = {**os.environ, "PYTHONPATH": str(build / "python")}
    share, samples = run(sys.executable, "-c", JOBLIB, env=environment).stdout.split()
    assert float(share) > 0.8
    assert int(samples) > 450


def test_the_demo_shows_a_whole_stack_through_the_c_library(run, build, perf_events):
    lines = run(build / "examples/self_profile").stdout.splitlines()
    frames = lines[lines.index("one stack, through the C library:") + 1].split(";")
    ours = [name for name in frames if name in ("_start", "main", "sort_words", "compare_words")]
    assert ours == ["_start", "main", "sort_words", "compare_words"]
    assert frames.index("compare_words") > frames.index("sort_words") + 1
