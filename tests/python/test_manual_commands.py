"""The manual's command lines run, page by page, with stand-ins for what the pages take for granted.

One that needs hardware or rights may stop at the library's refusal. Those that install software,
need a guest or drive other tools are listed with the test that runs them, or their like.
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

# A block with a command that starts like this is run by this file, which has this text.
RUN_ELSEWHERE = {
    r"\./dev demo": ("tests/integration/test_profile.py", "self_profile"),
    r"\./dev vm perf|echo 'dma|insmod": ("tests/guest/test_manual.sh", "block module"),
    r"\./dev vm$": ("scripts/test", "stage guests scripts/vm"),
    r"\./dev wheel|scripts/bare-root": ("scripts/check-install", "scripts/bare-root run"),
    r"apt-get|pip install|luarocks|cmake --install": ("scripts/check-install", "README.md"),
    r"cmake -B build -DHWPMU_BUILD_TESTS": ("scripts/test", "ctest --test-dir"),
    r"cmake -B build-arm64": ("scripts/check-cross", "toolchain-debian.cmake"),
    r"hwpmu-selftest": ("tests/integration/test_selftest.py", "hwpmu-selftest"),
    r"llvm-bolt": ("tests/integration/test_profile_compilers.py", "llvm-profgen"),
    r"perf inject --jit": ("tests/integration/test_jit_profile.py", '"inject", "--jit"'),
    r"perf stat .*hwpmu_cqm": ("tests/guest/test_cqm_perf.sh", "hwpmu_cqm/llc_state/"),
    r"mount -t resctrl": ("tests/stock/test_doctor.c", "once_it_is_mounted_as_told"),
}

REFUSALS = {"no_hardware", "other_vendor", "hypervisor", "firmware", "old_kernel", "not_mounted"}
REFUSALS |= {"paranoid", "capability", "denied", "unsupported"}
NEEDS_ONE_VENDORS_CPU = re.compile(r"-e (mem_load_retired\.|retired_branch_instructions)")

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


def shell_blocks(page):
    blocks = BLOCK.finditer(page.read_text())
    return [commands_of(block) for block in blocks if block[2] in ("sh", "console")]


def starts_like(pattern, commands):
    return any(re.search(rf"(?:^|&& (?:sudo )?)(?:{pattern})", command) for command in commands)


def commands_to_run(page):
    found = []
    for commands in shell_blocks(page):
        is_elsewhere = any(starts_like(pattern, commands) for pattern in RUN_ELSEWHERE)
        found += [command for command in commands if not is_elsewhere or VERB.match(command)]
    return found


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
        assert RUN_HERE.match(written), "run this here, or name its test in RUN_ELSEWHERE"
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


@pytest.mark.parametrize("pattern", RUN_ELSEWHERE)
def test_what_is_run_elsewhere_is_in_the_manual_and_in_that_test(pattern):
    assert any(starts_like(pattern, commands) for page in PAGES for commands in shell_blocks(page))
    path, text = RUN_ELSEWHERE[pattern]
    assert text in (ROOT / path).read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_command_hides_in_another_kind_of_block(page):
    for block in BLOCK.finditer(page.read_text()):
        assert block[2] in LANGUAGES, block[0]
        if block[2] == "text":
            assert not re.search(r"^ *\$ ", block[3], re.M), block[0]
        if block[2] in ("sh", "console"):
            assert commands_of(block), block[0]
