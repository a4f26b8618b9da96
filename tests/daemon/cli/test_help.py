"""--help."""

import re

from rigs.daemon import run
from test_docs import commands


def test_it_says_when_to_use_status_retest_and_check():
    advice = run("--help").stdout.partition("Which command?")[2]
    assert re.findall(r"\$ dmaready (\w+)", advice) == ["status", "retest", "check"]


def test_each_command_has_examples_whose_flags_exist_and_fits_80_columns():
    for command in [(), *commands()]:
        flags, _, examples = (text := run(*command, "--help").stdout).partition("Examples:")
        assert examples or command in [(), ("cleanup",)], command
        for line in re.findall(r"\$ .*", examples):
            assert set(re.findall(r"--[\w-]+", line)) <= set(re.findall(r"--[\w-]+", flags)), line
        assert [line for line in text.splitlines() if len(line) > 80 and len(line.split()) > 2] == []
