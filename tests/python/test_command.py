"""The command's doctor, list and report, and its manners."""

import gzip
import json
import os
import signal
import subprocess
from xml.etree import ElementTree

import pytest
from command import HWPMU, PATIENCE, terminal
from workloads import numbered


@pytest.fixture
def hwpmu(run):
    return lambda *words, **options: run(*HWPMU, *words, **options)


@pytest.fixture
def branches(data):
    return data / "recordings/lbr-any-skylakex-4.13-with-elf.data"


@pytest.fixture
def tree(tmp_path):
    """A machine with one simulated PMU."""
    pmu = tmp_path / "sys/bus/event_source/devices/meter"
    files = {
        "type": "42",
        "cpumask": "0",
        "caps/simulated": "1",
        "format/event": "config:0-7",
        "events/heat": "event=0x2",
        "events/heat.unit": "Joules",
    }
    for name, content in files.items():
        (pmu / name).parent.mkdir(parents=True, exist_ok=True)
        (pmu / name).write_text(content + "\n")
    return tmp_path


def test_importing_the_package_loads_no_front_end(script):
    loaded = script("import hwpmu, sys; hwpmu.doctor, hwpmu.Series; print(*sys.modules)").split()
    assert not {"hwpmu.cli", "hwpmu.notebook", "argparse", "IPython", "matplotlib"} & set(loaded)


def test_the_manual_has_every_flag(hwpmu, source):
    manual = (source / "doc/command.md").read_text()
    for verb in "doctor", "list", "stat", "profile", "report":
        words = {word.strip("[],") for word in hwpmu(verb, "--help").stdout.split()}
        flags = {word for word in words if word.startswith("--")} - {"--help"}
        assert "--json" in flags
        assert not {flag for flag in flags if flag not in manual}


def test_doctor_fails_only_for_a_feature_that_was_asked_for(hwpmu, tree):
    features = json.loads(hwpmu("doctor", "--json", "--root", tree).stdout)["features"]
    ibs = next(row for row in features if row["feature"] == "ibs")
    assert ibs["available"] is False and ibs["reason"]
    text = hwpmu("doctor", "IBS", "--root", tree, status=1).stdout
    assert text.split()[:2] == ["ibs", "no"]
    assert ibs["message"] in text and ibs["remedy"] in text and "()" not in text


def test_doctor_succeeds_for_a_feature_that_works(hwpmu, live):
    assert hwpmu("doctor", "timer").stdout.split()[:2] == ["timer", "yes"]


def test_list_finds_events_and_pmus_and_says_simulated(hwpmu, tree):
    _, row = hwpmu("list", "HEAT", "--root", tree).stdout.splitlines()
    assert row.split() == ["meter/heat/", "meter", "(simulated)", "Joules", "event=0x2"]
    (event,) = json.loads(hwpmu("list", "heat", "--json", "--root", tree).stdout)["events"]
    assert (event["name"], event["simulated"]) == ("meter/heat/", True)
    (pmu,) = json.loads(hwpmu("list", "--pmus", "--json", "--root", tree).stdout)["pmus"]
    assert (pmu["type"], pmu["fields"]) == (42, {"event": "config:0-7"})
    assert "no events match 'cold'" in hwpmu("list", "cold", "--root", tree).stderr


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("stats", 2, "invalid choice"),
        ("stat", 2, "nothing to measure"),
        ("stat --js true", 2, "unknown argument: --js"),
        ("stat -p 0", 2, "0 is not between 1 and"),
        ("stat -p 1 -d 1 sleep 1", 2, "--duration"),
        ("stat -p 1,,2", 2, "'' is not a whole number"),
        ("stat -p 1,2147483647", 1, "can't find process 2147483647"),
        ("profile --call-graph lbr true", 2, "none of fp, dwarf"),
        ("report a -i b", 2, "two recordings"),
        ("stat -a -d 1,5", 2, "'1,5' is not a time"),
        ("stat -d 1 true", 2, "timeout"),
        ("stat --json --prometheus true", 2, "two formats"),
        ("profile --table ranges true", 2, "Add --branches"),
        ("profile -o out.png true", 2, ".svg"),
        ("profile -o nowhere/out.svg true", 125, "there is no folder"),
        ("report --sort cycles", 2, "functions can't be ranked by cycles"),
        ("report", 1, "perf.data"),
        ("doctor ibz", 2, "ibs"),
        ("--json doctor", 2, "after the verb"),
        ("stat -p 1 -p 2", 2, "only once"),
        ("stat -C 0 -C 1", 2, "only once"),
        ("stat --cgroup a --cgroup b", 2, "only once"),
        ("stat -o a -o b true", 2, "only once"),
        ("profile -e cpu-clock -e page-faults true", 2, "only once"),
        ("report -e a -e b", 2, "only once"),
        ("report --search-path a --search-path b", 2, "only once"),
        ("list --root nowhere", 1, "there is no folder nowhere"),
    ],
)
def test_a_mistake_gets_a_message_and_no_traceback(hwpmu, tmp_path, words, status, cause):
    result = hwpmu(*words.split(), status=status, cwd=tmp_path)
    assert result.stderr.startswith("hwpmu: ") and cause in result.stderr
    assert len(result.stderr.splitlines()) <= 2 and "bug in hwpmu" not in result.stderr


