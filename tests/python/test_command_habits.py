"""What a user of perf types, and users' text on its way to a terminal."""

import json
import os
import re
import shutil
import subprocess
from contextlib import ExitStack

import hwpmu as library
import pytest
from command import HWPMU, python, touching

PAGES = 3000
FAULTS = {"stat": ["-e", "page-faults"], "profile": ["-e", "page-faults", "-c", "1"]}
# A title, a colour by the one-byte introducer, a bell, and a carriage return.
ESCAPES = "a\x1b]0;x\x07\x9b1m\rz"

pytestmark = pytest.mark.usefixtures("live")


@pytest.fixture
def hwpmu(run):
    return lambda *words, **options: run(*HWPMU, *words, **options)


@pytest.fixture
def workers(tmp_path):
    """Three processes, and a command that has each touch its pages, and waits for that."""
    with ExitStack() as stack:
        processes, script = [], ""
        for number in range(3):
            go, done = tmp_path / f"go{number}", tmp_path / f"done{number}"
            os.mkfifo(go)
            os.mkfifo(done)
            source = f"import mmap; print(flush=True); open('{go}').read()\n"
            source += touching(PAGES << number) + f"open('{done}', 'w')"
            process = stack.enter_context(subprocess.Popen(python(source), stdout=subprocess.PIPE))
            stack.callback(process.kill)
            process.stdout.readline()
            processes.append(process.pid)
            script += f": > {go}; cat {done}; "
        yield processes, ["sh", "-c", script]


@pytest.mark.parametrize("verb", FAULTS)
def test_a_list_of_processes_is_measured_while_a_command_runs(hwpmu, verb, workers):
    (first, _, third), command = workers
    options = [*FAULTS[verb], "--json", "-p", f"{first},{third}"]
    result = json.loads(hwpmu(verb, *options, *command).stdout)
    if verb == "stat":
        (faults,) = (row["value"]["value"] for row in result["rows"] if not row["part"])
    else:
        faults = result["summary"]["samples"] + result["summary"]["lost"]
    assert faults == pytest.approx(5 * PAGES, abs=500)
    assert result["target"] == f"processes {first},{third}"


def test_the_library_takes_a_list_of_processes(run, workers):
    pids, command = workers
    with library.counters("page-faults", pid=pids[1:], children=True) as counters:
        run(*command)
    assert counters["page-faults"].value == pytest.approx(6 * PAGES, abs=500)
    for wrong, cause in ([1, 2], "children"), ([], "empty"), ([0, 1], "not a list"):
        with pytest.raises(library.Error, match=cause):
            library.counters("page-faults", pid=wrong)


def test_a_command_that_sets_the_duration_gives_its_status(hwpmu):
    result = hwpmu("stat", "--json", "-p", os.getpid(), "sh", "-c", "echo out; exit 3", status=3)
    assert (json.loads(result.stdout)["exit_status"], result.stderr) == (3, "out\n")
    hwpmu("stat", "-p", os.getpid(), "no-such-program", status=127)


@pytest.mark.parametrize("flags", ["-g", "--call-graph fp", "-g --call-graph dwarf,16384"])
def test_perfs_flags_for_callers_are_taken(hwpmu, flags):
    result = hwpmu("profile", *flags.split(), *FAULTS["profile"], "--json", "true")
    rows = json.loads(result.stdout)["rows"]
    assert any(row["total_samples"] > row["samples"] for row in rows)


def test_no_output_passes_on_terminal_escapes(tmp_path):
    program = tmp_path / ESCAPES
    shutil.copy(shutil.which("dash"), program)
    (tmp_path / "job.py").write_text(
        f"code = compile('sum(x * x for x in range(2_000_000))', {ESCAPES!r}, 'exec')\n"
        f"exec(code.replace(co_name={ESCAPES!r}))"
    )
    spin = [program, "-c", "i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done"]
    outputs = ["-o", f"{ESCAPES}.txt", "-o", "a.folded", "-o", "a.json", "-o", "a.svg"]
    lines = [
        *(["profile", "--table", table, *spin] for table in ("threads", "processes", "modules")),
        ["profile", *outputs, *spin],
        ["profile", "--table", "lines", *python("exec(open('job.py').read())")],
        ["stat", *spin],
        ["stat", "--json", *spin],
        ["stat", "-e", ESCAPES, "true"],
        ["stat", "--cgroup", ESCAPES],
        ["stat", "-p", ESCAPES],
        ["stat", f"./missing{ESCAPES}"],
        ["report", "-i", program],
        ["list", ESCAPES],
        ["doctor", ESCAPES],
        [ESCAPES],
    ]
    texts = []
    for words in lines:
        done = subprocess.run([*HWPMU, *words], cwd=tmp_path, capture_output=True)
        texts.append((done.stdout + done.stderr).decode())
    texts += [(tmp_path / name).read_bytes().decode() for name in outputs[1::2]]
    for text in texts:
        assert "]0" in text, text
        assert not re.search(r"[\0-\x08\x0b-\x1f\x7f-\x9f]", text), text
