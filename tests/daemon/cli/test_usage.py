"""Flags, variables and the config file."""

import json
import re
import subprocess

import pytest
from rigs.daemon import environment, report_of, run
from rigs.tools import DMAREADY


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["check", "--host-rot", "/"], "no flag --host-rot"),
        (["check", "--only", "kernel,rmda"], "--only: 'rmda'"),
        (["check", "--only", ""], "--only"),
        (["check", "--only"], "--only"),
        (["check", "--require", "gpu-rmda"], "--require: 'gpu-rmda'"),
        (["check", "--host-root", "/nowhere"], "--host-root: '/nowhere'"),
        (["check", "--pair", "0=mlx5_0"], "--pair"),
        (["check", "--pair", "05:00.0=a,0000:05:00.0=b"], "two pairs"),
        (["check", "--pair", "05:00.0=:1"], "--pair"),
        (["check", "--exclude", "0000:zz:00.0"], "--exclude"),
        (["check", "--floor-warn", "nan"], "--floor-warn"),
        (["check", "--config", "/nowhere.conf"], "/nowhere.conf"),
        (["check", "--config", "/dev/zero"], "not a regular file"),
        (["check", "extra"], "'extra'"),
        (["check", "status"], "'status'"),
        (["serve", "--listen", "9840"], "--listen"),
        (["serve", "--listen", "127.0.0.1:99999"], "--listen"),
        (["serve", "--rdma-interval", "0"], "--rdma-interval"),
        (["serve", "--token-file", "/nowhere"], "token-file"),
        (["pause", "--for", "ever"], "--for"),
        (["snapshot"], "FILE"),
        (["bench"], "command"),
        (["chekc"], "'chekc'"),
        ([], "command"),
    ],
)
def test_bad_usage_is_named_and_exits_64(arguments, named):
    result = run(*arguments)
    assert (result.returncode, result.stdout) == (64, "")
    assert named in result.stderr


def node_name(*arguments, env=None):
    return report_of("check", "--only", "kernel", *arguments, env=env)[1]["node"]


def test_a_flag_beats_a_variable_which_beats_the_file(tmp_path):
    config = tmp_path / "dmaready.conf"
    config.write_bytes(b"\xef\xbb\xbf# ours\r\n\tnode-name = from,  file \r\nlisten = 127.0.0.1:1\r\n")
    env = {"DMAREADY_CONFIG": config}
    assert node_name(env=env) == "from,  file"
    env["DMAREADY_NODE_NAME"] = "from-variable"
    assert node_name(env=env) == "from-variable"
    assert node_name("--node-name", "from-flag", env=env) == "from-flag"


def test_a_bad_key_or_value_in_the_file_is_named_with_its_line(tmp_path):
    config = tmp_path / "dmaready.conf"
    for text, named in [("\nstorage-dirs = /a", '"storage-dirs" on line 2'), ("floor-fail = half", "line 1")]:
        config.write_text(text)
        result = run("serve", "--config", config)
        assert result.returncode == 64
        assert named in result.stderr


def test_a_variable_that_is_no_setting_gets_a_warning_and_stops_nothing(node):
    node.env |= {"DMAREADY_RDMA_INTERVALL": "1m", "DMAREADY_PORT": "tcp://192.0.2.1:9840"}
    result = node.run("check", "--only", "kernel")
    assert result.returncode == 0
    assert "DMAREADY_RDMA_INTERVALL is not a setting" in result.stderr


def test_natural_spellings_are_taken_as_meant(node, tmp_path):
    (tmp_path / "conf").write_text(f"storage-dir = {tmp_path} ; nvme\n")
    flags = ("--config", tmp_path / "conf", "--require", "gpu-rdma-direct", "--floor-warn", "80%")
    status, report = node.check(*flags)
    assert (status, report["required"]) == (0, ["gpu_rdma_direct"])
    assert {item["volume"] for item in report["checks"] if "volume" in item} == {str(tmp_path)}


def test_an_answer_that_cannot_be_written_is_not_a_yes(node):
    command = [DMAREADY, "check", "--only", "kernel"]
    with open("/dev/full", "w") as full:
        result = subprocess.run(
            command, env=environment(node.env), stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert result.returncode == 2
    assert "No space left" in result.stderr


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--ignore-process=/opt/bin/rdcd"], "is read as 'rdcd'"),
        (["--floor-fail=0.5"], "0.5%, not as 50%"),
        (["--floor-fail=90", "--floor-warn=10"], "swapped"),
    ],
)
def test_a_value_that_is_probably_a_mistake_gets_a_warning(node, flags, said):
    result = node.run("check", "--only=kernel", *flags)
    assert (result.returncode, said in result.stderr) == (0, True)


def test_version_and_help():
    assert re.fullmatch(r"dmaready \d+\.\d+\.\d+\n", run("--version").stdout)
    assert "--rdma-interval" in run("serve", "--help").stdout
    assert "--rdma-interval" not in run("check", "--help").stdout


def test_outside_text_stays_text_in_logs_and_metrics(node):
    (node.host.root / "proc/sys/kernel/osrelease").write_bytes(b'6.12"\\\xff\x1b[31m\nfake 1\n')
    with node.daemon("--log-format", "json") as daemon:
        daemon.wait_for(lambda report: report["ready"])
        metrics = daemon.request("/metrics")[1]
    assert 'release="6.12\\"\\\\\ufffd' in metrics
    assert "\nfake" not in metrics
    assert {tuple(json.loads(line)) for line in daemon.log().splitlines()} == {("level", "message", "time")}
    assert "\x1b" not in node.run("check", "--only", "kernel").stdout
