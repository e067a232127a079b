"""What the pytest files share: the build, the test data, tools, and counted skips."""

import csv
import fcntl
import os
import random
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

pytest_plugins = ["statistical"]

SOURCE = Path(__file__).resolve().parent.parent


def pytest_configure():
    # A shell starts background jobs with Ctrl-C ignored, which our children would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Likewise nohup. A handler keeps its protection for us alone.
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: None)


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run what needs large packages")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--full"):
        config.hook.pytest_deselected(items=[i for i in items if "full" in i.keywords])
        items[:] = [i for i in items if "full" not in i.keywords]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """In CI, a skip whose reason starts with neither of these words is a failure."""
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI"):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        if not reason.startswith(("hardware:", "architecture:")):
            report.outcome = "failed"
            report.longrepr = f"CI may not skip this: {reason}"


@pytest.fixture(scope="session")
def source():
    return SOURCE


@pytest.fixture(scope="session")
def build():
    return Path(os.environ.get("HWPMU_BUILD_DIR", SOURCE / "build")).resolve()


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("HWPMU_TEST_DATA", SOURCE.parent / "shared/data"))
    if not folder.is_dir():
        pytest.skip("the test data is missing; set HWPMU_TEST_DATA")
    return folder.resolve()


@pytest.fixture(scope="session")
def manifest(data):
    """The expected counts of each real recording, by its path."""
    with (data / "recordings/MANIFEST.tsv").open() as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        found = {data / "recordings" / r["file"]: r for r in rows if r["file"].endswith(".data")}
    assert len(found) >= 35
    return found


@pytest.fixture
def real_machine(data, tmp_path):
    """Unpacks the sysfs of a real machine, and gives its root."""

    def unpack(name):
        with tarfile.open(data / f"sysfs/{name}.tar.gz") as archive:
            archive.extraction_filter = getattr(tarfile, "tar_filter", None)
            archive.extractall(tmp_path)
        return tmp_path

    return unpack


@pytest.fixture
def resctrl_model(build):
    """Mounts the model under a root; gives a function that commands it and returns its answer."""
    program = build / "tests/support/resctrl_model/resctrl-model"
    if not program.exists():
        pytest.skip("the resctrl model needs libfuse3")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}

    def finish(model):
        model.terminate()
        model.stdin.close()  # wakes it, if the signal came just before a wait
        assert model.wait() == 0

    def mount(root, *options):
        model = stack.enter_context(subprocess.Popen([program, *options, root], **pipes))
        if model.stdout.readline() != "ready\n":
            assert model.wait() == 77
            pytest.skip("this user may not mount FUSE filesystems")
        stack.callback(finish, model)

        def command(line):
            print(line, file=model.stdin)
            status, *words = model.stdout.readline().split()
            assert status == "ok", line
            return words

        return command

    with ExitStack() as stack:
        yield mount


@pytest.fixture(scope="session")
def tool():
    """Finds the first installed program of these names, or skips."""

    def find(*names):
        for name in names:
            if path := shutil.which(name):
                return path
        pytest.skip(f"{names[0]} is not installed")

    return find


@pytest.fixture(scope="session")
def run():
    """Runs a command, and fails with its output unless it exits with `status`.

    That may be a tuple. None is for asking whether something works; death by a signal still fails.
    """

    def run_command(*command, status=0, timeout=300, **options):
        options.setdefault("errors", "replace")
        result = subprocess.run(
            [str(word) for word in command], capture_output=True, timeout=timeout, **options
        )
        wanted = range(256) if status is None else status
        is_wanted = result.returncode in ([wanted] if isinstance(wanted, int) else wanted)
        output = result.stdout[-2000:] + result.stderr[-4000:]
        # Not an assertion, which a statistical test could outvote.
        if not is_wanted and not 0 <= result.returncode < 128:
            pytest.fail(f"{command} ended with {result.returncode}: {output}")
        assert is_wanted, output
        return result

    return run_command


@pytest.fixture(scope="session")
def perf_events(tool, run):
    """Skips unless this user may open perf events."""
    if run(tool("perf"), "stat", "-e", "task-clock:u", "true", status=None).returncode:
        pytest.skip("this user may not open perf events")


@pytest.fixture(scope="session")
def perf_record(tool, run, perf_events):
    """Runs `perf record` into a file, without its slow extras or its cache in the home folder."""

    def record(path, *words, **options):
        quick = ["-q", "-N", "--no-bpf-event"]
        return run(tool("perf"), "record", *quick, "-o", path, *words, **options)

    return record


@pytest.fixture
def maps_in_tmp(request):
    """For tests whose programs leave perf maps in /tmp, which every run on the machine shares.

    Such tests take turns, and their maps are removed afterwards. The unit tests may run meanwhile:
    theirs are those of living processes, or of ids that no process can have.
    """
    lock = os.open("/tmp", os.O_RDONLY)
    request.addfinalizer(lambda: os.close(lock))
    fcntl.flock(lock, fcntl.LOCK_EX)
    before = set(Path("/tmp").glob("perf-*.map"))
    yield
    pid_limit = int(Path("/proc/sys/kernel/pid_max").read_text())
    for path in set(Path("/tmp").glob("perf-*.map")) - before:
        pid = path.stem.removeprefix("perf-")
        if pid.isdigit() and int(pid) < pid_limit and not Path("/proc", pid).exists():
            path.unlink(missing_ok=True)


class User:
    """Runs programs as some user, in a folder with copies of the library and the package."""

    def __init__(self, run, folder, prefix):
        self.folder, self._run, self._prefix = folder, run, prefix
        self.python = Path(sys.executable).resolve()

    @property
    def prefix(self):
        """The words that make a command run as this user."""
        places = [f"{name}={self.folder}" for name in ("HOME", "LD_LIBRARY_PATH", "PYTHONPATH")]
        return [*self._prefix, shutil.which("env"), *places, "PYTHONDONTWRITEBYTECODE=1"]

    def run(self, *command, cwd=None, **options):
        return self._run(*self.prefix, *command, cwd=cwd or self.folder, **options)

    def hwpmu(self, *words, **options):
        return self.run(self.python, "-m", "hwpmu", *words, **options)


@pytest.fixture(scope="session")
def public_folder(build):
    """The build may lie where another user can't reach it."""
    with tempfile.TemporaryDirectory(prefix="hwpmu-") as name:
        folder = Path(name)
        shutil.copy(build / "libhwpmu/libhwpmu.so.1", folder)
        shutil.copytree(build / "python/hwpmu", folder / "hwpmu")
        folder.chmod(0o777)
        yield folder


@pytest.fixture(scope="session")
def ordinary_user(run, tool, public_folder, perf_events):
    """Whoever runs the tests, or a user of its own in place of root; see test_drop_privileges()."""
    prefix = []
    if os.geteuid() == 0:
        user = 61184 + random.randrange(4096)
        prefix = [tool("setpriv"), f"--reuid={user}", f"--regid={user}", "--clear-groups"]
        if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
            pytest.skip("only root may open perf events here")
    return User(run, public_folder, prefix)


@pytest.fixture(scope="session", params=["as the caller", "as an ordinary user"])
def each_user(request, run, public_folder, perf_events):
    if request.param == "as the caller":
        return User(run, public_folder, [])
    return request.getfixturevalue("ordinary_user")


@pytest.fixture
def public_path(public_folder):
    """An empty folder that any user can write to."""
    with tempfile.TemporaryDirectory(dir=public_folder) as name:
        Path(name).chmod(0o777)
        yield Path(name)
