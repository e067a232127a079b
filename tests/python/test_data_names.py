"""Data get their names in programs that register nothing. Each first touch of a page is a fault."""

import ctypes
import json
import mmap
import random
import re
import shutil
import struct

import hwpmu
import pytest
from command import HWPMU
from memory_recording import Recording

full = pytest.mark.full

# Every touched member has pages to itself, so each count is exact.
PRELUDE = f"""
#define PAGE {mmap.PAGESIZE}
#define ALIGNED __attribute__((aligned(PAGE)))
static inline void touch(volatile void *at, long pages) {{
    for (long i = 0; i < pages; i++)
        ((volatile char *)at)[i * PAGE] = 1;
}}
"""
MAIN = """
#include <sys/prctl.h>
typedef struct { char x[PAGE], y[PAGE]; } point;
struct body {
    long mass ALIGNED;
    const volatile point at ALIGNED;
    struct { long key ALIGNED; long value ALIGNED; } slots[3];
    union { long count; double weight; } ALIGNED;
};
struct body bodies[2][5];
struct { char name[3 * PAGE], rest[2 * PAGE]; } settings ALIGNED = { "in .data" };
static char same[4 * PAGE] ALIGNED;
union { long tag; char bytes[3 * PAGE]; } either ALIGNED;
void other(void);
int main(void) {
    static struct { char head[PAGE], tail[6 * PAGE]; } local ALIGNED;
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    for (struct body *body = bodies[0]; body < bodies[0] + 10; body++) {
        touch(&body->mass, 1);
        touch((void *)body->at.y, 1);
        touch(&body->count, 1);
        for (int i = 0; i < 3; i++)
            touch(&body->slots[i].value, 1);
    }
    touch(settings.rest, 2);
    touch(same, 4);
    touch(&either, 3);
    touch(local.tail, 6);
    other();
}
"""
OTHER = """
static char same[5 * PAGE] ALIGNED;
static struct { char index[PAGE], entries[7 * PAGE]; } cache ALIGNED;
void other(void) { touch(same, 5); touch(cache.entries, 7); }
"""
FIELDS = {
    ("bodies", "mass"): 10,
    ("bodies", "at.y"): 10,
    ("bodies", "count|weight"): 10,
    ("bodies", "slots[].value"): 30,
    ("settings", "rest"): 2,
    ("either", "tag|bytes"): 1,
    ("either", "bytes"): 2,
    ("local", "tail"): 6,
    ("cache", "entries"): 7,
}
CXX = """
#include <array>
#include <atomic>
#include <sys/prctl.h>
struct Empty {};
struct Base : Empty { ALIGNED long id; virtual void act() {} static int total; };
struct Item : Base { ALIGNED std::atomic<long> hits; ALIGNED std::array<char, 2 * PAGE> bytes; };
struct Plain { ALIGNED long id; };
struct Derived : Empty, Plain { ALIGNED std::atomic<long> hits; };
namespace shop { std::array<Derived, 8> items; Item single; }
template <class T> struct Registry { static T all[3]; };
template <class T> T Registry<T>::all[3];
int main() {
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    for (Derived &item : shop::items) {
        touch(&item.id, 1);
        item.hits++;
    }
    touch(&shop::single.bytes, 2);
    for (Plain &each : Registry<Plain>::all)
        touch(&each.id, 1);
}
"""
MAPPINGS = """
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#define WORK(name, at, pages) __attribute__((noinline)) void name(void *given) \\
    { char *start = at; for (long i = pages; i-- > 0;) ((volatile char *)start)[i * PAGE] = 1; }
#define MAP(pages, flags, fd) mmap(0, pages * PAGE, PROT_READ | PROT_WRITE, flags, fd, 0)
WORK(on_heap, given, 11)
WORK(on_anonymous, given, 12)
WORK(on_shared, given, 13)
WORK(on_file, given, 14)
WORK(on_stack, (char *)given - 40 * PAGE, 15)
WORK(on_thread_stack, (char *)given - 40 * PAGE, 16)
WORK(in_child, given, 17)
void *thread(void *unused) { on_thread_stack(&unused); return 0; }
int main(int count, char **words) {
    int fd = open(words[1], O_RDWR | O_CREAT, 0600);
    char *inherited = MAP(17, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    pthread_t other;
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    on_heap((char *)sbrk(13 * PAGE) + PAGE);
    on_anonymous(MAP(12, MAP_PRIVATE | MAP_ANONYMOUS, -1));
    on_shared(MAP(13, MAP_SHARED | MAP_ANONYMOUS, -1));
    on_file(ftruncate(fd, 14 * PAGE) ? 0 : MAP(14, MAP_PRIVATE, fd));
    on_stack(alloca(60 * PAGE) + 60 * PAGE);
    pthread_create(&other, 0, thread, 0);
    pthread_join(other, 0);
    if (!fork()) { in_child(inherited); _exit(0); }
    wait(0);
}
"""
UNLOADING = """
#include <dlfcn.h>
#include <sys/mman.h>
__attribute__((noinline)) void reuse(char *at) { touch(at, 3); }
int main(int count, char **words) {
    void *library = dlopen(words[1], RTLD_NOW);
    char *table = dlsym(library, "table");
    touch(table, 24);
    dlclose(library);
    /* A loader with larger pages would start the zeroes here. */
    reuse(mmap((char *)((long)table | (16 * PAGE - 1)) + 1, 3 * PAGE, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0));
}
"""

