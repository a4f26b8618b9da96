"""Daemons in guests test each other's Soft-RoCE rails through a switch with faults."""

import json
import re

import pytest
from rigs.daemon import findings, wait_until
from rigs.peers import condemnations

pytestmark = pytest.mark.rig

PATIENCE = 300
# Soft-RoCE's rate means nothing.
NO_FLOOR = ("--fabric-floor-warn", "0.01%")


def start(fabric, count=4, flags=NO_FLOOR):
    nodes = fabric.nodes[:count]
    peers = ",".join(node.address for node in nodes)

    def start_one(node):
        node.standins.set("no_peermem")
        secret = node.directory / "secret"
        secret.write_text("a secret of the four daemons\n")
        return node.daemon(
            "--peers", peers, "--fabric-secret-file", secret, "--retry-interval", "5s", *flags
        ).start()

    return fabric.each(start_one, nodes)


def on_rail(report, rail, **wanted):
    return findings(report, name="fabric", nic=f"rxe{rail}", **wanted)


def passes(report, rail):
    found = on_rail(report, rail)
    return len(on_rail(report, rail, mode="dmabuf", status="pass")) == 2 and not any(
        "blame" in item for item in found
    )


def await_passes(daemons, rails=(0, 1)):
    for daemon in daemons:
        daemon.wait_for(
            lambda report: report["ready"] and all(passes(report, rail) for rail in rails), PATIENCE
        )


def await_blame(daemon, rail, blame):
    report = daemon.wait_for(lambda report: on_rail(report, rail, blame=blame), PATIENCE)
    return report, on_rail(report, rail, blame=blame)[0]


def meet(daemon, other):
    assert daemon.control("retest", "--peer", other.node.address).returncode == 0


@pytest.fixture(scope="class")
def four_daemons(booted_fabric):
    """Started once, since their loopbacks take longer than their meetings."""
    yield start(booted_fabric)
    booted_fabric.reset()


