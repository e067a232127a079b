"""Comparisons of two builds, whose page faults are known, and of made-up runs of one program."""

import json
import random
import re
import shutil
import time
import xml.etree.ElementTree as ET

import hwpmu
import pytest
from command import HWPMU
from workloads import RAW, ibs_sample, numbered, pack, record, sample, write_recording

PROGRAM = """\
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#define TOUCH(n) for (volatile char *p = pages(n), *end = p + (n) * size; p < end; p += size) *p = 1
#define APART __attribute__((noinline))
long size;
void in_library(void);
APART char *pages(long count) {
    char *area = mmap(0, count * size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(area, count * size, MADV_NOHUGEPAGE);
    return area;
}
#ifdef LIBRARY
void in_library(void) { size = getpagesize(); TOUCH(700); }
#else
char table[GROWING << 16];
/* top */
APART static void steady(long count) { TOUCH(count); }
APART void parse(void) {
    TOUCH(500);
    /* middle */
    TOUCH(GROWING);
    TOUCH(900);
}
int main(int argc, char **argv) {
    size = getpagesize();
    for (long i = 0; argc > 1 && i < GROWING; i++) table[i << 16] = 1;
    steady(3000);
    parse();
    in_library();
}
#endif
"""


@pytest.fixture(scope="module")
def builds(run, tool, perf_record, tmp_path_factory):
    """The later has other names for its source, program and library, more lines, and a clone."""
    folder = tmp_path_factory.mktemp("builds")
    edited = PROGRAM.replace("/* top */", "\n" * 7).replace("/* middle */", "\n" * 3)
    for name, source, version, growing, period in (
        ("old", PROGRAM, "1.2", 200, 1),
        ("new", edited, "2", 2200, 2),
    ):
        library, program = folder / f"libwork.so.{version}", folder / f"app-{name}"
        (folder / f"{name}.c").write_text(source)
        flags = ["-O1", "-g", "-fno-omit-frame-pointer", folder / f"{name}.c"]
        run("cc", *flags, "-DLIBRARY", "-shared", "-fPIC", "-o", library)
        run("cc", *flags, f"-DGROWING={growing}", library, "-o", program)
        if name == "new":
            run(tool("objcopy"), "--redefine-sym", "steady=steady.constprop.0.isra.0", program)
        perf_record(folder / f"{name}.data", "-g", "-e", "page-faults:u", "-c", period, program)
    return folder


@pytest.fixture(scope="module")
def diff(builds):
    return hwpmu.diff(builds / "old.data", builds / "new.data")


def about(row, before, after):
    return (row.before, row.after) == pytest.approx((before, after), abs=4)


def test_functions_match_across_builds(diff):
    first, *others = top = diff.top()
    assert (first.symbol, first.module, first.within_noise) == ("parse", "app-new", False)
    assert about(first, 1600, 3600) and all(row.within_noise for row in others)
    named = {row.symbol: row for row in others}
    assert about(named["steady"], 3000, 3000) and about(named["in_library"], 700, 700)
    assert named["steady"].after_share < named["steady"].before_share - 0.1
    assert "libwork.so.1.2 with libwork.so.2" in top.notes[0].replace("is compared ", "")
    assert top.table()["symbol"][0] == "parse"


@pytest.mark.parametrize("kind", ["modules", "processes", "threads"])
def test_a_renamed_program_is_one_row(diff, kind):
    first, *others = getattr(diff, kind)()
    assert (first.symbol, first.change) == ("app-new", pytest.approx(2000, abs=30))
    assert first.before >= 4600 and all(row.within_noise for row in others)


def test_moved_lines_match(diff, builds):
    source = (builds / "new.c").read_text().splitlines()
    first, *others = lines = diff.lines()
    assert "GROWING" in source[first.line - 1] and about(first, 200, 2200)
    assert all(row.within_noise for row in others)
    by_text = {source[row.line - 1].strip(): row for row in others if row.symbol == "parse"}
    assert about(by_text["TOUCH(500);"], 500, 500) and about(by_text["TOUCH(900);"], 900, 900)
    assert any("lines have moved" in note for note in lines.notes)


def test_a_line_that_is_inserted_below_a_busy_one_is_the_new_one(run, perf_record, tmp_path):
    """By their spacing alone, the old line could be either."""
    for name, extra in (("old", ""), ("new", "TOUCH(2500);\n")):
        (tmp_path / "app.c").write_text(PROGRAM.replace("TOUCH(900);\n", f"TOUCH(900);\n{extra}"))
        flags = ["-O1", "-g", "-DGROWING=200", tmp_path / "app.c"]
        run("cc", *flags, "-Wl,--defsym=in_library=parse", "-o", tmp_path / name)
        perf_record(tmp_path / f"{name}.data", "-e", "page-faults:u", "-c", 1, tmp_path / name)
    first, *others = hwpmu.diff(tmp_path / "old.data", tmp_path / "new.data").lines()
    assert about(first, 0, 5000) and all(row.within_noise for row in others)


