"""Runs the shipped worker alone, on one job."""

import json
import os
import subprocess

from rigs.daemon import environment
from rigs.tools import WORKER


def replies_to(job, env=None, timeout=120, before=""):
    """`before` is shell text, such as a ulimit, that runs first in the worker's process."""
    result = subprocess.run(
        ["sh", "-c", f'{before}\nexec "$0" 3>&1 1>&2', WORKER],
        input=json.dumps(job | {"parent_pid": os.getpid()}),
        env=environment(env),
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    replies = [json.loads(line) for line in result.stdout.splitlines()]
    assert "done" in replies[-1]
    return replies


def findings_of(job, **options):
    return [reply["observation"] for reply in replies_to(job, **options) if "observation" in reply]
