"""gate=taint, through a real scheduler, on a server with no API turned on beyond its defaults."""

import pytest
from rigs.cluster import PREFIX, TAINT
from rigs.host import Host
from rigs.jobs import CAPABLE, assert_binds, assert_pending, selecting, submit
from rigs.release import run_pod

pytestmark = pytest.mark.rig
JOB = selecting(CAPABLE)
ONLY_CAPABLE = {"gpu-rdma-capable": "true"}


@pytest.fixture
def gate():
    return "taint"


def break_rail(node):
    node.host.set_port(node.host.nics[0], up=False)
    node.wait_for("False", "PortDown")


def taint_writes(node):
    return sum(uri.endswith("=dmaready-taint") for uri in node.writes())


def test_a_fault_keeps_new_jobs_off_and_leaves_the_selector_of_running_ones(node):
    node.host.set_port(node.host.nics[0], up=False)
    node.start()
    node.wait_for("False")
    assert node.tainted() and CAPABLE not in node.get()["metadata"]["labels"]
    node.host.set_port(node.host.nics[0], up=True)
    assert_binds(node, submit(node, "running", JOB))
    assert node.labels()["ready-gpus"] == "1"

    break_rail(node)
    waiting = submit(node, "waiting", JOB)
    assert_pending(node, waiting, "untolerated taint")
    assert node.labels().items() >= (ONLY_CAPABLE | {"ready-gpus": "0"}).items()

    # The label outlasts a restart, a reboot and an edit by hand, all during the fault.
    node.reboot()
    node.start()
    node.wait(lambda: node.get()["metadata"]["annotations"][f"{PREFIX}boot-id"] == node.boot_id())
    assert node.tainted() and node.labels().items() >= ONLY_CAPABLE.items()
    node.cluster.must("PATCH", f"/api/v1/nodes/{node.name}", {"metadata": {"labels": {CAPABLE: None}}})
    node.wait(lambda: node.labels().items() >= ONLY_CAPABLE.items())
    assert_pending(node, waiting)

    node.host.set_port(node.host.nics[0], up=True)
    assert_binds(node, waiting)


def test_taints_that_others_write_meanwhile_are_kept(node):
    node.start_and_settle("--node-check-interval=5ms")
    path, added = f"/api/v1/nodes/{node.name}", []
    original = node.get()["spec"]["taints"]

    def add_one():
        """As a controller does. It also plants ours, so that the daemon always has a write to make."""
        found = node.get()
        theirs = {"key": f"example.com/n{len(added)}", "value": "v", "effect": "NoExecute"}
        theirs["timeAdded"] = "2020-01-01T00:00:00Z"
        taints = [item for item in found["spec"]["taints"] if item != TAINT] + [TAINT, theirs]
        patch = {
            "metadata": {"resourceVersion": found["metadata"]["resourceVersion"]},
            "spec": {"taints": taints},
        }
        if node.cluster.call("PATCH", path, patch)[0] == 200:
            added.append(theirs)
        return len(added) == 30

    while not add_one():
        pass
    node.wait(lambda: not node.tainted())
    assert node.get()["spec"]["taints"] == original + added
    node.cluster.must("PATCH", path, {"spec": {"taints": original}})


def test_a_node_with_no_gpu_is_never_tainted(node):
    bare = Host(node.directory / "bare")
    node.start(f"--host-root={bare.root}", "--expected-gpus=8")
    node.wait_for("False")
    assert taint_writes(node) == 0

    # Not even if its kubelet registered it so.
    taints = [*node.get()["spec"]["taints"], TAINT]
    node.cluster.must("PATCH", f"/api/v1/nodes/{node.name}", {"spec": {"taints": taints}})
    node.wait(lambda: not node.tainted())


def test_a_node_that_loses_every_gpu_is_tainted_until_that_is_accepted(node):
    node.start_and_settle()
    node.reboot()
    node.host.remove(f"sys/bus/pci/devices/{node.host.gpus[0].address}")
    node.start()
    node.wait_for("False")
    assert node.tainted() and node.labels().items() >= ONLY_CAPABLE.items()
    node.daemon.control("forget")
    node.wait(lambda: not node.tainted())
    assert "gpu-rdma-capable" not in node.labels()


def test_only_a_shutdown_withdraws_as_the_daemon_stops(node):
    node.start_and_settle()
    before = taint_writes(node)
    node.report_status("False", "PLEG is not healthy")
    assert node.daemon.stop() == 0
    assert node.labels()["ready"] == "true" and not node.tainted()

    node.start_and_settle()
    assert taint_writes(node) == before
    node.report_status("False", "node is shutting down")
    assert node.daemon.stop() == 0
    assert node.tainted() and node.labels() == ONLY_CAPABLE
    assert node.condition()["reason"] == "NodeShutDown"

    node.host.reboot()
    node.report_status("True", nodeInfo={"bootID": node.boot_id()})
    early = submit(node, "early", JOB)
    assert_pending(node, early, "untolerated taint")
    node.start()
    assert_binds(node, early)


def test_the_node_of_a_dead_daemon_is_tainted_and_keeps_the_label(node):
    node.start_and_settle()
    job = node.release.cleanup_pod()
    node.daemon.kill()
    node.wait(lambda: run_pod(job) and node.condition()["reason"] == "HeartbeatStopped")
    assert node.tainted() and node.labels() == ONLY_CAPABLE
    assert "0 withdrawn, 0 notes" in run_pod(job)
    assert TAINT | {"operator": "Exists"} in job.manifest["spec"]["tolerations"]
    lifted = {"spec": {"taints": node.foreign[1]["taints"]}}
    status, reply = node.cluster.call("PATCH", f"/api/v1/nodes/{node.name}", lifted, job.token)
    assert status == 422 and "may only withdraw" in reply["message"]

    node.start_and_settle()
    assert not node.tainted()
    node.reboot()
    run_pod(job, "--stale-after=30m")
    assert node.tainted() and node.labels() == ONLY_CAPABLE


def test_without_the_api_for_devices_the_whole_node_is_tainted(node):
    node.start_and_settle("--gate=device")
    assert "offers no devicetaintrules" in node.daemon.log()
    assert "\ndmaready_publish_failing 1\n" in node.daemon.request("/metrics")[1]
    break_rail(node)
    assert_pending(node, submit(node, "job", JOB), "untolerated taint")


def test_back_under_gate_labels_the_label_stays_only_while_it_is_true(node):
    node.start_and_settle()
    node.change_gate("labels")
    node.start_and_settle()
    assert node.labels().items() >= ONLY_CAPABLE.items()
    taints = [*node.get()["spec"]["taints"], TAINT]
    node.cluster.must("PATCH", f"/api/v1/nodes/{node.name}", {"spec": {"taints": taints}})
    node.wait(lambda: not node.tainted())
    break_rail(node)
    assert "gpu-rdma-capable" not in node.labels() and not node.tainted()