def test_a_binary_without_names_on_one_side_is_compared_whole(builds, perf_record, tmp_path):
    program = tmp_path / "app"
    for name in ("old", "new"):
        program.unlink(missing_ok=True)
        shutil.copy(builds / f"app-{name}", program)
        words = ["--buildid-mmap", "-e", "page-faults:u", "-c", 1, program]
        perf_record(tmp_path / f"{name}.data", *words)
    first, *others = top = hwpmu.diff(tmp_path / "old.data", tmp_path / "new.data").top()
    assert (first.symbol, first.module) == ("[unknown]", "app")
    assert first.change == pytest.approx(2000, abs=10) and all(row.within_noise for row in others)
    assert "app is compared as a whole, since it has no names before" in top.notes


def test_variables_match_across_builds(builds, perf_record, run, tmp_path):
    for name in ("old", "new"):
        words = ["-d", "-e", "page-faults:u", "-c", 1, builds / f"app-{name}", "table"]
        perf_record(tmp_path / name, *words)
    rows = {row.symbol: row for row in hwpmu.diff(tmp_path / "old", tmp_path / "new").objects()}
    assert rows["table"].after > rows["table"].before > 0
    assert not [name for name in rows if "app-old" in name]
    words = ["diff", "old", "new", "--table", "cache-lines"]
    assert "can't be compared" in run(*HWPMU, *words, cwd=tmp_path, status=1).stderr


def test_what_a_cut_recording_lacks_is_no_gain(builds, tmp_path):
    whole = builds / "old.data"
    (cut := tmp_path / "cut.data").write_bytes(whole.read_bytes()[: whole.stat().st_size // 3])
    for sides, name in (((whole, cut), "after"), ((cut, whole), "before")):
        top = hwpmu.diff(*sides).top()
        assert abs(top.total.change) > 2000 and top.total.within_noise
        assert all(row.within_noise for row in top if (row.change < 0) == (name == "after"))
        assert any(note.startswith(f"{name}: the recording ends early") for note in top.notes)


def test_a_scripts_row_says_that_it_includes_its_library_calls(live):
    def encode(seconds):
        end = time.process_time() + seconds
        while time.process_time() < end:
            json.dumps([{"a": 1}] * 100, indent=1, sort_keys=True)

    profiles = []
    for seconds in (0.05, 0.2):
        with hwpmu.profile("cpu-clock") as profile:
            encode(seconds)
        profiles.append(profile)
    diff = hwpmu.diff(*profiles)
    first, *others = top = diff.top()
    assert first.symbol.endswith("encode") and first.with_libraries
    assert not any(row.with_libraries for row in others if row.module == "encoder.py")
    assert re.search(r"encode +with its library calls", repr(top))
    assert "with its library calls" in top._repr_html_()
    assert not any(row.with_libraries for row in diff.top(by="count"))


def frames_of(svg):
    groups = ET.fromstring(svg).findall("{*}g")
    return {g[0].text.split("\n")[0]: (g[0].text.split("\n")[1], g[1].get("fill")) for g in groups}


def test_the_flame_graph_is_coloured_by_change(diff):
    def hue(frames, name):
        hue, saturation = map(int, re.findall(r"\d+", frames[name][1])[:2])
        return "grey" if saturation < 20 else "red" if hue < 30 else "blue"

    frames = frames_of(diff.export("svg", title="<a> & b"))
    assert [hue(frames, name) for name in ("main", "parse", "steady")] == ["red", "red", "grey"]
    assert frames["steady"][0].endswith("within sampling noise")
    assert hue(frames_of(hwpmu.diff(diff.after, diff.before).export("svg")), "parse") == "blue"


def test_a_notebook_shows_the_graph_and_the_rows(diff):
    assert "<iframe" in diff._repr_html_() and ">parse<" in diff._repr_html_()
    assert "new.c:" in diff.lines(3)._repr_html_()


def test_the_command(run, builds, tmp_path):
    words = [*HWPMU, "diff", "old.data", "new.data"]
    outputs = [word for end in ("svg", "txt", "json") for word in ("-o", tmp_path / f"a.{end}")]
    text = run(*words, "-n", 2, *outputs, cwd=builds).stdout
    assert re.search(r"^ +\+[\d,]+ +\+12\d\.\d% +1,600 +[\d,]+ +\d+ +parse +app-new$", text, re.M)
    assert len(re.findall(r"^~", text, re.M)) == 1 and "\n1 of " in text
    assert (tmp_path / "a.txt").read_text() == text
    assert "parse" in frames_of((tmp_path / "a.svg").read_text())
    result = json.loads(run(*words, "--json", "--sort", "total", cwd=builds).stdout)
    main = next(row for row in result["rows"] if row["symbol"] == "main")
    assert main["change"] == pytest.approx(2000, abs=10) and not main["within_noise"]
    assert result["before"]["recording"] == "old.data" and result["total"]["unit"] == "events"


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["old.data"], 2, "AFTER"),
        (["-", "-"], 2, "only one recording"),
        (["old.data", "missing.data"], 1, "missing.data"),
        (["old.data", "new.c"], 1, "new.c"),
        (["old.data", "other.data"], 1, "different things: page-faults:u before"),
        (["old.data", "new.data", "-o", "a.pb.gz"], 2, "no format of a comparison"),
        (["old.data", "new.data", "--table", "branches"], 1, "before: the samples of page-faults"),
        (["old.data", "new.data", "-o", "a.svg", "--weight", "samples"], 1, "by events"),
    ],
)
def test_the_command_names_what_is_wrong(run, builds, words, status, message):
    numbered(builds / "other.data", 3)
    assert message in run(*HWPMU, "diff", *words, cwd=builds, status=status).stderr


