"""What a person reads from `check`, `status` and `retest`."""

import fcntl
import json
import os
import pty
import re
import struct
import subprocess
import termios
from contextlib import suppress
from pathlib import Path

import pytest
from rigs.daemon import environment
from rigs.node import Node, has_reason, is_ready
from rigs.tools import DMAREADY


def named_node(directory, pairs):
    node = Node(directory, pairs)
    node.standins.set("no_peermem")
    node.env["DMAREADY_STATE_DIR"] = node.state_dir
    for number, (gpu, nic) in enumerate(zip(node.host.gpus, node.host.nics, strict=True)):
        node.host.write(f"{gpu.path}/serial_number", f"69225100112{number}")
        node.host.write(f"sys/bus/pci/slots/{number + 1}/address", gpu.address[:-2])
        node.host.add_interface(nic, f"ens{number}np0")
    return node


@pytest.fixture
def node(tmp_path):
    return named_node(tmp_path, 2)


def test_a_port_that_is_down(node):
    node.host.set_port(node.host.nics[1], up=False)
    result = node.run("check")
    masked = re.sub(r"(\d+\.\d+( \([\d.]+\))? +){3}", "FIGURES ", result.stdout)
    golden = Path(__file__).with_name("port_down.golden").read_text()
    assert result.returncode == 1
    assert [line.split() for line in masked.splitlines()] == [line.split() for line in golden.splitlines()]


def test_a_healthy_node_says_nothing_that_looks_like_an_error(node):
    result = node.run("check")
    with node.daemon() as daemon:
        daemon.wait_for(is_ready)
        status = daemon.control("status")
    for text in (result.stdout + result.stderr, status.stdout, daemon.log()):
        assert not re.search(r"(?i)fail|error|fix|bad address|unsupported|container|warn", text), text
        assert text.count("peermem is not set up") == 1
    lines = result.stdout.splitlines()
    assert lines[0] == lines[-1] == "gpu-node: READY: RDMA works on both GPUs."


def test_an_absent_mode_is_explained_where_it_is_required(node):
    lines = node.run("check", "--require", "gpu_rdma_peermem").stdout
    assert lines.startswith("gpu-node: NOT READY: RDMA by peermem is not available.")
    assert "EFAULT" in lines and "only one RDMA mode" not in lines


def test_one_line_about_corruption_leads_every_answer(node):
    node.standins.set("corrupt", device=node.host.gpus[1].address)
    said = "Data was corrupted in a transfer: GPU 1 (0000:0a:00.0) and bnxt_re1 (ens1np0) [data_mismatch]."
    with node.daemon() as daemon:
        assert daemon.wait_for(has_reason("data_mismatch"))["summary"] == said
        assert said in daemon.request("/readyz")[1]
        assert daemon.control("status").stdout.startswith(f"gpu-node: NOT READY: {said}\n")
    for only in ((), ("--only", "kernel")):
        result = node.run("check", "--state-dir", node.state_dir, *only)
        assert result.stdout.startswith(f"gpu-node: NOT READY: {said}\n")


def test_a_ready_node_names_a_fault_in_what_is_not_required(node):
    first = node.run("check", "--storage-dir", node.directory / "absent").stdout.splitlines()[0]
    assert first.startswith("gpu-node: READY: RDMA works on both GPUs. Something that is not required fails.")
    assert "absent" in first


def test_a_fault_of_the_set_up_is_not_laid_on_a_container(node):
    node.host.remove(f"dev/dri/renderD{node.host.gpus[0].render_minor}")
    text = node.run("check").stdout
    assert "Fix, in how dmaready is set up:" in text and "container" not in text


def test_eight_gpus_fit_a_terminal_of_80_columns(tmp_path):
    node = named_node(tmp_path, 8)
    node.standins.set("corrupt", device=node.host.gpus[2].address)
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    shown = b""
    with subprocess.Popen([DMAREADY, "check"], env=environment(node.env), stdout=theirs), suppress(OSError):
        os.close(theirs)
        while True:
            shown += os.read(ours, 4096)
    os.close(ours)
    lines = re.sub(r"\x1b\[[\d;]+m", "", shown.decode()).splitlines()
    assert lines[0].startswith("gpu-node: NOT READY") and max(map(len, lines)) <= 80
    assert any(line.split() == ["GPU", "2", "0000:10:00.0", "3", "692251001122"] for line in lines)


@pytest.mark.parametrize(("busy", "status", "named"), [([1], 0, "GPU 1"), ([0, 1], 2, "GPUs 0-1")])
def test_a_retest_says_which_gpus_it_left_out(node, busy, status, named):
    with node.daemon() as daemon:
        daemon.wait_for(is_ready)
        for index in busy:
            node.host.start_job(node.host.gpus[index])
        result = daemon.control("retest", "--wait")
        retest = daemon.health()["last_retest"]
    assert (result.returncode, retest["tested"], len(retest["left_out"])) == (
        status,
        2 - len(busy),
        len(busy),
    )
    assert f"left out rdma on {named}. A job is using the GPU." in result.stdout
    assert ("Nothing was tested" in result.stdout.splitlines()[0]) == (status == 2)


def test_a_retest_that_finds_every_port_down_is_a_no(node):
    for nic in node.host.nics:
        node.host.set_port(nic, up=False)
    with node.daemon() as daemon:
        result = daemon.control("retest", "--json")
    assert (result.returncode, json.loads(result.stdout)["last_retest"]["tested"]) == (1, 0)
    assert "GPUs 0-1. A NIC port is down." in result.stderr


def test_versions_are_in_the_metrics(node):
    with node.daemon() as daemon:
        daemon.wait_for(is_ready)
        metrics = daemon.request("/metrics")[1]
    assert 'version_info{component="GPU driver",gpu="0000:04:00.0",version="6.16.6"} 1' in metrics
    assert 'version_info{component="NIC firmware",nic="bnxt_re1",version="231.2.63.0"} 1' in metrics
