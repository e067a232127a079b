"""A pytest plugin for tests that hold live samples against a tolerance.

Chance, or a hypervisor that takes the CPU away, can fail such a test on correct code. After a
failed assertion it is run twice more, and must pass both times. The summary names it.
"""

import pytest
from _pytest.runner import runtestprotocol

OUTVOTED = pytest.StashKey[list]()
REPEATS = 2


def pytest_configure(config):
    config.stash[OUTVOTED] = []


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call):
    report = yield
    report.missed = (
        call.when == "call" and bool(call.excinfo) and call.excinfo.type is AssertionError
    )
    return report


def pytest_runtest_protocol(item, nextitem):
    if not item.get_closest_marker("statistical"):
        return None
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    reports = runtestprotocol(item, log=False, nextitem=nextitem)
    failures = [report for report in reports if report.failed]
    if failures and all(report.missed for report in failures):
        repeats = [runtestprotocol(item, log=False, nextitem=nextitem) for _ in range(REPEATS)]
        if all(report.passed for repeat in repeats for report in repeat):
            item.config.stash[OUTVOTED] += failures
            reports = repeats[0]
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


def pytest_terminal_summary(terminalreporter, config):
    for report in config.stash[OUTVOTED]:
        terminalreporter.line(report.longreprtext)
        terminalreporter.line(f"UNSTEADY {report.nodeid} failed once, and then passed twice")
