"""What default options must get right, whatever the verb."""

import json
import shutil
import sys

import pytest
from workloads import fresh_pages

HWPMU = sys.executable, "-m", "hwpmu"


@pytest.mark.usefixtures("live")
def test_a_burst_of_page_faults_is_weighed_exactly():
    import hwpmu

    def touch(pages):
        for page in range(300):
            pages[page * len(pages) // 300] = 1

    pages = fresh_pages(300)
    with hwpmu.profile("page-faults") as p:
        touch(pages)
    (row,) = (row for row in p.top() if row.symbol.endswith("touch"))
    assert 300 <= row.total_events <= 303


@pytest.mark.parametrize("words", [["report", "a.txt"], ["diff", "b.data", "a.txt"]])
def test_an_export_never_replaces_its_recording(words, data, run, tmp_path):
    recording = data / "recordings/plain-skylakex-5.6.data"
    for name in "a.txt", "b.data":
        shutil.copyfile(recording, tmp_path / name)
    result = run(*HWPMU, *words, "--json", "-o", "./a.txt", cwd=tmp_path, status=2)
    assert "is the recording itself" in json.loads(result.stdout)["error"]["message"]
    assert (tmp_path / "a.txt").read_bytes() == recording.read_bytes()


@pytest.mark.usefixtures("live")
def test_a_name_cannot_turn_the_rest_of_its_line_around(run, tmp_path):
    program = shutil.copy("/bin/true", tmp_path / "a\u202eb")
    shown = run(*HWPMU, "profile", "-e", "page-faults", "--table", "modules", program).stderr
    assert "a\ufffd" in shown and "\u202e" not in shown
