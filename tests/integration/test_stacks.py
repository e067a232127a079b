"""Whole stacks in programs of known shapes, and in runtimes that we did not write."""

import os
import platform
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

SHAPES = Path(__file__).parent / "stack_fixtures/shapes.c"
CUT, UNWOUND = 1, 2
LINKED = "-fno-omit-frame-pointer"
UNLINKED = "-fomit-frame-pointer"
THROUGH_KERNEL = ["main", "run_assembly", "run_kernel", "outer_kernel", "touch"]

pytestmark = pytest.mark.skipif(
    platform.machine() not in ("x86_64", "aarch64"),
    reason="architecture: stacks are unwound on x86-64 and arm64 only",
)
x86_only = pytest.mark.skipif(
    platform.machine() != "x86_64", reason="architecture: the test has x86 code"
)


@dataclass
class Stack:
    cut: bool
    frames: list[str]  # outermost first
    unwound: bool = False

    @classmethod
    def parse(cls, line):
        flags, *frames = line.split("\t")
        return cls(bool(int(flags) & CUT), frames, bool(int(flags) & UNWOUND))

    def starting_at(self, name):
        assert name in self.frames, self
        return self.frames[self.frames.index(name) :]


@dataclass
class Samples:
    stacks: list[Stack]
    chains: list[Stack]  # what frame pointers alone give
    notes: str

    def touch(self):
        """The stack and the chain of the one fault in touch()."""
        pairs = zip(self.stacks, self.chains, strict=True)
        return [pair for pair in pairs if pair[0].frames[-1] == "touch"][-1]


@pytest.fixture
def sample(build, run, perf_events, tmp_path):
    def sample_command(*command, event="page-faults:u", period=1, copied=32768):
        words = [event, period, copied, *command] if command else []
        program = build / "tests/integration/sample_stacks"
        result = run(program, tmp_path / "perf.data", *words, cwd=tmp_path)
        lines = [Stack.parse(line) for line in result.stdout.splitlines()]
        return Samples(lines[::2], lines[1::2], result.stderr)

    return sample_command


@pytest.fixture
def shapes(tool, run, tmp_path):
    def compile_shapes(*flags, assembly=None):
        sources = [SHAPES]
        if assembly:
            sources.append(tmp_path / "kernel.s")
            sources[1].write_text(assembly + '.section .note.GNU-stack,"",@progbits\n')
        run(tool("gcc"), "-O2", "-pthread", *flags, *sources, "-o", tmp_path / "shapes")
        return tmp_path / "shapes"

    return compile_shapes


def function(name, body, visibility="globl"):
    lines = body.replace(";", "\n")
    return (
        f".{visibility} {name}\n.type {name},@function\n{name}:\n{lines}\n.size {name},.-{name}\n"
    )


@pytest.mark.parametrize("flag", [LINKED, UNLINKED])
def test_a_recursion_deeper_than_the_kernels_chain_is_whole(sample, shapes, flag):
    stack, chain = sample(shapes(flag), 600).touch()
    assert stack.starting_at("main") == ["main", *["recurse"] * 600, "touch"]
    assert not stack.cut
    assert chain.cut


def test_the_chain_goes_on_past_the_copy(sample, shapes):
    program = shapes(LINKED, "-DFRAME_BYTES=1000")
    stack, _ = sample(program, 100).touch()
    assert stack.starting_at("main") == ["main", *["recurse"] * 100, "touch"]
    assert not stack.cut
    stack, chain = sample(program, 600).touch()
    assert stack.frames == chain.frames == [*["recurse"] * 126, "touch"]
    assert stack.cut


@x86_only
def test_a_stack_that_nothing_can_follow_past_its_copy_is_cut(sample, shapes):
    stack, _ = sample(shapes(UNLINKED, "-DFRAME_BYTES=1000"), 600).touch()
    assert set(stack.frames) == {"recurse", "touch"}
    assert len(stack.frames) > 30
    assert stack.cut


@pytest.mark.parametrize("linking", [[], ["-static"], ["-fuse-ld=lld"]], ids=str)
@pytest.mark.parametrize(
    ("shape", "callers"),
    [
        ("thread", ["in_thread"]),
        ("signal", ["main", "take_signal", "in_handler"]),
        ("context", ["in_context"]),
    ],
)
def test_no_stack_is_cut_in_a_programs_life(sample, shapes, shape, callers, linking):
    if "-fuse-ld=lld" in linking and not shutil.which("ld.lld"):
        linking = ["-fuse-ld=gold"]
    samples = sample(shapes(*linking), shape)
    stack, _ = samples.touch()
    assert [name for name in stack.frames if name in callers] == callers
    assert stack.frames[-3:] == [callers[-1], "recurse", "touch"]
    assert not stack.cut
    # A fault on the stack's own page leaves the kernel nothing to copy.
    cut = [each for each in samples.stacks if each.cut and each.unwound]
    # No rules describe the moment between two contexts.
    cut = [each for each in cut if "swapcontext" not in each.frames[-1]]
    assert cut == [] or platform.machine() != "x86_64"


