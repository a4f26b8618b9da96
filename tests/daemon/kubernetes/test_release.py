"""A release whose image never runs, from its install to its removal."""

import pytest
from rigs.cluster import CHART, CONDITION, PREFIX, TAINT
from rigs.release import NAMESPACE, leftovers, run_container, run_containers

pytestmark = pytest.mark.rig
TRACES = [
    {"metadata": {"labels": {f"{PREFIX}ready": "false"}}},
    {"metadata": {"labels": {f"{PREFIX}gpu-rdma-capable": "true"}}},
    {"metadata": {"annotations": {f"{PREFIX}boot-id": "first"}}},
    {"metadata": {"annotations": {f"{PREFIX}old-heartbeat": "long ago"}}},
    {"spec": {"taints": [TAINT]}},
    {"status": {"conditions": [{"type": CONDITION, "status": "Unknown"}]}},
]


@pytest.fixture
def mistyped(node):
    """The release, in a namespace that now admits only restricted pods."""

    def enforce(level):
        labels = {"pod-security.kubernetes.io/enforce": level}
        node.cluster.must("PATCH", f"/api/v1/namespaces/{NAMESPACE}", {"metadata": {"labels": labels}})

    enforce("restricted")
    node.release.upgrade("image.repository=dmaraedy")
    yield node.release
    enforce("privileged")


def test_the_secret_survives_an_upgrade(release):
    other = ("other", "-n", NAMESPACE)

    def secret_after(*command):
        release.cluster.run("helm", *command, *other, CHART, "--set=fabric.enabled=true")
        path = f"/api/v1/namespaces/{NAMESPACE}/secrets/other-dmaready-fabric"
        return release.cluster.must("GET", path)["data"]

    assert secret_after("install") == secret_after("upgrade", "--set=gate=taint")
    release.cluster.run("helm", "uninstall", *other, "--no-hooks")


def test_uninstalling_succeeds_if_no_daemon_has_written_anything(mistyped, node):
    cluster = node.cluster
    with mistyped.helm_uninstall("--wait") as (helm, hook, fallback):
        assert "remove" not in fallback.containers
        hook.report(waiting={"reason": "ContainerCreating"})
        assert "timed out" in run_container(fallback, "wait-for-failure", "--timeout=1s").stderr
        other_job = f"/apis/batch/v1/namespaces/{NAMESPACE}/jobs/other"
        assert cluster.call("PATCH", other_job, {"spec": {}}, token=fallback.token)[0] == 403

        for trace in TRACES:
            metadata = trace.get("metadata", {}) | {"name": "marked"}
            cluster.must("POST", "/api/v1/nodes", trace | {"metadata": metadata})
            check = run_container(fallback, "check")
            cluster.must("DELETE", "/api/v1/nodes/marked")
            assert check.returncode != 0 and "Node marked: " in check.stdout, trace

        neighbours = {"metadata": {"labels": {f"{PREFIX}not-ours": "true"}}}
        cluster.must("PATCH", f"/api/v1/nodes/{node.name}", neighbours)
        hook.fail_to_pull()
        assert run_containers(fallback) is None
        mistyped.end_once_deleted(hook)
        assert helm.wait(90) == 0
    assert leftovers(cluster) == []


def test_uninstalling_fails_if_traces_remain_that_no_image_can_remove(mistyped, node):
    cluster = node.cluster
    cluster.run("kubectl", "taint", "node", node.name, "{key}:{effect}".format(**TAINT))
    with mistyped.helm_uninstall() as (helm, hook, fallback):
        for pod in (hook, fallback):
            node.wait(lambda pod=pod: cluster.must("GET", pod.path)["spec"].get("nodeName") == node.name)
        hook.fail_to_pull()
        assert run_containers(fallback) == "check"
        job = f"/apis/batch/v1/namespaces/{NAMESPACE}/jobs/dmaready-uninstall"
        cluster.must("PATCH", job, {"spec": {"activeDeadlineSeconds": 1}})
        mistyped.end_once_deleted(hook)
        assert helm.wait(90) == 1
    assert leftovers(cluster) == [] and node.tainted()
