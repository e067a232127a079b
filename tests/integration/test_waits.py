"""Profiles of elapsed time against a program's own clocks, and the example of a runtime."""

import json
import re
from pathlib import Path

import pytest

PROGRAM = Path(__file__).parent / "ordinary/waiting.c"


@pytest.fixture(scope="module", params=["-O0", "-O2"])
def waiting(request, run, tool, public_folder):
    program = public_folder / f"waiting{request.param}"
    run(tool("gcc"), request.param, "-g", "-pthread", PROGRAM, "-o", program)
    return program


@pytest.mark.statistical
def test_each_wait_has_its_stack_its_length_and_its_state(waiting, each_user):
    done = each_user.hwpmu("profile", "--wall", "--json", waiting)
    rows = {row["symbol"]: row for row in json.loads(done.stdout)["rows"]}
    truth = {name: int(time) for name, time in map(str.split, done.stderr.splitlines())}
    found = {name: rows[name]["total_events"] for name in truth}
    assert found == pytest.approx(truth, abs=0.05 * sum(truth.values()))
    assert rows["work"]["total_events"] >= sum(found.values())
    assert rows["take_lock"]["events"] >= rows["take_lock"]["blocked_events"]
    assert rows["ask_backend"]["blocked_events"] > 0.85 * 12 * 60e6
    compute = rows["compute"]
    assert compute["total_events"] - compute["queued_events"] == pytest.approx(300e6, rel=0.15)
    assert compute["queued_events"] > 300e6


@pytest.mark.full
def test_exports_tell_the_states_apart(waiting, each_user, run, tool, public_path):
    outputs = [word for name in ("a.svg", "a.pb.gz") for word in ("-o", public_path / name)]
    each_user.hwpmu("profile", "--wall", *outputs, waiting)
    graph = (public_path / "a.svg").read_text()
    assert ">blocked</text>" in graph and ">waiting for a CPU</text>" in graph
    for state, function in ("blocked", "take_lock"), ("waiting for a CPU", "compute"):
        options = ["-top", "-nodefraction=0", "-unit=ms", f"-tagfocus=state={state}"]
        top = run(tool("go"), "tool", "pprof", *options, public_path / "a.pb.gz").stdout
        totals = re.findall(r"([\d.]+)ms +\S+% +(take_lock|compute)$", top, re.M)
        assert max(totals, key=lambda each: float(each[0]))[1] == function, top


@pytest.mark.statistical
def test_an_interpreter_hands_in_its_frames(build, run, perf_events):
    lines = run(build / "examples/interpreter_frames").stdout.splitlines()
    stacks = [line.rsplit(" ", 1) for line in lines]

    def weight(name):
        calls = f"main;interpret;serve;interpret;{name};add_numbers"
        return sum(int(weight) for stack, weight in stacks if calls in stack)

    assert weight("render") / weight("parse") == pytest.approx(3, rel=0.35)
