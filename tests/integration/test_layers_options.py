"""A sampling option is declared once."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
HEADERS = "".join(path.read_text() for path in sorted(ROOT.glob("include/hwpmu/*.h")))


def test_the_options_of_each_live_stream_start_and_end_with_the_shared_ones():
    opens = re.findall(r"const struct (\w+) \*opts,\s+struct hwpmu_stream \*\*out", HEADERS)
    live = set(opens) - {"hwpmu_replay_opts"}
    assert len(live) >= 4
    for name in live:
        body = re.search(rf"^struct {name} \{{(.*?)^\}};", HEADERS, re.M | re.S)[1].split()
        assert (body[0], body[-1]) == ("HWPMU_SHARED_OPTIONS", "HWPMU_LATER_SHARED_OPTIONS"), name


def test_only_the_live_source_names_the_options_that_no_unit_adjusts():
    """Elsewhere they could only be copied one by one, and the next option would be left out."""
    naming = [
        str(path.relative_to(ROOT))
        for path in ROOT.glob("libhwpmu/**/*.[ch]")
        if re.search(r"\b(regs_mask|max_callchain)\b", path.read_text())
    ]
    assert "libhwpmu/stream/options.c" in naming
    assert [path for path in naming if not path.startswith("libhwpmu/stream/")] == []
