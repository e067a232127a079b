"""The counting examples, and their Prometheus text under promtool."""

import re

import pytest

ODD_NAME = 'a "quoted" \\ name\nof two lines, caf\u00e9 \udcff'


@pytest.fixture
def count_region(build, run, perf_events):
    return lambda *arguments, **options: run(build / "examples/count_region", *arguments, **options)


def test_each_region_counts_from_zero(count_region):
    output = count_region().stdout
    faults = [int(n) for n in re.findall(r"MiB: page-faults = (\d+) +\(exact\)", output)]
    assert len(faults) == 3
    assert min(faults) > 0
    assert re.search(rf"^page-faults +{faults[-1]} .* process +exact", output, re.MULTILINE)


def test_a_misspelt_event_gets_a_suggestion(count_region):
    assert "page-faults" in count_region("page-falts", status=1).stderr


@pytest.mark.full
def test_promtool_accepts_the_text(count_region, tool, run):
    events = "task-clock,faults/name='say \"Hello_ms\"'/,{minor-faults:u,faults},faults"
    text = count_region(events, "prometheus", ODD_NAME).stdout
    assert 'group="a \\"quoted\\" \\\\ name\\nof two lines' in text
    assert text.count("\nhwpmu_events_total{") == 4
    check = [tool("promtool"), "check", "metrics"]
    run(*check, input=text)
    run(*check, input=text.replace("\\n", "\n"), status=1)


@pytest.mark.full
def test_promtool_accepts_every_family(build, tool, run):
    text = run(build / "tests/unit/every_family").stdout
    assert text.count("# TYPE") == 42
    run(tool("promtool"), "check", "metrics", input=text)


def test_iommu_rates_counts_or_says_why_not(build, run):
    result = run(build / "examples/iommu_rates", "-n", "1", status=(0, 1))
    if result.returncode:
        assert re.search("IOMMU|perf_event", result.stderr)
    else:
        assert "tlb_miss_rate" in result.stdout
    assert "usage" in run(build / "examples/iommu_rates", "-n", "x", status=2).stderr
