"""`hwpmu stat`: repeats, intervals, CSV, and metrics where the machine lacks them."""

import csv
import dataclasses
import io
import json
import resource
import signal
import statistics
import subprocess

import hwpmu
import pytest
from command import HWPMU, PATIENCE, python, terminal, touching
from hwpmu.cli.stat_lines import Line, fields_of

pytestmark = pytest.mark.usefixtures("live")

PAGES = 4000
# Each run touches PAGES more pages than the one before.
GROWING = "with open('runs', 'a+') as file: file.write('.'); runs = file.tell()\n" + touching(
    f"runs * {PAGES}"
)


def stat(run, *words, **options):
    return run(*HWPMU, "stat", *words, **options)


def fields(text, separator=","):
    return list(csv.reader(io.StringIO(text), delimiter=separator))


def test_repeats_give_the_mean_and_its_spread(run, tmp_path):
    result = stat(run, "-r", 3, "-e", "faults", "--json", *python(GROWING), cwd=tmp_path)
    document = json.loads(result.stdout)
    counts = [each["rows"][0]["value"]["value"] for each in document["runs"]]
    (mean,) = document["means"]
    assert [count - counts[0] for count in counts] == pytest.approx([0, PAGES, 2 * PAGES], abs=100)
    assert mean["mean"] == pytest.approx(statistics.mean(counts))
    assert mean["standard_deviation"] == pytest.approx(PAGES, rel=0.02)
    assert mean["standard_error"] == pytest.approx(PAGES / 3**0.5, rel=0.02)
    assert (mean["min"], mean["max"], mean["status"]) == (counts[0], counts[2], "exact")


def test_the_spread_in_percent_is_the_standard_error_of_the_mean(run, tmp_path):
    result = stat(run, "-r", 3, "-x,", "-e", "faults", *python(GROWING), cwd=tmp_path)
    ((mean, _, _, spread, *_),) = fields(result.stderr)
    error = float(spread.removesuffix("%")) / 100 * float(mean)
    assert error == pytest.approx(PAGES / 3**0.5, rel=0.02)


def test_failed_runs_are_counted_and_give_the_status(run, tmp_path):
    script = "test -e once && exit 3; touch once"
    result = stat(run, "-r", 3, "-e", "faults", "sh", "-c", script, cwd=tmp_path, status=3)
    assert "the mean of 3 runs, 2 failed, the first with exit status 3" in result.stderr


def test_each_run_keeps_the_limit_on_files(run):
    def lower():
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, 1000))

    result = stat(run, "-r", 2, "-e", "faults", "sh", "-c", "ulimit -Sn", preexec_fn=lower)
    assert result.stdout.split() == ["200", "200"]


def test_ctrl_c_ends_the_repeats_and_leaves_the_cut_run_out(tmp_path):
    script = f"test -e {tmp_path}/once && echo waiting && exec sleep 1000; touch {tmp_path}/once"
    with terminal("stat", "-r", 100, "-e", "faults", "sh", "-c", script) as screen:
        screen.wait_for("waiting")
        screen.press_ctrl_c()
        assert screen.finish() == -signal.SIGINT
    assert "1 run, interrupted" in screen.text


def test_runs_that_were_measured_survive_one_that_cannot_start(run, tmp_path):
    (tmp_path / "app").write_text('#!/bin/sh\nrm "$0"\n')
    (tmp_path / "app").chmod(0o755)
    result = stat(run, "-r", 3, "-e", "faults", "--json", "./app", cwd=tmp_path, status=127)
    assert len(json.loads(result.stdout)["runs"]) == 1
    assert "can't run './app'" in result.stderr


def test_intervals_add_up_to_the_whole(run):
    work = python(touching(PAGES) + "import time; time.sleep(0.3)\n" + touching(PAGES))
    result = stat(run, "-I", 50, "-e", "faults", "--json", *work)
    intervals = [json.loads(line) for line in result.stdout.splitlines()]
    counts = [interval["counts"][0]["value"]["value"] for interval in intervals]
    assert len(counts) >= 3
    assert sum(counts) == intervals[-1]["rows"][0]["value"]["value"]
    assert sum(counts) == pytest.approx(2 * PAGES + 1000, abs=1000)
    assert sum(each["seconds"] for each in intervals) == pytest.approx(intervals[-1]["elapsed"])


def test_intervals_reach_a_file_while_the_command_runs(run, tmp_path):
    script = "until test -s out.csv; do sleep 0.05; done"
    stat(
        run,
        "-I",
        20,
        "-x,",
        "-o",
        "out.csv",
        "-e",
        "faults,task-clock",
        "sh",
        "-c",
        script,
        cwd=tmp_path,
    )
    rows = fields((tmp_path / "out.csv").read_text())
    assert [row[2:4] for row in rows[:4]] == [["", "faults"], ["msec", "task-clock"]] * 2
    assert float(rows[0][0]) < float(rows[2][0])


def test_a_command_that_cannot_start_leaves_the_file_of_intervals_alone(run, tmp_path):
    (tmp_path / "out").write_text("earlier")
    stat(run, "-I", 100, "-o", "out", "./nothing", cwd=tmp_path, status=127)
    assert (tmp_path / "out").read_text() == "earlier"


