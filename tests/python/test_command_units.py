"""`hwpmu cqm`, `hwpmu iommu` and `hwpmu 24x7`. tests/stock runs them on Linux's own drivers."""

import json
import signal
import subprocess
from itertools import islice

import hwpmu as library
import pytest
from command import HWPMU, terminal

CATALOG = "catalogs/power8-2015-08-rebuilt.bin"
VERBS = ["cqm", "iommu", "24x7"]
HOSTILE = "a\x1b]0;x\x07z"


@pytest.fixture
def hwpmu(run):
    return lambda *words, **options: run(*HWPMU, *words, **options)


@pytest.fixture
def model(resctrl_model, source, tmp_path):
    script = source / "tests/support/resctrl_model/noisy-neighbour.script"
    return resctrl_model(tmp_path, "--script", script)


def groups_in_use(model):
    return int(model("ids")[0]) - 1


def watch(root, *words):
    command = [*HWPMU, "cqm", "--root", root, "-i", "100ms", *words]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


@pytest.mark.parametrize("verb", VERBS)
def test_a_missing_unit_gets_the_doctors_cause_and_remedy(hwpmu, verb, tmp_path):
    doctor = hwpmu("doctor", "--json", "--root", tmp_path, verb, status=1)
    (finding,) = json.loads(doctor.stdout)["features"]
    result = hwpmu(verb, "--json", "--root", tmp_path, status=1)
    assert json.loads(result.stdout)["error"] == {
        key: finding[key] for key in ("reason", "message", "remedy")
    }
    assert finding["remedy"] in result.stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("iommu --json --prometheus", "two formats"),
        ("iommu -i 1ms", "at least 10ms"),
        ("cqm -n 2 -d 2", "not allowed with"),
        ("cqm --domain 0 --json", "every domain"),
        ("24x7 --partition mine", "not a whole number"),
        ("24x7 --search read -n 1", "--count is for counting"),
    ],
)
def test_wrong_flags_are_named(hwpmu, words, cause):
    assert cause in hwpmu(*words.split(), status=2).stderr


def test_each_interval_is_a_line_of_json_with_the_models_truth(model, tmp_path):
    with watch(tmp_path, "--json") as process:
        process.stdout.readline()
        model("advance 1000")
        truth = float(model("truth system.slice/report.service")[0])
        results = (json.loads(line)["tenants"] for line in process.stdout)
        next(tenants for tenants in results if tenants[0]["usage"]["occupancy"]["value"])
        first, *_, machine = next(results)
        process.terminate()
    assert (process.returncode, groups_in_use(model)) == (0, 0)
    assert (first["name"], machine["kind"]) == ("system.slice/report.service", "machine")
    assert first["usage"]["occupancy"]["value"] == pytest.approx(truth, rel=0.001)
    assert [domain["domain"] for domain in first["usage"]["domains"]] == [0, 1]


@pytest.mark.parametrize("ending", [signal.SIGHUP, signal.SIGKILL, signal.SIGUSR1, "closed pipe"])
def test_any_exit_releases_the_groups(model, tmp_path, ending):
    with watch(tmp_path) as process:
        process.stdout.readline()
        assert groups_in_use(model) == 4
        if ending != "closed pipe":
            process.send_signal(ending)
            process.stdout.read()
    assert groups_in_use(model) == 0


def test_a_terminal_gets_a_live_view_in_which_names_stay_text(model, tmp_path):
    model(f"spawn 900 900 {HOSTILE}")
    with terminal("cqm", "--root", tmp_path, "-i", "50ms") as screen:
        screen.wait_for("\x1b[J\x1b[?7h\r\n\x1b[H")
        screen.press_ctrl_c()
        assert screen.finish() == 0
    assert "a\\x1b]0;x\\x07z" in screen.text
    assert HOSTILE not in screen.text
    assert groups_in_use(model) == 0


def test_tenants_take_turns_for_too_few_ids(model, tmp_path):
    with watch(tmp_path, "--max-ids", "2") as process:
        for wanted in ("2 waiting for a turn", "  waiting for a turn", "  stale"):
            assert any(wanted in line for line in islice(process.stdout, 2000))
            assert groups_in_use(model) <= 2
        process.terminate()


def test_a_file_keeps_only_the_latest_result(hwpmu, model, tmp_path):
    kept = tmp_path / "cache.prom"
    flags = ["--root", tmp_path, "--prometheus", "-i", "20ms", "-n", "3", "-o", kept]
    assert hwpmu("cqm", *flags, "system.slice/db.service").stdout == ""
    assert kept.read_text().count("# TYPE hwpmu_level_bytes ") == 1
    assert 'group="system.slice/db.service"' in kept.read_text()
    assert "web.service" not in kept.read_text()


def test_a_duration_is_cut_into_intervals(hwpmu, model, tmp_path):
    result = hwpmu("cqm", "--root", tmp_path, "-i", "40ms", "-d", "100ms")
    assert result.stdout.count("the whole machine") == 3


@pytest.mark.full
def test_a_survey_gives_a_notebook_its_table_plot_and_frame(model, tmp_path):
    with library.Context(tmp_path).cqm_survey() as survey:
        model("advance 1000")
        series = library.Series.record(survey, count=2, interval=0.01)
        assert "system.slice/report.service" in survey._repr_html_()
    truth = float(model("truth system.slice/report.service")[0])
    frame = series.to_pandas().query("name == 'llc_occupancy' and not part")
    assert (len(frame), frame["group"].iloc[0]) == (8, "system.slice/report.service")
    assert frame["value"].iloc[0] == pytest.approx(truth, rel=0.001)
    assert len(series.plot().axes) == 3


def test_a_saved_catalog_is_searched(hwpmu, data):
    search = ["24x7", "--catalog", data / CATALOG, "--search"]
    matches = json.loads(hwpmu(*search, "mc1", "read", "--json").stdout)["matches"]
    assert [(match["name"], match["domain"]) for match in matches] == [
        ("TOTAL_MC1_READ_BW", None),
        ("PM_MCS_UP_128B_DATA_XFER_MC1", "chip"),
    ]
    assert "memory_write_bytes" in hwpmu(*search, "bandwidth").stdout
    assert "nothing in the catalog matches 'zebra'" in hwpmu(*search, "zebra").stderr
