"""Names and lines at every address of a binary, however its debug data were packed or placed."""

import lzma
import os
import re
import shutil
import struct
from pathlib import Path

import pytest

LINES = 1
full = pytest.mark.full
READERS = {"cc": "addr2line", "clang": "llvm-addr2line"}

WORK = """
extern volatile int sink;
static inline __attribute__((always_inline)) int weigh(int x) {
    for (int i = 0; i < x; i++)
        sink += x * i;
    return x;
}
static inline __attribute__((always_inline)) int order(int a, int b) {
    if (__builtin_expect(a == 77, 0))
        sink = weigh(b + 1);
    return weigh(a) - weigh(b);
}
static __attribute__((noinline)) int inner(int a) { return order(a, sink); }
int outer(int a) { return inner(a) + order(sink, a); }
"""

MAIN = """
volatile int sink;
int outer(int);
static inline __attribute__((always_inline)) int twice(int x) { return outer(x) + outer(sink); }
int main(int count, char **words) { return twice(count); }
"""

GO = """package main
%s
var sum int
//go:noinline
func busy(n int) {
	for i := 0; i < n; i++ {
		sum += i
	}
}
func main() { busy(sum) }
"""


def code_segments(binary):
    """The address, offset and size of each executable segment of a 64-bit, little-endian file."""
    image = binary.read_bytes()
    (start,), (count,) = struct.unpack_from("<Q", image, 32), struct.unpack_from("<H", image, 56)
    for i in range(count):
        kind, flags, offset, address, _, size = struct.unpack_from("<IIQQQQ", image, start + 56 * i)
        if kind == 1 and flags & 1:
            yield address, offset, size


def recording_of(binary, addresses):
    """A piped perf.data with a sample at each address."""

    def record(kind, body):
        body += bytes(-len(body) % 8)
        return struct.pack("<IHH", kind, 2, 8 + len(body)) + body

    attribute = struct.pack("<IIQQQ", 1, 64, 0, 1, 3).ljust(64, b"\0")
    parts = [b"PERFILE2", struct.pack("<Q", 16), record(64, attribute + bytes(8))]
    for address, offset, size in code_segments(binary):
        mapping = struct.pack("<IIQQQ", 1, 1, address, size, offset)
        parts.append(record(1, mapping + bytes(binary) + b"\0"))
    return b"".join(parts + [record(9, struct.pack("<QII", a, 1, 1)) for a in addresses])


@pytest.fixture
def sh(run, tool, tmp_path):
    """Runs commands in the test's folder, which has the sources."""
    (tmp_path / "work.c").write_text(WORK)
    (tmp_path / "main.c").write_text(MAIN)

    def run_all(*commands, **options):
        for command in commands:
            program, *words = command.split()
            output = run(tool(program), *words, cwd=tmp_path, **options).stdout
        return output

    return run_all


@pytest.fixture
def name(build, run, tmp_path):
    """Gives (function, file, line) for each frame at each address, and the notes."""

    def name_addresses(binary, addresses, flags=LINES, folder=""):
        (tmp_path / "perf.data").write_bytes(recording_of(tmp_path / binary, addresses))
        program = build / "tests/integration/name_samples"
        result = run(program, tmp_path / "perf.data", flags, f"{folder}:/")
        found = []
        for block in result.stdout.split("\n\n")[:-1]:
            rows = [line.split("\t") for line in block.split("\n")[1:]]
            found.append([(row[5], Path(row[2]).name, int(row[3])) for row in rows])
        return found, result.stderr

    return name_addresses


@pytest.fixture
def addresses_of(sh):
    def inside(binary, functions=("inner", "outer", "main")):
        rows = [line.split() for line in sh(f"nm -S {binary}").splitlines()]
        spans = [(int(r[0], 16), int(r[1], 16)) for r in rows if len(r) == 4 and r[3] in functions]
        assert len(spans) == len(functions)
        return [address for start, size in spans for address in range(start, start + size)]

    return inside


