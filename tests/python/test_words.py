"""C, Python, the command and the notebook word a status alike. Lua's spec reads the same cases."""

import ctypes
import struct
from pathlib import Path

import made_up
import pytest
from hwpmu import _native as c
from hwpmu._presenting import aligned
from hwpmu.cli.stat_lines import Line, cells_of
from pages import Page

LINES = (Path(__file__).parents[1] / "support/status_words.tsv").read_text().splitlines()[1:]


def words_in_c(library, status, coverage, age_ns, flags):
    number = getattr(c, f"HWPMU_STATUS_{status.upper()}")
    bits = sum(getattr(c, f"HWPMU_VALUE_{flag.upper()}") for flag in flags)
    value = struct.pack("dQdQIII12xP", 10, 10, coverage, age_ns, number, 0, bits, 0)
    text = ctypes.c_char_p()
    assert library.hwpmu_status_text(value, ctypes.byref(text), None) == 0
    words = text.value.decode()
    library.hwpmu_free(text)
    return words


@pytest.mark.parametrize("line", LINES)
def test_every_face_gives_the_same_words(build, line):
    status, coverage, age_ns, flags, words = line.split("\t")
    flags = dict.fromkeys(set(flags.split(",")) - {"-"}, True)
    fields = {"coverage": float(coverage), "age_ns": int(age_ns)}
    value = made_up.value(None if status == "not_measured" else 10, status, **fields, **flags)
    row = made_up.row("x", value)

    library = ctypes.CDLL(build / "libhwpmu/libhwpmu.so")
    assert words_in_c(library, status, flags=flags, **fields) == words
    assert cells_of(Line(row.name, value, row.gauge, 1.0))[-1] == words
    assert Page(made_up.reading(0, row)._repr_html_()).records()[0]["status"] == words
    printed = str(value).replace(", cgroup", "")
    assert printed == (words if value.value is None else f"10 bytes ({words})")


def test_a_printed_value_has_its_scope_before_its_marks_and_its_cause_last():
    value = made_up.value(1234, "partial", simulated=True, cause="a reason")
    assert str(value) == "1,234 bytes (partial, cgroup, simulated: a reason)"


def test_columns_line_up_by_characters_and_names_stay_on_their_line():
    rows = [["name", "", "n", "note"], ["größe", "", "1000", ""], ["a\n\0\udcff", "", "2", "x"]]
    assert aligned(rows, right={2}).splitlines() == [
        "name            n  note",
        "größe        1000",
        r"a\n\x00\xff     2  x",
    ]
    assert aligned([["c"] * 100]) == "  ".join("c" * 100) + "\n"
    assert aligned([]) == ""