@x86_only
@pytest.mark.statistical
def test_stacks_are_whole_while_signals_come_and_go(sample, shapes):
    stacks = sample(shapes(), "signals", event="cpu-clock", period=500_000, copied=8192).stacks
    # In the kernel, the registers are for a moment half those of the handler.
    whole = [each for each in stacks if not each.cut and "take_many_signals" in each.frames]
    assert len(whole) > 0.9 * len(stacks)


@pytest.mark.parametrize("shape", ["3", "thread"])
def test_a_chain_that_ends_in_a_nameless_c_library_is_whole(sample, shapes, run, tmp_path, shape):
    program = shapes(LINKED, f"-Wl,-rpath,{tmp_path}")
    libc = Path(re.search(r"libc.so.6 => (\S+)", run("ldd", program).stdout)[1])
    build_id = bytes.fromhex(re.search(r"Build ID: (\w+)", run("readelf", "-n", libc).stdout)[1])
    (tmp_path / "libc.so.6").write_bytes(libc.read_bytes().replace(build_id, build_id[::-1]))
    stack, chain = sample(program, shape).touch()
    assert "libc.so.6" in chain.frames
    assert not chain.cut
    assert not stack.cut


# With the return address off the stack, only the rules can lead to the caller.
HIDDEN_RETURN = """.cfi_startproc; pop %rax; mov %rbx,saved(%rip); mov %rax,%rbx; sub $16,%rsp
    movq $0,8(%rsp); .cfi_def_cfa_offset 16; .cfi_register %rip,%rbx; call *%rdi
    add $16,%rsp; push %rbx; mov saved(%rip),%rbx; ret; .cfi_endproc; .lcomm saved,8"""
IN_DEBUG_FRAME = ".cfi_sections .debug_frame\n"
# Its rules are left at address 0, and reach over all of the program.
DISCARDED = '.section .text.unused,"ax"\n' + function(
    "unused", ".cfi_startproc; .cfi_undefined %rip; .skip 100000; .cfi_endproc", "local"
)


@x86_only
@pytest.mark.parametrize("compression", ["none", "zlib", "zlib-gnu", "zstd"])
@pytest.mark.parametrize("separate", [False, True], ids=["inside", "separate"])
def test_rules_in_debug_frame(sample, shapes, run, tmp_path, compression, separate):
    code = IN_DEBUG_FRAME + function("outer_kernel", HIDDEN_RETURN) + DISCARDED
    program = shapes("-g", "-Wl,--gc-sections", assembly=code)
    run("objcopy", f"--compress-debug-sections={compression}", program)
    if separate:
        run("objcopy", "--only-keep-debug", program, tmp_path / "shapes.debug")
        run("objcopy", "-g", f"--add-gnu-debuglink={tmp_path}/shapes.debug", program)
    stack, _ = sample(program, "assembly").touch()
    assert stack.starting_at("main") == THROUGH_KERNEL
    assert not stack.cut


@x86_only
def test_rules_without_a_header_table(sample, shapes):
    program = shapes("-Wl,--no-eh-frame-hdr", assembly=function("outer_kernel", HIDDEN_RETURN))
    stack, _ = sample(program, "assembly").touch()
    assert stack.starting_at("main") == THROUGH_KERNEL


@x86_only
def test_damaged_rules_get_a_note(sample, shapes, run, tmp_path):
    program = shapes(assembly=IN_DEBUG_FRAME + function("outer_kernel", HIDDEN_RETURN))
    (tmp_path / "noise").write_bytes(b"\x77" * 64)
    run("objcopy", f"--update-section=.debug_frame={tmp_path}/noise", program)
    samples = sample(program, "assembly")
    assert f"some unwind rules of {program} can't be read" in samples.notes
    assert "run_kernel" not in samples.touch()[0].frames


KERNELS = {
    "saves": """sub $648,%rsp; mov %rbp,8(%rsp); mov $1,%ebp; call *%rdi
        mov 8(%rsp),%rbp; add $648,%rsp; ret""",
    "realigns": """push %rbp; push %rbx; mov %rsp,%rbx; sub $700,%rsp; and $-64,%rsp; xor %ebp,%ebp
        call *%rdi; mov %rbx,%rsp; pop %rbx; pop %rbp; ret""",
    "leaves_the_link_alone": "sub $648,%rsp; call *%rdi; add $648,%rsp; ret",
    "is_not_understood": """fldz; fstp %st(0); push %rbp; xor %ebp,%ebp; call *%rdi
        pop %rbp; ret""",
}


@x86_only
@pytest.mark.parametrize("flag", [LINKED, UNLINKED])
@pytest.mark.parametrize("kernel", KERNELS)
def test_assembly_without_rules_has_its_caller(sample, shapes, kernel, flag):
    program = shapes(flag, assembly=function("outer_kernel", KERNELS[kernel]))
    stack, _ = sample(program, "assembly").touch()
    assert stack.starting_at("main") == THROUGH_KERNEL
    assert not stack.cut


