"""Perf maps of running programs: in containers, left over, rewritten, and of real runtimes."""

import json
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("maps_in_tmp")

SCRIPT = """function crunch(n) {
  let sum = 0;
  for (let i = 0; i < n; i++) sum = (sum * 31 + i) | 0;
  return sum;
}
function once() { while (process.cpuUsage().user < 500000) crunch(1e6); }
once();
"""

JAVA = """public class Work {
    static int crunch(int n) {
        int sum = 0;
        for (int i = 0; i < n; i++) sum = sum * 31 + i;
        return sum;
    }
    public static void main(String[] arguments) {
        int sum = 0;
        for (int i = 0; i < 600; i++) sum += crunch(1000000);
        System.exit(sum == 1 ? 1 : 0);
    }
}
"""

OWN_TMP = "mount -t tmpfs none /tmp"
OWN_PIDS = ["--pid", "--fork"]
NOBODY = 65534


class Result:
    def __init__(self, text):
        report = json.loads(text)
        self.notes = "\n".join(report["notes"])
        self.rows = [row for row in report["rows"] if row["module"] == "[jit]"]
        self.samples = Counter()
        for row in self.rows:
            self.samples[row["symbol"]] += row["samples"]

    def share(self, part):
        return sum(n for name, n in self.samples.items() if part in name) / self.samples.total()


@pytest.fixture
def hwpmu(build, run, perf_events, tmp_path):
    def run_command(verb, *arguments):
        environment = {**os.environ, "PYTHONPATH": str(build / "python")}
        command = [sys.executable, "-m", "hwpmu", verb, "--json", "-n", "0", *arguments]
        return Result(run(*command, env=environment, cwd=tmp_path).stdout)

    return run_command


@pytest.fixture
def toy(build):
    if os.uname().machine not in ("x86_64", "aarch64"):
        pytest.skip("architecture: the toy runtime has no machine code for it")
    return build / "tests/integration/toy_runtime"


@pytest.fixture
def unshare(tool, run):
    command = [tool("unshare"), *(["--map-root-user"] if os.geteuid() else [])]
    if run(*command, "--mount", *OWN_PIDS, "true", status=None).returncode:
        pytest.skip("this user may not make namespaces")
    return command


def with_own_tmp(program):
    """The build may lie in /tmp, so the program is opened before that is hidden."""
    return ["sh", "-c", f'exec 3<"$0"; {OWN_TMP}; exec /proc/self/fd/3 "$@"', program]


@pytest.mark.parametrize("kind", ["tmp", "pids", "both", "nested", "chroot"])
@pytest.mark.statistical
def test_a_container_that_has_exited_keeps_its_names(kind, hwpmu, toy, unshare, tmp_path):
    (tmp_path / "tmp").mkdir()
    start = {
        "tmp": ["--mount", *with_own_tmp(toy)],
        "pids": [*OWN_PIDS, toy],
        "both": ["--mount", *OWN_PIDS, *with_own_tmp(toy)],
        "nested": [*OWN_PIDS, "unshare", "--mount", *OWN_PIDS, *with_own_tmp(toy)],
        "chroot": [*OWN_PIDS, toy, f"root={tmp_path}"],
    }[kind]
    work = ["rest=20", "list=0,early", "run=0,450", "list=1,late", "run=1,50", "delete"]
    result = hwpmu("profile", *unshare, *start, *work)
    assert result.share("early") == pytest.approx(0.9, abs=0.05)
    assert result.share("late") == pytest.approx(0.1, abs=0.05)


@pytest.mark.parametrize("own_map", [[], ["list=0,inner"]])
def test_the_hosts_maps_are_not_a_containers(own_map, hwpmu, toy, unshare):
    user = [] if os.geteuid() else [f"user={NOBODY}"]
    command = [*unshare, "--kill-child", "--mount", *OWN_PIDS, *with_own_tmp(toy), *user, *own_map]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*command, "wait", "run=0,60000"], **pipes) as box:
        assert box.stdout.readline() == b"1\n"
        pid = int(Path(f"/proc/{box.pid}/task/{box.pid}/children").read_text())
        decoys = [path for n in (1, pid) if not (path := Path(f"/tmp/perf-{n}.map")).exists()]
        try:
            for path in decoys:
                path.write_text("20000000 40 decoy\n")
            box.stdin.write(b"\n")
            box.stdin.flush()
            result = hwpmu("profile", "-p", pid, "-d", "300ms")
        finally:
            box.kill()
            for path in decoys:
                path.unlink()
    assert result.share("inner" if own_map else "[unknown]") == 1


@pytest.mark.parametrize("between", [[], ["rewrite"], ["exec"]])
@pytest.mark.statistical
def test_a_reused_address_is_shared_out_by_time(between, hwpmu, toy):
    first = ["list=0,first", "run=0,450", "rest=20"]
    result = hwpmu("profile", toy, *first, *between, "list=0,second", "run=0,150")
    assert result.share("first") == pytest.approx(0.75, abs=0.05)
    assert result.share("second") == pytest.approx(0.25, abs=0.05)


