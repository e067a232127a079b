"""What is particular to a unit is stated in its descriptor, and generic code restates none."""

import re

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
