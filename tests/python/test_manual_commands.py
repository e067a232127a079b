"""The manual's command lines run, page by page, with stand-ins for what the pages take for granted.

One that needs hardware or rights may stop at the library's refusal. Those that install software,
need a guest or drive other tools are cut from their page by another test, which runs them.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted([ROOT / "README.md", *ROOT.glob("doc/*.md")])
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.M | re.S)
LANGUAGES = {"c", "python", "lua", "text", "sh", "console"}
VERB = re.compile(r"(?<![\w/-])hwpmu [a-z0-9]+\b")
RUN_HERE = re.compile(r"(\w+=\S+ )?(hwpmu|cc|head|perf (record|report)|\./(?!dev)[\w-]+)( |$)")

# These run blocks, each of which they name by its page and some of its text.
OTHER_TESTS = [
    "tests/guest/CMakeLists.txt",
    "scripts/check-install",
    "tests/guest/test_manual.sh",
    "tests/stock/test_*.c",
]
OTHER_TESTS += [
    "tests/integration/test_manual_tools.py",
    "tests/integration/test_profile_compilers.py",
]
NAMED_BLOCK = re.compile(r"""(README\.md|doc/[\w-]+\.md)"?,?\s+(["'])(.+?)\2""")

# These run the tests, or take minutes. CI runs each by this very line of this script.
PART_OF_CI = {
    "./dev test": (".ci/run", "./dev test --full || status=1"),
    "./dev vm": ("scripts/test", "stage guests scripts/vm"),
    "./dev wheel 3.11": (
        "scripts/check-install",
        './dev wheel -o "$work/dist" ${1:+"$debians_python"}',
    ),
}

REFUSALS = {"no_hardware", "other_vendor", "hypervisor", "firmware", "old_kernel", "not_mounted"}
REFUSALS |= {"paranoid", "capability", "denied", "unsupported"}
NEEDS_ONE_VENDORS_CPU = re.compile(r"-e retired_branch_instructions")

PROGRAMS = {
    "app": ("integration/ordinary/words.c", "-DSLOTS=65521", "-Dinsert=parse"),
    "waiting": ("integration/ordinary/waiting.c", "-pthread"),
    "filter": ("stock/programs/filter.c",),
    "orders": ("stock/programs/orders.c",),
    "counting": ("stock/programs/counting.c", "-pthread"),
    "toy_jit": ("stock/programs/toy_jit.c",),
}
SERVICE = """#!/usr/bin/env python3
import hwpmu
with hwpmu.open_sampler("page-faults", period=1) as stream, stream.saving("/dev/stdout"):
    bytearray(1 << 22)
    stream.stop()
    stream.run(lambda sample: None)
"""


def commands_of(block):
    text = re.sub(r"\\\n\s*", "", block[3])
    prompt = r"[$#] " if block[2] == "console" else r"(?![# ])"
    found = re.findall(rf"^{block[1]}{prompt}(.+)", text, re.M)
    return [re.sub(r"^sudo |\s+# .*", "", command) for command in found]


def named_blocks():
    paths = [path for pattern in OTHER_TESTS for path in sorted(ROOT.glob(pattern))]
    found = [match for path in paths for match in NAMED_BLOCK.finditer(path.read_text())]
    return sorted({(match[1], match[3]) for match in found})


def commands_to_run(page):
    """All that no other test runs, and the verbs in any case."""
    texts = [text for name, text in NAMED_BLOCKS if ROOT / name == page]
    found = []
    for block in BLOCK.finditer(page.read_text()):
        if block[2] in ("sh", "console"):
            commands = [command for command in commands_of(block) if command not in PART_OF_CI]
            is_elsewhere = any(text in block[3] for text in texts)
            found += [command for command in commands if not is_elsewhere or VERB.match(command)]
    return found


NAMED_BLOCKS = named_blocks()


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory, run, data):
    """The files that every page may use."""
    folder = tmp_path_factory.mktemp("stand-ins")
    for name, (source, *flags) in PROGRAMS.items():
        run("cc", "-O2", "-g", *flags, ROOT / "tests" / source, "-o", folder / name)
    (folder / "Makefile").write_text("all:\n")
    (folder / "service").write_text(SERVICE)
    (folder / "service").chmod(0o755)
    for name in "perf.data", "before.data", "after.data":
        shutil.copyfile(data / "recordings/lbr-any-skylake-4.14.data", folder / name)
    return folder


