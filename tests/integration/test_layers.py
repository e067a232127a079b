"""The library's folders depend on each other in one direction only."""

import re

import pytest

LAYERS = [
    ["core"],
    ["text"],
    ["os"],
    ["hardware"],
    ["event"],
    ["diagnose"],
    ["stream"],
    ["counter"],
    ["ibs", "lbr", "cqm", "iommu", "hv24x7"],
    ["memory"],
    ["symbol"],
    ["profile"],
    ["doctor"],
]
RANKS = {folder: rank for rank, layer in enumerate(LAYERS) for folder in layer}
# What the C library may be asked for outside os/ and core/alloc.c: nothing that can fail for want
# of memory or reach the kernel, print, or end the process.
FORBIDDEN = re.compile(
    r"(__)?(open|openat|close|read|write|pread|pwrite|ioctl|mmap|munmap|syscall|stat|fstat|fopen"
    r"|opendir|getpid|malloc|calloc|realloc|strdup|asprintf|pthread_create"
    r"|printf|fprintf|puts|perror|exit|_exit|abort|assert_fail|signal|sigaction|setlocale"
    r"|setrlimit|getenv)(64)?(_chk)?"
)


def may_use(folder, other):
    return other == folder or RANKS[other] < RANKS[folder]


@pytest.fixture(scope="module")
def objects(build, source, run):
    """For each of the library's object files: its path, what it defines and what it uses."""
    root = build / "libhwpmu/CMakeFiles/hwpmu_objects.dir"
    found = []
    for path in root.glob("**/*.o"):
        relative = path.relative_to(root)
        # A build folder keeps the objects of files that have moved.
        if relative.parts[0] in RANKS and (source / "libhwpmu" / relative.with_suffix("")).exists():
            table = re.findall(r"(\w) (\S+)$", run("nm", "-g", path).stdout, re.M)
            defined = {name for kind, name in table if kind != "U"}
            found.append((relative, defined, {name for _, name in table} - defined))
    assert len(found) > 100
    return found


def test_every_folder_has_a_layer(source):
    assert {path.name for path in (source / "libhwpmu").iterdir() if path.is_dir()} == set(RANKS)


def test_includes_point_downward(source):
    upward = [
        f"{path.relative_to(source)} includes {other}/"
        for folder in RANKS
        for path in (source / "libhwpmu" / folder).glob("**/*.[ch]")
        for other in re.findall(r'#include "(\w+)/', path.read_text())
        if other != "portable" and not may_use(folder, other)
    ]
    assert upward == []


def test_calls_point_downward(objects):
    home = {name: path.parts[0] for path, defined, _ in objects for name in defined}
    upward = [
        f"{path} uses {name}"
        for path, _, used in objects
        for name in used
        if name in home and not may_use(path.parts[0], home[name])
    ]
    assert upward == []


def test_only_the_system_layer_calls_the_system(objects):
    direct = [
        f"{path} uses {name}"
        for path, _, used in objects
        for name in used
        if FORBIDDEN.fullmatch(name)
        and str(path) not in ("os/sys.c.o", "os/sys_task.c.o", "core/alloc.c.o")
    ]
    assert direct == []
