"""The cqm_top example on the model of resctrl."""

import os
import re
import signal
import subprocess

import pytest


@pytest.fixture
def machine(resctrl_model, tmp_path):
    """Mounts the model, running a script by the clock; gives its root."""

    def start(script):
        resctrl_model(tmp_path / "machine", "--live", "--script", script)
        return tmp_path / "machine"

    return start


@pytest.fixture
def services(machine, source):
    return machine(source / "tests/support/resctrl_model/noisy-neighbour.script")


def groups(root):
    return os.listdir(root / "sys/fs/resctrl/mon_groups")


def last_table(text):
    return [line.split() for line in text.split("CGROUP\n")[-1].splitlines()]


def test_the_aggressor_ranks_first(services, build, run):
    top = run(build / "examples/cqm_top", "--root", services, "--count", 1, "--interval", 1500)
    table = last_table(top.stdout)
    assert len(table) == 4
    cache, status, _, _, _, name, label = table[0]
    assert (status, name, label) == ("estimated", "system.slice/report.service", "(simulated)")
    assert cache.startswith(">=") and 16 < float(cache[2:]) <= 32
    assert groups(services) == []


def test_an_interrupt_removes_the_groups(services, build):
    command = [build / "examples/cqm_top", "--root", services, "--interval", "10"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as top:
        top.stdout.readline()
        made = groups(services)
        top.send_signal(signal.SIGINT)
        top.communicate()
    assert (len(made), top.returncode, groups(services)) == (4, 0, [])


def test_a_cgroup_that_cannot_be_monitored_is_named(services, build, run):
    cgroups = ["nowhere", "system.slice/db.service"]
    top = run(build / "examples/cqm_top", "--root", services, "--count", 1, *cgroups)
    assert "nowhere: there is no cgroup" in top.stderr
    assert [line[5] for line in last_table(top.stdout)] == cgroups[1:]


def prometheus_text(machine, tmp_path, build, run):
    script = tmp_path / "script"
    script.write_text('spawn 1 1 a.slice/say"hi\\x2d\nwork 1 0 1G 1G\nspawn 2 2 a.slice/idle\n')
    options = ["--root", machine(script), "--count", 1, "--interval", 100, "--prometheus"]
    return run(build / "examples/cqm_top", *options).stdout


def test_prometheus_text_keeps_odd_names_as_text(machine, tmp_path, build, run):
    text = prometheus_text(machine, tmp_path, build, run)
    label = re.escape(r'group="a.slice/say\"hi\\x2d"')
    assert re.search(rf"^hwpmu_level_bytes{{.*llc_occupancy.*{label}.*}} [1-9]", text, re.MULTILINE)
    assert 'domain="1"' in text


@pytest.mark.full
def test_promtool_accepts_the_text(machine, tmp_path, build, run, tool):
    text = prometheus_text(machine, tmp_path, build, run)
    assert "llc_occupancy" in text
    run(tool("promtool"), "check", "metrics", input=text)


def test_a_living_owner_in_another_pid_namespace_is_spared(services, build, run, tool):
    unshare = [tool("unshare"), "--pid", "--fork"]
    if run(*unshare, "true", status=None).returncode:
        pytest.skip("this user may not make PID namespaces")
    top = [build / "examples/cqm_top", "--root", services, "--interval", "10"]
    with subprocess.Popen([*top, "system.slice/db.service"], stdout=subprocess.PIPE) as owner:
        try:
            owner.stdout.readline()
            before = groups(services)
            run(*unshare, *top, "--count", 1, "system.slice/web.service")
            assert (len(before), groups(services)) == (1, before)
        finally:
            owner.kill()
    run(*unshare, *top, "--count", 1, "system.slice/web.service")
    assert groups(services) == []