@pytest.mark.statistical
def test_code_after_an_exec_has_no_name_from_before(hwpmu, toy):
    result = hwpmu("profile", toy, "list=0,before", "run=0,400", "exec", "run=0,400")
    assert result.share("before") == pytest.approx(0.5, abs=0.05)


@pytest.mark.statistical
def test_a_fork_runs_its_parents_code(hwpmu, toy):
    work = ["list=0,parents", "fork", "fork", "list=1,childs", "run=0,100", "run=1,100"]
    result = hwpmu("profile", toy, *work)
    assert result.share("parents") == pytest.approx(0.5, abs=0.1)
    assert result.share("childs") == pytest.approx(0.5, abs=0.1)


def test_so_does_a_fork_from_before_the_profile(hwpmu, toy):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([toy, "list=0,parents", "fork", "wait", "run=0,60000"], **pipes) as toys:
        child = int(toys.stdout.readline())
        try:
            toys.stdin.write(b"\n")
            toys.stdin.flush()
            result = hwpmu("profile", "-p", child, "-d", "300ms")
        finally:
            os.kill(child, 9)
    assert result.share("parents") == 1


def leave_map(*command):
    """Runs a command under a pid for which a map from last month lies in /tmp."""
    stale = 'echo 20000000 40 stale >/tmp/perf-$$.map; touch -d "-30 days" /tmp/perf-$$.map'
    return ["sh", "-c", f'{stale}; exec "$@"', "sh", *command]


def test_old_lines_stay_out_when_the_runtime_appends(build, perf_events, toy):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    work = ["wait", "list=1,fresh", "run=0,200", "run=1,200"]
    with subprocess.Popen(leave_map(toy, *work), **pipes) as runtime:
        runtime.stdout.readline()
        names = run_in_profile(build, runtime)
    assert runtime.returncode == 0
    assert "fresh" in names
    assert "stale" not in names


def run_in_profile(build, runtime):
    code = (
        "import hwpmu, os, select\n"
        f"ended = os.pidfd_open({runtime.pid})\n"
        f"with hwpmu.profile(pid={runtime.pid}) as p:\n"
        "    os.write(1, b'\\n'), select.select([ended], [], [])\n"
        "os.write(2, ' '.join(row.symbol for row in p.top(5)).encode())"
    )
    command = [sys.executable, "-c", code]
    environment = {**os.environ, "PYTHONPATH": str(build / "python")}
    pipes = {"stdout": runtime.stdin, "stderr": subprocess.PIPE}
    return subprocess.run(command, env=environment, text=True, check=True, **pipes).stderr


@pytest.mark.parametrize("is_stale", [False, True])
def test_a_recording_takes_only_a_map_of_its_time(is_stale, hwpmu, toy, perf_record, tmp_path):
    command = leave_map(toy, "run=0,100") if is_stale else [toy, "list=0,fresh", "run=0,100"]
    perf_record("perf.data", "-k", "mono", "-e", "cpu-clock:u", *command, cwd=tmp_path)
    assert hwpmu("report").share("[unknown]" if is_stale else "fresh") == 1


def advised_flags(notes):
    return " ".join(re.findall(r"`(-[^`]*)`", notes)).split()


@pytest.mark.full
@pytest.mark.statistical
def test_node_is_named_with_the_flags_that_the_notes_give(hwpmu, tool, tmp_path):
    (tmp_path / "work.js").write_text(SCRIPT)
    node = tool("node")
    unnamed = hwpmu("profile", node, "work.js")
    assert unnamed.share("[unknown]") == 1
    half = hwpmu("profile", node, "--perf-basic-prof", "work.js")
    assert advised_flags(half.notes) == ["--interpreted-frames-native-stack"]
    named = hwpmu("profile", node, *advised_flags(unnamed.notes), "work.js")
    assert advised_flags(named.notes) == []
    assert [name for name in named.samples if "crunch" in name] == [
        f"JS:crunch {tmp_path}/work.js:1:16"
    ]
    assert named.share("crunch") + named.share("once") > 0.9
    assert any("JS:once" in row["symbol"] for row in named.rows)


@pytest.mark.full
@pytest.mark.statistical
def test_java_is_named_with_the_flags_that_the_notes_give(hwpmu, tool, run, tmp_path):
    (tmp_path / "Work.java").write_text(JAVA)
    run(tool("javac"), "Work.java", cwd=tmp_path)
    unnamed = hwpmu("profile", tool("java"), "Work")
    assert unnamed.share("[unknown]") == 1
    named = hwpmu("profile", tool("java"), *advised_flags(unnamed.notes), "Work")
    assert advised_flags(named.notes) == []
    assert named.share("Work.") > 0.7
