"""A node that crashed says nothing as it goes, so the API server itself withdraws its results."""

import pytest
from rigs.cluster import PREFIX
from rigs.jobs import CAPABLE, assert_binds, assert_pending, selecting, submit

pytestmark = pytest.mark.rig


def taint_keys(node):
    return {item["key"] for item in node.get()["spec"].get("taints", [])}


@pytest.mark.parametrize(
    ("gate", "label", "kept"),
    [("labels", f"{PREFIX}gpu-rdma", {}), ("taint", CAPABLE, {"gpu-rdma-capable": "true"})],
    ids=["labels", "taint"],
)
def test_no_job_lands_between_a_crash_and_the_first_test(node, label, kept):
    path = f"/api/v1/nodes/{node.name}"
    # Most Nodes have no list of taints at all.
    node.cluster.must("PATCH", path, {"spec": {"taints": None}})
    node.foreign = node.foreign_parts()
    node.start_and_settle()
    # The policy must know the label of every capability, and take no other.
    planted = {PREFIX + name.replace("_", "-"): "true" for name in node.daemon.health()["capabilities"]}
    node.daemon.kill()
    node.cluster.must("PATCH", path, {"metadata": {"labels": planted | {f"{PREFIX}not-one-of-ours": "kept"}}})
    labels = node.labels()

    # A policy takes a moment to come into force.
    other_boot = {"status": {"nodeInfo": {"bootID": "other"}}}
    node.wait(
        lambda: "NodeRebooted" in str(node.cluster.must("PATCH", f"{path}/status?dryRun=All", other_boot))
    )

    # A kubelet that comes back in the same boot changes nothing.
    for status in ("False", "True", "False"):
        node.report_status(status)
        node.wait(lambda down=status == "False": ("node.kubernetes.io/not-ready" in taint_keys(node)) == down)
    assert node.labels() == labels and not node.tainted()

    early = submit(node, "early", selecting(label))
    node.host.reboot()
    node.report_status("True", nodeInfo={"bootID": node.boot_id()})
    assert node.labels() == kept | {"not-one-of-ours": "kept"}
    assert node.condition()["reason"] == "NodeRebooted"
    node.cluster.must("PATCH", path, {"metadata": {"annotations": {"example.com/a": "1"}}}, as_node=node.name)
    node.wait(lambda: "node.kubernetes.io/not-ready" not in taint_keys(node))
    assert node.tainted() == bool(kept)
    assert_pending(node, submit(node, "later", selecting(label)))
    assert_pending(node, early)

    node.start()
    assert_binds(node, early)
