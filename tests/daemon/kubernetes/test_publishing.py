"""The daemon keeps its Node right through restarts, outages and edits."""

import pytest
from rigs.cluster import CONDITION, PREFIX
from rigs.daemon import findings, wait_until
from rigs.peers import as_peer, meet, nodes_on_wire, peer_daemons

pytestmark = pytest.mark.rig
STEADY_RATE = 1.5e9  # however a loaded machine slows it, it stays within the label's 1 GB/s of slack


def test_a_steady_node_is_written_only_for_its_heartbeat(node):
    node.standins.set("slow", rate=STEADY_RATE)
    node.start_and_settle()
    before = node.writes()
    assert node.daemon.control("retest", "--wait").returncode == 0
    node.wait_for_reads(5)
    assert node.writes() == before

    first = node.condition()
    node.daemon.stop()
    node.start("--heartbeat-interval=1s")
    node.wait(lambda: len(node.writes()) >= len(before) + 3)
    assert node.condition()["lastHeartbeatTime"] > first["lastHeartbeatTime"]
    assert node.condition()["lastTransitionTime"] == first["lastTransitionTime"]


def test_a_rolling_upgrade_does_not_blink(node):
    node.standins.set("slow", rate=STEADY_RATE)
    node.start_and_settle()
    labels, events, writes = node.labels(), node.cluster.events(node.name), len(node.writes())
    assert node.daemon.stop() == 0
    node.pod.vanish()
    node.adopt_pod()
    node.start_and_settle("--floor-warn=70")
    assert (node.labels(), node.cluster.events(node.name)) == (labels, events)
    assert [uri.split("?")[0] for uri in node.writes()[writes:]] == [f"/api/v1/nodes/{node.name}/status"]


def test_edits_by_hand_and_a_new_node_object_are_put_right(node):
    node.start_and_settle()
    labels = node.labels()
    edited = {
        f"{PREFIX}ready": "false",
        f"{PREFIX}gpu-rdma": None,
        f"{PREFIX}rdma-gigabytes-per-second": "999",
    }
    node.cluster.must("PATCH", f"/api/v1/nodes/{node.name}", {"metadata": {"labels": edited}})
    node.wait(lambda: node.labels() == labels)
    node.cluster.patch_status(node.name, {"status": {"conditions": [{"type": CONDITION, "status": "False"}]}})
    node.wait_for("True")

    node.cluster.must("DELETE", f"/api/v1/nodes/{node.name}")
    node.wait(lambda: "404" in node.daemon.log())
    node.register()
    node.wait(lambda: node.labels() == labels and node.condition())


def test_a_label_set_by_hand_goes_while_the_answer_is_unknown(node):
    node.host.start_job(node.host.gpus[0])
    node.start()
    node.wait_for("Unknown", "GpuBusy")
    forged = {f"{PREFIX}ready": "true", f"{PREFIX}not-one-of-ours": "kept"}
    node.cluster.must("PATCH", f"/api/v1/nodes/{node.name}", {"metadata": {"labels": forged}})
    node.wait(lambda: "ready" not in node.labels())
    assert node.labels()["not-one-of-ours"] == "kept"


def test_a_replaced_token_is_picked_up(node):
    node.start_and_settle()
    node.cluster.service_account_dir(node.pod.directory, "expired")
    node.wait(lambda: "401" in node.daemon.log())
    node.host.set_port(node.host.nics[0], up=False)
    node.pod.renew_token()
    node.wait_for("False", "PortDown")
    assert node.pod.token not in node.daemon.log()


def test_an_outage_stops_neither_probes_nor_metrics(node):
    node.start_and_settle()
    node.cluster.kill("kube-apiserver")
    try:
        node.host.set_port(node.host.nics[0], up=False)
        node.daemon.wait_for(lambda report: report["capabilities"]["gpu_rdma"] == "no")
        assert "\ndmaready_ready 0" in node.daemon.request("/metrics")[1]
        assert node.daemon.request("/healthz")[0] == 200
    finally:
        node.cluster.start_api()
    node.wait_for("False", "PortDown")
    node.wait(lambda: "publishing works again" in node.daemon.log())


@pytest.mark.parametrize(
    ("key", "said"), [("rack", "leaf switch is 7"), ("leaf", "no label example.com/leaf")]
)
def test_the_leaf_can_come_from_a_label_of_the_node(node, key, said):
    node.start(f"--leaf-label=example.com/{key}")
    assert said in node.daemon.log()


def test_a_leaf_label_that_cannot_be_read_at_the_start_reaches_the_fabric_test_later(node, tmp_path):
    peers = nodes_on_wire(tmp_path, 2)
    peers[0].env |= node.cluster.env
    flags = (node.pod.account_flag, "--leaf-label=example.com/late-leaf", f"--node-name={node.name}")
    with peer_daemons(peers[1:]) as (other,), as_peer(peers[0], other.address, *flags) as daemon:
        assert "cannot read leaf-label" in daemon.log()
        patch = {"metadata": {"labels": {"example.com/late-leaf": "leaf9"}}}
        node.cluster.must("PATCH", f"/api/v1/nodes/{node.name}", patch)
        node.foreign = node.foreign_parts()

        def has_leaf():
            meet(daemon, other)
            return findings(daemon.health(), name="fabric", leaf="leaf9")

        wait_until(has_leaf, 120, daemon.log)