@pytest.fixture(scope="module")
def environment(tmp_path_factory, build):
    """As if the command and the library were installed."""
    folder = tmp_path_factory.mktemp("installed")
    for name, words in ("hwpmu", "-m hwpmu"), ("python3", ""):
        (folder / name).write_text(f'#!/bin/sh\nexec "{sys.executable}" {words} "$@"\n')
        (folder / name).chmod(0o755)
    libraries = build / "libhwpmu"
    (folder / "hwpmu.pc").write_text(
        f"Name: hwpmu\nDescription:\nVersion: 1\nCflags: -I{ROOT}/include\n"
        f"Libs: -L{libraries} -Wl,-rpath,{libraries} -lhwpmu\n"
    )
    places = {"PATH": f"{folder}:{os.environ['PATH']}", "PYTHONPATH": str(build / "python")}
    return os.environ | places | {"PKG_CONFIG_PATH": str(folder), "HOME": str(folder)}


@pytest.fixture
def busy_pid():
    """The id of a process that works until the test ends."""
    source = "import time\nwhile True: sum(range(200_000)); time.sleep(0.01)"
    with subprocess.Popen([sys.executable, "-c", source]) as process:
        yield process.pid
        process.kill()


def save_sources(page, folder):
    """Those that the page links to, and those that it tells the reader to save."""
    text = page.read_text()
    for link in re.findall(r"\]\((\.\./[^)]+\.c)\)", text):
        shutil.copy(page.parent / link, folder)
    for told in re.finditer(r"\b[Ss]ave\s[^.`]*\sas\s`(\w+\.(?:c|py))`", text):
        (folder / told[1]).write_text(BLOCK.search(text, told.end())[3])


def adapted(command, pid):
    command = re.sub(r"(?<=-p )1234\b", str(pid), command)
    command = re.sub(r"(?<= -[di] )\d+\b(?!\.)", "300ms", command)
    own_cgroup = re.search(r"^0::(.*)", Path("/proc/self/cgroup").read_text(), re.M)[1]
    command = command.replace("system.slice/db.service", own_cgroup)
    return command.replace("/var/lib/node_exporter/", "")


@pytest.mark.usefixtures("live")
@pytest.mark.parametrize("page", [*filter(commands_to_run, PAGES)], ids=lambda page: page.name)
def test_the_commands_of_a_page_run(page, stand_ins, environment, busy_pid, run, tmp_path, request):
    def shell(command, status):
        words = "bash", "-o", "pipefail", "-c", command
        options = {"cwd": tmp_path, "env": environment, "stdin": subprocess.DEVNULL}
        return run(*words, status=status, timeout=120, **options)

    if "./toy_jit" in page.read_text():
        request.getfixturevalue("maps_in_tmp")
    shutil.copytree(stand_ins, tmp_path, dirs_exist_ok=True)
    save_sources(page, tmp_path)
    for written in commands_to_run(page):
        assert RUN_HERE.match(written), "run this here, or in one of OTHER_TESTS"
        command = adapted(written, busy_pid)
        result = shell(command, None)
        if result.returncode == 0:
            continue
        failure = f"{written}\n{result.stdout}{result.stderr}"
        assert VERB.search(command) and result.returncode in (1, 125), failure
        as_json = VERB.sub(r"\g<0> --json", command.replace(" --prometheus", ""), count=1)
        answer = json.loads(shell(as_json, result.returncode).stdout)
        refusals = [row for row in answer.get("features", []) if not row["available"]]
        reasons = REFUSALS | ({"not_found"} if NEEDS_ONE_VENDORS_CPU.search(command) else set())
        for refusal in refusals or [answer["error"]]:
            assert refusal["reason"] in reasons, failure
            assert refusal["message"] in result.stdout + result.stderr, failure


@pytest.mark.parametrize(("page", "text"), NAMED_BLOCKS)
def test_another_tests_block_is_in_the_manual_once(page, text, run):
    assert run(ROOT / "scripts/manual-block", page, text).stdout


@pytest.mark.parametrize("command", PART_OF_CI)
def test_ci_runs_the_long_commands(command):
    blocks = [block for page in PAGES for block in BLOCK.finditer(page.read_text())]
    assert any(command in commands_of(block) for block in blocks)
    path, line = PART_OF_CI[command]
    assert line in map(str.strip, (ROOT / path).read_text().splitlines())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_command_hides_in_another_kind_of_block(page):
    for block in BLOCK.finditer(page.read_text()):
        assert block[2] in LANGUAGES, block[0]
        if block[2] == "text":
            assert not re.search(r"^ *\$ ", block[3], re.M), block[0]
        if block[2] in ("sh", "console"):
            assert commands_of(block), block[0]