# It makes something with a name, uses it and unmaps it. A block is then moved to that place.
MOVING = """
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#define BYTES (256 * PAGE)
#define MAP(flags, fd) mmap(0, BYTES, PROT_READ | PROT_WRITE, flags, fd, 0)
__attribute__((noinline)) void before(char *at) { touch(at, 20); }
__attribute__((noinline)) void soon_after(char *at) { touch(at, 30); }
__attribute__((noinline)) void long_after(char *at) { touch(at, 40); }
void *thread(void *stack) { before(stack); return 0; }
void move(const char *kind, const char *path, void (*pause)(void)) {
    char *block = MAP(MAP_PRIVATE | MAP_ANONYMOUS, -1), *place;
    int fd = open(path, O_RDWR);
    void *library = strcmp(kind, "library") ? 0 : dlopen(path, RTLD_NOW);
    if (library) before(place = dlsym(library, "table"));
    if (!strcmp(kind, "file")) before(place = MAP(MAP_PRIVATE, fd));
    if (!strcmp(kind, "shared")) before(place = MAP(MAP_SHARED | MAP_ANONYMOUS, -1));
    if (!strcmp(kind, "stack")) {
        pthread_attr_t stack;
        pthread_t other;
        place = mmap(0, BYTES + PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
        mprotect(place + PAGE, BYTES, PROT_READ | PROT_WRITE);
        pthread_attr_init(&stack);
        pthread_attr_setstack(&stack, place + PAGE, BYTES);
        pthread_create(&other, &stack, thread, place + PAGE);
        pthread_join(other, 0);
    }
    pause();
    library ? dlclose(library) : munmap(place, BYTES);
    block = mremap(block, BYTES, BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, place);
    soon_after(block + PAGE);
    pause();
    long_after(block + 100 * PAGE);
    close(fd);
}
int main(int count, char **words) { move(words[1], words[2], (void *)getpid); }
"""


@pytest.fixture
def compile(run, tool, tmp_path):
    def make(name, sources, *flags, compiler="cc"):
        paths = [tmp_path / f"{name}-{i}.c{'c' * ('++' in compiler)}" for i in range(len(sources))]
        for path, text in zip(paths, sources, strict=True):
            path.write_text(PRELUDE + text)
        run(tool(compiler), "-O1", "-w", *paths, *flags, "-o", name, cwd=tmp_path)
        return tmp_path / name

    return make


@pytest.fixture
def faults(run, live):
    """What the command gives for each page fault of a program."""

    def profile(*command, table="fields"):
        words = "-e", "page-faults:u", "-c", "1", "--frame-pointers", "--table", table
        return json.loads(run(*HWPMU, "profile", "--json", *words, *command).stdout)

    return profile


