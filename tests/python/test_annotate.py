"""Annotations and the table of instructions, against objdump, perf and known work."""

import json
import os
import re
import shutil
import time
from collections import Counter

import hwpmu
import pytest
from command import HWPMU, python
from workloads import pack, record, sample, write_recording

PAGES = 300
SOURCE = f"""\
#include <sys/mman.h>
#include <unistd.h>

static inline __attribute__((always_inline)) void poke(char *at)
{{
\t*(volatile char *)at = 1; /* <b>&\x1b[31m */
}}

namespace shop {{
template <typename T> struct Cart {{
\t__attribute__((noinline)) T fill(char *area, long count) const
\t{{
\t\tfor (long i = 0; i < count; i++)
\t\t\tpoke(area + i * getpagesize());
\t\treturn T();
\t}}
}};
}}

extern "C" __attribute__((noinline)) void padded(char *area)
{{
\tasm volatile(".rept 200\\nnop\\n.endr");
\t*(volatile char *)area = 2;
\tasm volatile(".rept 200\\nnop\\n.endr");
}}

int main()
{{
\tlong page = getpagesize(), bytes = {2 * PAGES} * page;
\tchar *area = (char *)mmap(0, bytes, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

\tmadvise(area, bytes, MADV_NOHUGEPAGE);
\tshop::Cart<int>().fill(area, {PAGES});
\tshop::Cart<long>().fill(area + {PAGES} * page, {PAGES // 2});
\tpadded(area + bytes - 1);
}}
"""
FILL = "_ZNK4shop4CartIiE4fillEPcl"
STORE = "*(volatile char *)at = 1; /* <b>&\x1b[31m */"
FAULTS = ["-e", "page-faults:u", "-c", "1"]


@pytest.fixture
def make(tool, run, perf_record, tmp_path):
    """Builds the program, and records each of its page faults."""

    def build(*flags, text=None, compiler="g++"):
        (tmp_path / "app.cc").write_bytes(text or SOURCE.encode())
        run(tool(compiler), "-O1", "-g", *flags, "app.cc", "-o", "app", cwd=tmp_path)
        perf_record(tmp_path / "perf.data", *FAULTS, tmp_path / "app")
        return tmp_path

    return build


def profile_of(folder, **options):
    return hwpmu.profile(stream=hwpmu.replay(folder / "perf.data"), **options)


def hottest(rows):
    return max(rows, key=lambda row: row.samples)


def rewrite(path, text):
    """File times are coarse, so this goes on until the change shows in them."""
    built = (path.parent / "app").stat().st_ctime_ns
    path.write_text(text)
    while path.stat().st_mtime_ns <= built:
        path.write_text(text)


def edit_and_copy(folder, text):
    """Leaves the times as they are after an edit and a `make install`."""
    rewrite(folder / "app.cc", text)
    os.utime(folder / "app")
    os.utime(folder / "perf.data", (time.time() + 2 * 86400,) * 2)


def test_the_listing_is_objdumps(make, run, tool):
    folder = make()
    dump = run(
        tool("objdump"), "-dl", "--no-show-raw-insn", f"--disassemble={FILL}", folder / "app"
    )
    expected, line = [], None
    for text in dump.stdout.splitlines():
        if place := re.match(r"/.*app\.cc:(\d+)", text):
            line = int(place[1])
        elif instruction := re.match(r" +(\w+):\t(\S+)", text):
            expected.append((int(instruction[1], 16), instruction[2], line))
    rows = profile_of(folder).annotate(FILL)

    assert len(expected) > 8 and rows.caveat is None
    assert [(r.code.address, r.assembly.split()[0], r.code.line) for r in rows] == expected
    store = hottest(rows)
    assert (store.samples, store.function_share, store.source) == (PAGES, 1, STORE)
    assert "poke" in store.code.symbol and "fill" in store.function
    assert any(row.assembly.endswith("<getpagesize@plt>") for row in rows)


def test_samples_by_instruction_are_perfs(tool, run, perf_record, tmp_path):
    (tmp_path / "spin.c").write_text(
        "int main(void) { volatile long x = 1; for (long i = 1; i < 3e7; i++) x += x / i + i; }"
    )
    run("cc", "-O1", "-g", "spin.c", "-o", "spin", cwd=tmp_path)
    perf_record(tmp_path / "perf.data", "-e", "cpu-clock:u", "-c", "200000", tmp_path / "spin")
    words = ["annotate", "--stdio", "-n", "--no-source", "main"]
    perfs = run(tool("perf"), *words, cwd=tmp_path, env={**os.environ, "HOME": str(tmp_path)})
    found = re.findall(r"^ *(\d+) +: +(\w+): ", perfs.stdout, re.M)
    expected = {int(address, 16): int(count) for count, address in found}
    result = json.loads(run(*HWPMU, "annotate", "main", "--json", cwd=tmp_path).stdout)

    assert sum(expected.values()) > 50
    assert {row["code"]["address"]: row["samples"] for row in result["rows"]} == expected
    assert "not precise" in result["caveat"]
    rows = profile_of(tmp_path).instructions()
    ranked = {row.code.address: row.samples for row in rows if row.function == "main"}
    assert ranked == +Counter(expected)


