"""Python's frames in profiles, on each version. The programs of framed.py hold the checks."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

HERE = Path(__file__).parent
OWN_VERSION = f"3.{sys.version_info.minor}"
VERSIONS = [
    pytest.param(version, marks=() if version == OWN_VERSION else pytest.mark.full)
    for version in ("3.10", "3.11", "3.12", "3.13", "3.14")
]
LIBRARIES = ["-ldw", "-lelf", "-lzstd", "-lz", "-llzma", "-lcap"]
ARM64_ROOT = "/usr/aarch64-linux-gnu"
PATHS = "import sysconfig as s; print(s.get_path('include'), s.get_config_var('EXT_SUFFIX'))"

pytestmark = pytest.mark.usefixtures("live")


def find_python(version):
    folders = os.environ.get("HWPMU_TEST_PYTHONS", "").split(":")
    folders += map(str, Path.home().glob(f".pyenv/versions/{version}.*/bin"))
    found = shutil.which(f"python{version}", path=":".join(folders))
    return found or pytest.skip(f"Python {version} is not in a folder of HWPMU_TEST_PYTHONS")


def build_package(python, folder, source, build, run):
    """Only the binding is compiled anew, which takes far less time than an install."""
    include, suffix = run(python, "-c", PATHS).stdout.split()
    binding = source / "bindings/python"
    shutil.copytree(binding / "hwpmu", folder / "hwpmu")
    sources = [build / "bindings/python/native_wrap.c", *binding.glob("native/**/*.c")]
    includes = [
        f"-I{path}" for path in (binding / "native", source / "include", source / "libhwpmu")
    ]
    flags = ["-shared", "-fPIC", "-DNDEBUG", "-D_GNU_SOURCE", "-isystem", include, *includes]
    library = [build / "libhwpmu/libhwpmu.a", *LIBRARIES]
    run("cc", *flags, *sources, *library, "-o", folder / f"hwpmu/_native{suffix}", timeout=600)


@pytest.fixture(scope="module", params=VERSIONS)
def python(request, source, build, run, tmp_path_factory):
    """Runs an interpreter of that version, which can import hwpmu."""
    program, packages = sys.executable, build / "python"
    if request.param != OWN_VERSION:
        program, packages = find_python(request.param), tmp_path_factory.mktemp("packages")
        build_package(program, packages, source, build, run)
    environment = {**os.environ, "PYTHONPATH": f"{packages}:{HERE}"}

    def run_python(*words, before=(), **options):
        return run(*before, program, *words, env=environment, timeout=120, **options)

    run_python.program = program
    return run_python


@pytest.mark.parametrize(
    "name",
    [
        *("shares", "native_view", "call_order", "page_faults", "freed_code", "workers"),
        *(
            "tasks",
            "wall",
            "blocked_signal",
            "seccomp",
            "owners",
            "first_children",
            "not_parked",
            "many_waits",
        ),
    ],
)
@pytest.mark.statistical
def test_frames_are_right(python, name):
    assert not python("-m", "framed", name).stderr


@pytest.mark.parametrize(
    "name",
    [
        *("recursion", "resets", "children", "executes", "exits", "system_calls"),
        *("resets_through_old_pointers", "executes_through_an_old_pointer", "masked_waits"),
        *("earlier_signalfd", "later_signalfd", "small_alternate_stacks"),
    ],
)
@pytest.mark.statistical
def test_the_host_is_unharmed(python, name):
    assert not python("-m", "framed", name).stderr


@pytest.mark.full
def test_a_region_follows_its_task_on_uvloop(run):
    assert not run(sys.executable, "-m", "framed", "uvloop_tasks", cwd=HERE).stderr


@pytest.mark.full
def test_the_guards_hold_on_arm64(source, run, tmp_path):
    """No Python for that machine is at hand, so a C program drives them."""
    folder = source / "bindings/python/native/frames/guard"
    sources = [HERE / "guarded.c", *set(folder.glob("*.c")) - {folder / "spawning.c"}]
    flags = ["-O2", "-D_GNU_SOURCE", f"-I{source}/include", f"-I{source}/libhwpmu", f"-I{folder}"]
    run("aarch64-linux-gnu-gcc", *flags, "-Wl,-z,now", *sources, "-o", tmp_path / "guarded")
    emulator = [] if os.uname().machine == "aarch64" else ["qemu-aarch64", "-L", ARM64_ROOT]
    assert run(*emulator, tmp_path / "guarded").stdout == "4 signals taken\n"


@pytest.mark.statistical
def test_an_ordinary_user_gets_the_same(python):
    names = ["shares", "page_faults", "kernel_time", "wall", "system_calls", "resets", "exits"]
    assert not python("-m", "framed", "become_ordinary_user", *names).stderr


def test_a_trap_that_is_not_ours_still_kills(python):
    assert not python("-m", "framed", "dies_of_its_own_trap", status=-signal.SIGTRAP).stdout


@pytest.mark.statistical
def test_a_debugger_sees_no_signal(python, tmp_path):
    strace = ["strace", "-e", "trace=none", "-o", tmp_path / "signals"]
    python("-m", "framed", "traced", before=strace)
    assert "SIGTRAP" not in (tmp_path / "signals").read_text()


@pytest.mark.statistical
def test_the_command_reads_another_process(python):
    work = [python.program, "-c", "import framed; framed.work_elsewhere(0.4)"]
    result = json.loads(python("-m", "hwpmu", "profile", "--json", "-n", "500", *work).stdout)
    (row,) = (row for row in result["rows"] if row["symbol"] == "work_elsewhere")
    assert row["total_samples"] == pytest.approx(400, rel=0.2)
    assert any("Python frames are approximate" in note for note in result["notes"])


@pytest.mark.full
def test_another_version_gets_native_frames_and_a_note():
    import hwpmu

    other = find_python("3.13" if OWN_VERSION != "3.13" else "3.12")
    with hwpmu.profile("cpu-clock") as p:
        subprocess.run([other, "-c", "for i in range(3_000_000): pass"], check=True)
    assert any(f"another Python than {OWN_VERSION}" in note for note in p.notes)
    assert "<string>" not in {row.module for row in p.top()}


def test_an_idle_profile_names_the_option_for_waits():
    import hwpmu

    with hwpmu.profile() as p:
        time.sleep(0.2)
    assert any("--wall" in note for note in p.notes)


def test_a_ranking_of_lines_shows_their_text():
    import framed
    import hwpmu

    with hwpmu.profile("cpu-clock") as p:
        framed.compress(0.1)
    assert "zlib.compress(NOISE)" in p.lines(1)._repr_html_()


def test_stripped_binaries_share_one_note(run, tmp_path):
    import hwpmu

    (tmp_path / "spin.c").write_text("int main(void) { for (volatile int i = 0; i < 1e8;) i++; }")
    for name in "first", "second":
        run("cc", "-s", "-o", name, "spin.c", cwd=tmp_path)
    with hwpmu.profile("cpu-clock") as p:
        run("sh", "-c", "./first; ./second", cwd=tmp_path)
    (note,) = (note for note in p.notes if "stripped" in note)
    assert {"first", "second"} <= set(note.rpartition(": ")[2].split(", "))
