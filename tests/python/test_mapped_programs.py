"""Default profiles of other processes, whose programs are not where their mappings say."""

import os
import subprocess
from contextlib import contextmanager

import hwpmu
import pytest

# For each byte of input it does a tenth of a second of work, and it answers when it is ready.
PROGRAM = r"""
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
#define APART __attribute__((noinline, aligned(65536)))
APART static void NAME(void) {
    for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)
        for (volatile int i = 0; i < 1000000; i++) {}
}
APART static void copy_text(void) {
    static char saved[65536];
    memcpy(saved, NAME, sizeof(saved));
    mmap(NAME, sizeof(saved), PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    memcpy(NAME, saved, sizeof(saved));
    mprotect(NAME, sizeof(saved), PROT_READ | PROT_EXEC);
}
int main(int count, char **words) {
    char order;
    if (count > 1)
        return copy_text(), NAME(), 0;
    while (write(1, "\n", 1) == 1 && read(0, &order, 1) == 1)
        if (order == 'x')
            execl(getenv("NEXT"), "next", NULL);
        else
            order == 'c' ? copy_text() : NAME();
}
"""

either_id = pytest.mark.parametrize("build_id", ["sha1", "none"])


@pytest.fixture
def compile_as(tool, run, tmp_path, build_id, perf_events):
    def compile_program(file, function="busy", *options):
        (tmp_path / "app.c").write_text(PROGRAM)
        options = ["-O1", "-g", "-fno-toplevel-reorder", f"-Wl,--build-id={build_id}", *options]
        run(tool("gcc"), *options, f"-DNAME={function}", "app.c", "-o", file, cwd=tmp_path)
        return tmp_path / file

    return compile_program


@contextmanager
def started(*command, **options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(command, **pipes, **options) as child:
        assert child.stdout.readline()
        yield child


def order(child, what):
    child.stdin.write(what)
    assert child.stdout.readline()


def profile_of(child, orders=b"w"):
    with hwpmu.profile(pid=child.pid) as profile:
        for what in orders:
            order(child, bytes([what]))
    return profile


def assert_busy_has_lines(profile):
    """Called once the process has ended."""
    assert profile.top(1)[0].symbol == "busy"
    assert profile.lines(1)[0].line == 10


@either_id
def test_a_program_in_a_memfd(compile_as):
    with open(os.memfd_create("helper"), "wb") as memfd:
        memfd.write(compile_as("app").read_bytes())
        memfd.flush()
        with started(f"/proc/{os.getpid()}/fd/{memfd.fileno()}") as child:
            profile = profile_of(child)
    assert_busy_has_lines(profile)


@either_id
def test_a_program_that_was_replaced_before_the_profile(compile_as):
    with started(compile_as("app")) as child:
        compile_as("new", "idle").rename(child.args[0])
        profile = profile_of(child)
    assert_busy_has_lines(profile)


@either_id
@pytest.mark.parametrize("layout", ["-pie", "-static"])
@pytest.mark.parametrize("before", [True, False])
def test_a_program_that_copies_its_text(before, layout, compile_as):
    with started(compile_as("app", "busy", layout)) as child:
        if before:
            order(child, b"c")
        profile = profile_of(child, b"w" if before else b"cw")
    assert_busy_has_lines(profile)


@either_id
@pytest.mark.statistical
def test_a_recording_of_a_program_that_copied_its_text(
    compile_as, perf_record, run, build, tmp_path
):
    perf_record("perf.data", "-e", "cpu-clock:u", compile_as("app"), "once", cwd=tmp_path)
    frames = run(build / "tests/integration/name_samples", tmp_path / "perf.data", 0).stdout
    assert frames.count("\tbusy\n") > frames.count("\n\n") / 2


@either_id
def test_a_debug_file_that_only_a_container_has(compile_as, tool, run, tmp_path):
    compile_as("app")
    for command in (
        "objcopy --only-keep-debug app app.dbg",
        "objcopy --strip-all --add-gnu-debuglink=app.dbg app",
        "mkdir inside",
    ):
        run(*command.split(), cwd=tmp_path)
    enter = [tool("unshare"), "-m" if os.geteuid() == 0 else "-rm"]
    if run(*enter, "true", status=None).returncode:
        pytest.skip("this user may not make a mount namespace")
    script = """mount -t tmpfs none inside && mkdir inside/.debug && mv app inside &&
        mv app.dbg inside/.debug && exec inside/app"""
    with started(*enter, "sh", "-c", script, cwd=tmp_path) as child:
        profile = profile_of(child)
    assert_busy_has_lines(profile)


@either_id
def test_a_debug_file_beside_the_link_that_started_the_program(compile_as, run, tmp_path):
    compile_as("app")
    for command in (
        "mkdir bin",
        "objcopy --only-keep-debug app bin/app.dbg",
        "objcopy --strip-all --add-gnu-debuglink=bin/app.dbg app",
        "ln -s ../app bin/link",
    ):
        run(*command.split(), cwd=tmp_path)
    with started("bin/link", cwd=tmp_path) as child:
        profile = profile_of(child)
    assert_busy_has_lines(profile)


@either_id
def test_a_memfd_gets_no_names_from_the_program_that_ran_before_it(compile_as):
    with open(os.memfd_create("helper"), "wb") as memfd:
        memfd.write(compile_as("next", "busy", "-no-pie").read_bytes())
        memfd.flush()
        environment = {"NEXT": f"/proc/{os.getpid()}/fd/{memfd.fileno()}"}
        with started(compile_as("app", "idle", "-no-pie"), env=environment) as child:
            profile = profile_of(child, b"xw")
    assert_busy_has_lines(profile)
