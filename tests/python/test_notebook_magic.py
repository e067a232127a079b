"""The %%hwpmu magic in a real IPython, and the example notebook in a real kernel."""

import json
import re
import sys

import hwpmu
import pytest
from command import touching
from pages import Page

pytestmark = [pytest.mark.full, pytest.mark.usefixtures("live")]


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    from IPython.core.interactiveshell import InteractiveShell

    main = sys.modules["__main__"]
    made = InteractiveShell.instance(ipython_dir=str(tmp_path_factory.mktemp("ipython")))
    made.display_formatter.active_types = ["text/plain", "text/html"]
    made.run_line_magic("load_ext", "hwpmu")
    yield made
    InteractiveShell.clear_instance()
    sys.modules["__main__"] = main


@pytest.fixture
def cell(shell):
    """Runs a cell; gives its result, and what it displayed."""
    from IPython.utils.capture import capture_output

    def run_cell(source):
        with capture_output() as captured:
            result = shell.run_cell(source)
        return result, [output.data for output in captured.outputs]

    return run_cell


def test_the_cells_of_the_manual_run(shell, cell, source):
    manual = "".join(page.read_text() for page in sorted(source.glob("doc/*.md")))
    cells = re.findall(r"^```python\n(%.*?)^```$", manual, re.M | re.S)
    assert any(text.startswith("%%hwpmu") for text in cells)
    for text in cells:
        result, shown = cell(text)
        assert result.success, text
        assert shown or not text.startswith("%%"), text


def test_a_cell_is_counted_and_runs_as_any_other(shell, cell):
    source = f"%%hwpmu -e page-faults --into counted\n{touching(3000)}kept = 6\n%env A=1\n"
    _, (shown,) = cell(source)
    faults = shell.user_ns["counted"]["page-faults"].value
    assert 3000 <= faults < 3500
    assert Page(shown["text/html"]).records()[0]["value"] == f"{faults:,}"
    assert f"{faults:,}" in shown["text/plain"]
    assert shell.run_cell_magic("hwpmu", "", "[kept * n for n in (7,)]") == [42]
    assert shell.run_cell_magic("hwpmu", "", "kept;") is None


def test_a_cell_takes_metrics_and_top_down(shell, cell):
    _, (shown,) = cell("%%hwpmu -e task-clock,ipc\nsum(range(100_000))")
    assert [row["unit"] for row in Page(shown["text/html"]).records()] == [
        "ns",
        "instructions/cycle",
    ]
    has_it = any(metric.topdown and metric.available for metric in hwpmu.metrics())
    _, displayed = cell("%%hwpmu --topdown\nran_top_down = sum(range(1_000_000))")
    assert ("ran_top_down" in shell.user_ns) == has_it
    assert ["bound by" in each["text/plain"] for each in displayed] == [True] * has_it


@pytest.mark.parametrize("exception", [ZeroDivisionError, KeyboardInterrupt])
def test_a_cell_that_raises_keeps_its_profile(shell, cell, exception):
    options = "profile -e page-faults -c 1 --native --into p"
    result, (shown,) = cell(f"%%hwpmu {options}\n{touching(500)}raise {exception.__name__}")
    assert isinstance(result.error_in_exec, exception)
    assert shell.user_ns["p"].samples + shell.user_ns["p"].lost >= 500
    assert Page(shown["text/html"]).all("iframe")


@pytest.mark.parametrize(("flag", "is_seen"), [("", True), ("--no-children", False)])
def test_a_profile_covers_workers_unless_told(shell, cell, flag, is_seen):
    options = f"profile -e page-faults -c 1 --native --frame-pointers --into p {flag}"
    result, _ = cell(f"%%hwpmu {options}\nimport subprocess; subprocess.run('true', check=True)")
    assert result.success
    assert ("true" in {row.symbol for row in shell.user_ns["p"].processes()}) == is_seen


def test_arrays_are_ranked_by_name(cell):
    cell("import mmap; big, small = (mmap.mmap(-1, n * mmap.PAGESIZE) for n in (300, 100))")
    fill = "for area in big, small: area[::mmap.PAGESIZE] = bytes(len(area) // mmap.PAGESIZE)"
    _, (shown,) = cell(f"%%hwpmu profile -e page-faults -c 1 --objects big,small\n{fill}")
    page = Page(shown["text/html"])
    faults = {record["object"]: record["samples"] for record in page.records()}
    assert (faults["big"], faults["small"]) == ("300", "100")
    assert "page faults" in page.text


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("-e page-fault", "page-faults"),
        ("-F 99", "%%hwpmu profile"),
        ("--no-children", "--no-children is for a profile"),
        ("profile -n 0", "1 at least"),
        ("profile --objects nothing", "no variable 'nothing'"),
        ("profile --objects exit", "--objects"),
        ("--into 1x", "variable's name"),
        ("-e 'a", "quotation"),
        ("report", "invalid choice"),
    ],
)
def test_a_mistake_is_a_message_and_the_cell_does_not_run(shell, options, cause):
    from IPython.core.error import UsageError

    with pytest.raises(UsageError, match=cause):
        shell.run_cell_magic("hwpmu", options, "ran = True")
    assert "ran" not in shell.user_ns


def test_the_example_runs_and_shows_tables_graphs_and_a_plot(source, run, tmp_path):
    example = source / "examples/tour.ipynb"
    assert not any(cell.get("outputs") for cell in json.loads(example.read_text())["cells"])
    convert = [sys.executable, "-m", "nbconvert", "--execute", "--to", "notebook", "--stdout"]
    cells = json.loads(run(*convert, example, cwd=tmp_path).stdout)["cells"]
    outputs = [output for cell in cells for output in cell.get("outputs", ())]
    assert not [output for output in outputs if output["output_type"] in ("stream", "error")]
    assert sum("image/png" in output["data"] for output in outputs) == 1
    page = Page("".join("".join(output["data"].get("text/html", "")) for output in outputs))
    first, second = (Page(frame["srcdoc"]).text for frame in page.all("iframe"))
    assert "compress" in second and "compress" not in first
    assert {"timer", "page-faults", "sort", "large"} <= {cell for row in page.rows for cell in row}


def test_a_cell_ranks_its_data_without_naming_any(cell):
    _, (shown,) = cell(f"%%hwpmu profile --memory\n{touching(30_000)}")
    assert "[shared memory]" in Page(shown["text/html"]).text
    assert "[shared memory]" in shown["text/plain"]
