"""The stock rig's verdict on a guest, from consoles on which other text runs into the results."""

import pytest

FIRST = "test_24x7: 28 passed, 0 failed, 0 skipped\n"
SECOND = "test_dma: 4 passed, 0 failed, 0 skipped\n"
FAILURE = "test_dma: 3 passed, 1 failed, 0 skipped\n"
SKIP = "test_dma: 3 passed, 0 failed, 1 skipped\n"
END = "\n<6>stock: job starts\nstock: job ended with 0\n"
GUEST = """
set -euo pipefail
source scripts/stock.d/guest.sh
run_dir=$1 totals=$1/totals label=[guest] time_limit=1 tests=("${@:2}")
touch "$run_dir"/{initramfs.cpio,qemu.log}
boot() { cat "$run_dir/printed"; }
run_guest
"""


@pytest.fixture
def judge(run, source, tmp_path):
    """Gives the numbers that passed and failed, and what was shown."""

    def judge_console(console, tests=("24x7", "dma:part")):
        (tmp_path / "printed").write_bytes(console.replace("\n", "\r\n").encode("latin-1"))
        result = run("bash", "-c", GUEST, "stock", tmp_path, *tests, cwd=source, status=(0, 1))
        passed, failed = map(int, (tmp_path / "totals").read_text().split())
        assert result.returncode == (failed > 0), result.stderr
        return passed, failed, result.stdout

    return judge_console


@pytest.mark.parametrize("noise", ["", "hv-24x7: 7", "\0\xff", "100%: Checks: 3", "test_cut"])
@pytest.mark.parametrize(
    ("second", "totals"), [(SECOND, (32, 0)), (FAILURE, (31, 1)), (SKIP, (31, 1))]
)
def test_text_before_a_result_changes_no_count(judge, noise, second, totals):
    end = END.replace("stock: job ended", noise + "stock: job ended")
    passed, failed, shown = judge(noise + FIRST + noise + second + end)
    assert (passed, failed) == totals
    assert second in shown


def test_two_results_on_one_line_both_count(judge):
    assert judge(FIRST.rstrip() + FAILURE + END)[:2] == (31, 1)


@pytest.mark.parametrize("second", ["", FAILURE.replace("1 failed", "1 fa[ 3.1] text\niled")])
def test_a_result_that_is_missing_or_split_is_a_failure(judge, second):
    passed, failed, shown = judge(FIRST + second + END)
    assert (passed, failed) == (28, 1)
    assert "test_dma gave no result" in shown


def test_a_program_that_runs_twice_needs_two_results(judge):
    assert judge(SECOND + END, ["dma:one", "dma:other"])[:2] == (4, 1)


def test_a_guest_that_stops_early_is_one_failure(judge):
    assert judge("")[:2] == (0, 1)


def test_a_command_needs_no_result(judge):
    assert judge("hello\n" + END, [])[:2] == (0, 0)