def counts(result):
    """Clang puts the function before the name of its static variable."""
    rows = (row for row in result["rows"] if row["samples"])
    return {(row["object"].removeprefix("main."), row["field"]): row["samples"] for row in rows}


def check_names(result):
    found = counts(result)
    assert {key: found.get(key) for key in FIELDS} == FIELDS
    namesakes = [n for (name, _), n in found.items() if re.fullmatch(r"same \(\S+@0x\w+\)", name)]
    assert sorted(namesakes) == [4, 5]


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("cc", "-g -fPIE -pie"),
        ("cc", "-gdwarf-4 -no-pie -gz"),
        ("cc", "-g -static"),
        ("cc", "-g -flto -Wl,-z,noseparate-code"),
        ("cc", "-g -gsplit-dwarf"),
        ("cc", "-gdwarf-4 -gsplit-dwarf"),
        ("cc", "-gdwarf-5 -fdebug-types-section"),
        pytest.param("clang", "-g", marks=full),
    ],
)
def test_variables_and_their_fields(compile, faults, compiler, flags):
    check_names(faults(compile("app", [MAIN, OTHER], *flags.split(), compiler=compiler)))


def test_a_librarys_variables_name_their_library(compile, faults):
    library = compile("libother.so", [OTHER], "-g", "-shared", "-fPIC")
    result = faults(compile("app", [MAIN], "-g", library))
    check_names(result)
    modules = {row["object"]: row["object_module"] for row in result["rows"]}
    assert (modules["cache"], modules["bodies"], modules["[stack]"]) == ("libother.so", "app", None)


def test_what_is_missing_without_debug_data_is_said_and_a_debug_file_mends_it(
    compile, faults, run, tool, tmp_path
):
    app = compile("app", [MAIN, OTHER], "-g")
    run(tool("objcopy"), "--only-keep-debug", app, tmp_path / "kept")
    run(tool("objcopy"), "--strip-debug", app)
    result = faults(app)
    assert counts(result)["bodies", None] == 60
    assert any("build it with -g" in note for note in result["notes"])

    run(tool("objcopy"), "--strip-all", app)
    result = faults(app)
    assert counts(result)["[app]", None] >= sum(FIELDS.values())
    assert any("only the variables that it exports" in note for note in result["notes"])

    run(tool("objcopy"), "--add-gnu-debuglink=kept", app, cwd=tmp_path)
    check_names(faults(app))


@pytest.mark.parametrize("compiler", ["g++", pytest.param("clang++", marks=full)])
def test_cxx_names_bases_and_wrappers(compile, faults, compiler):
    result = faults(compile("app", [CXX], "-g", compiler=compiler))
    expected = {
        ("shop::items", "id"): 8,
        ("shop::items", "hits"): 8,
        ("shop::single", "bytes"): 2,
        ("Registry<Plain>::all", "id"): 3,
    }
    assert expected.items() <= counts(result).items()
    (hits,) = (row["code"] for row in result["rows"] if row["field"] == "hits")
    assert (hits["symbol"], hits["file"][-8:]) == ("main", "app-0.cc")


def by_function(result, module):
    rows = (row for row in result["rows"] if row["code"]["module"] == module)
    return {(row["code"]["symbol"], row["object"]): row["samples"] for row in rows}


@pytest.mark.parametrize("is_live", [True, False])
def test_other_addresses_go_by_their_mapping(compile, faults, perf_record, run, tmp_path, is_live):
    flags = "-g", "-pthread", "-fno-stack-clash-protection"
    command = compile("app", [MAPPINGS], *flags), tmp_path / "table.db"
    if is_live:
        result = faults(*command, table="accesses")
    else:
        perf_record(tmp_path / "perf.data", "-d", "-e", "page-faults:u", "-c", "1", *command)
        words = "report", "--json", "--table", "accesses"
        result = json.loads(run(*HWPMU, *words, cwd=tmp_path).stdout)
    expected = {
        ("on_heap", "[heap]"): 11,
        ("on_anonymous", "[anonymous]"): 12,
        ("on_shared", "[shared memory]"): 13,
        ("on_file", "[table.db]"): 14,
        ("on_stack", "[stack]"): 15,
        ("on_thread_stack", "[thread stack]"): 16,
        ("in_child", "[anonymous]"): 17,
    }
    assert expected.items() <= by_function(result, "app").items()


