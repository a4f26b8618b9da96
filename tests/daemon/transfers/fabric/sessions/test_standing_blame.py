"""What may and may not lift or move the blame that meetings have placed."""

import pytest
from rigs.daemon import findings
from rigs.node import has_reason, is_ready
from rigs.peers import (
    condemned,
    fleet_with_two_gpus_on_one_port,
    meet,
    nodes_on_wire,
    peer_daemons,
    start_jobs,
)

PATIENCE = 120
NO_FLOOR = ("--fabric-floor-warn", "0.01%")
has_wrong_data = has_reason("data_mismatch")


def corrupt(node):
    node.standins.set("corrupt", direction="to_peer", mode="host,dmabuf,peermem")


def test_a_renamed_peer_is_no_second_witness_of_wrong_data(tmp_path):
    nodes = nodes_on_wire(tmp_path, 2)
    corrupt(nodes[0])
    with peer_daemons(nodes, *NO_FLOOR) as (bad, good):
        for daemon in (bad, good):
            daemon.wait_for(has_wrong_data, PATIENCE)
        bad.stop()
        bad.arguments[bad.arguments.index("--node-name") + 1] = "renamed"
        bad.start()
        meet(bad, good)
        report = good.wait_for(lambda report: findings(report, peer="renamed", status="fail"), PATIENCE)
        assert not condemned(report) and has_wrong_data(bad.health())


def test_an_end_that_is_cleared_of_wrong_data_is_ready_after_a_restart_though_no_peer_is_free(tmp_path):
    nodes = nodes_on_wire(tmp_path, 3)
    corrupt(nodes[0])
    start_jobs(nodes[2])
    with peer_daemons(nodes, *NO_FLOOR) as (bad, good, third):
        for daemon in (bad, good):
            daemon.wait_for(has_wrong_data, PATIENCE)
        good.stop()
        nodes[2].host.end_job()
        third.wait_for(is_ready, PATIENCE)
        meet(bad, third)
        bad.wait_for(condemned, PATIENCE)
        start_jobs(nodes[0], nodes[2])
        good.start()
        good.control("retest")
        good.wait_for(is_ready, PATIENCE)


def test_wrong_data_with_a_peer_does_not_erase_a_ports_own_blame(tmp_path):
    nodes = nodes_on_wire(tmp_path, 3)
    nodes[0].standins.set("drop")
    with peer_daemons(nodes, *NO_FLOOR) as (port, peer, _):
        port.wait_for(condemned, PATIENCE)
        start_jobs(nodes[2])
        corrupt(nodes[1])
        nodes[0].standins.clear()
        meet(port, peer)
        assert condemned(port.wait_for(has_wrong_data, PATIENCE))


def test_blame_follows_its_port_when_a_boot_renumbers_the_buses(tmp_path):
    nodes = nodes_on_wire(tmp_path, 3)
    nodes[0].standins.set("drop")
    with peer_daemons(nodes, *NO_FLOOR) as (bad, *_):
        bad.wait_for(condemned, PATIENCE)
        start_jobs(*nodes[1:])
        bad.stop()
        nodes[0].reboot_with_buses_from(40)
        bad.start()
        report = bad.wait_for(lambda report: findings(report, name="rdma", status="pass"), PATIENCE)
        assert condemned(report) and report["verdict"] == "no"


def give_mtu(node, mtu):
    nic = node.host.nics[0]
    node.host.write(f"{nic.port}/gid_attrs/ndevs/0", "pretend-rail")
    node.host.write("sys/class/net/pretend-rail/mtu", mtu)
    if mtu == 1500:
        node.standins.set("small_mtu")


def test_short_packets_lift_the_blame_for_long_ones_only_if_the_port_itself_chose_them(tmp_path):
    nodes = nodes_on_wire(tmp_path, 4)
    for node, mtu in zip(nodes, [9000, 1500, 9000, 9000], strict=True):
        node.host.add_interface(node.host.nics[0], "pretend-rail")
        give_mtu(node, mtu)
    nodes[0].standins.set("drop", longer_than=1024)
    with peer_daemons(nodes, *NO_FLOOR) as (bad, odd, other, _):
        bad.wait_for(condemned, PATIENCE)
        meet(bad, odd)
        assert condemned(bad.health())

        bad.stop()
        give_mtu(nodes[0], 1500)
        bad.start()
        meet(bad, other)
        bad.wait_for(is_ready, PATIENCE)


@pytest.mark.parametrize("fault", [corrupt, lambda node: node.standins.set("drop")], ids=["corrupt", "cut"])
def test_a_ports_blame_holds_for_each_gpu_that_it_serves(tmp_path, fault):
    first, nodes = fleet_with_two_gpus_on_one_port(tmp_path)
    fault(nodes[0])
    with peer_daemons(nodes, *NO_FLOOR) as (bad, *_):
        assert [gpu["verdict"] for gpu in bad.wait_for(condemned, PATIENCE)["gpus"]] == ["no", "no"]
        start_jobs(*nodes[1:])
        bad.stop()
        bad.arguments += ["--exclude", first.address]
        bad.start()
        report = bad.wait_for(lambda report: findings(report, name="rdma", status="pass"), PATIENCE)
        assert report["verdict"] == "no" and condemned(report)