class TestFourDaemons:
    @pytest.fixture
    def daemons(self, four_daemons, booted_fabric):
        """All pass before each test, and must again once its faults are mended."""
        await_passes(four_daemons)
        yield four_daemons
        booted_fabric.clear()
        await_passes(four_daemons)

    def test_a_healthy_fabric_passes_and_one_peer_can_be_chosen(self, daemons):
        for daemon in daemons:
            report = daemon.health()
            assert report["capabilities"]["gpu_rdma_fabric"] == "yes"
            for figure in findings(report, name="fabric", status="pass"):
                assert figure["peer"] in {other.node.name for other in daemons} - {daemon.node.name}
                assert figure["details"]["queue_pairs"] >= 4 and figure["details"]["verified_bytes"] > 0
                assert len({flow["label"] for flow in figure["flows"] if flow["passed"]}) >= 4
        assert condemnations(daemons) == [0] * 4

        metrics = daemons[0].request("/metrics")[1]
        assert len(re.findall(r"^dmaready_fabric_bandwidth_bytes_per_second\{", metrics, re.MULTILINE)) == 8
        assert not re.search(r"node[123]", metrics)
        results = json.loads(daemons[0].request("/v1/history")[1])["results"]
        assert {one["direction"] for one in results if one["name"] == "fabric"} == {"to_peer", "from_peer"}

        def peers_in(report):
            return {item["peer"] for item in findings(report, name="fabric", status="pass")}

        earlier = peers_in(daemons[0].health())
        chosen = next(daemon for daemon in daemons[1:] if daemon.node.name not in earlier)
        meet(daemons[0], chosen)
        daemons[0].wait_for(lambda report: peers_in(report) == {chosen.node.name}, PATIENCE)

    def test_a_cut_port_and_dropped_long_frames_condemn_their_own_ports(self, daemons, booted_fabric):
        before = condemnations(daemons[2:])
        booted_fabric.drop(rail=0, node=daemons[0].node)
        booted_fabric.drop(rail=1, node=daemons[1].node, longer_than=1500)
        meet(daemons[0], daemons[1])
        for rail, reasons in enumerate([{"no_route", "no_answer"}, {"long_packets_dropped"}]):
            report, fault = await_blame(daemons[rail], rail, "node")
            assert (
                fault["reason"] in reasons
                and fault["status"] == "fail"
                and "or its switch" in fault["message"]
            )
            assert report["capabilities"]["gpu_rdma"] == report["capabilities"]["gpu_rdma_fabric"] == "no"
            assert [gpu["ready"] for gpu in report["gpus"]] == [rail != 0, rail != 1]
        await_passes(daemons[2:])
        assert condemnations(daemons[2:]) == before

    def test_loss_is_named_and_spoilt_flows_are_the_fabrics_fault(self, daemons, booted_fabric):
        before = condemnations(daemons[1:])
        booted_fabric.drop(rail=0, node=daemons[0].node, share=0.002)
        booted_fabric.drop(rail=1, node=daemons[0].node, flows=0.25)
        meet(daemons[0], daemons[1])
        report, fault = await_blame(daemons[0], 1, "fabric")
        assert fault["reason"] == "some_paths_fail" and {flow["passed"] for flow in fault["flows"]} == {
            True,
            False,
        }
        assert report["capabilities"]["gpu_rdma_fabric"] == "no" and report["gpus"][1]["ready"]
        daemons[0].wait_for(lambda report: on_rail(report, 0, reason="packet_loss"), PATIENCE)
        assert condemnations(daemons[1:]) == before
        # A warning waits for the next interval.
        booted_fabric.clear()
        meet(daemons[0], daemons[1])

    def test_a_busy_peers_answer_to_a_ping_shows_that_the_idle_ones_are_cut_off(self, daemons, booted_fabric):
        """On the second rail a firewall drops the answers, so only MADs tell. Their driver must be loaded."""
        outside, *inside, busy = daemons
        outside.node.run("[ ! -e /sys/module/ib_umad ]")
        outside.node.load_modules_on_demand()
        before = condemnations([outside])
        firewall = f"to {outside.node.rail_addresses[1]} ipproto icmp blackhole"
        busy.node.run(f"ip rule add {firewall}")
        for gpu in busy.node.host.gpus:
            busy.node.host.start_job(gpu)
        for daemon in inside:
            booted_fabric.drop(rail=0, between=(outside.node, daemon.node))
            booted_fabric.drop(rail=1, between=(outside.node, daemon.node))
        meet(outside, inside[0])

        def pinged(report):
            doubts = findings(report, name="fabric", blame="undetermined")
            return {one["nic"] for one in doubts if "1 of 3 peers" in one["message"]} == {"rxe0", "rxe1"}

        assert outside.wait_for(pinged, PATIENCE)["ready"]
        assert condemnations([outside]) == before
        booted_fabric.clear()
        busy.node.run(f"ip rule del {firewall}")
        busy.node.host.end_job()
        # A warning waits for the next interval.
        meet(inside[0], outside)

    def test_a_rail_that_goes_down_everywhere_condemns_nobody(self, daemons, booted_fabric):
        before = condemnations(daemons)
        booted_fabric.drop(rail=1)
        meet(daemons[0], daemons[1])
        for daemon in daemons:
            report, fault = await_blame(daemon, 1, "undetermined")
            assert fault["status"] == "warn" and fault["peer"] in fault["message"]
            assert report["ready"] and report["capabilities"]["gpu_rdma_fabric"] == "unknown"
        assert condemnations(daemons) == before


def test_two_nodes_alone_cannot_place_a_fault_and_a_job_or_a_death_at_the_far_end_is_no_evidence(fabric):
    fabric.drop(rail=0, node=fabric.nodes[0])
    near, far = start(fabric, 2)
    for daemon, other in ((near, far), (far, near)):
        report, fault = await_blame(daemon, 0, "undetermined")
        assert fault["peer"] == other.node.name
        assert report["ready"] and report["capabilities"]["gpu_rdma_fabric"] == "unknown"
    fabric.clear()
    await_passes([near, far])

    def interrupt_a_meeting(interrupt, reason):
        before, left = len(far.node.standins.workers()), near.log().count("peer_left")
        far.node.standins.set("hang")
        meet(near, far)
        wait_until(lambda: len(far.node.standins.workers()) >= before + 2, PATIENCE, far.log)
        interrupt()
        wait_until(lambda: near.log().count("peer_left") >= left + 2, PATIENCE, near.log)
        report = near.wait_for(
            lambda report: len(findings(report, name="fabric", reason=reason)) == 2, PATIENCE
        )
        assert report["capabilities"]["gpu_rdma_fabric"] == "yes" and passes(report, 0) and passes(report, 1)
        assert not findings(report, name="fabric", status="warn")

    host = far.node.host
    interrupt_a_meeting(lambda: [host.start_job(gpu) for gpu in host.gpus], "no_idle_peer")
    assert far.health()["capabilities"]["gpu_rdma_fabric"] == "yes"
    far.node.standins.clear()
    host.end_job()
    near.wait_for(lambda report: not findings(report, name="fabric", reason="no_idle_peer"), PATIENCE)
    interrupt_a_meeting(far.kill, "no_idle_peer")
