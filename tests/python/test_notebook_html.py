"""Results as HTML, which needs no optional package."""

from contextlib import ExitStack

import hwpmu
import pytest
from hwpmu.notebook import flame_graph
from made_up import ibs_recording, reading, row, value
from pages import Page
from workloads import CALLCHAIN, fault_pages, pack, sample, write_recording
from workloads import record as make_record

ODD = "<i>$a$ & \"b\" 'é'</i>"
DASH = "\N{EN DASH}"


def page(result):
    return Page(result._repr_html_())


def test_every_status_is_shown_and_not_measured_is_no_number():
    values = [
        value(2**60 + 1),
        value(None),
        value(10, "estimated", coverage=0.25, simulated=True),
        value(10, "estimated", coverage=0.9999),
        value(0.00004, "stale", age_ns=1_500_000_000),
        value(0, "partial", gap=True, user_only=True),
    ]
    records = page(reading(0, *(row("x", each) for each in values))).records()
    assert [(record["value"], record["status"]) for record in records] == [
        ("1,152,921,504,606,846,977", "exact"),
        (DASH, "not measured"),
        ("10", "estimated from 25.0% of the time, simulated"),
        ("10", "estimated from >99.9% of the time"),
        ("4e-05", "stale, 1.5 s old"),
        ("0", "partial, with a gap, user space only"),
    ]


def test_counters_that_never_ran_and_closed_ones(live):
    counters = hwpmu.counters("page-faults")
    (record,) = page(counters).records()
    assert record["value"] == DASH and record["status"].startswith("not measured")
    with counters:
        fault_pages(1000)
    assert page(counters).records()[0]["value"] == f"{counters['page-faults'].value:,}"
    counters.close()
    assert "closed" in page(counters).text


def test_names_stay_text(live):
    with hwpmu.counters("page-faults", name=ODD + "\n\udcff") as counters:
        labelled = page(counters.read())
    assert ODD + r"\n\xff" in labelled.rows[1]
    with hwpmu.profile("page-faults", period=1) as profile, profile.region(ODD):
        fault_pages(100)
    regions = page(profile.regions())
    assert regions.records()[0]["name"] == ODD
    (frame,) = page(flame_graph(profile, title=ODD)).all("iframe")
    graph = Page(frame["srcdoc"])
    assert graph.text.count(ODD) >= 2
    assert not any(shown.all("i") for shown in (labelled, regions, graph))
    assert "mathjax_ignore" in regions.all("div")[0]["class"]


def test_a_profile_shows_its_losses_its_graph_and_its_functions(data):
    stream = hwpmu.replay(data / "recordings/lbr-any-lost-simpleperf-x86.data")
    profile = hwpmu.profile(stream=stream)
    shown = page(profile)
    assert "150 samples of cycles, 461 lost" in shown.text
    assert shown.records()[0]["name"] == profile.top(1)[0].symbol
    (frame,) = shown.all("iframe")
    assert frame["sandbox"] == "allow-scripts" and not shown.all("script")
    assert "461 lost" in Page(frame["srcdoc"]).text


@pytest.mark.parametrize(("depth", "is_folded"), [(2, False), (30, True)])
def test_a_long_trunk_is_scrolled_out_of_sight(live, depth, is_folded):
    with hwpmu.profile("page-faults", period=1, flat=True, start=False) as profile:
        profile.stop()
        with ExitStack() as stack:
            for level in range(depth):
                stack.enter_context(profile.region(f"level {level}"))
            profile.start()
            fault_pages(1000)
            profile.stop()
    shown = page(flame_graph(profile))
    (frame,) = shown.all("iframe")
    graph = Page(frame["srcdoc"])
    whole_height = graph.all("svg")[0]["viewbox"].split()[-1]
    assert frame["style"].endswith(f"/ {whole_height}") != is_folded
    assert ("Scroll" in shown.text) == is_folded and "level 0" in graph.text


def test_a_ranking_has_short_names_and_says_when_totals_are_lower_bounds(tmp_path):
    name, user_marker = f"sort<{'std::string, ' * 50}int>(int)", 2**64 - 512
    mapping = make_record(1, pack("IIQQQ", 5, 5, 0x1000, 0x1000, 0) + b"//anon\0\0")
    (tmp_path / "perf-5.map").write_text(f"1000 10 {name}\n")
    chain = pack("3Q", 2, user_marker, 0x1000)
    path = write_recording(tmp_path / "a.data", [mapping, sample(0x1000, 1, rest=chain)], CALLCHAIN)
    profile = hwpmu.profile(stream=hwpmu.replay(path), search_path=tmp_path)
    shown = page(profile.top())
    assert shown.records()[0]["name"] == "sort<…>(int)"
    assert [span["title"] for span in shown.all("span") if "title" in span] == [name]
    assert profile.top()[0].symbol == name
    assert "totals are lower bounds: 100.0%" in shown.text
    threads = page(profile.threads())
    assert (threads.records()[0]["pid"], threads.records()[0]["tid"]) == ("5", "7")
    assert "lower bounds" not in threads.text


def test_an_empty_profile_says_so(live):
    shown = page(hwpmu.profile(start=False))
    assert shown.text.startswith("0 samples") and not shown.all("iframe")


def test_what_the_hardware_does_not_tell_has_no_column(data):
    def headings(name):
        profile = hwpmu.profile(stream=hwpmu.replay(data / "recordings" / name))
        return page(profile.ranges()).rows[0]

    assert "cycles" in headings("lbr-any-skylake-4.14.data")
    assert "cycles" not in headings("lbr-any-callchain-sandybridge-3.8.data")


def test_a_long_table_says_that_it_is_cut_and_absent_is_no_zero(tmp_path):
    path = ibs_recording(tmp_path / "ibs.data", [None, 300] * 600)
    shown = page(hwpmu.replay(path).table("ip", "ibs_miss_latency"))
    assert shown.rows[1:3] == [["0x401000", DASH], ["0x401000", "300"]]
    assert "1,200 rows, 0 lost" in shown.text and "The first 10 of 1,200 rows" in shown.text


def test_the_doctor_gives_remedies():
    findings = hwpmu.doctor()
    assert {"timer", "ibs"} <= {finding.feature for finding in findings}
    for finding, record in zip(findings, page(findings).records(), strict=True):
        assert record["works"].startswith("yes" if finding.available else "no")
        assert record["details"] == finding.message + finding.remedy


def test_a_catalog_shows_its_events(data):
    catalog = hwpmu.catalog_24x7(data / "catalogs/power8-2015-08-rebuilt.bin")
    assert page(catalog).records()[0]["name"] == "HPM_0THRD_NON_IDLE_CCYC"


@pytest.mark.parametrize("result", [hwpmu.Rows(), hwpmu.Series()])
def test_nothing_is_said_in_words(result):
    assert "no r" in page(result).text.lower()