def test_a_function_is_found_as_people_type_it(make):
    profile = profile_of(make())

    def totals(name):
        sums = Counter()
        for row in profile.annotate(name):
            sums[row.function] += row.samples
        return list(sums.values())

    for name in ("fill", " fill\n", "Cart::fill", "shop::Cart::fill", "poke"):
        assert totals(name) == [PAGES, PAGES // 2], name
    assert totals("shop::Cart<long>::fill(char*, long) const") == [PAGES // 2]
    assert totals(hwpmu._presenting.short_name(profile.top(1)[0].symbol))[0] == PAGES
    assert totals(None) == [PAGES]
    assert "poke was inlined" in profile.annotate("poke").caveat
    for name, words in [("ill", "ill"), ("paded", "mean padded"), (" ", "empty")]:
        with pytest.raises(hwpmu.Error, match=words):
            profile.annotate(name)


def test_cold_stretches_are_folded_in_text_alone(make):
    profile = profile_of(make())
    rows = profile.annotate("padded")

    assert sum(row.assembly == "nop" for row in rows) == 400
    assert repr(rows).count("nop\n") < 20 and rows._repr_html_().count(" nop<") < 20
    assert "area = 2;" in repr(rows) and re.search(r"\.\.\. 19\d instructions", repr(rows))
    assert repr(profile.annotate("padded", whole=True)).count("nop\n") == 400


def test_a_name_with_angle_brackets_stays_out_of_the_instructions(make, run, tool):
    folder = make()
    run(tool("objcopy"), "--redefine-sym", f"{FILL}=a->fill<b>tail", "app", "odd", cwd=folder)
    words = ["annotate", "a->fill<b>tail", "--json", *FAULTS, "./odd"]
    rows = json.loads(run(*HWPMU, *words, cwd=folder).stdout)["rows"]
    assert len(rows) > 5 and not [row for row in rows if "tail+" in row["assembly"]]


def test_with_nothing_to_annotate_both_ways_are_named(run, tmp_path):
    complaint = run(*HWPMU, "annotate", "main", cwd=tmp_path, status=1).stderr
    assert "no perf.data" in complaint and "Give a command" in complaint


def test_source_stays_text(make):
    rows = profile_of(make()).annotate("fill")
    assert "<b>&" in repr(rows) and "&lt;b&gt;&amp;" in rows._repr_html_()
    assert "\x1b" not in repr(rows) + rows._repr_html_()


@pytest.mark.parametrize("end", [b"\r\n", b"\r"])
def test_source_as_other_editors_save_it(make, end):
    folder = make(text=b"\xef\xbb\xbf" + SOURCE.encode().replace(b"\n", end))
    assert hottest(profile_of(folder).annotate(FILL)).source == STORE


@pytest.mark.parametrize("is_backdated", [False, True])
def test_a_changed_source_is_not_shown(make, is_backdated):
    folder = make()
    rewrite(folder / "app.cc", "// a new first line\n" + SOURCE)
    if is_backdated:
        os.utime(folder / "app.cc", (1, 1))
    rows = profile_of(folder).annotate(FILL)
    assert {row.source for row in rows} == {None} and hottest(rows).code.line == 6
    assert "changed after the build" in rows.caveat

    (folder / "old").mkdir()
    (folder / "old/app.cc").write_text(SOURCE)
    rows = profile_of(folder).annotate(FILL, source_path=[folder / "old"])
    assert hottest(rows).source == STORE and "on trust" in rows.caveat


def test_nor_is_one_whose_binary_was_touched_after_the_edit(make):
    folder = make()
    (folder / "old").mkdir()
    shutil.copy(folder / "app.cc", folder / "old")
    edit_and_copy(folder, SOURCE.replace("\t*(", "\t// A page fault.\n\t*(", 1))
    rows = profile_of(folder).annotate(FILL)
    assert {row.source for row in rows} == {None} and "no longer fit" in rows.caveat
    rows = profile_of(folder).annotate(FILL, source_path=[folder / "old"])
    assert hottest(rows).source == STORE
    assert "for (long i = 0; i < count; i++)" in {row.source for row in rows}


# Every line has code, so a line that has moved is never blank.
DENSE = """\
static volatile char area[1 << 20];
__attribute__((noinline)) void touch(long count)
{
\tlong step = 1 << 16;
\tfor (long i = 0; i < count; i++)
\t\tarea[i * step] = 1;
\tarea[0] = 2;
}
int main() { touch(16); }
int spare;
"""
ONE_LINERS = """\
static volatile char area[1 << 20];
void stamp(long width) { while (width--) area[width << 16] = 2; }
void touch(long count) { while (count--) area[count << 16] = 1; }
int main() { void (*volatile call)(long) = touch; call(16); }
"""
MACROS = """\
#include <assert.h>
#include <errno.h>
#define DEFINE(name) __attribute__((noinline)) void name(long count)
#define EACH(limit) for (long i = 0, step = 1 << 16; i < (limit); i++)
#define renamed other
static volatile char area[1 << 20];
DEFINE(touch)
{
\tlong renamed  =  1; /* größe */ long more = count;
\terrno = 0;
\tassert(count > 0 &&
\t       more);
\tEACH(more)
\t\tarea[i * step] = \\
renamed;
}
int main() { touch(16); }
"""


@pytest.mark.parametrize(
    ("text", "old", "new"),
    [
        (DENSE, "\tfor", "\tcount--;\n\tfor"),
        (DENSE, "\tlong step = 1 << 16;\n", ""),
        (DENSE, "static", "#include <stdio.h>\nstatic"),
        (DENSE.replace("\t", "    "), "    for", "    count--;\n    for"),
        (ONE_LINERS, "static", "int added;\nstatic"),
    ],
    ids=["inserted", "deleted", "above", "spaces", "names"],
)
def test_lines_that_moved_before_the_binary_was_copied_are_not_shown(make, run, text, old, new):
    folder = make(text=text.encode())
    edit_and_copy(folder, text)
    assert "= 1;" in hottest(profile_of(folder).annotate("touch")).source

    edit_and_copy(folder, text.replace(old, new, 1))
    rows = profile_of(folder).annotate("touch")
    assert {row.source for row in rows} == {None} and "no longer fit" in rows.caveat
    without_objdump = {**os.environ, "PATH": str(folder)}
    result = run(*HWPMU, "annotate", "touch", cwd=folder, env=without_objdump)
    assert "no longer fit" in result.stdout


@pytest.mark.parametrize("flag", ["-O0", "-O2", "-save-temps", "-gno-column-info", "-gsplit-dwarf"])
def test_macros_are_not_taken_for_edits(make, flag):
    rows = profile_of(make(flag, text=MACROS.encode())).annotate("touch")
    assert hottest(rows).source.startswith("area[i * step]") and rows.caveat is None


@pytest.mark.full
def test_clangs_checksum_of_a_source_goes_before_its_times(make):
    folder = make("-gdwarf-5", compiler="clang++")
    rewrite(folder / "app.cc", SOURCE)
    rows = profile_of(folder).annotate(FILL)
    assert hottest(rows).source == STORE and rows.caveat is None

    (folder / "app.cc").write_text("// a new first line\n" + SOURCE)
    (folder / "app").touch()  # as a later copy would be
    rows = profile_of(folder).annotate(FILL, source_path=folder)
    assert hottest(rows).source is None and "checksum" in rows.caveat


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_changed_binary_is_not_shown(make, run, build_id):
    folder = make(f"-Wl,--build-id={build_id}")
    (folder / "kept").mkdir()
    shutil.copy2(folder / "app", folder / "kept")
    snapshot = profile_of(folder).snapshot()
    assert hottest(snapshot.annotate(FILL)).assembly
    run("g++", "-O0", "-g", "app.cc", "-o", "app", cwd=folder)

    rows = snapshot.annotate(FILL)
    assert [(row.samples, row.assembly, row.source) for row in rows] == [(PAGES, None, None)]
    assert "changed or removed" in rows.caveat
    result = run(*HWPMU, "annotate", "fill", cwd=folder, status=1)
    assert "in app have no names" in result.stderr and "--search-path" in result.stderr
    assert hottest(profile_of(folder, search_path=folder / "kept").annotate(FILL)).assembly


def test_another_build_in_the_search_path_is_not_taken_for_the_recorded_one(make, run):
    folder = make("-Wl,--build-id=none")
    run(*HWPMU, "record", *FAULTS, "./app", cwd=folder)
    (folder / "other").mkdir()
    shutil.move(folder / "app", folder / "other")
    rows = profile_of(folder, search_path=folder / "other").annotate(FILL)
    assert hottest(rows).assembly and "on trust" in rows.caveat
    run("g++", "-O0", "-g", "-Wl,--build-id=none", "app.cc", "-o", "other/app", cwd=folder)
    rows = profile_of(folder, search_path=folder / "other").annotate(FILL)
    assert [(row.samples, row.assembly, row.source) for row in rows] == [(PAGES, None, None)]


def test_a_relative_path_is_not_looked_for_in_the_present_folder(make, tmp_path, monkeypatch):
    profile = profile_of(make(f"-fdebug-prefix-map={tmp_path}=."))
    monkeypatch.chdir(tmp_path)
    assert hottest(profile.annotate(FILL)).source is None
    assert hottest(profile.annotate(FILL, source_path=".")).source == STORE


def test_hotter_code_without_names_is_told_of(make, run, tool):
    folder = make()
    run(tool("strip"), "--keep-symbol=padded", "app", cwd=folder)
    assert "hotter code that has no names" in profile_of(folder).annotate().caveat


def test_without_objdump_the_lines_remain_and_the_remedy_is_given(make, run):
    folder = make()
    text = run(*HWPMU, "annotate", FILL, cwd=folder, env={**os.environ, "PATH": str(folder)}).stdout
    assert "install the package binutils" in text and "app.cc:6  *(volatile" in text


@pytest.mark.full
def test_llvms_objdump_serves_too(make, run, tool):
    folder = make()
    (folder / "llvm-objdump").symlink_to(tool("llvm-objdump"))
    words = [*HWPMU, "annotate", FILL, "--json"]
    result = json.loads(run(*words, cwd=folder, env={**os.environ, "PATH": str(folder)}).stdout)
    expected = [row.code.address for row in profile_of(folder).annotate(FILL)]
    assert [row["code"]["address"] for row in result["rows"]] == expected
    assert result["caveat"] is None and all(row["assembly"] for row in result["rows"])


def test_a_stripped_binary_takes_names_and_lines_from_its_debug_file(make, run, tool):
    folder = make()
    run(tool("objcopy"), "--only-keep-debug", "app", "app.debug", cwd=folder)
    run("objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", "app", cwd=folder)
    assert hottest(profile_of(folder).annotate(FILL)).source == STORE


def test_an_ordinary_user_annotates_a_command(make, ordinary_user, public_path):
    shutil.copy(make() / "app", public_path)
    for words in (["fill", *FAULTS], [*FAULTS, "fill"], [*FAULTS, "--"]):
        result = ordinary_user.hwpmu("annotate", *words, public_path / "app")
        assert re.search(rf"^100.0% +{PAGES} ", result.stderr, re.M)


def test_generated_code_has_its_sampled_offsets(tmp_path):
    mapping = pack("IIQQQ", 5, 5, 0x10000, 0x1000, 0) + b"//anon\0\0"
    samples = [sample(0x10040 + offset, time) for time, offset in enumerate([8, 3, 8], 1)]
    write_recording(tmp_path / "perf.data", [record(1, mapping), *samples])
    (tmp_path / "perf-5.map").write_text("10040 20 JS:*hot /app/main.js:1:13\n")
    rows = profile_of(tmp_path, search_path=tmp_path).annotate("hot")
    assert [(row.code.address, row.samples) for row in rows] == [(3, 1), (8, 2)]
    assert "at their offsets" in rows.caveat


def test_a_scripts_function_is_sent_to_the_table_of_lines(run, live):
    script = "def work():\n    for _ in range(10**7): pass\nwork()"
    result = run(*HWPMU, "annotate", "work", *python(script), status=125)
    assert "is interpreted" in result.stderr and "table of lines" in result.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["main", "perf.data"], "put -i before it"),
        (["./perf.data"], "where a function's name belongs"),
        (["main", "--memory"], "of no use for the recording perf.data"),
        (["main", "-i", "perf.data", "true"], "both a recording"),
        (["main", "--wrong"], "unknown argument: --wrong"),
        (["--memory", "main", "--branches", "true"], "not allowed with"),
        (["main", "-e", "cycles", "--memory", "true"], "chooses the event itself"),
        (["main", "--source-path", "nowhere"], "no folder nowhere"),
    ],
)
def test_bad_usage_is_named(run, tmp_path, words, message):
    (tmp_path / "perf.data").touch()
    assert message in run(*HWPMU, "annotate", *words, cwd=tmp_path, status=2).stderr