@pytest.fixture
def expected(sh):
    """The same from addr2line, or from LLVM's where that of binutils can't read the file."""

    def ask(binary, addresses, program="addr2line"):
        output = sh(f"{program} -afi -e {binary}", input="".join(f"{a:#x}\n" for a in addresses))
        return [
            [
                (function, Path(file).name, int(line.replace("?", "0")))
                for function, file, line in re.findall(r"(.+)\n(.*):(\d+|\?).*\n", block)
            ]
            for block in re.split(r"^0x\w+\n", output, flags=re.M)[1:]
        ]

    return ask


@pytest.fixture
def plain(sh, addresses_of, expected):
    """Builds `app`, and gives its addresses with their frames, before anything is done to it."""

    def build_app(options=""):
        sh(f"cc -O2 -g -gdwarf-4 {options} work.c main.c -o app")
        addresses = addresses_of("app")
        frames = expected("app", addresses)
        assert ["weigh", "order", "inner"] in [[f[0] for f in place] for place in frames]
        return addresses, frames

    return build_app


def real_functions(frames):
    return [place[-1][0] for place in frames]


STRIP = ("objcopy --only-keep-debug app app.dbg", "strip app")
LINK = "objcopy --add-gnu-debuglink=app.dbg app"


@pytest.mark.parametrize("separate", [False, True])
@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_sections(method, separate, plain, sh, name):
    addresses, frames = plain("-Wl,--build-id=none")
    sh(f"objcopy --compress-debug-sections={method} app")
    if separate:
        sh(f"objcopy --only-keep-debug --compress-debug-sections={method} app app.dbg")
        sh("strip app", LINK)
    assert name("app", addresses) == (frames, "")


@pytest.mark.parametrize(
    "place", ["app.dbg", ".debug/app.dbg", "store/app.dbg", "store/{}/app.dbg"]
)
def test_a_debug_link_is_checked_by_its_checksum(place, plain, sh, name, tmp_path):
    addresses, frames = plain("-Wl,--build-id=none")
    sh(*STRIP, LINK)
    moved = tmp_path / place.format(tmp_path)
    for folder in moved.parent, tmp_path / "store":
        folder.mkdir(parents=True, exist_ok=True)
    (tmp_path / "app.dbg").rename(moved)
    assert name("app", addresses, folder=tmp_path / "store") == (frames, "")
    moved.write_bytes(moved.read_bytes() + b"\0")
    found, notes = name("app", addresses, folder=tmp_path / "store")
    assert set(real_functions(found)) == {""}
    assert "has another checksum" in notes


def test_a_debug_file_beside_the_target_of_a_symbolic_link(plain, sh, name, tmp_path):
    addresses, frames = plain("-Wl,--build-id=none")
    sh(*STRIP, LINK, "mkdir bin", "ln -s ../app bin/link")
    assert name("bin/link", addresses) == (frames, "")


def test_a_debug_file_completes_a_partial_symbol_table(plain, sh, name):
    addresses, frames = plain()
    sh(STRIP[0], "strip -x app", LINK)
    assert real_functions(name("app", addresses, 0)[0]) == real_functions(frames)


def test_dwarf_names_functions_that_have_no_symbol(plain, sh, name):
    addresses, frames = plain()
    sh("strip --keep-section=.debug_* app")
    assert ".symtab" not in sh("readelf -S app")
    assert real_functions(name("app", addresses, 0)[0]) == real_functions(frames)


def test_no_index_of_addresses_is_needed(plain, sh, name):
    addresses, frames = plain()
    sh("objcopy -R .debug_aranges app")
    assert name("app", addresses) == (frames, "")


def test_mini_debug_info(plain, sh, name, tmp_path):
    addresses, frames = plain("-rdynamic")
    sh(*STRIP, "objcopy -S -K inner app.dbg mini")
    packed = lzma.compress((tmp_path / "mini").read_bytes())
    (tmp_path / "whole.xz").write_bytes(packed)
    (tmp_path / "cut.xz").write_bytes(packed[:-40])
    sh(*(f"objcopy --add-section .gnu_debugdata={n}.xz app {n}" for n in ("whole", "cut")))
    found, notes = name("whole", addresses)
    assert (real_functions(found), notes) == (real_functions(frames), "")
    found, notes = name("cut", addresses)
    assert set(real_functions(found)) == {"", "outer", "main"}
    assert "is damaged" in notes


