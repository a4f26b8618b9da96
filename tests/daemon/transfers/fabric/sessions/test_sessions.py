"""Daemons that meet over stand-in NICs, whose rates and faults can be set exactly."""

import json

import pytest
from rigs.daemon import findings, wait_until
from rigs.host import KFD
from rigs.node import has_reason, is_ready
from rigs.peers import fabric_is, nodes_on_wire, peer_daemons

PATIENCE = 120


# At the crawl, the usual messages would outlast the worker's timeout.
@pytest.mark.parametrize(("count", "rate"), [(4, 0.1e9), (3, 1e6)], ids=["slow", "crawling"])
def test_a_slow_port_fails_under_the_default_floor_and_its_peers_stay_ready(tmp_path, count, rate):
    nodes = nodes_on_wire(tmp_path, count)
    for node in nodes:
        # A rate that a loaded machine can reach.
        node.host.write(f"{node.host.nics[0].port}/rate", "2.5 Gb/sec (1X SDR)")
        node.env = {name: value for name, value in node.env.items() if "FLOOR" not in name}
    nodes[0].standins.set("slow_port", rate=rate)
    with peer_daemons(nodes) as (slow, *others):
        report = slow.wait_for(
            lambda report: findings(report, reason="fabric_slow", blame="node", status="fail"), PATIENCE
        )
        assert report["verdict"] == "no" and "fabric_slow" in report["summary"]
        for daemon in others:
            assert daemon.wait_for(fabric_is("yes"), PATIENCE)["ready"]
        assert not any("timed_out" in daemon.log() for daemon in (slow, *others))


def test_unequal_mtus_warn_only_the_odd_node(tmp_path):
    nodes = nodes_on_wire(tmp_path, 3)
    nodes[0].standins.set("small_mtu")
    with peer_daemons(nodes, "--fabric-floor-warn", "0.01%") as (odd, *others):
        assert odd.wait_for(has_reason("mtu_unequal"), PATIENCE)["capabilities"]["gpu_rdma_fabric"] == "yes"
        for daemon in others:
            daemon.wait_for(
                lambda report: fabric_is("yes")(report) and not has_reason("mtu_unequal")(report), PATIENCE
            )


def test_a_condemned_port_stays_so_for_check_and_after_a_reboot_among_busy_peers(tmp_path):
    cut, *peers = nodes = nodes_on_wire(tmp_path, 4)
    cut.standins.set("drop")
    with peer_daemons(nodes, "--fabric-floor-warn", "0.01%") as (daemon, *_):
        daemon.wait_for(lambda report: findings(report, reason="no_answer", blame="node"), PATIENCE)
        for peer in peers:
            peer.host.start_job(peer.host.gpus[0])
        daemon.stop()
        cut.host.write("proc/sys/kernel/random/boot_id", "another boot")
        report = daemon.start().wait_for(has_reason("no_idle_peer"), PATIENCE)
        assert report["verdict"] == "no" and findings(report, name="rdma", status="pass")
        cut.env |= {"DMAREADY_PEERS": "node2", "DMAREADY_FABRIC_SECRET_FILE": "unread"}
        cut.env["DMAREADY_STATE_DIR"] = cut.state_dir
        status, report = cut.check("--only", "rdma")
        assert status == 1 and findings(report, blame="node")

        cut.standins.clear()
        peers[0].host.end_job()
        daemon.wait_for(is_ready, PATIENCE)


@pytest.mark.parametrize(("fault", "reason"), [("drop", "no_answer"), ("corrupt", "corrupt_in_transit")])
def test_a_retest_with_a_bad_peer_fails_though_this_node_is_cleared(tmp_path, fault, reason):
    nodes = nodes_on_wire(tmp_path, 4)
    with peer_daemons(nodes, "--fabric-floor-warn", "0.01%") as (bad, asker, *_):
        for daemon in (bad, asker):
            daemon.wait_for(fabric_is("yes"), PATIENCE)
        nodes[0].standins.set(fault)
        result = asker.control("retest", "--peer", bad.address, "--wait")
        assert result.returncode == 1, result.stdout
        assert result.stdout.startswith("fabric: FAIL") and "failed with node0" in result.stdout
        report = asker.health()
        assert report["ready"] and fabric_is("yes")(report)
        assert [one["reason"] for one in report["last_retest"]["peer_problems"]] == [reason]
        assert "data_mismatch" not in (nodes[1].state_dir / "state.json").read_text()


def test_a_retest_with_a_peer_passes_only_if_every_rail_does(tmp_path):
    nodes = nodes_on_wire(tmp_path, 2, pairs=2)
    with peer_daemons(nodes, "--fabric-floor-warn", "0.01%") as (asker, other):
        for daemon in (asker, other):
            daemon.wait_for(fabric_is("yes"), PATIENCE)

        def retest():
            result = asker.control("retest", "--peer", other.address, "--wait")
            return result.returncode, result.stdout.splitlines()[0]

        nodes[1].host.set_port(nodes[1].host.nics[1], up=False)
        other.wait_for(has_reason("port_down"), PATIENCE)
        assert retest() == (2, f"fabric: CANNOT TELL: a rail was not tested with {other.address}")
        nodes[1].standins.set("drop")
        assert retest() == (1, f"fabric: FAIL: a rail failed with {other.address}")


