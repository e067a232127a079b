"""The command's stat and profile, on the kernel's software events, as two users."""

import json
import os
import shutil
import signal
import subprocess
import time

import pytest
from command import HWPMU, PATIENCE, PYTHON, python, terminal, touching

PAGES = 4000
SLEEPER = "print('ready', flush=True); import time; time.sleep(600)"
FAULTS = {"stat": ["-e", "page-faults"], "profile": ["-e", "page-faults", "-c", "1"]}

pytestmark = pytest.mark.usefixtures("live")
both_verbs = pytest.mark.parametrize("verb", FAULTS)


@pytest.fixture(autouse=True)
def as_each_user(each_user):
    usual = HWPMU.copy()
    HWPMU[:] = [*each_user.prefix, PYTHON, "-m", "hwpmu"]
    yield
    HWPMU[:] = usual


@pytest.fixture
def tmp_path(public_path):
    return public_path


@pytest.fixture
def hwpmu(run):
    return lambda *words, **options: run(*HWPMU, *words, **options)


def faults(result):
    if "summary" in result:
        return result["summary"]["samples"] + result["summary"]["lost"]
    (total,) = (row["value"] for row in result["rows"] if not row["part"])
    assert total["status"] == "exact"
    return total["value"]


@both_verbs
def test_a_command_is_measured_from_its_exec_with_what_it_starts(hwpmu, verb):
    def measure(pages):
        command = ["sh", "-c", '"$@"; echo done', "sh", *python(touching(pages))]
        result = hwpmu(verb, *FAULTS[verb], "--json", *command)
        assert result.stderr == "done\n"
        return faults(json.loads(result.stdout))

    assert measure(PAGES + 1) - measure(1) == pytest.approx(PAGES, abs=200)


@both_verbs
def test_the_commands_streams_arguments_and_status_are_its_own(hwpmu, verb):
    command = ["sh", "-c", 'cat; echo "$@"; exit 7', "sh", "--json", "--", "-o"]
    result = hwpmu(verb, *command, input="in\n", status=7)
    assert result.stdout == "in\n--json -- -o\n"
    assert "exit status 7" in result.stderr
    hwpmu(verb, "--", "sh", "-c", "kill -TERM $$", status=128 + signal.SIGTERM)


def test_the_command_starts_as_it_would_without_hwpmu(hwpmu, each_user):
    environment = {name: os.environ[name] for name in ("PATH", "PYTHONPATH")}
    signals = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]
    for command in ["env"], ["ls", "/proc/self/fd"], signals:
        # From 3.13, subprocess starts a full path by posix_spawn, which ignores two signals.
        alone = each_user.run(shutil.which(command[0]), *command[1:], env=environment).stdout
        assert hwpmu("stat", *command, env=environment).stdout == alone


def test_a_command_that_cannot_start_has_a_shells_status(hwpmu, tmp_path):
    assert "PATH" in hwpmu("stat", "no-such-program", status=127).stderr
    (tmp_path / "plain").write_text("true\n")
    assert "executed" in hwpmu("profile", tmp_path / "plain", status=126).stderr


@both_verbs
def test_the_command_does_not_run_if_it_cannot_be_measured(hwpmu, verb, tmp_path):
    result = hwpmu(verb, "-e", "page-fault", "touch", tmp_path / "ran", status=125)
    assert "page-faults" in result.stderr
    assert not (tmp_path / "ran").exists()


def test_stat_has_default_events_or_says_why_some_are_missing(hwpmu):
    result = json.loads(hwpmu("stat", "--json", "true").stdout)
    names = {row["name"] for row in result["rows"]}
    assert {"task-clock", "page-faults"} <= names
    assert {"context-switches", "cycles"} <= names
    for name, refusal in result["refused"].items():
        (row,) = (row for row in result["rows"] if row["name"] == name)
        assert (row["value"]["value"], row["value"]["status"]) == (None, "not_measured")
        assert refusal["message"] and any(name in note for note in result["notes"])


def test_stat_writes_prometheus_text_to_a_file(hwpmu, tmp_path):
    options = ["--prometheus", "-e", "page-faults", "-e", "cs", "-o", tmp_path / "out.prom"]
    assert hwpmu("stat", *options, "echo", "hello").stdout == "hello\n"
    assert 'hwpmu_events_total{event="page-faults"' in (tmp_path / "out.prom").read_text()
    assert os.listdir(tmp_path) == ["out.prom"]


def test_a_result_that_cannot_be_saved_is_shown(hwpmu):
    result = hwpmu("stat", "-o", "/dev/full", "true", status=125)
    assert "task-clock" in result.stderr and "can't write /dev/full" in result.stderr


