"""The plugin for statistical tests forgives one missed tolerance, and nothing else."""

import sys

import pytest

TEST = """
import pytest, statistical
outcomes, stolen = iter({outcomes!r}), []
statistical.stolen_seconds = lambda: len(stolen)

{mark}
def test_it(tmp_path):
    assert not list(tmp_path.iterdir())
    (tmp_path / "used").touch()
    outcome = next(outcomes)
    if outcome == "crash":
        pytest.fail("it was killed")
    if outcome == "stolen":
        stolen.append(1)
    assert outcome == "pass"
"""
MARK = "@pytest.mark.statistical"


@pytest.mark.parametrize(
    ("mark", "outcomes", "status", "is_named"),
    [
        (MARK, "pass", 0, False),
        (MARK, "miss pass pass", 0, True),
        (MARK, "miss pass miss", 1, False),
        (MARK, "miss miss pass", 1, False),
        (MARK, "miss stolen pass pass", 0, True),
        (MARK, "stolen " * 7 + "pass pass", 1, False),
        (MARK, "crash pass pass", 1, False),
        ("", "miss pass pass", 1, False),
    ],
)
def test_the_vote(run, source, tmp_path, mark, outcomes, status, is_named):
    (tmp_path / "statistical.py").write_text((source / "tests/statistical.py").read_text())
    (tmp_path / "test_one.py").write_text(TEST.format(mark=mark, outcomes=outcomes.split()))
    result = run(
        sys.executable, "-m", "pytest", "-q", "-p", "statistical", cwd=tmp_path, status=status
    )
    assert ("UNSTEADY test_one.py::test_it" in result.stdout) == is_named
