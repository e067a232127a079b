"""Imports the package from the build tree, here and in child processes."""

import os
import sys
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
PACKAGES = Path(os.environ.get("HWPMU_BUILD_DIR", SOURCE / "build")).resolve() / "python"

sys.path.insert(0, str(PACKAGES))
os.environ["PYTHONPATH"] = os.pathsep.join([str(PACKAGES), str(Path(__file__).parent)])


@pytest.fixture(scope="session")
def live():
    """Skips unless this user may open perf events."""
    import hwpmu

    (timer,) = hwpmu.doctor("timer")
    if not timer.available:
        pytest.skip(timer.message)


@pytest.fixture(scope="session")
def script(run):
    """Runs Python source in a process of its own, which must end cleanly; gives its output."""

    def run_script(source, *arguments, python=sys.executable):
        result = run(python, "-X", "dev", "-c", source, *arguments, timeout=120)
        assert not result.stderr
        return result.stdout

    return run_script