@pytest.fixture
def worker(each_user):
    """A process that touches pages when its input ends, and then exits."""
    source = "print(flush=True); import sys; sys.stdin.read()\n" + touching(PAGES)
    command = [*each_user.prefix, *python(source)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield process


@both_verbs
def test_a_process_is_measured_until_it_exits(verb, worker, tmp_path):
    with (
        (tmp_path / "out").open("w") as out,
        terminal(verb, *FAULTS[verb], "--json", "-p", worker.pid, stdout=out) as screen,
    ):
        screen.wait_for("Measuring")
        worker.stdin.close()
        assert screen.finish() == 0
    assert screen.text.endswith("\r\x1b[K")
    assert PAGES <= faults(json.loads((tmp_path / "out").read_text())) < PAGES + 500


def test_progress_is_for_terminals_only(hwpmu, worker):
    result = hwpmu("stat", "-p", worker.pid, "-d", "800ms", "--json")
    assert result.stderr == ""
    assert json.loads(result.stdout)["seconds"] >= 0.8
    with terminal("stat", "-p", worker.pid, "-d", "10m") as screen:
        screen.wait_for("%")
        screen.press_ctrl_c()
        assert screen.finish() == 0
    assert "interrupted" in screen.text and "task-clock" in screen.text
    assert worker.poll() is None


def test_a_pause_does_not_end_the_measurement(worker):
    with terminal("stat", "-p", worker.pid) as screen:
        screen.wait_for("Measuring")
        screen.process.send_signal(signal.SIGSTOP)
        os.waitpid(screen.process.pid, os.WUNTRACED)
        time.sleep(0.3)
        screen.process.send_signal(signal.SIGCONT)
        screen.text = ""
        screen.wait_for("result\r\x1b[KMeasuring")
        worker.stdin.close()
        assert screen.finish() == 0
    assert "interrupted" not in screen.text


def test_ctrl_c_keeps_the_profile_of_a_command(tmp_path):
    command = python(touching(PAGES) + "import signal; signal.signal(2, signal.SIG_DFL);" + SLEEPER)
    with terminal("profile", *FAULTS["profile"], "-o", tmp_path / "a.json", *command) as screen:
        screen.wait_for("ready")
        screen.press_ctrl_c()
        assert screen.finish() == -signal.SIGINT
    result = json.loads((tmp_path / "a.json").read_text())
    assert (result["interrupted"], result["exit_status"]) == (True, 130)
    assert faults(result) >= PAGES and "Traceback" not in screen.text


def test_a_command_gets_ctrl_c_once_and_is_killed_by_another():
    stubborn = "import os, signal; signal.signal(2, lambda *_: os.write(1, b'NO' * 2));" + SLEEPER
    with terminal("stat", *python(stubborn)) as screen:
        screen.wait_for("ready")
        screen.press_ctrl_c()
        screen.wait_for("again to kill it")
        screen.wait_for("NONO")
        assert screen.text.count("NONO") == 1
        screen.press_ctrl_c()
        assert screen.finish() == 128 + signal.SIGKILL
    assert "task-clock" in screen.text


def test_a_signal_to_hwpmu_alone_is_passed_on():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*HWPMU, "stat", *python(SLEEPER)], **pipes) as process:
        process.stdout.readline()
        process.terminate()
        _, table = process.communicate(timeout=PATIENCE)
    assert process.returncode == 128 + signal.SIGTERM
    assert "task-clock" in table


@pytest.mark.statistical
def test_profile_names_the_program_where_the_time_goes(hwpmu, tmp_path):
    busy = python("import time\nwhile time.process_time() < 0.3: sum(range(100000))")
    options = ["--json", "--user-only", "-o", tmp_path / "a.fdata"]
    result = json.loads(hwpmu("profile", *options, *busy).stdout)
    assert (tmp_path / "a.fdata").read_text().startswith("no_lbr")
    in_python = sum(row["share"] for row in result["rows"] if row["module"] == "<string>")
    assert in_python > 0.6 and result["summary"]["user_only"]
    assert result["target"].startswith(PYTHON)


def test_profile_ranks_the_processes_of_a_pipeline(hwpmu):
    options = ["--json", "--frame-pointers", "--table", "processes", *FAULTS["profile"]]
    command = ["sh", "-c", '"$@" | cat', "sh", *python(touching(1000))]
    result = json.loads(hwpmu("profile", *options, *command).stdout)
    pids = {row["symbol"]: row["pid"] for row in result["rows"]}
    assert result["rows"][0]["symbol"] == os.path.basename(PYTHON)[:15]
    assert pids["cat"] != result["rows"][0]["pid"] and "sh" in pids
    assert "caveat" in result and "unsampled_events" in result["summary"]


@pytest.mark.parametrize(("flag", "feature"), [("--branches", "lbr"), ("--memory", "memory")])
def test_hardware_sources_work_or_fail_as_the_doctor_says(hwpmu, flag, feature):
    doctor = hwpmu("doctor", "--json", feature, status=(0, 1))
    (finding,) = json.loads(doctor.stdout)["features"]
    assert doctor.returncode == (not finding["available"])
    status = 0 if finding["available"] else 125
    profile = hwpmu("profile", flag, "--json", *python("sum(range(10**7))"), status=status)
    result = json.loads(profile.stdout)
    if finding["available"]:
        assert result["summary"]["samples"] > 0
    else:
        assert result["error"]["reason"] == finding["reason"]
