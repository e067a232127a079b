"""Each of the library's formats and kinds of table reaches Python and the command."""

import json
import typing

import hwpmu
import pytest
from command import HWPMU
from hwpmu import _native as c
from hwpmu._inputs import constants
from hwpmu._kinds import FORMATS, TABLE_KINDS
from hwpmu._profile import ROW_TYPES
from workloads import numbered


@pytest.fixture
def recording(tmp_path):
    numbered(tmp_path / "perf.data", 3)
    return tmp_path / "perf.data"


def method_of(kind):
    return "top" if kind == "functions" else kind


def test_each_constant_has_one_row_of_its_name():
    formats = {name: each.format for name, each in FORMATS.items()}
    assert {"default": c.HWPMU_FORMAT_DEFAULT, **formats} == constants("FORMAT")
    assert {name: each.kind for name, each in TABLE_KINDS.items()} == constants("TABLE")
    suffixes = [suffix for each in FORMATS.values() for suffix in each.suffixes]
    assert [a for a in suffixes if sum(a.endswith(b) for b in suffixes) != 1] == []


def test_the_declared_types_of_the_rankings_are_the_librarys():
    declared = {
        name: typing.get_args(hint)[0]
        for name, hint in typing.get_type_hints(hwpmu.Profile).items()
        if name in hwpmu.Profile.__annotations__
    }
    actual = {method_of(name): ROW_TYPES[each.row_type][0] for name, each in TABLE_KINDS.items()}
    assert "top" in declared and declared.items() <= actual.items()


def test_each_kind_of_code_table_ranks_in_each_of_its_orders(recording):
    profile = hwpmu.profile(stream=hwpmu.replay(recording))
    for name, kind in TABLE_KINDS.items():
        for order in kind.orders if kind.row_type == c.HWPMU_ROWS_CODE else ():
            ranking = getattr(profile, method_of(name))(by=order)
            assert (ranking.kind, sum(row.samples for row in ranking)) == (name, 3)
            assert "<table" in ranking._repr_html_()


def test_the_command_offers_each_format_and_each_table(run, recording):
    text = run(*HWPMU, "report", "--help").stdout
    words = set(text.replace(",", " ").split())
    for each in FORMATS.values():
        assert each.description in text and words >= set(each.suffixes)
    assert words >= {name.replace("_", "-") for name in TABLE_KINDS}
    assert "regions" not in run(*HWPMU, "profile", "--help").stdout
    result = run(*HWPMU, "report", "--table", "modules", "--json", recording)
    assert json.loads(result.stdout)["table"] == "modules"


def test_a_name_that_tells_no_format_gets_every_suffix(recording, tmp_path):
    with pytest.raises(hwpmu.Error, match="tells no format") as caught:
        hwpmu.profile(stream=hwpmu.replay(recording)).save(tmp_path / "a.gz")
    assert all(" ".join(each.suffixes) in caught.value.remedy for each in FORMATS.values())