def test_intervals_do_not_empty_the_log_that_is_the_standard_output(tmp_path):
    (log := tmp_path / "log").write_text("earlier\n")
    words = ["stat", "-I", "1000", "-x,", "-e", "faults", "-o", "/dev/stdout", "echo", "its own"]
    with log.open("a") as file:
        subprocess.run([*HWPMU, *words], stdout=file, check=True, timeout=PATIENCE)
    text = log.read_text()
    assert text.startswith("earlier\n") and "its own\n" in text and ",faults," in text


@pytest.mark.parametrize(("rate", "shown"), [(3.2e-7, "0.0000003200"), (0.184, "0.184000")])
def test_a_tiny_rate_is_not_zero_in_csv(rate, shown):
    with hwpmu.counters("faults") as counters:
        pass
    value = dataclasses.replace(counters["faults"], value=rate, unit="ratio")
    assert fields_of(Line("itlb_miss_rate", value, True, 1), None, with_spread=False)[0] == shown


def test_a_full_disk_loses_no_interval(run):
    result = stat(run, "-I", 1000, "-e", "faults", "-o", "/dev/full", "true", status=125)
    assert "faults" in result.stderr
    assert "No space left" in result.stderr


@pytest.mark.parametrize("timer", [[], ["sleep", "1000"]])
def test_intervals_end_when_their_reader_has_had_enough(timer):
    with subprocess.Popen(["sleep", "1000"]) as target:
        words = [*HWPMU, "stat", "-I", "20", "-e", "faults", "-p", str(target.pid), *timer]
        with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
            try:
                assert process.stdout.readline().split()[:2] == ["seconds", "event"]
                process.stdout.close()
                assert process.wait(PATIENCE) == 0
            finally:
                process.kill()
                target.kill()


def test_csv_has_perfs_columns_and_leaves_the_commands_output_alone(run, tool):
    words = ["stat", "-x;", "-e", "faults:u,task-clock", *python(touching(PAGES) + "print('mine')")]
    ours, perfs = run(*HWPMU, *words), run(tool("perf"), *words)
    assert ours.stdout == "mine\n"
    rows, expected = fields(ours.stderr, ";"), fields(perfs.stderr, ";")
    assert rows[0][1:3] == expected[0][1:3] == ["", "faults:u"]
    assert rows[1][1:3] == ["msec", "task-clock"]
    assert int(rows[0][0]) == pytest.approx(int(expected[0][0]), rel=0.02)
    assert rows[0][4] == expected[0][4] == "100.00"
    assert [len(row) for row in rows] == [len(expected[0]) + 1] * 2


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_a_name_stays_text_in_csv(run, separator):
    names = {
        "=1+2": "'=1+2",
        "@SUM(A1)": "'@SUM(A1)",
        "-2": "'-2",
        'a,"b";=c': 'a,"b";=c',
        "red\x1b[31m\tline\rend": "red\\x1b[31m\\tline\\rend",
    }
    events = ",".join(f"faults/name='{name}'/" for name in names)
    result = stat(run, "-x", separator, "-e", events, "true")
    assert [row[2] for row in fields(result.stderr, separator)] == list(names.values())


@pytest.mark.parametrize("flags", [[], ["-r", 2], ["-I", 1000], ["-I", 1000, "--json"]])
def test_no_terminal_escape_is_passed_on(run, flags):
    result = stat(run, *flags, "-e", "faults/name='a\x1b]0;b'/", "true", "\x1b[2J")
    assert "]0;b" in result.stdout + result.stderr
    assert "\x1b" not in result.stdout + result.stderr


def test_a_metric_is_measured_or_says_why_not(run):
    document = json.loads(stat(run, "-M", "ipc", "-e", "faults", "--json", "true").stdout)
    (metric,) = (metric for metric in hwpmu.metrics() if metric.name == "ipc")
    value = document["rows"][0]["value"]
    assert (metric.formula, metric.events) == ("instructions / cycles", ("instructions", "cycles"))
    assert value["unit"] == metric.unit
    assert value["value"] or document["refused"]["ipc"]["remedy"]


def test_without_top_down_the_command_does_not_run(run, tmp_path):
    has_it = any(metric.topdown and metric.available for metric in hwpmu.metrics())
    result = stat(
        run, "--topdown", "-e", "faults", "touch", "ran", cwd=tmp_path, status=0 if has_it else 125
    )
    assert (tmp_path / "ran").exists() == has_it
    assert "frontend_bound" in result.stderr


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["-r", "0", "true"], "not between 1 and"),
        (["-r", "2", "-I", "100", "true"], "not allowed with"),
        (["-r", "2", "-a"], "Give a command or --duration"),
        (["-r", "2", "--prometheus", "true"], "one reading"),
        (["-I", "1", "true"], "for seconds, write such as 1s"),
        (["-I", "soon", "true"], "not a time"),
        (["-x", "true"], "can't stand between fields"),
        (["-x", "\x1b", "true"], "can't stand between fields"),
        (["-x,", "--json", "true"], "two formats"),
    ],
)
def test_a_wrong_command_line_is_explained(run, words, complaint):
    assert complaint in stat(run, *words, status=2).stderr
