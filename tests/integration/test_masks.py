"""A constant in the wrong mask makes the compiler warn, and new constants share no bits."""

import itertools
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
INCLUDE = f"-I{ROOT}/include"
COMPILERS = [
    "gcc -x c",
    "g++ -x c++ -std=c++20",
    pytest.param("clang -x c", marks=pytest.mark.full),
    pytest.param("clang++ -x c++ -std=c++20", marks=pytest.mark.full),
]


def read_masks():
    """The bits of each enum whose values are all shifts."""
    text = "".join(path.read_text() for path in ROOT.glob("include/hwpmu/*.h"))
    return {
        name: {constant: int(bit) for constant, bit in bits}
        for name, body in re.findall(r"^enum (\w+) \{(.*?)^\};", text, re.M | re.S)
        if len(bits := re.findall(r"(\w+) = 1U? << (\d+)", body)) == body.count(" = ")
    }


def read_structs():
    """For each struct, its fields that hold a mask, with the enum that their comment names."""
    expand = ["cc", "-E", "-P", "-CC", INCLUDE, ROOT / "include/hwpmu/hwpmu.h"]
    text = subprocess.check_output(expand, text=True)
    comment = r"(?:(?!\*/).)*"
    field = rf"(/\*\* {comment}\*/)?\s*uint\d+_t (\w+); *(/\*\*<{comment}\*/)?"
    structs = {}
    for name, body in re.findall(r"^struct (hwpmu_\w+) \{(.*?)^\};", text, re.M | re.S):
        structs[name] = {
            member: enum
            for before, member, after in re.findall(field, body, re.S)
            for enum in re.findall(r"#(hwpmu_\w+)", before + after)
            if enum in MASKS
        }
        if "struct hwpmu_target target;" in body:
            structs[name]["target.flags"] = "hwpmu_target_flag"
    return structs


MASKS = read_masks()
STRUCTS = read_structs()
RELEASED = set(
    re.findall(r"enumerator name='(\w+)'", (ROOT / "tests/abi/libhwpmu.so.1.abi").read_text())
)
OPTIONS = {name: masks for name, masks in STRUCTS.items() if name.endswith("_opts")}
WITH_A_TARGET = [name for name, masks in OPTIONS.items() if "target.flags" in masks]

# Besides the masks of one struct: those that a program easily takes for each other.
LOOK_ALIKES = [
    {OPTIONS[name]["flags"] for name in WITH_A_TARGET},
    {"hwpmu_cqm_flag", "hwpmu_cqm_monitor_flag"},
    {"hwpmu_symbols_flag", "hwpmu_symbol_flag"},
    {"hwpmu_stream_flag", "hwpmu_stats_flag"},
    {"hwpmu_value_flag", "hwpmu_row_flag"},
    {"hwpmu_ibs_op_flag", "hwpmu_ibs_fetch_flag"},
]


def test_the_masks_are_found():
    assert list(STRUCTS["hwpmu_ibs_opts"]) == [
        "flags",
        "fields",
        "units",
        "options",
        "target.flags",
    ]
    assert {"hwpmu_profile_opts", "hwpmu_counters_opts", "hwpmu_cqm_opts"} < set(WITH_A_TARGET)
    assert "HWPMU_IBS_L3_MISS_ONLY" in RELEASED


def test_a_new_constant_shares_no_bit_with_a_mask_beside_it():
    families = [*LOOK_ALIKES, *(set(masks.values()) for masks in STRUCTS.values())]
    shared = {
        f"{new} has the bit of {other}"
        for family in families
        for own, beside in itertools.product(family, family)
        for new in MASKS[own].keys() - RELEASED
        for other, bit in MASKS[beside].items()
        if other != new and bit == MASKS[own][new]
    }
    assert sorted(shared) == []


def placements(*, right):
    """The first constants of a struct's masks in each of them; in `flags`, others' too."""
    for name in WITH_A_TARGET:
        for field, own in OPTIONS[name].items():
            enums = set(OPTIONS[name].values()) | (LOOK_ALIKES[0] if field == "flags" else set())
            for enum in sorted(enum for enum in enums if (enum == own) == right):
                for constant in list(MASKS[enum])[: 4 if right else 1]:
                    yield name, f".{field} = {constant}"


