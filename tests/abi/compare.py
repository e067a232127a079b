"""Compares the public headers and the version script with the released ABI.

abidiff sees only the types that exported symbols reach, and no function takes an enum. So it is
given a library made from the headers: an empty body for each function, and a variable for each
enum and constant. That also keeps private types, and the compiler's choices, out of the baseline.
test_install.py checks that the real library exports the same symbols.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

BASELINE = Path(__file__).resolve().with_name("libhwpmu.so.1.abi")
NO_TRACE_OF_THIS_MACHINE = [
    "--no-architecture",
    "--no-corpus-path",
    "--no-comp-dir-path",
    "--no-elf-needed",
    "--no-show-locs",
    "--type-id-style",
    "hash",
]


def outline(headers: str) -> str:
    """The source of a library that has the interface of `headers`, and does nothing."""
    lines = ["#include <hwpmu/hwpmu.h>"]
    lines += [f"{head} {{}}" for head in re.findall(r"^(HWPMU_API[^;]*);", headers, re.M)]
    lines += [f"enum {name} abi_{name};" for name in re.findall(r"^enum (\w+) {", headers, re.M)]
    for name in re.findall(r"^#define (HWPMU_\w+) \(?-?\d", headers, re.M):
        lines.append(f"enum abi_{name} {{ VALUE_OF_{name} = {name} }} abi_{name};")
    return "\n".join(lines) + "\n"


def describe(root: Path, headers: str, folder: Path) -> str:
    (folder / "outline.c").write_text(outline(headers))
    (folder / "constants.map").write_text("CONSTANTS { global: abi_*; };\n")
    scripts = [root / "libhwpmu/hwpmu.map", "constants.map"]
    link = ["-Wl,-soname,libhwpmu.so.1", *(f"-Wl,--version-script={name}" for name in scripts)]
    build = ["gcc", "-w", "-g", "-shared", "-fPIC", f"-I{root}/include", "outline.c", *link]
    subprocess.run([*build, "-o", "outline.so"], cwd=folder, check=True)
    dump = ["abidw", *NO_TRACE_OF_THIS_MACHINE, "outline.so"]
    return subprocess.check_output(dump, cwd=folder, text=True)


def fixed_structs(headers: str) -> set[str]:
    pattern = r"/\*\*((?:(?!\*/).)*)\*/\nstruct (\w+) {"
    found = re.findall(pattern, headers, re.S)
    return {name for comment, name in found if "Its size is fixed" in comment}


def drop_appended_fields(corpus: ElementTree.Element, fixed: set[str]) -> None:
    """abidiff's own rule for appended fields would also excuse other changes to their struct."""
    released = {
        struct.attrib["name"]: int(struct.attrib["size-in-bits"])
        for struct in ElementTree.parse(BASELINE).iterfind(".//class-decl[@size-in-bits]")
    }
    for struct in corpus.iterfind(".//class-decl[@size-in-bits]"):
        name = struct.attrib["name"]
        if name in fixed or name not in released:
            continue
        for member in struct.findall("data-member"):
            if int(member.attrib["layout-offset-in-bits"]) >= released[name]:
                struct.remove(member)
                struct.set("size-in-bits", str(released[name]))


def restore_reserved_space(corpus: ElementTree.Element, fixed: set[str]) -> None:
    """New fields may take the start of the reserved bytes that end a struct of a fixed size."""
    baseline = ElementTree.parse(BASELINE)
    for struct in corpus.iterfind(".//class-decl[@size-in-bits]"):
        name = struct.attrib["name"]
        released = baseline.findall(f".//class-decl[@name='{name}']/data-member")
        if name not in fixed or not released or released[-1][0].attrib["name"] != "reserved":
            continue
        start = int(released[-1].attrib["layout-offset-in-bits"])
        for member in struct.findall("data-member"):
            if int(member.attrib["layout-offset-in-bits"]) >= start:
                struct.remove(member)
        struct.append(released[-1])
        # Types have the same ids in both files, since the ids are hashes.
        array = baseline.find(f".//array-type-def[@id='{released[-1][0].attrib['type-id']}']")
        if array is not None and corpus.find(f".//*[@id='{array.attrib['id']}']") is None:
            corpus.findall("abi-instr")[0].insert(0, array)


def main() -> int:
    parser = argparse.ArgumentParser(description="Compares the ABI with its baseline.")
    parser.add_argument("--update", action="store_true", help="write a new baseline")
    parser.add_argument("--root", type=Path, default=BASELINE.parents[2], help="the source tree")
    options = parser.parse_args()
    root = options.root.resolve()
    headers = "".join(path.read_text() for path in sorted(root.glob("include/hwpmu/*.h")))
    with tempfile.TemporaryDirectory() as name:
        description = describe(root, headers, Path(name))
        if options.update:
            BASELINE.write_text(description)
            return 0
        corpus = ElementTree.fromstring(description)
        drop_appended_fields(corpus, fixed_structs(headers))
        restore_reserved_space(corpus, fixed_structs(headers))
        current = Path(name) / "current.abi"
        # libabigail knows its format by the first bytes, in this very spelling.
        text = ElementTree.tostring(corpus, encoding="unicode")
        current.write_text(re.sub(r'version="([^"]*)"', r"version='\1'", text, count=1))
        compare = ["abidiff", "--no-default-suppression", "--no-added-syms", BASELINE, current]
        return 1 if subprocess.run(compare, check=False).returncode else 0


if __name__ == "__main__":
    sys.exit(main())