def test_a_child_has_its_parents_mappings_even_if_the_fork_is_heard_of_first(tmp_path):
    recording = Recording()
    recording.fork(77, ahead=2)
    recording.map(0x10000, 4096)
    recording.access("ram", 77, 0x10000, times=3, pid=77)
    stream = hwpmu.replay(recording.save(tmp_path / "perf.data"), order="arrival")
    (row,) = hwpmu.profile(stream=stream).objects(1)
    assert (row.object, row.samples) == ("[anonymous]", 3)


def test_an_unloaded_librarys_variables_are_gone(compile, faults):
    library = compile("libtable.so", ["char table[24 * PAGE] ALIGNED;"], "-shared", "-fPIC")
    result = faults(compile("app", [UNLOADING], "-ldl"), library, table="accesses")
    expected = {("main", "table"): 24, ("reuse", "[anonymous]"): 3}
    assert expected.items() <= by_function(result, "app").items()


NAMES = {
    "file": "[old]",
    "shared": "[shared memory]",
    "stack": "[thread stack]",
    "library": "table",
}


@pytest.fixture
def old(compile):
    sources = ["char table[256 * PAGE] ALIGNED;", "char to_fill_the_file[256 * PAGE] = {1};"]
    return compile("old", sources, "-shared", "-fPIC")


def faults_of(profile, function):
    rows = profile.accesses(1000)
    return {row.object: row.samples for row in rows if row.code.symbol == function}


@pytest.mark.parametrize(("kind", "name"), NAMES.items())
def test_a_moved_block_does_not_take_the_name_of_what_lay_there(compile, old, live, kind, name):
    moving = ctypes.CDLL(compile("moving.so", [MOVING], "-D_GNU_SOURCE", "-shared", "-fPIC"))
    with hwpmu.profile("page-faults", period=1, memory=True, python=False) as profile:
        catch_up = ctypes.CFUNCTYPE(None)(profile.summary)
        moving.move(kind.encode(), bytes(old), catch_up)
    assert faults_of(profile, "before") == {name: 20}
    assert faults_of(profile, "soon_after").keys() <= {f"{name}?", "[anonymous]"}
    assert faults_of(profile, "long_after") == {"[anonymous]": 40}


@pytest.mark.parametrize(("kind", "name"), NAMES.items())
def test_a_recording_cant_tell_what_was_moved_and_says_so(compile, old, perf_record, kind, name):
    app, saved = compile("app", [MOVING], "-D_GNU_SOURCE"), old.with_name("perf.data")
    perf_record(saved, "-d", "-e", "page-faults:u", "-c", "1", app, kind, old)
    profile = hwpmu.profile(stream=hwpmu.replay(saved))
    assert faults_of(profile, "long_after") == {f"{name}?": 40}
    assert "a name with ?" in str(profile.objects(1000))


def test_a_block_that_grew_into_free_space_is_anonymous(live):
    area = mmap.mmap(-1, 1 << 20, mmap.MAP_PRIVATE)
    with hwpmu.profile("page-faults", period=1, memory=True) as profile:
        area.resize(1 << 30)
        area.madvise(mmap.MADV_NOHUGEPAGE)
        area[: 100 * mmap.PAGESIZE : mmap.PAGESIZE] = bytes(100)
    found = {row.object: row.samples for row in profile.objects()}
    assert found["[anonymous]"] >= 100 and not found.get("[unattributed]")


