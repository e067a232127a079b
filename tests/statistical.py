"""A pytest plugin for tests that hold live samples against a tolerance.

Chance, or a hypervisor that takes the CPU away, can fail such a test on correct code. After a
failed assertion it is run twice more, and must pass both times. The summary names it. A repeat
that misses while the hypervisor takes time is made again, a few times at most.
"""

import os
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol

OUTVOTED = pytest.StashKey[list]()
REPEATS = 2
MOST_RUNS = 6
DISTURBING_SECONDS = 0.05


def pytest_configure(config):
    config.stash[OUTVOTED] = []


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call):
    report = yield
    report.missed = (
        call.when == "call" and bool(call.excinfo) and call.excinfo.type is AssertionError
    )
    return report


def stolen_seconds():
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


def only_missed(reports):
    failures = [report for report in reports if report.failed]
    return bool(failures) and all(report.missed for report in failures)


def outvote(item, nextitem):
    """Gives the reports of a run that passed, or None."""
    passes = 0
    for _ in range(MOST_RUNS):
        before = stolen_seconds()
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
        if all(report.passed for report in reports):
            passes += 1
        elif not only_missed(reports) or stolen_seconds() - before < DISTURBING_SECONDS:
            return None
        if passes == REPEATS:
            return reports
    return None


def pytest_runtest_protocol(item, nextitem):
    if not item.get_closest_marker("statistical"):
        return None
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    reports = runtestprotocol(item, log=False, nextitem=nextitem)
    if only_missed(reports) and (passed := outvote(item, nextitem)):
        item.config.stash[OUTVOTED] += [report for report in reports if report.failed]
        reports = passed
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


def pytest_terminal_summary(terminalreporter, config):
    for report in config.stash[OUTVOTED]:
        terminalreporter.line(report.longreprtext)
        terminalreporter.line(f"UNSTEADY {report.nodeid} missed, and then passed twice")