@pytest.mark.usefixtures("live")
@pytest.mark.statistical
def test_the_guides_commands(run, source, tmp_path):
    """The program is rebuilt in place, so the first recording must bring its own names."""
    shutil.copy(source / "tests/integration/ordinary/words.c", tmp_path)
    page = (source / "doc/guide-compare.md").read_text()
    commands = re.findall(r"^\$ (.*)", page, re.M)
    outputs = [
        run(*(HWPMU if program == "hwpmu" else [program]), *words, cwd=tmp_path).stdout
        for program, *words in map(str.split, commands)
    ]
    functions, lines = outputs[-2:]
    assert re.search(r"^ +\+.* insert +words$", functions, re.M)
    assert re.search(r"^ +\+.* insert words.c:\d+ +words$", lines, re.M)
    assert "insert" in frames_of((tmp_path / "diff.svg").read_text())


def test_a_diff_takes_only_profiles_and_paths(diff):
    with pytest.raises(TypeError, match="not a Ranking"):
        hwpmu.diff(diff.before.top(), diff.after.top())


def test_instructions_compare_by_their_misses(tmp_path):
    def loads(missing):
        records = [ibs_sample(n + 1, data3=1 | (n < missing) << 7) for n in range(400)]
        return write_recording(tmp_path / f"{missing}.data", records, RAW, b"ibs_op")

    diff = hwpmu.diff(loads(10), loads(110))
    (row,) = diff.instructions(by="misses")
    assert (row.before, row.after, row.unit, row.within_noise) == (10e3, 110e3, "misses", False)
    assert diff.instructions()[0].change == 0


def test_two_runs_of_one_program_seldom_differ(tmp_path):
    """Each run draws its samples from the same 300 threads, of which a few are busy."""
    chance, threads = random.Random(1), range(100, 400)
    names = [record(3, pack("II8s", 5, tid, b"t%d" % tid)) for tid in threads]
    weights = [1 / rank for rank in range(1, len(threads) + 1)]

    def one_run(more=0):
        tids = chance.choices(threads, weights, k=round(chance.gauss(5000, 5000**0.5)))
        samples = [sample(1, 1, tid) for tid in [*tids, *[threads[9]] * more]]
        return hwpmu.profile(stream=hwpmu.replay(write_recording(tmp_path / "a", names + samples)))

    def alarms(before, after):
        rows = hwpmu.diff(before, after).threads()
        assert len(rows) > 290
        return [row.symbol for row in rows if not row.within_noise]

    assert sum(bool(alarms(one_run(), one_run())) for _ in range(60)) <= 2
    assert alarms(one_run(), one_run(more=100)) == ["t109"]


@pytest.mark.usefixtures("live")
@pytest.mark.statistical
def test_a_longer_wait_is_no_noise():
    def waiting(seconds):
        with hwpmu.profile(wall=True) as profile:
            time.sleep(seconds)
        return profile

    before, after = waiting(0.1), waiting(0.6)
    row = next(row for row in hwpmu.diff(before, after).top() if row.symbol.endswith("waiting"))
    assert row.change > 0.2e9 and not row.within_noise
    with hwpmu.profile("cpu-clock") as of_cpu_time:
        pass
    with pytest.raises(hwpmu.Error, match=r"\(elapsed time\) before, and .* \(CPU time\) after"):
        hwpmu.diff(before, of_cpu_time)