def test_page_faults_are_never_called_misses(compile, each_user, public_path):
    app = shutil.copy(compile("app", [MAIN, OTHER], "-g"), public_path)
    words = "profile", "-e", "page-faults", "-c", "1", "--table", "fields"
    text = each_user.hwpmu(*words, app).stderr
    assert re.search(r"% +30  bodies\.slots\[\]\.value ", text) and " page faults " in text
    assert not re.search(r"miss|latency|L1", text)


@pytest.mark.parametrize("event", ["page-faults", "faults:u", "minor-faults"])
def test_data_get_every_page_fault_by_default(compile, run, live, event):
    app = compile("app", [MAIN, OTHER], "-g")
    words = "profile", "--json", "-e", event, "--frame-pointers", "--table", "fields"
    assert FIELDS.items() <= counts(json.loads(run(*HWPMU, *words, app).stdout)).items()


def test_a_table_explains_memory_that_was_moved_without_a_record(tmp_path):
    def caveat(*, has_mappings):
        recording = Recording("intel")
        if has_mappings:
            recording.map(1 << 40, 1 << 20)
        recording.access("ram", 1, 1 << 40)
        recording.access("ram", 1, 1 << 41)
        recording.save(tmp_path / "perf.data")
        with hwpmu.replay(tmp_path / "perf.data") as stream:
            return str(hwpmu.profile(stream=stream).objects())

    assert "realloc()" in caveat(has_mappings=True)
    assert "realloc()" not in caveat(has_mappings=False)


def test_a_running_process_has_names_and_registered_objects_win(live):
    area = mmap.mmap(-1, 30 * mmap.PAGESIZE)
    area.madvise(mmap.MADV_NOHUGEPAGE)
    named = memoryview(area)[: 10 * mmap.PAGESIZE]
    with hwpmu.profile("page-faults", period=1, objects={"front": named}) as profile:
        area[:: mmap.PAGESIZE] = bytes(30)
    found = {row.object: row.samples for row in profile.objects()}
    assert (found["front"], found["[shared memory]"]) == (10, 20)


@pytest.fixture
def touched(compile, run, tool):
    """A binary, and a function that saves accesses to its `bodies`, with no mappings of data."""
    app = compile("app", [MAIN, OTHER], "-g", "-no-pie")
    start = int(re.search(r"(\w+) B bodies", run(tool("nm"), app).stdout)[1], 16)
    code = re.search(
        r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E", run(tool("readelf"), "-lW", app).stdout
    )
    offset, address, length = (int(word, 16) for word in code.groups())

    def profile(accesses):
        recording = Recording()
        recording.map(address, length, app, offset=offset, prot=5)
        for thread, at in accesses:
            recording.access("atomic", thread, start + at)
        stream = hwpmu.replay(recording.save(app.with_name("perf.data")))
        return hwpmu.profile(stream=stream, search_path=app.parent)

    return app, profile


def test_a_cache_lines_offsets_have_indexes_even_without_mappings_of_data(touched):
    _, profile = touched
    at = (10 * 7 + 3 + 2 * 2 + 1) * mmap.PAGESIZE
    (row,) = profile([(1, at), (2, at + 8)]).cache_lines()
    assert [(each.name, each.field) for each in row.offsets] == [
        ("bodies[1][2].slots[2].value", "slots[].value"),
        ("bodies[1][2].slots[2]", "slots"),
    ]


def test_damaged_types_cost_only_fields(touched, run, tool):
    app, profile = touched
    section = re.search(
        r"\.debug_info +\w+ +\w+ (\w+) (\w+)", run(tool("readelf"), "-SW", app).stdout
    )
    start, size = (int(word, 16) for word in section.groups())
    sound, dice, fields = app.read_bytes(), random.Random(1), set()
    for _ in range(300):
        image = bytearray(sound)
        for _ in range(3):
            struct.pack_into("B", image, start + dice.randrange(size), dice.randrange(256))
        app.write_bytes(image)
        rows = profile((1, page * mmap.PAGESIZE) for page in range(100)).fields()
        assert sum(row.samples for row in rows if row.object == "bodies") == 100
        fields.add(frozenset(row.field for row in rows))
    assert len(fields) > 5
