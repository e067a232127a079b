"""Remedies that the stock guests' tiny kernels can't try."""

import json
import os
import sys

import pytest


@pytest.mark.usefixtures("live")
def test_a_tracepoint_counts_once_tracefs_is_mounted_as_told(run):
    if os.geteuid() != 0:
        pytest.skip("only root can mount tracefs, even in a namespace of its own")
    event = "sched:sched_process_exec"
    stat = [sys.executable, "-m", "hwpmu", "stat", "--json", "-e", event, "env", "env", "true"]

    def after(command, **options):
        script = f'umount -qR /sys/kernel/tracing /sys/kernel/debug; {command} && exec "$@"'
        return json.loads(run("unshare", "-m", "sh", "-c", script, "sh", *stat, **options).stdout)

    error = after("true", status=125)["error"]
    assert error["reason"] == "not_mounted"
    assert after(error["remedy"])["rows"][0]["value"]["value"] == 3
