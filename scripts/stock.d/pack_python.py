#!/usr/bin/env python3
"""pack_python.py PACKAGE FOLDER: the bytecode of the standard library and of hwpmu, for a guest.

Compiling under the emulator would take most of a test's time. A second run does only what changed.
"""

import importlib.util
import py_compile
import shutil
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path

# Beside these, the guest gets the modules that are one file.
STANDARD_PACKAGES = ("collections", "encodings", "html", "importlib", "json", "re", "urllib")
ENCODINGS = ("__init__", "aliases", "ascii", "latin_1", "utf_8")


def standard_sources(library: Path) -> Iterator[Path]:
    yield from library.glob("*.py")
    for package in STANDARD_PACKAGES:
        for source in (library / package).glob("*.py"):
            if package != "encodings" or source.stem in ENCODINGS:
                yield source


def pack(source: Path, target: Path, is_installed: bool) -> None:
    if target.exists() and target.stat().st_mtime > source.stat().st_ctime:
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    compiled = Path(importlib.util.cache_from_source(str(source)))
    if is_installed and compiled.exists():
        shutil.copyfile(compiled, target)
    else:
        py_compile.compile(str(source), str(target), doraise=True)


def main() -> None:
    package, folder = map(Path, sys.argv[1:])
    library = Path(sysconfig.get_path("stdlib"))
    sources = {source.relative_to(library): source for source in standard_sources(library)}
    sources |= {source.relative_to(package.parent): source for source in package.rglob("*.py")}
    targets = {folder / name.with_suffix(".pyc"): source for name, source in sources.items()}
    for stale in set(folder.rglob("*.pyc")) - set(targets):
        stale.unlink()
    for target, source in targets.items():
        pack(source, target, source.is_relative_to(library))


if __name__ == "__main__":
    main()