def test_json_has_no_lone_surrogates(hwpmu, tmp_path):
    name = os.fsdecode(b"\xff \xc3\xa9 \xf0\x9f\x93\xa9")
    numbered(tmp_path / name, 1)
    result = json.loads(hwpmu("report", "--json", name, cwd=tmp_path).stdout)
    assert result["recording"] == "\\xff \xe9 \U0001f4e9"


def test_stat_writes_json_to_a_file_of_that_name(hwpmu, live, tmp_path):
    hwpmu("stat", "-e", "page-faults", "-o", tmp_path / "out.json", "true")
    assert json.loads((tmp_path / "out.json").read_text())["rows"][0]["name"] == "page-faults"


def test_a_failure_is_json_too(hwpmu, tmp_path):
    (tmp_path / "text").write_text("not a recording\n" * 20)
    error = json.loads(hwpmu("report", "--json", tmp_path / "text", status=1).stdout)["error"]
    assert error["reason"] == "bad_data" and "text" in error["message"]


def test_report_gives_the_counts_of_a_real_recording_and_its_losses(hwpmu, data, manifest):
    path = data / "recordings/lbr-any-lost-simpleperf-x86.data"
    samples, lost = int(manifest[path]["samples"]), int(manifest[path]["lost"].split()[0])
    result = json.loads(hwpmu("report", "--json", path).stdout)
    assert (result["summary"]["samples"], result["summary"]["lost"]) == (samples, lost)
    assert sum(row["samples"] for row in result["rows"]) == samples
    assert f"{samples} samples, {lost} lost" in hwpmu("report", path).stdout


def test_report_chooses_an_event_a_table_and_an_order(hwpmu, data, branches):
    path = data / "recordings/multi-event-hw-sw-sandybridge-3.4.data"
    summary = json.loads(hwpmu("report", path, "-e", "cycles", "--json").stdout)["summary"]
    assert (summary["samples"], summary["other_samples"]) == (207, 4734)
    options = ["--table", "Branches", "--sort", "mispredictions", "-n", "0x3", "--json"]
    rows = json.loads(hwpmu("report", branches, *options).stdout)["rows"]
    missed = [row["mispredictions"] for row in rows]
    assert len(rows) == 3 and missed == sorted(missed, reverse=True) and missed[0] > 0


