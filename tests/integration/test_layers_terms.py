import re

import pytest


def matches(pattern, paths):
    return [(path, found) for path in paths for found in re.findall(pattern, path.read_text())]


@pytest.fixture(scope="module")
def library(source):
    return sorted(source.glob("libhwpmu/**/*.[ch]"))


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