def test_wrong_data_outlives_a_daemon_that_dies_while_it_hears_witnesses(tmp_path):
    nodes = nodes_on_wire(tmp_path, 3)
    with peer_daemons(nodes, "--fabric-floor-warn", "0.01%", "--worker-timeout", "10m") as daemons:
        for daemon in daemons:
            daemon.wait_for(fabric_is("yes"), PATIENCE)
        corrupting, asker, _ = daemons
        nodes[0].standins.set("corrupt")
        nodes[2].standins.set("hang")
        asker.control("retest", "--peer", corrupting.address)
        state = nodes[1].state_dir / "state.json"
        wait_until(lambda: "data_mismatch" in state.read_text(), PATIENCE, asker.log)
        assert asker.health()["ready"]
        asker.kill()
        report = asker.start().wait_for(has_reason("data_mismatch"), PATIENCE)
        assert report["verdict"] == "no" and findings(report, peer="node0", blame="undetermined")


def test_a_broken_gpu_at_one_end_is_no_evidence_at_the_other(tmp_path):
    nodes = nodes_on_wire(tmp_path, 2)
    with peer_daemons(nodes, "--fabric-floor-warn", "0.01%") as (broken, healthy):
        healthy.wait_for(fabric_is("yes"), PATIENCE)
        nodes[0].standins.set("crash")
        assert healthy.control("retest", "--peer", broken.address, "--wait").returncode == 2
        broken.wait_for(lambda report: findings(report, name="fabric", reason="worker_crashed"), PATIENCE)
        report = healthy.health()
        assert (
            report["ready"]
            and fabric_is("yes")(report)
            and not findings(report, name="fabric", status="fail")
        )


def test_a_pause_ends_a_peers_meeting_and_refuses_the_next(tmp_path):
    nodes = nodes_on_wire(tmp_path, 2)
    with peer_daemons(nodes, "--fabric-floor-warn", "0.01%", "--worker-timeout", "10m") as (asker, paused):
        for daemon in (asker, paused):
            daemon.wait_for(fabric_is("yes"), PATIENCE)
        before = len(nodes[1].standins.workers())
        nodes[1].standins.set("hang")
        asker.control("retest", "--peer", paused.address)
        wait_until(lambda: len(nodes[1].standins.workers()) > before, PATIENCE, paused.log)
        paused.control("pause")
        report = asker.wait_for(has_reason("no_idle_peer"), PATIENCE)
        assert fabric_is("yes")(report) and len(nodes[1].standins.workers()) == before + 1


def test_a_job_that_ends_a_meeting_is_not_named_to_the_peer(tmp_path):
    nodes = nodes_on_wire(tmp_path, 2)
    with peer_daemons(nodes, "--fabric-floor-warn", "0.01%", "--worker-timeout", "10m") as (asker, busy):
        for daemon in (asker, busy):
            daemon.wait_for(fabric_is("yes"), PATIENCE)
        before = len(nodes[1].standins.workers())
        nodes[1].standins.set("hang")
        asker.control("retest", "--peer", busy.address)
        wait_until(lambda: len(nodes[1].standins.workers()) > before, PATIENCE, busy.log)
        nodes[1].host.start_job(nodes[1].host.gpus[0], name="secret-model")
        report = asker.wait_for(has_reason("no_idle_peer"), PATIENCE)
        (finding,) = findings(report, reason="no_idle_peer")
        assert finding["message"].endswith("the other end left: gpu_busy")
        assert "secret-model" not in asker.log()


def test_a_driver_read_that_hangs_in_an_inbound_session_is_stale_and_a_retest_returns(tmp_path):
    nodes = nodes_on_wire(tmp_path, 2)
    hung_node = nodes[1].with_meddler()
    with peer_daemons(nodes, "--fabric-floor-warn", "0.01%") as (asker, hung):
        for daemon in (asker, hung):
            daemon.wait_for(lambda report: fabric_is("yes")(report) and is_ready(report), PATIENCE)
            daemon.control("retest", "--wait")  # so that no round is left to run
        vram_file = f"{KFD}/proc/4242/vram_{hung_node.host.gpus[0].kfd_id}"
        hung_node.host.write(vram_file, 0)
        hung_node.meddle("block", hung_node.host.root / vram_file)
        asker.control("retest", "--peer", hung.address, "--wait")
        hung_node.meddle("later", 75)
        hung.wait_for(lambda report: findings(report, name="fabric", nic="bnxt_re0", reason="stale"))
        assert hung.control("retest", "--wait").returncode == 2
        hung_node.meddle("block", None)
        hung.wait_for(lambda report: is_ready(report) and not has_reason("stale")(report), PATIENCE)


def test_a_death_of_the_daemon_counts_during_an_inbound_session_but_not_after_it(tmp_path):
    def get_fabric_record():
        records = json.loads((nodes[1].state_dir / "state.json").read_text())["records"]
        return next(record for record in records if record["subject"]["name"] == "fabric")

    nodes = nodes_on_wire(tmp_path, 2)
    with peer_daemons(nodes, "--fabric-floor-warn", "0.01%", "--worker-timeout", "10m") as (asker, server):
        for daemon in (asker, server):
            daemon.wait_for(fabric_is("yes"), PATIENCE)
        assert asker.control("retest", "--peer", server.address, "--wait").returncode == 0
        wait_until(lambda: not get_fabric_record()["has_worker"])

        worker_count = len(nodes[1].standins.workers())
        nodes[1].standins.set("hang")
        asker.control("retest", "--peer", server.address)
        wait_until(lambda: len(nodes[1].standins.workers()) > worker_count, PATIENCE, server.log)
        server.kill()
        server.start()
        wait_until(lambda: get_fabric_record()["deaths"] == 1)
