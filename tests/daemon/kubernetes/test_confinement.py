"""What the chart's accounts may and may not do."""

import pytest
from rigs.cluster import CONDITION, PREFIX, TAINT
from rigs.tools import SOURCE

pytestmark = pytest.mark.rig
THEIRS = {"key": "example.com/old", "effect": "PreferNoSchedule"}
OURS = {"metadata": {"labels": {f"{PREFIX}ready": "true"}}}
FORBIDDEN = [
    ("", {"metadata": {"labels": {"example.com/new": "1"}}}, "only labels under"),
    ("", {"metadata": {"labels": {"example.com/rack": "8"}}}, "only labels under"),
    ("/status", {"metadata": {"labels": {"example.com/rack": None}}}, "only labels under"),
    ("", {"metadata": {"annotations": {"example.com/note": "1"}}}, "only annotations under"),
    ("", {"metadata": {"finalizers": ["example.com/hold"]}}, "may not change"),
    ("", {"spec": {"unschedulable": True}}, "may not change"),
    ("", {"spec": {"taints": None}}, "only the taint"),
    ("", {"spec": {"taints": [TAINT]}}, "only the taint"),
    ("", {"spec": {"taints": [THEIRS, TAINT | {"effect": "NoExecute"}]}}, "only the taint"),
    ("", {"spec": {"taints": [THEIRS, TAINT | {"key": f"{PREFIX}other"}]}}, "only the taint"),
    ("/status", {"status": {"allocatable": {"amd.com/gpu": "0"}}}, "may not change"),
    ("/status", {"status": {"nodeInfo": {"bootID": "other"}}}, "may not change"),
    ("/status", {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}, "only the GpuRdmaReady"),
]


def attempt(node, token, target, patch):
    """The refusal, or nothing if the write would go through."""
    status, reply = node.cluster.call("PATCH", f"/api/v1/nodes/{target}?dryRun=All", patch, token)
    return "" if status == 200 else reply["message"]


def test_a_pod_may_write_only_our_part_of_its_own_node(node):
    token = node.pod.token
    node.cluster.add_node("neighbour", labels={"kubernetes.io/os": "other"})
    node.running.callback(node.cluster.must, "DELETE", "/api/v1/nodes/neighbour")
    # A policy takes a moment to come into force.
    node.start()
    node.wait(lambda: "only the Node that its pod runs on" in attempt(node, token, "neighbour", OURS))
    assert "only the Node that its pod runs on" in attempt(node, token, "neighbour/status", OURS)
    assert attempt(node, token, node.name, OURS) == ""
    assert attempt(node, token, node.name, {"spec": {"taints": [THEIRS, TAINT]}}) == ""
    for subresource, patch, refusal in FORBIDDEN:
        assert refusal in attempt(node, token, node.name + subresource, patch), patch
    for path in ("nodes", "secrets", "pods", "events"):
        assert node.cluster.call("GET", f"/api/v1/{path}", token=token)[0] == 403
    assert node.cluster.call("DELETE", f"/api/v1/nodes/{node.name}?dryRun=All", token=token)[0] == 403


def test_the_cleanup_job_cannot_make_a_node_ready(node):
    token, status = node.release.cleanup_pod().token, f"{node.name}/status"
    assert "may only withdraw" in attempt(node, token, status, OURS)
    ready = {"status": {"conditions": [{"type": CONDITION, "status": "True"}]}}
    assert "may only withdraw" in attempt(node, token, status, ready)
    assert "only labels under" in attempt(node, token, status, FORBIDDEN[2][1])


def test_the_plain_manifests_are_accepted(release):
    files = [SOURCE / "deploy/kubernetes/dmaready.yaml", SOURCE / "deploy/examples/job.yaml"]
    flags = ["--dry-run=server", "--validate=strict", *(f"--filename={file}" for file in files)]
    assert "daemonset.apps/dmaready" in release.cluster.run("kubectl", "apply", *flags).stdout
