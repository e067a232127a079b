#!/usr/bin/env python3
"""Finds the tests that `./dev test NAME...` means, from their sources alone.

Each line of output has, with tabs between: a suite, an area or file of it, and the tests that are
wanted there. A line without tests means all of them.
"""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

# Each suite's files, and what defines a test in them.
SUITES = {
    "unit": ("*/*.c", r"^(TEST|TEST_EACH|TEST_HEAVY)\((\w+)"),
    "integration": ("test_*.py", r"^(def) (test_\w+)"),
    "python": ("test_*.py", r"^(def) (test_\w+)"),
    "lua": ("host/*_spec.lua", r'^ *(describe|it|on_model)\("(.*?)"'),
    "guest": ("test_*", r"^(START_TEST)\((\w+)"),
}


@dataclass
class Source:
    suite: str
    path: Path
    tests: dict[str, bool]  # whether each is heavy

    def is_called(self, name: str) -> bool:
        """Whether the name is that of this file, or of a folder that holds it."""
        short = self.path.stem.removeprefix("test_").removesuffix("_spec")
        files = [self.path, self.path.with_suffix(""), self.path.with_name(short)]
        return self.is_in(name) or any(ends_with(path, name) for path in files)

    def is_in(self, name: str) -> bool:
        folders = [Path("tests"), Path("tests", self.suite)]
        if "/" in name or self.suite == "unit":
            folders.append(self.path.parent)
        if self.suite == "unit":
            folders.append(self.path.parent.with_name(f"test_{self.path.parent.name}"))
        return any(ends_with(folder, name) for folder in folders)


def ends_with(path: Path, name: str) -> bool:
    parts = Path(name).parts
    return bool(parts) and path.absolute().parts[-len(parts) :] == parts


def plain(words: str) -> str:
    return words.lower().replace(" ", "_")


def read_sources() -> list[Source]:
    sources = []
    for suite, (files, definition) in SUITES.items():
        for path in sorted(Path("tests", suite).glob(files)):
            found = re.findall(definition, path.read_text(), re.M)
            if found or suite != "unit":
                sources.append(Source(suite, path, {n: how == "TEST_HEAVY" for how, n in found}))
    return sources


def match(name: str, sources: list[Source]) -> list[tuple[Source, list[str] | None]]:
    """Areas and files go first, or `profile` would also pick tests from everywhere."""
    file, _, test = name.partition("::")
    called = [source for source in sources if source.is_called(file)]
    if test:
        return [(source, [test]) for source in called if test.split("[")[0] in source.tests]
    if called:
        return [(source, None) for source in called]
    named = [(s, [test for test in s.tests if plain(name) in plain(test)]) for s in sources]
    return [(source, tests) for source, tests in named if tests]


def select(names: list[str], is_full: bool) -> dict[tuple[str, str], list[str] | None]:
    sources = read_sources()
    chosen: dict[tuple[str, str], list[str] | None] = {}
    for name in names:
        matches = match(name, sources)
        if not matches:
            sys.exit(f'error: no area, file or test matches "{name}"')
        for source, tests in matches:
            place = str(source.path)
            if source.suite == "guest":
                if not is_full:
                    continue
                place, tests = source.path.stem.removeprefix("test_"), None
            elif source.suite == "unit":
                place = source.path.parent.name
                if not source.is_in(name):
                    tests = [t for t in tests or source.tests if is_full or not source.tests[t]]
                    if not tests:
                        continue
            earlier = chosen.get((source.suite, place), [])
            chosen[source.suite, place] = (
                None if earlier is None or tests is None else earlier + tests
            )
    return chosen


if __name__ == "__main__":
    names = [word for word in sys.argv[1:] if word != "--full"]
    for (suite, place), tests in select(names, "--full" in sys.argv).items():
        print(suite, place, *dict.fromkeys(tests or []), sep="\t")
