"""No result outlives its boot, its daemon or its release."""

import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from rigs.cluster import PREFIX, our_labels
from rigs.daemon import environment, run
from rigs.release import NAMESPACE, leftovers, run_pod
from rigs.tools import DMAREADY

pytestmark = pytest.mark.rig
NOTE = f"{PREFIX}old-heartbeat"


def start(pod, *more):
    command = [DMAREADY, *pod.arguments, pod.account_flag, *more]
    return subprocess.Popen(command, env=environment(pod.env), stderr=subprocess.PIPE, text=True)


def run_until_noted(node, job):
    node.wait(lambda: run_pod(job) and NOTE in node.get()["metadata"]["annotations"])


def test_a_dead_daemon_loses_its_labels_on_the_second_run(node):
    node.start_and_settle()
    job, labels, heartbeat = node.release.cleanup_pod(), node.labels(), node.condition()["lastHeartbeatTime"]
    node.daemon.kill()
    run_until_noted(node, job)
    run_pod(job, "--confirm-after=10m")
    assert node.labels() == labels

    node.wait(lambda: run_pod(job) and node.labels() == {})
    assert "annotations" not in node.get()["metadata"]
    assert node.wait_for("Unknown", "HeartbeatStopped")["lastHeartbeatTime"] == heartbeat
    assert node.cluster.events(node.name)[-1][0] == "HeartbeatStopped"
    version = node.get()["metadata"]["resourceVersion"]
    run_pod(job)
    assert node.get()["metadata"]["resourceVersion"] == version

    node.start_and_settle()
    assert node.labels()["ready"] == "true"


def test_a_daemon_that_returns_during_the_grace_keeps_its_labels(node):
    node.start_and_settle()
    job = node.release.cleanup_pod()
    node.daemon.kill()
    run_until_noted(node, job)
    events = node.cluster.events(node.name)
    with start(job, "--grace=3s") as waiting:
        assert "1 nodes are silent" in waiting.stderr.readline()
        waiting.send_signal(signal.SIGSTOP)  # so that a slow machine does not use the grace up
        try:
            node.start_and_settle()
        finally:
            waiting.send_signal(signal.SIGCONT)
        assert "0 withdrawn" in waiting.stderr.read()
    assert node.cluster.events(node.name) == events

    assert "0 withdrawn" in run_pod(job, "--stale-after=30m")
    assert NOTE not in node.get()["metadata"]["annotations"]


def test_a_result_from_an_earlier_boot_goes_at_once(node):
    node.start_and_settle()
    node.reboot()
    run_pod(node.release.cleanup_pod(), "--stale-after=30m")
    assert node.labels() == {} and node.condition()["reason"] == "NodeRebooted"


def test_every_page_of_a_large_cluster_is_visited(cluster, tmp_path):
    def add(index):
        metadata = {"name": f"many-{index}", "labels": {"many": "", "other.example.com/ready": "true"}}
        cluster.must("POST", "/api/v1/nodes", {"metadata": metadata})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(210)))
    try:
        account = cluster.service_account_dir(tmp_path, cluster.token)
        flags = ("--remove", "--label-prefix=other.example.com", f"--service-account-dir={account}")
        assert "210 nodes: 210 cleared" in run("cleanup", *flags, env=cluster.env).stderr
        assert cluster.must("GET", "/api/v1/nodes?labelSelector=other.example.com/ready")["items"] == []
    finally:
        cluster.must("DELETE", "/api/v1/nodes?labelSelector=many")


def test_uninstall_removes_our_traces_once_the_pods_are_gone(node):
    node.start_and_settle()
    cluster = node.cluster
    with node.release.uninstalling() as hook, start(hook) as removal:
        node.wait(lambda: len(cluster.requests_by("dmaready-uninstall")) >= 2)
        assert node.labels()["ready"] == "true"
        node.daemon.stop()
        node.wait(lambda: "deletionTimestamp" in cluster.must("GET", node.pod.path)["metadata"])
        daemons = "labelSelector=app.kubernetes.io/component=daemon&gracePeriodSeconds=0"
        cluster.must("DELETE", f"/api/v1/namespaces/{NAMESPACE}/pods?{daemons}")
        assert removal.wait(60) == 0, removal.stderr.read()
    left = node.get()
    assert (our_labels(left), node.condition(), left["metadata"].get("annotations")) == ({}, {}, None)
    assert leftovers(cluster) == []
