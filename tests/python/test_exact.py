"""What the kernel can't count as asked has the right status and cause, for any user."""

import json
import os
import resource
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import hwpmu
import pytest
from command import python

pytestmark = pytest.mark.usefixtures("live")

IN_KERNEL = ["dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=80", "status=none"]
IN_USER_SPACE = ["sh", "-c", "i=0; while [ $i -lt 150000 ]; do i=$((i+1)); done"]
WAYS_TO_RUN = {
    "the command": lambda program: [program],
    "a child": lambda program: ["sh", "-c", '"$0"; true', program],
    "a later exec": lambda program: ["env", "env", program],
}
MODES = {"setuid": 0o4755, "setgid": 0o2755, "unreadable": 0o111, "capability": 0o755}


def stat(user, events, *command):
    result = json.loads(user.hwpmu("stat", "--json", "-e", events, *command).stdout)
    totals = {row["name"]: row["value"] for row in result["rows"] if not row["part"]}
    return totals, result


@pytest.fixture(params=MODES)
def privileged(request, ordinary_user, run, tool):
    """A copy of `true` at whose exec the kernel takes an ordinary user's events away."""
    if os.geteuid() != 0 and request.param != "unreadable":
        pytest.skip("only root can make this program")
    path = ordinary_user.folder / request.param
    shutil.copy(tool("true"), path)
    path.chmod(MODES[request.param])
    if request.param == "capability":
        # Version 2, effective, with CAP_CHOWN permitted.
        os.setxattr(path, "security.capability", bytes.fromhex("01000002 01000000" + "00" * 12))
    yield path
    path.unlink()


@pytest.mark.parametrize("way", WAYS_TO_RUN)
def test_a_program_that_the_kernel_stops_counting_is_partial(ordinary_user, privileged, way):
    totals, result = stat(ordinary_user, "task-clock,page-faults", *WAYS_TO_RUN[way](privileged))
    assert len(totals) == 2
    for value in totals.values():
        assert value["status"] == "partial" and "stopped counting" in value["cause"]
    assert "setuid" in result["notes"][0] and "scheduler's accounts" in result["notes"][1]


@pytest.mark.full
def test_many_ordinary_programs_are_exact(each_user):
    loop = "for i in $(seq 1500); do /bin/true; done"
    totals, result = stat(each_user, "task-clock", "sh", "-c", loop)
    assert (totals["task-clock"]["status"], result["notes"]) == ("exact", [])


def test_a_child_is_noticed_after_it_was_waited_for(ordinary_user, privileged):
    source = f"""
import hwpmu, subprocess
with hwpmu.counters("task-clock", children=True) as c:
    subprocess.run("true")
    print(c["task-clock"].status)
    subprocess.run({str(privileged)!r})
print(c["task-clock"])
"""
    before, after = ordinary_user.run(ordinary_user.python, "-c", source).stdout.splitlines()
    assert before == "exact" and "partial" in after and "stopped counting" in after


@pytest.mark.full
def test_more_records_than_fit_are_unchecked_unless_the_process_is_still_counted():
    source = """
import mmap, sys
print(flush=True); sys.stdin.readline()
for _ in range(10_000 * len(__import__("os").sched_getaffinity(0))):
    mmap.mmap(-1, 1, prot=mmap.PROT_READ | mmap.PROT_EXEC).close()
print(flush=True); sys.stdin.readline()
"""
    with subprocess.Popen(python(source), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        with (
            hwpmu.counters("task-clock", pid=child.pid) as alone,
            hwpmu.counters("task-clock", pid=child.pid, children=True) as family,
        ):
            os.write(child.stdin.fileno(), b"\n")
            child.stdout.readline()
    assert alone["task-clock"].status == "exact"
    assert family["task-clock"].status == "partial" and "too many" in family["task-clock"].cause


@pytest.mark.parametrize(
    ("clock", "command", "least", "most"),
    [("task-clock", IN_KERNEL, 0, 0.2), ("cpu-clock", IN_USER_SPACE, 0.8, 1)],
)
@pytest.mark.statistical
def test_a_clock_in_user_space_is_estimated(each_user, clock, command, least, most):
    totals, _ = stat(each_user, f"{clock},{clock}:u", *command)
    whole, user = totals.values()
    assert (whole["status"], whole["user_only"]) == ("exact", False)
    assert (user["status"], user["user_only"]) == ("estimated", True)
    assert least <= user["value"] / whole["value"] <= most + 0.01


@pytest.mark.statistical
def test_a_threads_two_sides_add_up_and_others_are_not_measured():
    events = ["task-clock", "task-clock:u", "task-clock:k", "task-clock:G"]

    def count():
        with hwpmu.counters(events, scope="thread", skip_refused=True) as c:
            for _ in range(80):
                os.urandom(1 << 20)
        return c.totals(), c.refusals

    # The kernel splits a thread's time by the ticks of its whole life.
    with ThreadPoolExecutor(1) as new_thread:
        totals, refusals = new_thread.submit(count).result()
    whole, user, kernel, guest = totals.values()
    assert user.value < 0.2 * whole.value and "ticks" in str(user)
    assert guest.value is None and "modifiers" in guest.cause
    if not refusals:
        assert user.value + kernel.value == pytest.approx(whole.value, rel=0.01)


def test_a_side_of_a_process_that_is_gone_is_not_measured():
    with (
        subprocess.Popen(python("input()"), stdin=subprocess.PIPE) as child,
        hwpmu.counters("task-clock:u", pid=child.pid) as c,
    ):
        child.communicate(b"\n")
    assert c["task-clock:u"].status == "not_measured"


def test_refused_events_are_shown_beside_the_others(ordinary_user):
    with open("/proc/sys/kernel/perf_event_paranoid") as level:
        may_count = int(level.read()) < 2
    totals, result = stat(ordinary_user, "cs,page-faults", "true")
    assert totals["page-faults"]["value"] > 0
    assert totals["cs"]["status"] == ("exact" if may_count else "not_measured")
    if not may_count:
        assert result["refused"]["cs"]["reason"] == "paranoid"
        text = ordinary_user.hwpmu("stat", "-e", "cs,page-faults", "true").stderr
        assert "not measured" in text and "perf_event_paranoid=1" in text
        ordinary_user.hwpmu("stat", "-e", "cs", "true", status=125)


def test_the_usual_events_open_for_any_user(each_user):
    source = """
import hwpmu
with hwpmu.counters() as c:
    bytearray(1 << 22)
assert len(c) == 8 and c["task-clock"].value > 0
assert {name for name in c if c[name].value is None} >= set(c.refusals)
assert all(error.message for error in c.refusals.values())
"""
    each_user.run(each_user.python, "-c", source)


@pytest.mark.parametrize("verb", ["stat", "profile"])
def test_the_command_raises_its_own_limit_on_files_only(run, verb):
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    limits = "ulimit -Sn; awk '/open files/ { print $4 }' /proc/$PPID/limits"
    words = [sys.executable, "-m", "hwpmu", verb, "sh", "-c", limits]
    result = run("sh", "-c", 'ulimit -Sn 100; exec "$@"', "sh", *words)
    assert result.stdout.split() == ["100", str(hard)]
