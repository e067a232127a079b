"""Formats, kinds of table and the words for a status are stated once, in C."""

import ast
import re

import pytest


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