def drop_section_headers(binary):
    image = bytearray(binary.read_bytes())
    image[40:48], image[60:64] = bytes(8), bytes(4)
    binary.write_bytes(image)


@pytest.mark.parametrize("style", ["gnu", "sysv"])
def test_a_binary_without_section_headers(style, plain, sh, name, tmp_path):
    addresses, frames = plain(f"-rdynamic -Wl,--hash-style={style},--build-id=0x12345678abcdef99")
    sh(*STRIP)
    drop_section_headers(tmp_path / "app")
    exports = [function.replace("inner", "") for function in real_functions(frames)]
    assert real_functions(name("app", addresses)[0]) == exports
    sh("mkdir -p .build-id/12", "mv app.dbg .build-id/12/345678abcdef99.debug")
    assert name("app", addresses, folder=tmp_path) == (frames, "")


def test_damaged_lines_get_a_note(plain, sh, name, tmp_path):
    addresses, frames = plain()
    (tmp_path / "noise").write_bytes(b"\x7f" * 300)
    sh("objcopy --update-section .debug_line=noise app")
    found, notes = name("app", addresses)
    assert found == [[(function, "", 0)] for function in real_functions(frames)]
    assert "can't be read" in notes


@full
@pytest.mark.parametrize("method", ["zlib-gnu", "zstd"])
def test_a_compressed_file_that_dwz_shared_out(method, plain, sh, name):
    addresses, frames = plain()
    sh("cc -O1 -g -gdwarf-4 work.c main.c -o sibling", "dwz -m shared app sibling")
    sh(*STRIP, *(f"objcopy --compress-debug-sections={method} {f}" for f in ("app.dbg", "shared")))
    sh(LINK)
    assert name("app", addresses) == (frames, "")


@pytest.mark.parametrize("sections", ["-ffunction-sections", "-fno-function-sections"])
@pytest.mark.parametrize(
    ("compiler", "version", "packer"),
    [
        ("cc", 4, "dwp"),
        ("cc", 5, None),
        pytest.param("clang", 4, "llvm-dwp", marks=full),
        pytest.param("clang", 5, "llvm-dwp", marks=full),
    ],
)
def test_split_dwarf(
    compiler, version, packer, sections, sh, addresses_of, expected, name, tmp_path
):
    command = f"{compiler} -O2 -g -gdwarf-{version} {sections}"
    sh(f"{command} work.c main.c -o whole")
    sh(f"{command} -gsplit-dwarf -c work.c main.c", f"{compiler} work.o main.o -o app")
    addresses = addresses_of("app")
    frames = expected("whole", addresses_of("whole"), READERS[compiler])
    assert max(map(len, frames)) == 3
    assert name("app", addresses) == (frames, "")
    if packer:
        sh(f"{packer} -o app.dwp work.dwo main.dwo", "rm work.dwo main.dwo")
        assert name("app", addresses) == (frames, "")
        sh("rm app.dwp")
    (tmp_path / "work.c").write_text(WORK.replace("weigh", "another"))
    sh(f"{command} -gsplit-dwarf -c work.c")
    found, notes = name("app", addresses)
    assert "another" not in {frame[0] for place in found for frame in place}
    assert [place[0][1:] for place in found] == [place[0][1:] for place in frames]
    assert "work.dwo is not used" in notes


def dead_code(attribute):
    """Functions that nothing calls, long enough to lie over all others once they are at 0."""
    body = "".join(f"    sink += order(sink, {n});\n" for n in range(6))
    return "".join(f"{attribute} void dead{n}(void) {{\n{body}}}\n" for n in range(16))


