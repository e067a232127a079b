"""hwpmu-selftest on this machine, on the model of resctrl, and on stand-ins for the rest.

The simulated units are tried in tests/guest/test_selftest.sh.
"""

import os
import re
import subprocess

import pytest

UNITS = ["timer", "core", "ibs", "lbr", "memory", "cqm", "iommu", "24x7"]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}


def verdicts(report):
    return dict(re.findall(r"^(\S+) +(pass|FAIL|inconclusive|unavailable) ", report, re.M))


@pytest.fixture
def selftest(build):
    return build / "tools/hwpmu-selftest"


@pytest.fixture
def stand_in(build):
    def environment(way):
        return os.environ | {
            "LD_PRELOAD": str(build / "tools/libselftest_stand_in.so"),
            "ASAN_OPTIONS": "verify_asan_link_order=0",
            "STAND_IN": way,
        }

    return environment


def test_the_report_covers_every_unit_and_names_nobody(selftest, run):
    result = run(selftest, status=(0, 1))
    found = verdicts(result.stdout)
    assert list(dict.fromkeys(name.split(".")[0] for name in found)) == UNITS
    totals = [
        list(found.values()).count(v) for v in ("pass", "FAIL", "inconclusive", "unavailable")
    ]
    assert "{} passed, {} failed, {} inconclusive, {} unavailable".format(*totals) in result.stdout
    assert result.returncode == (1 if totals[1] else 0)

    assert os.uname().release in result.stdout
    listed = re.findall(r"^pmu +(\S+)", result.stdout, re.M)
    assert sorted(listed) == sorted(os.listdir("/sys/bus/event_source/devices"))
    assert os.uname().nodename not in result.stdout.split()
    assert not re.search(r"(^|\s)/", result.stdout)


def test_a_missing_unit_has_the_doctors_cause(selftest, build, run):
    unit = "ibs" if os.uname().machine.startswith("ppc") else "24x7"
    line = re.search(rf"^{unit} +unavailable +\w+: (.+)", run(selftest, unit.upper()).stdout, re.M)
    assert line[1] in run(build / "examples/doctor").stdout


def test_the_timer_passes(selftest, run, perf_events):
    report = run(selftest, "timer").stdout
    assert verdicts(report) == {"timer.rate": "pass", "timer.place": "pass"}
    assert "(simulated)" not in report and "prove nothing" not in report


@pytest.mark.parametrize(
    ("way", "expected"),
    [
        ("slow-timer", {"timer.rate": "FAIL", "timer.place": "pass"}),
        ("skid", {"timer.rate": "pass", "timer.place": "FAIL"}),
        ("right", {"core.count": "pass", "core.rdpmc": "pass"}),
        ("wrong-read", {"core.count": "FAIL", "core.rdpmc": "pass"}),
        ("wrong-rdpmc", {"core.count": "pass", "core.rdpmc": "FAIL"}),
        ("no-rdpmc", {"core.count": "pass", "core.rdpmc": "unavailable"}),
        ("shared", {"core.count": "inconclusive", "core.rdpmc": "inconclusive"}),
    ],
)
def test_the_timer_and_the_core_are_judged(selftest, run, stand_in, perf_events, way, expected):
    unit = next(iter(expected)).split(".")[0]
    result = run(selftest, unit, env=stand_in(way), status=int("FAIL" in expected.values()))
    assert verdicts(result.stdout) == expected


@pytest.fixture
def resctrl(resctrl_model, tmp_path):
    """The model's root, and a function that sends it a command."""
    root = tmp_path / "alice smith"
    return root, resctrl_model(root)


def step_through_cqm(selftest, resctrl, script, env=None):
    """Runs the checks, with the model doing script(step, pid, argument) at each step."""
    root, send = resctrl
    # The shell waits until the model knows of its process.
    command = [
        "sh",
        "-c",
        'read -r go && exec "$@"',
        "sh",
        selftest,
        "--step",
        "--root",
        root,
        "cqm",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, env=env, **PIPES) as tool:
        try:
            send(f"spawn {tool.pid} {tool.pid} selftest")
            print(file=tool.stdin)
            for line in tool.stderr:
                if step := re.match(r"step cqm\.(\w+) (\d+)", line):
                    for order in script(step[1], tool.pid, int(step[2])):
                        send(order)
                    print(file=tool.stdin)
        except BaseException:
            tool.kill()
            raise
        report = tool.stdout.read()
    assert tool.returncode == ("FAIL" in verdicts(report).values()), report
    assert os.listdir(root / "sys/fs/resctrl/mon_groups") == []
    return report


def cache_that(scale, inherits):
    def script(step, pid, argument):
        if step == "inherit":
            return [f"spawn {argument} {pid if inherits else argument} selftest"]
        size = int(argument * scale)
        if step == "occupancy":
            return [f"work {pid} 0 {size} 2G", "advance 1000"]
        return [f"work {pid} 0 64G {size}", "advance 1000"]

    return script


def test_a_faithful_resctrl_passes_and_is_called_simulated(selftest, resctrl):
    report = step_through_cqm(selftest, resctrl, cache_that(1, inherits=True))
    checks = ["cqm.occupancy", "cqm.bandwidth", "cqm.inherit", "cqm.lock"]
    assert verdicts(report) == dict.fromkeys(checks, "pass"), report
    assert report.count("(simulated)") == 4
    assert "4 of these are simulated, and prove nothing about hardware." in report


@pytest.mark.parametrize("scale", [1 / 8, 4])
def test_a_faulty_resctrl_fails(selftest, resctrl, stand_in, scale):
    script = cache_that(scale, inherits=False)
    report = step_through_cqm(selftest, resctrl, script, stand_in("no-locks"))
    assert list(verdicts(report).values()) == ["FAIL"] * 4, report


def test_a_cause_loses_its_paths(selftest, run, tmp_path):
    root = tmp_path / "alice smith"
    info = root / "sys/fs/resctrl/info/L3_MON"
    info.mkdir(parents=True)
    (info / "mon_features").write_text("llc_occupancy\n")
    (info / "num_rmids").write_text("many\n")
    report = run(selftest, "--root", root, "cqm").stdout
    assert "<path>" in report
    assert "alice" not in report and "smith" not in report


def test_mistakes_are_named(selftest, run):
    assert "there is no unit 'lrb'" in run(selftest, "lrb", status=2).stderr
    assert "--fiel" in run(selftest, "--fiel", status=2).stderr
    assert "--device ADDRESS" in run(selftest, "--help").stdout
    full = run("sh", "-c", '"$0" 24x7 >/dev/full', selftest, status=2)
    assert "can't write the report" in full.stderr


def test_a_report_without_a_reader_is_an_error_and_no_signal(selftest):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed:
        result = subprocess.run([selftest, "24x7"], stdout=closed, stderr=subprocess.PIPE)
    assert result.returncode == 2 and b"can't write the report" in result.stderr
