"""Plots, checked by the data that they draw."""

from math import nan

import hwpmu
import pytest
from made_up import ibs_recording, reading, row, value
from pages import Page

pytestmark = pytest.mark.full


def heights(line):
    return pytest.approx(list(line.get_ydata()), nan_ok=True)


def legend(axes):
    return [text.get_text() for text in axes.get_legend().get_texts()]


def levels(*values, group="db"):
    rows = ([row("llc", each, gauge=True, group=group)] if each else [] for each in values)
    return hwpmu.Series(reading(100 + second, *each) for second, each in enumerate(rows))


def test_a_line_never_crosses_what_was_not_measured():
    stale, estimated, after_gap = value(3, "stale"), value(4, "estimated"), value(5, gap=True)
    series = levels(value(1), value(None), value(0), None, stale, estimated, after_gap)
    (axes,) = series.plot().axes
    line, rings, crosses = axes.lines
    assert list(line.get_xdata()) == [0, 1, 2, 3, 4, 5, 6]
    assert heights(line) == [1, nan, 0, nan, nan, 4, nan]
    assert heights(rings) == [nan, nan, nan, nan, 3, 4, 5]
    assert list(crosses.get_xdata()) == [1, 3]
    assert legend(axes) == ["db", "after a gap or estimated or stale", "not measured"]


def test_counts_and_metrics_are_drawn_for_each_interval():
    def iommu(second, total, rate, miss_rate):
        return reading(
            second,
            row("mem_trans_total", value(total, unit=""), value(rate, unit="/s")),
            row("mem_trans_total", value(1, unit=""), value(1, unit="/s"), part=True, pmu="0"),
            row("tlb_miss_rate", value(0.5, unit=""), value(miss_rate, unit=""), gauge=True),
        )

    series = hwpmu.Series([iommu(1, 100, 100, 0.5), iommu(2, 100, 0, None), iommu(3, 130, 30, 0.1)])
    traffic, misses = series.plot().axes
    assert heights(traffic.lines[0]) == [100, 0, 30]
    assert heights(misses.lines[0]) == [0.5, nan, 0.1]
    (part,) = series.plot(parts=True).axes
    assert legend(part) == ["pmu 0"]
    with pytest.raises(hwpmu.Error, match="choose from: mem_trans_total, tlb_miss_rate"):
        series.plot("tlb")


def test_odd_names_are_drawn_as_text():
    figure = levels(value(1), value(None), group=r"_a $\no{$").plot()
    assert legend(figure.axes[0])[0] == r"_a \$\no{\$"
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_too_many_lines_are_cut_to_the_highest_and_the_title_says_so():
    rows = [row("llc", value(size), gauge=True, group=str(size)) for size in range(12)]
    (axes,) = hwpmu.Series([reading(0, *rows)]).plot().axes
    assert legend(axes) == [str(size) for size in range(11, 1, -1)]
    assert "the highest 10 of 12" in axes.get_title("left")


def test_a_cache_series_shows_the_models_truth_and_its_outage(resctrl_model, tmp_path):
    order = resctrl_model(tmp_path)
    order("spawn 100 100 db")
    order("work 100 0 12M 2G")
    monitor, series = hwpmu.Context(tmp_path).cqm_monitor(), hwpmu.Series()
    with monitor, monitor.group(cgroup="db") as group:
        for online in 1, 0, 1:
            order(f"online 0 {online}")
            order(f"online 1 {online}")
            order("advance 1000")
            series.append(monitor.read())
        assert "simulated" in Page(group.read()._repr_html_()).records()[0]["status"]
    (axes,) = series.plot("llc_occupancy").axes
    assert (axes.get_title("left"), axes.get_ylabel()) == ("llc_occupancy (simulated)", "MiB")
    first, second, _ = axes.lines[0].get_ydata()
    assert (first, second) == pytest.approx((12, nan), rel=0.05, nan_ok=True)


def test_ibs_latencies_leave_out_samples_that_have_none(tmp_path):
    path = ibs_recording(tmp_path / "ibs.data", [40] * 70 + [1000] * 30 + [None] * 900)
    misses, retirement = hwpmu.replay(path).table().plot().axes
    assert misses.get_title("left") == "Loads that missed L1: 100 of 1,000 samples, 0 lost"
    assert legend(misses) == ["DRAM", "median: 40", "99th percentile: 1,000"]
    counts, edges, _ = misses.patches[0].get_data()
    (near, low), (far, high) = ((n, at) for at, n in enumerate(counts) if n)
    assert (near, far) == (70, 30)
    assert edges[low] <= 40 < edges[low + 1] and edges[high] <= 1000 < edges[high + 1]
    assert "1,000 of 1,000" in retirement.get_title("left")


def test_real_load_latencies_are_all_drawn(data):
    table = hwpmu.replay(data / "recordings/mem-weightstruct-skylakex-5.17.data").table()
    (axes,) = table.plot().axes
    assert sum(axes.patches[-1].get_data().values) == 14


def test_samples_without_latencies_are_refused(data):
    with pytest.raises(hwpmu.Error, match="open_ibs"):
        hwpmu.replay(data / "recordings/plain-skylakex-5.6.data").table().plot()


def test_the_legend_says_that_points_are_lower_bounds():
    (axes,) = levels(value(1), value(4, "estimated", lower_bound=True)).plot().axes
    assert legend(axes) == ["db", "estimated, a lower bound"]
