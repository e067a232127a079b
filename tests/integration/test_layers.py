"""The rules of the architecture: folders depend downward, and each fact is stated once."""

import ast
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
    ["metric"],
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


def matches(pattern, paths):
    return [(path, found) for path in paths for found in re.findall(pattern, path.read_text())]


@pytest.fixture(scope="module")
def library(source):
    return sorted(source.glob("libhwpmu/**/*.[ch]"))


@pytest.fixture(scope="module")
def binding_texts(source):
    """Each string of the Python and Lua code, but for docstrings and the command's examples."""
    texts = []
    for path in source.glob("bindings/python/hwpmu/**/*.py"):
        tree = ast.parse(path.read_text())
        nodes = list(ast.walk(tree))
        prose = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
        constants = (n.value for n in nodes if isinstance(n, ast.Constant) and id(n) not in prose)
        texts += [(path.name, text) for text in constants if isinstance(text, str)]
    for path, text in matches(r'"([^"\n]*)"', source.glob("bindings/lua/**/*.lua")):
        texts.append((path.name, text))
    assert len(texts) > 1000
    return [(name, text) for name, text in texts if not text.startswith("examples:")]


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


# Generic code restates nothing of a unit's descriptor.

# The descriptors, and the units' own folders.
MAY_NAME_PMUS = {"hardware", "ibs", "lbr", "cqm", "iommu", "hv24x7"}
# A text that is one word, and holds a part of a PMU's name that is not the same on every machine.
PMU_NAME = re.compile(
    r'"([\w*]*(?:ibs|iommu|24x7|hv_|cqm|lbr|arm_spe|armv|cpum_|cpu_(?:core|atom|\*|(?="))'
    r'|[ku]probe|amd_|intel_)[\w*]*)"'
)


def without_comments(path):
    return re.sub(r"/\*.*?\*/", "", path.read_text(), flags=re.S)


def test_generic_layers_match_no_vendors_pmu_name(source):
    library = source / "libhwpmu"
    named = [
        (str(path.relative_to(library)), name)
        for path in library.glob("**/*.[ch]")
        if path.relative_to(library).parts[0] not in MAY_NAME_PMUS
        for name in PMU_NAME.findall(without_comments(path))
    ]
    assert named == []


def test_every_descriptor_is_listed(source):
    listed = re.findall(r"\tROW\(\w+, (\w+)\)", (source / "libhwpmu/hardware/unit.h").read_text())
    files = (source / "libhwpmu/hardware/units").glob("*.c")
    assert sorted(listed) == sorted(path.stem for path in files)


def test_the_public_constants_are_the_places_in_that_list(source):
    listed = re.findall(r"\tROW\((\w+), ", (source / "libhwpmu/hardware/unit.h").read_text())
    header = (source / "include/hwpmu/doctor.h").read_text()
    constants = re.findall(r"HWPMU_FEATURE_(\w+) = 1 << (\d+)", header)
    assert constants
    assert [(listed[int(bit)], bit) for _, bit in constants] == constants


def lists_features(text):
    """Only a list of features has these three in its texts; a unit's own module names one."""
    words = set(re.findall(r"\w+", " ".join(re.findall(r'"(.*?)"', text))))
    return {"timer", "core", "24x7"} <= words or re.search(r'\("(HWPMU_)?FEATURE_?"', text)


def test_no_binding_or_tool_lists_the_features(source):
    files = [
        path
        for folder in ("bindings", "tools")
        for path in (source / folder).glob("**/*")
        if path.suffix in (".py", ".lua", ".c", ".h", ".i")
    ]
    assert len(files) > 50
    assert [path.name for path in files if lists_features(path.read_text())] == []


def test_the_drivers_readme_says_which_have_no_native_binding(source):
    kernel = source / "kernel"
    rows = re.findall(r"^\| `(\w+)/` \| (.*?) \|", (kernel / "drivers/README.md").read_text(), re.M)
    assert {name: "only" not in binding for name, binding in rows} == {
        folder.name: (kernel / "native" / f"{folder.name}.c").exists()
        for folder in (kernel / "drivers").iterdir()
        if folder.is_dir()
    }


def test_one_file_lists_the_lbr_models(source):
    haswell = re.compile(r"0x3c,\s+0x3f,\s+0x45")
    files = [path for top in ("libhwpmu", "kernel") for path in (source / top).glob("**/*.[ch]")]
    assert [path.name for path in files if haswell.search(path.read_text())] == ["lbr_models.c"]


# Formats, kinds of table and the words for a status are stated in C.


@pytest.mark.parametrize(("field", "prefix"), [("format", "FORMAT"), ("kind", "TABLE")])
def test_only_its_own_file_names_a_format_or_a_kind(library, field, prefix):
    homes = {name: path for path, name in matches(rf"\.{field} = HWPMU_{prefix}_(\w+)", library)}
    assert len(homes) > 5
    # Text is what an export in memory is by default.
    strays = [
        f"{path.name} names {name}"
        for path, name in matches(rf"HWPMU_{prefix}_(\w+)", library)
        if name not in ("DEFAULT", "TEXT") and homes.get(name) != path
    ]
    assert strays == []


