"""What a job sees of the daemon, through a real scheduler."""

import pytest
import yaml
from rigs.cluster import PREFIX
from rigs.jobs import CAPABLE, assert_binds, assert_pending, selecting, submit
from rigs.kubelet import plugin_devices, pod_with
from rigs.tools import SOURCE

pytestmark = pytest.mark.rig
BY_LABEL = selecting(f"{PREFIX}gpu-rdma")


def test_pods_land_only_while_the_node_passes(node):
    first = submit(node, "first", BY_LABEL)
    assert_pending(node, first)
    node.start()
    assert_binds(node, first)
    node.wait_for("True")
    assert (
        node.labels().items() >= {"ready": "true", "kernel-dmabuf": "true", "gpu-rdma-dmabuf": "true"}.items()
    )

    node.host.set_port(node.host.nics[0], up=False)
    condition = node.wait_for("False", "PortDown")
    assert "bnxt_re0" in condition["message"] and "Check the cable" in condition["message"]
    assert node.labels()["gpu-rdma"] == "false" and "rdma-gigabytes-per-second" not in node.labels()
    node.wait(lambda: ("PortDown", condition["message"]) in node.cluster.events(node.name))
    assert "PortDown" in node.cluster.run("kubectl", "describe", "node", node.name).stdout.split("Events:")[1]
    second = submit(node, "second", BY_LABEL)
    assert_pending(node, second)

    node.host.set_port(node.host.nics[0], up=True)
    assert_binds(node, second)
    node.wait_for("True", "ChecksPassed")


def test_the_example_job_lands_and_requires_nothing_that_a_fault_would_change(node):
    node.start_and_settle("--gate=taint")
    spec = yaml.safe_load((SOURCE / "deploy/examples/job.yaml").read_text())["spec"]["template"]["spec"]
    assert_binds(node, submit(node, "example", spec))
    assert spec["nodeSelector"] == {CAPABLE: "true"} and "required" not in str(spec["affinity"])
    for term in spec["affinity"]["nodeAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"]:
        (preferred,) = term["preference"]["matchExpressions"]
        assert preferred["key"] in node.get()["metadata"]["labels"]


def test_a_job_can_ask_for_bandwidth(node):
    node.start_and_settle()
    measured = int(node.labels()["rdma-gigabytes-per-second"])

    def asking(operator, rate):
        rule = {"key": f"{PREFIX}rdma-gigabytes-per-second", "operator": operator, "values": [str(rate)]}
        terms = {"nodeSelectorTerms": [{"matchExpressions": [rule]}]}
        return BY_LABEL | {
            "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}
        }

    assert_pending(node, submit(node, "too-greedy", asking("Gt", measured)))
    assert_binds(node, submit(node, "content", asking("Lt", measured + 1)))


def test_a_reboot_withdraws_the_labels_until_the_node_passes_again(node):
    node.start_and_settle()
    node.reboot()
    node.kubelet.pods = [pod_with("early", plugin_devices("amd.com/gpu", node.host.gpus[0].address))]
    node.start()
    assert "jobs/early" in str(node.daemon.wait_for(lambda report: "gpu_busy" in str(report)))
    node.wait_for("Unknown")
    assert node.labels().keys() <= {"kernel-dmabuf", "ready-gpus"}
    node.kubelet.pods = []
    node.wait_for("True")
    assert node.get()["metadata"]["annotations"] == {f"{PREFIX}boot-id": node.boot_id()}
