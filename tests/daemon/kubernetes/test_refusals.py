"""When the API server refuses a write, the Node is not left saying that it is ready."""

import contextlib

import pytest
from rigs.cluster import PREFIX, TAINT
from rigs.release import run_pod

pytestmark = pytest.mark.rig
ROLE = "/apis/rbac.authorization.k8s.io/v1/clusterroles/dmaready"
ADMISSION = "/apis/admissionregistration.k8s.io/v1"


@contextlib.contextmanager
def rights_on_nodes(cluster, verbs):
    rules = cluster.must("GET", ROLE)["rules"]
    fewer = [rule | {"verbs": verbs} if rule["resources"] == ["nodes"] else rule for rule in rules]
    cluster.must("PATCH", ROLE, {"rules": fewer})
    try:
        yield
    finally:
        cluster.must("PATCH", ROLE, {"rules": rules})


@contextlib.contextmanager
def frozen_for_the_daemon(cluster, part):
    rule = {
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "operations": ["UPDATE"],
        "resources": ["nodes", "nodes/status"],
    }
    allowed = "!request.userInfo.username.endsWith(':dmaready')"
    allowed += f" || object.{part} == oldObject.{part}"
    objects = {
        "validatingadmissionpolicies": {
            "matchConstraints": {"resourceRules": [rule]},
            "validations": [{"expression": allowed, "message": "frozen"}],
        },
        "validatingadmissionpolicybindings": {"policyName": "frozen", "validationActions": ["Deny"]},
    }
    for kind, spec in objects.items():
        cluster.must("POST", f"{ADMISSION}/{kind}", {"metadata": {"name": "frozen"}, "spec": spec})
    try:
        yield
    finally:
        for kind in objects:
            cluster.must("DELETE", f"{ADMISSION}/{kind}/frozen")


def wait_until_refused(node):
    """A change of rights takes a moment, and shows when the daemon next has a label to correct."""

    def refused():
        edited = {"metadata": {"labels": {f"{PREFIX}kernel-dmabuf": "edited"}}}
        node.cluster.must("PATCH", f"/api/v1/nodes/{node.name}", edited)
        return "cannot publish" in node.daemon.log()

    node.wait(refused)


@pytest.mark.parametrize("verbs", [["get"], ["watch"]])
def test_labels_that_cannot_be_corrected_are_dropped(node, verbs):
    node.start_and_settle()
    with rights_on_nodes(node.cluster, verbs):
        wait_until_refused(node)
        node.host.set_port(node.host.nics[0], up=False)
        node.wait_for("False", "PortDown")
        assert {"ready", "gpu-rdma"} & node.labels().keys() == set()
        assert "\ndmaready_publish_failing 1\n" in node.daemon.request("/metrics")[1]
    node.wait(lambda: node.labels().get("gpu-rdma") == "false")


def test_labels_that_the_daemon_cannot_even_drop_go_with_the_next_cleanup(node):
    node.start_and_settle()
    with frozen_for_the_daemon(node.cluster, "metadata.labels"):
        wait_until_refused(node)
        node.host.set_port(node.host.nics[0], up=False)
        node.wait_for("False", "PortDown")
        assert node.labels()["ready"] == "true"
        run_pod(node.release.cleanup_pod())
        assert node.labels() == {}
    node.wait(lambda: node.labels().get("gpu-rdma") == "false")


def test_the_stable_label_goes_while_the_taint_is_refused(node):
    node.start_and_settle("--gate=taint")
    tainting = {"spec": {"taints": [*node.get()["spec"]["taints"], TAINT]}}
    with frozen_for_the_daemon(node.cluster, "spec"):
        path = f"/api/v1/nodes/{node.name}?dryRun=All"
        node.wait(lambda: node.cluster.call("PATCH", path, tainting, node.pod.token)[0] == 422)
        node.host.set_port(node.host.nics[0], up=False)
        node.wait_for("False", "PortDown")
        assert "gpu-rdma-capable" not in node.labels()
    node.wait(lambda: "gpu-rdma-capable" in node.labels())
    assert node.tainted()