def test_no_binding_knows_a_formats_suffix(library, binding_texts):
    suffixes = " ".join(found for _, found in matches(r'\.suffixes = "(.*?)"', library)).split()
    assert ".svg" in suffixes
    assert [item for item in binding_texts if any(suffix in item[1] for suffix in suffixes)] == []


def test_no_binding_lists_formats_or_kinds(library, binding_texts):
    """Only names that mean nothing else can tell, and any whole list has them."""
    telling = {"pprof", "bolt", "bolt_no_branches", "autofdo", "processes", "accesses"}
    assert telling <= {name for _, name in matches(r'\.name = "(\w+)"', library)}
    lists = [
        (name, text)
        for name, text in binding_texts
        if text in telling or len(telling & set(text.split())) > 1 or "HWPMU_TABLE_" in text
    ]
    assert lists == []


def test_only_the_text_layer_words_a_status_or_a_loss(library, binding_texts):
    phrases = r'of the time"|warming up|\bs old|with a gap|with cut stacks|9\.9%|>99%'
    assert [item for item in binding_texts if re.search(phrases, item[1] + '"')] == []
    strings = matches(r'"[^"\n]*"', library)
    status = r'^" of the time"|"warming up"|\bs old"|with a gap"|with cut stacks"|9\.9%'
    assert {path.parent.name for path, text in strings if re.search(status, text)} == {"text"}


def test_one_file_knows_utf8(library):
    continuation = r"& 0xc0\) [!=]= 0x80|0x80 \| .*& 0x3f|0x10ffff"
    assert {path.name for path, _ in matches(continuation, library)} == {"utf8.c"}


def test_the_notebook_parses_no_markup(source):
    files = list(source.glob("bindings/python/hwpmu/notebook/*.py"))
    assert files and matches(r"(?m)^(?:import|from) (re|xml|html\.parser)\b", files) == []


# Errors name options by ids, and nothing parses their prose.


def test_errors_name_calls_and_constants_only_as_terms(library):
    # Switches of the build are the same in every language, and the last two are only C's.
    own = r"HWPMU_(?!WITH_|OPTS\(|LBR_HAS_FORMAT)[A-Z]|\bhwpmu_\w+\(\)"
    files = [path for path in library if path.name != "terms.h"]
    texts = matches(r'"((?:[^"\\\n]|\\.)*)"', files)
    assert len(texts) > 1000
    assert [(path.name, text) for path, text in texts if re.search(own, text)] == []


def test_each_term_is_used_and_has_words_in_each_language(source, library):
    terms = {name for _, name in matches(r"HWPMU_TERM_(\w+) = [1-9]", source.glob("include/*/*"))}
    in_c = dict(found for _, found in matches(r'HWP_TERM_(\w+) HWP_MARKED\("(.*)"\)', library))
    used = {name for _, name in matches(r"(?<!define )HWP_TERM_([A-Z_]+)", library)}
    listed = {name for _, name in matches(r"\sTERM\(([A-Z_]+)\)", library)}
    assert used == listed == set(in_c) == terms
    only_c = {name for name, words in in_c.items() if "hwpmu_" in words.lower()}
    for wording in ("python/hwpmu/_wording.py", "lua/hwpmu/wording.lua"):
        worded = re.findall(r"HWPMU_TERM_(\w+)", (source / "bindings" / wording).read_text())
        assert set(worded) == only_c, wording


def test_no_binding_looks_into_an_errors_prose(source):
    files = [path for kind in ("py", "lua") for path in source.glob(f"bindings/**/*.{kind}")]
    prose = r"\w+\.(?:message|remedy)\b"
    looks = (
        rf"{prose}[.:](?:replace|split|partition|startswith|endswith|find|gsub|match)"
        rf"| in {prose}|re\.\w+\(.*{prose}"
    )
    assert len(matches(prose, files)) > 10
    assert [(path.name, found) for path, found in matches(looks, files)] == []


# A sampling option is declared once.


def test_the_options_of_each_live_stream_start_and_end_with_the_shared_ones(source):
    headers = "".join(path.read_text() for path in source.glob("include/hwpmu/*.h"))
    opens = re.findall(r"const struct (\w+) \*opts,\s+struct hwpmu_stream \*\*out", headers)
    live = set(opens) - {"hwpmu_replay_opts"}
    assert len(live) >= 4
    for name in live:
        body = re.search(rf"^struct {name} \{{(.*?)^\}};", headers, re.M | re.S)[1].split()
        assert (body[0], body[-1]) == ("HWPMU_SHARED_OPTIONS", "HWPMU_LATER_SHARED_OPTIONS"), name


def test_only_the_live_source_names_the_options_that_no_unit_adjusts(source):
    """Elsewhere they could only be copied one by one, and the next option would be left out."""
    naming = [
        str(path.relative_to(source))
        for path in source.glob("libhwpmu/**/*.[ch]")
        if re.search(r"\b(regs_mask|max_callchain)\b", path.read_text())
    ]
    assert "libhwpmu/stream/options.c" in naming
    assert [path for path in naming if not path.startswith("libhwpmu/stream/")] == []