@pytest.mark.parametrize("version", [4, 5])
@pytest.mark.parametrize(
    ("compiler", "linker"),
    [
        ("cc", "bfd"),
        ("cc", "gold"),
        *(pytest.param("clang", linker, marks=full) for linker in ("bfd", "gold", "lld")),
    ],
)
def test_discarded_code_lends_no_lines(
    compiler, linker, version, sh, addresses_of, expected, name, tmp_path
):
    command = f"{compiler} -O1 -g -gdwarf-{version} -fPIE -pie -fuse-ld={linker} -Wl,--gc-sections"
    sh(f"{command} work.c main.c -o clean")
    frames = expected("clean", addresses_of("clean"), READERS[compiler])
    dead = dead_code('__attribute__((section(".text.dead")))')
    (tmp_path / "other.c").write_text(
        (WORK + dead_code("")).replace("outer", "unused").replace("dead", "dead_too")
    )
    (tmp_path / "work.c").write_text(WORK + dead)
    sh(f"{command} other.c work.c main.c -o app")
    assert "dead" not in sh("nm app")
    assert name("app", addresses_of("app")) == (frames, "")


@full
@pytest.mark.parametrize("options", ["-gdwarf-2", "-gdwarf-5", "-gdwarf-5 -gdwarf64"])
@pytest.mark.parametrize("compiler", ["cc", "clang"])
def test_every_address_agrees_with_llvm(compiler, options, sh, addresses_of, expected, name):
    sh(f"{compiler} -O2 -g {options} work.c main.c -o app")
    addresses = addresses_of("app")
    assert name("app", addresses) == (expected("app", addresses, "llvm-addr2line"), "")


@full
def test_what_bolt_moved_and_what_it_left(sh, addresses_of, expected, name, tool):
    if os.uname().machine != "x86_64":
        pytest.skip("architecture: this BOLT rewrites x86-64 programs")
    bolt = tool("llvm-bolt", "/usr/lib/llvm-16/bin/llvm-bolt")
    sh("cc -O2 -g -gdwarf-4 -no-pie -Wl,-q work.c main.c -o before")
    sh(f"{os.path.realpath(bolt)} before -o app --skip-funcs=outer --update-debug-sections")
    addresses = addresses_of("app")
    found, _ = name("app", addresses)
    assert found == expected("app", addresses, "llvm-addr2line")
    assert set(real_functions(found)) == {"inner", "outer", "main"}


@full
@pytest.mark.parametrize(
    ("mode", "linking"),
    [
        ("exe", "-linkmode=internal"),
        ("pie", "-linkmode=internal"),
        ("exe", "-linkmode=external"),
        ("pie", "-linkmode=external"),
        ("pie", "-linkmode=external -extldflags=-fuse-ld=lld"),
    ],
)
def test_go_keeps_names_and_lines_when_stripped(
    mode, linking, sh, run, tool, addresses_of, expected, name, build, tmp_path
):
    (tmp_path / "go").mkdir()
    (tmp_path / "go/app.go").write_text(GO % ('import "C"' if "external" in linking else ""))
    environment = {**os.environ, "GOCACHE": str(build / "go-cache"), "GOPROXY": "off"}
    flags = [f"-buildmode={mode}", f"-ldflags={linking} -compressdwarf=false", "-o", "../whole"]
    run(tool("go"), "build", *flags, "app.go", cwd=tmp_path / "go", env=environment)
    addresses = addresses_of("whole", ("main.busy", "runtime.mallocgc", "runtime.gcStart"))
    # From DWARF, which Go's table has no part in. The table's line is the innermost frame's.
    frames = [[(p[-1][0], *p[0][1:])] for p in expected("whole", addresses, "llvm-addr2line")]
    assert [("main.busy", "app.go", 7)] in frames
    sh("strip whole -o app")
    shutil.copy(tmp_path / "app", tmp_path / "bare")
    drop_section_headers(tmp_path / "bare")
    assert name("app", addresses) == (frames, "")
    assert name("bare", addresses) == (frames, "")