@pytest.fixture(params=COMPILERS)
def build(request, tool, run, tmp_path):
    """Compiles a function for each struct and its arguments; gives what the compiler said."""
    program, *language = request.param.split()

    def compile_all(cases, *flags, top=""):
        lines = ["#include <hwpmu/hwpmu.h>", "void use(const void *opts);"]
        lines += [
            f"void f{i}(void) {{ HWPMU_OPTS({name}, opts, {arguments}); use(&opts); }}"
            for i, (name, arguments) in enumerate(cases)
            # C++ has no nested designators.
            if not ("++" in program and ".target." in arguments)
        ]
        path = tmp_path / "program.c"
        path.write_text("\n".join([lines[0], top + lines[1], *lines[2:], ""]))
        command = [tool(program), *language, INCLUDE, *flags, "-c", path, "-o", f"{path}.o"]
        return run(*command).stderr, lines[2:]

    return compile_all


def test_a_constant_in_the_wrong_field_warns(build):
    cases = [
        *placements(right=False),
        ("hwpmu_ibs_opts", ".flags=HWPMU_IBS_L3_MISS_ONLY|HWPMU_IBS_COUNT_OPS"),
        ("hwpmu_ibs_opts", ".options = HWPMU_IBS_FETCH"),
        ("hwpmu_lbr_opts", ".period = 9, .ring_bytes = 9, .options = HWPMU_LBR_CALLS,"),
        ("hwpmu_replay_opts", ".flags = HWPMU_ORDER_ARRIVAL"),
        ("hwpmu_replay_opts", ".order = HWPMU_LIVE_TIME_ORDER"),
        ("hwpmu_cqm_opts", ".flags = HWPMU_CQM_ROTATE"),
        ("hwpmu_cqm_monitor_opts", ".flags = HWPMU_CQM_TAKE"),
    ]
    said, functions = build(cases, "-Wall", "-O2")
    assert len(re.findall("warning: .*a constant is in the wrong field", said)) == len(functions)


CORRECT = """
enum { UNNAMED = HWPMU_LIVE_STOPPED | HWPMU_LIVE_USER_ONLY };
enum named { NAMED = HWPMU_IBS_L3_MISS_ONLY };
extern uint32_t kept;
static const HWPMU_OPTS(hwpmu_ibs_opts, constant, .flags = HWPMU_LIVE_STOPPED);
struct hwpmu_lbr_opts by_position = {
    sizeof(by_position), HWPMU_LIVE_STOPPED, 1, 0, 0, 0, 0, 0, 0, 0,
    { 0, 0, NULL, NULL, 0, { 0 }, NULL }, HWPMU_LBR_CALLS, 0, "cycles", NULL,
};
uint32_t *assign(struct hwpmu_ibs_opts *opts)
{
    *opts = constant;
    opts->flags = UNNAMED;
    opts->options |= HWPMU_IBS_COUNT_OPS | kept;
    for (HWPMU_OPTS(hwpmu_lbr_opts, each, .period = 1); each.period < 9; each.period++)
        opts->period += each.period;
    return &opts->flags;
}
"""


def test_correct_programs_compile_in_silence(build):
    cases = [
        *placements(right=True),
        ("hwpmu_ibs_opts", ".flags = UNNAMED, .options = NAMED"),
        ("hwpmu_ibs_opts", ".flags = kept, .units = HWPMU_IBS_OP | HWPMU_IBS_FETCH,"),
        ("hwpmu_ibs_opts", ".flags = HWPMU_IBS_FETCH & kept ? 1U : 0U"),
        ("hwpmu_ibs_opts", ".target = { .id = 1, .flags = HWPMU_TARGET_CHILDREN }, .units = 1"),
        ("hwpmu_lbr_layout", ".flags = HWPMU_LBR_HAS_FORMAT"),
        ("hwpmu_replay_opts", ".flags = HWPMU_REPLAY_FD, .order = HWPMU_ORDER_TIME"),
        ("hwpmu_cqm_monitor_opts", ".flags = HWPMU_CQM_ROTATE"),
    ]
    # g++ says of any designated initialiser that it leaves fields out.
    strict = ["-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Wno-missing-field-initializers"]
    folds_least = ["-O0", "-fsanitize=undefined", "-fno-builtin"]
    assert build(cases, *strict, *folds_least, top=CORRECT)[0] == ""
