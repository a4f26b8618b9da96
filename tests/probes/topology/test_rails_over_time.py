"""The rails as a running daemon keeps them."""

import pytest
from rigs.daemon import Daemon, findings
from rigs.node import Node, has_reason, is_ready


def test_a_loss_outlives_a_reboot_until_it_is_forgotten(tmp_path):
    node = Node(tmp_path, 4)
    with node.daemon() as daemon:
        daemon.wait_for(is_ready)
    node.host.remove(f"sys/bus/pci/devices/{node.host.gpus[3].address}")
    node.host.reboot()
    with node.daemon() as daemon:
        report = daemon.wait_for(has_reason("device_missing"))
        assert not report["ready"]
        assert findings(report, reason="device_missing", gpu=node.host.gpus[3].address)
        assert daemon.control("forget").returncode == 0
        daemon.wait_for(is_ready)
    assert node.check("--state-dir", node.state_dir)[0] == 0


@pytest.mark.parametrize("fault", ["port", "gpu"])
def test_a_fault_under_a_job_is_seen_between_passes(tmp_path, fault):
    node = Node(tmp_path)
    host = node.host
    with Daemon(node.state_dir, "--probe-interval", "1h", env=node.env) as daemon:
        daemon.wait_for(is_ready)
        host.start_job(host.gpus[0])
        if fault == "port":
            host.set_port(host.nics[0], up=False)
        else:
            host.write(f"{host.gpus[0].path}/config", b"\xff" * 4096)
        daemon.wait_for(lambda report: not report["ready"])


def test_a_link_that_is_set_down_leaves_the_node_ready(tmp_path):
    node = Node(tmp_path)
    interface = node.host.add_interface(node.host.nics[0], "eth0")
    with node.daemon() as daemon:
        daemon.wait_for(is_ready)
        node.host.write(f"{interface}/flags", "0x1002")
        node.host.set_port(node.host.nics[0], up=False)
        assert daemon.wait_for(has_reason("port_disabled"))["ready"]
        node.host.write(f"{interface}/flags", "0x1003")
        assert not daemon.wait_for(has_reason("port_down"))["ready"]


def test_a_counter_that_rose_while_the_daemon_was_stopped_fails(tmp_path):
    node = Node(tmp_path)
    counter = f"{node.host.gpus[0].path}/ras/aca_umc"
    node.host.write(counter, "ue: 0\nce: 0")
    with node.daemon() as daemon:
        daemon.wait_for(is_ready)
    node.host.write(counter, "ue: 1\nce: 0")
    with node.daemon() as daemon:
        assert not daemon.wait_for(has_reason("uncorrectable_error"))["ready"]
        assert "ras_uncorrectable" in daemon.request("/metrics")[1]
