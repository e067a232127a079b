"""The manual's programs build and run, and its links lead somewhere."""

import re
import shutil
from pathlib import Path
from urllib.parse import unquote

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("doc/*.md")])
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.M | re.S)

# What these open needs hardware, so they may fail, but only with the library's explanation.
NEEDS_A_UNIT = re.compile(r"hwpmu_(open_(ibs|lbr|memory)|cqm_(monitor|survey)_open|iommu_|24x7_)")


def blocks(language):
    found = []
    for page in PAGES:
        text = page.read_text()
        for block in BLOCK.finditer(text):
            if block[2] == language:
                line = text.count("\n", 0, block.start()) + 1
                found.append(pytest.param(block[3], id=f"{page.name}:{line}"))
    return found


def prose(page):
    return BLOCK.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.fixture(scope="module")
def recording(perf_record, tmp_path_factory):
    path = tmp_path_factory.mktemp("recording") / "perf.data"
    perf_record(path, "-g", "-e", "page-faults:u", "-c", "1", "true")
    return path


@pytest.mark.parametrize("code", blocks("c"))
def test_a_c_program_runs(code, build, recording, run, each_user, public_path):
    libraries = build / "libhwpmu"
    (public_path / "main.c").write_text(code)
    shutil.copyfile(recording, public_path / "perf.data")
    link = [f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lhwpmu"]
    run("cc", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/include", "main.c", *link, cwd=public_path)
    status = (0, 1) if NEEDS_A_UNIT.search(code) else 0
    result = each_user.run(public_path / "a.out", cwd=public_path, status=status)
    if result.returncode:
        assert len(result.stderr.split()) > 3
    else:
        written = {path.name for path in public_path.iterdir()} - {"main.c", "a.out", "perf.data"}
        assert result.stdout or written or NEEDS_A_UNIT.search(code), result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\(([^)\s]+)", re.sub(r"`[^`\n]*`", "", prose(page))):
        if re.match(r"\w+:", link):
            continue
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_index_has_every_page():
    index = ROOT / "doc/README.md"
    pages = {page.name for page in ROOT.glob("doc/*.md")} - {index.name}
    assert len(pages) > 30
    assert pages - set(re.findall(r"\]\(([\w-]+\.md)\)", prose(index))) == set()


def test_the_readmes_outputs_are_shortened_from_the_guides():
    def is_within(short, whole):
        words = iter(whole.split())
        return all(word in words for word in short.split())

    (shown,) = (block[3] for block in BLOCK.finditer(PAGES[0].read_text()) if block[2] == "console")
    guides = [line for page in ROOT.glob("doc/guide-*.md") for line in page.read_text().split("\n")]
    lines = [line.partition(" # ")[0] for line in shown.splitlines() if line]
    assert len(lines) == 15
    assert [line for line in lines if not any(is_within(line, each) for each in guides)] == []


def test_the_pages_name_only_constants_and_functions_that_exist():
    sources = ["include/hwpmu/*.h", "kernel/**/*.[ch]", "bindings/*.i", "CMakeLists.txt"]
    sources += ["cmake/*", "scripts/**/*", "dev", "tests/*.py", "tests/support/*.[ch]"]
    files = [path for pattern in sources for path in ROOT.glob(pattern) if path.is_file()]
    known = set(re.findall(r"(?:hwpmu|HWPMU)_\w+", "".join(path.read_text() for path in files)))
    used = re.compile(r"\bhwpmu_\w+(?=\()|\bHWPMU_\w*[A-Z0-9]\b")
    named = {(p.name, name) for p in PAGES for name in used.findall(prose(p))}
    assert named
    assert sorted(pair for pair in named if pair[1] not in known) == []