@x86_only
def test_stale_frames_are_not_taken_for_callers(sample, shapes):
    code = function("outer_kernel", "fldz; fstp %st(0);" + KERNELS["saves"])
    stack, _ = sample(shapes(assembly=code), "assembly").touch()
    assert [name for name in stack.starting_at("main") if name != "[unknown]"] == THROUGH_KERNEL


@x86_only
@pytest.mark.parametrize(
    "code", ["554889e5ffd75dc3", "4883ec08ffd74883c408c3"], ids=["linked", "unlinked"]
)
def test_generated_code_has_its_caller(sample, shapes, code):
    stack, _ = sample(shapes(), "generated", code).touch()
    assert stack.starting_at("main") == ["main", "run_generated", "run_kernel", "[jit]", "touch"]
    assert not stack.cut


def test_a_binary_that_is_gone_keeps_its_frames(sample, shapes):
    program = shapes(LINKED)
    before = sample(program, 20)
    program.unlink()
    stack = sample().stacks[before.stacks.index(before.touch()[0])]
    assert stack.frames[-22:] == ["shapes"] * 22
    assert len(stack.frames) == len(before.touch()[0].frames)


@x86_only
def test_a_32_bit_process_gets_its_chain(sample, tool, run, tmp_path):
    (tmp_path / "narrow.c").write_text("""
        char pages[1 << 16];
        void touch(void) { pages[1 << 15] = 1; }
        void caller(void) { touch(); }
        void _start(void) { caller(); __asm__("int $0x80" : : "a"(1), "b"(0)); }""")
    run(tool("gcc"), "-m32", "-static", "-nostdlib", "-fno-pie", "narrow.c", cwd=tmp_path)
    try:
        run(tmp_path / "a.out")
    except OSError:
        pytest.skip("architecture: this kernel runs no 32-bit programs")
    stack, _ = sample(tmp_path / "a.out").touch()
    assert stack == Stack(False, ["_start", "caller", "touch"])


@pytest.mark.full
@pytest.mark.parametrize("flags", ["", "-s -w"], ids=["whole", "stripped"])
def test_gos_leaves_have_their_callers(sample, tool, run, tmp_path, tmp_path_factory, flags):
    (tmp_path / "app.go").write_text("""package main
        var pages [1 << 22]byte
        //go:noinline
        func touch() { pages[1<<21] = 1 }
        //go:noinline
        func caller(done chan bool) { touch(); done <- true }
        func main() { done := make(chan bool); go func() { caller(done) }(); <-done }""")
    cache = tmp_path_factory.getbasetemp() / "go"
    env = os.environ | {"GOCACHE": str(cache), "GOPROXY": "off"}
    run(tool("go"), "build", f"-ldflags={flags}", "app.go", cwd=tmp_path, env=env)
    stacks = sample(tmp_path / "app", copied=1024).stacks
    (stack,) = (each for each in stacks if "main.touch" in each.frames)
    assert stack.frames[0].startswith("runtime.goexit")
    assert stack.frames[1:] == ["main.main.func1", "main.caller", "main.touch"]
    assert not stack.cut


@pytest.mark.full
@pytest.mark.statistical
def test_node_loses_no_frame_that_its_chain_has(sample, tool):
    script = "function f(n) { return n < 2 ? n : f(n - 1) + f(n - 2) } f(38)"
    samples = sample(tool("node"), "-e", script, event="cpu-clock:u", period=2_000_000)
    pairs = zip(samples.stacks, samples.chains, strict=True)
    whole = [(stack, chain) for stack, chain in pairs if not chain.cut]
    assert any("[jit]" in chain.frames for _, chain in whole)
    for stack, chain in whole:
        rest = iter(stack.frames)
        assert all(name in rest for name in chain.frames), (stack, chain)
    assert sum(stack.cut for stack in samples.stacks) <= len(samples.stacks) / 20


def test_lbr_call_stacks_are_as_deep_as_perfs(build, data, tool, run):
    recording = data / "recordings/lbr-callstack-coffeelake-5.4.data"
    dump = run(tool("perf"), "report", "-f", "-D", "-i", recording).stdout
    theirs = [
        [int(word, 16) for word in re.findall(r": (0000\w{12})", chain)]
        for chain in re.findall(r"LBR call chain: nr:\d+\n((?:\.{5} .*\n)+)", dump)
    ]
    named = run(build / "tests/integration/name_samples", recording, 0).stdout.split("\n\n")
    ours = [
        [int(line.split("\t")[0], 16) for line in stack.splitlines()[1:] if "[kernel" not in line]
        for stack in named
    ]
    # perf starts with the target of the last call, where we have the sample's own address. We give
    # offsets in files that are not there, so only the places in a page can be compared.
    ours_within = {tuple(address % 4096 for address in stack[1:]) for stack in ours}
    theirs_within = {tuple(address % 4096 for address in stack[1:]) for stack in theirs}
    assert max(map(len, theirs_within)) >= 4
    assert theirs_within <= ours_within
