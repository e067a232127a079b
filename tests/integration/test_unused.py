"""The library defines no function, macro or numbered constant that only tests use, or nothing."""

import re
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LIBRARY = ("libhwpmu", "kernel/portable")
PRODUCT = ("libhwpmu", "kernel", "bindings", "tools")
COMMENT_OR_TEXT = re.compile(r"""/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'""", re.S)
DEFINITION = re.compile(
    r"^(?:\w[^=(\n]*\b)?(hwp_\w+)\("  # a function, or its prototype
    r"|^#define (\w+)"
    r"|^\t(HWP_\w+) = ",
    re.M,
)
# Other libraries' headers read these.
SWITCHES = {"ZLIB_CONST"}


def sources(folders):
    paths = (path for folder in folders for path in (ROOT / folder).rglob("*.[chi]"))
    return [COMMENT_OR_TEXT.sub(" ", path.read_text()) for path in paths]


def defined(code):
    return ["".join(groups) for groups in DEFINITION.findall(code)]


def unused(library, product):
    uses = Counter()
    for code in product:
        words = re.findall(r"\w+", code)
        uses.update(words)
        uses.subtract(defined(code))
        for prefix in re.findall(r"(\w+_)##", code):
            uses.update(prefix + word for word in set(words))
    return sorted({name for code in library for name in defined(code) if uses[name] <= 0})


def test_the_search_finds_what_is_unused():
    header = "int hwp_a(void);\nint hwp_b(void);\n#define C 1\n"
    header += "enum {\n\tHWP_E = 1,\n\tHWP_F = 2,\n};\n"
    code = "#define D(x) HWP_##x\nint hwp_a(void)\n{\n\treturn hwp_b() + D(F);\n}\n"
    assert unused([header, code], [header, code]) == ["C", "HWP_E", "hwp_a"]


def test_the_product_uses_all_that_the_library_defines():
    assert [n for n in unused(sources(LIBRARY), sources(PRODUCT)) if n not in SWITCHES] == []