def test_report_writes_several_exports_at_once(hwpmu, branches, tmp_path):
    names = ["a.SVG", "a.pb.gz", "a.folded", "a.txt", "a.json"]
    options = [word for name in names for word in ("-o", name)]
    options += ["--title", "<é & b>", "--weight", "samples"]
    hwpmu("report", branches, *options, cwd=tmp_path)
    assert sorted(os.listdir(tmp_path)) == sorted(names)

    def text(name):
        return (tmp_path / name).read_text()

    assert "<é & b>" in ElementTree.parse(tmp_path / "a.SVG").getroot().itertext()
    assert b"cycles" in gzip.decompress((tmp_path / "a.pb.gz").read_bytes())
    assert sum(int(line.split()[-1]) for line in text("a.folded").splitlines()) == 3740
    assert "3,740 samples" in text("a.txt")
    assert json.loads(text("a.json"))["summary"]["samples"] == 3740


def test_exports_for_compilers_ask_for_the_binary_that_ran(hwpmu, branches, tmp_path):
    options = ["-o", "a.preagg", "-o", "a.fdata", "-o", "a.profgen"]
    result = hwpmu("report", branches, *options, cwd=tmp_path, status=1)
    assert result.stderr.count("with --search-path") == 3 and not os.listdir(tmp_path)


def test_another_machines_kernel_is_named_from_its_kallsyms(hwpmu, data, tmp_path):
    # perf script shows two samples in the kernel, both at ffffffffa4c01250.
    table = tmp_path / "kallsyms"
    table.write_text("ffffffffa4c01200 T far_fault\nffffffffa4c01300 T _etext\n")
    path = data / "recordings/plain-skylakex-5.6.data"
    rows = json.loads(hwpmu("report", path, "--json", "--kallsyms", table).stdout)["rows"]
    assert [row["samples"] for row in rows if row["symbol"] == "far_fault"] == [2]


def test_one_export_that_fails_does_not_cost_the_others(hwpmu, data, tmp_path):
    path = data / "recordings/plain-skylakex-5.6.data"
    options = ["--json", "-o", "a.preagg", "-o", "a.folded"]
    result = hwpmu("report", path, *options, cwd=tmp_path, status=1)
    assert "a.preagg" in result.stderr and "perf record -b" in result.stderr
    assert json.loads(result.stdout)["rows"]
    assert os.listdir(tmp_path) == ["a.folded"]


def test_a_closed_pipe_is_quiet_and_the_exports_are_still_written(branches, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    for words in ["--help"], ["list"], ["report", branches, "-o", tmp_path / "a.svg"]:
        result = subprocess.run([*HWPMU, *words], stdout=writer, stderr=subprocess.PIPE, text=True)
        assert result.returncode == 0
        usual = "hwpmu: wrote", "hwpmu: note:"
        assert all(line.startswith(usual) for line in result.stderr.splitlines())
    os.close(writer)
    assert (tmp_path / "a.svg").exists()


def test_a_full_disk_is_a_failure():
    with open("/dev/full", "w") as full:
        result = subprocess.run([*HWPMU, "list"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 1
    assert result.stderr.startswith("hwpmu: can't write the standard output")
    assert result.stderr.count("\n") == 1


@pytest.fixture
def slow_pipe(data, manifest):
    """Runs `report -` at a terminal, on a pipe that has all of a recording but is still open."""
    path = data / "recordings/pipe-group-skylakex-6.8.data"
    with terminal("report", "-", stdin=subprocess.PIPE) as screen:
        screen.process.stdin.write(path.read_bytes())
        screen.process.stdin.flush()
        screen.wait_for("Reading")
        screen.press_ctrl_c()
        screen.wait_for("again to give up")
        yield screen
        screen.process.stdin.close()


def test_ctrl_c_lets_the_writer_of_a_pipe_finish(slow_pipe):
    slow_pipe.process.stdin.close()
    assert slow_pipe.finish() == 0
    assert "0 lost" in slow_pipe.text


def test_a_second_ctrl_c_gives_up_quietly(slow_pipe):
    slow_pipe.press_ctrl_c()
    assert slow_pipe.process.wait(PATIENCE) == -signal.SIGINT
    slow_pipe.finish()
    assert "Traceback" not in slow_pipe.text and "samples" not in slow_pipe.text
