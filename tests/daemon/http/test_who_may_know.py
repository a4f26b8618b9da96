"""What a stranger on the network, and another user of the node, can learn and do."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from rigs.daemon import Daemon, findings
from rigs.host import Host
from rigs.kubelet import PodResources, plugin_devices, pod_with
from rigs.node import BRISK, Node, has_reason, is_ready
from rigs.tools import DMAREADY, missing

PATHS = ("/", "/v1/health", "/v1/history", "/readyz", "/selfz", "/metrics")
NAMES = ("secret-run", "4242", "secret-pod", "jobs/")
RELAYED = {"X-Forwarded-For": "192.0.2.7"}


def names_told(daemon, headers):
    text = "".join(daemon.request(path, headers=headers)[1] for path in PATHS)
    return {name for name in NAMES if (f"pid {name}" if name.isdigit() else name) in text}


def test_only_loopback_and_the_token_learn_whose_jobs_run(tmp_path):
    host = Host(tmp_path / "host")
    switch = host.add_switch()
    with_process, _, with_pod = (host.add_gpu(host.add_bridge(switch)) for _ in range(3))
    host.add_nic("bnxt_re0", host.add_bridge(switch))
    node = Node(tmp_path, host=host)
    host.start_job(with_process, name="secret-run")
    (tmp_path / "token").write_text("open-sesame")
    with tempfile.TemporaryDirectory() as short, PodResources(Path(short, "kubelet.sock")) as kubelet:
        os.utime(kubelet.socket, (0, 0))  # a kubelet that has only just started is not believed
        kubelet.pods = [pod_with("secret-pod", plugin_devices("amd.com/gpu", with_pod.address))]
        flags = ("--token-file", tmp_path / "token", "--pod-resources-socket", kubelet.socket)
        with node.daemon(*flags) as daemon:
            daemon.wait_for(lambda report: len(findings(report, reason="gpu_busy")) == 2, 120)
            whole = daemon.wait_for(has_reason("nic_in_use"))
            assert names_told(daemon, {}) == set(NAMES)
            assert names_told(daemon, RELAYED | {"Authorization": "Bearer open-sesame"}) == set(NAMES)
            assert names_told(daemon, RELAYED) == set()
            assert names_told(daemon, {"Forwarded": "for=192.0.2.7", "Authorization": "Bearer no"}) == set()
            told = json.loads(daemon.request("/v1/health", headers=RELAYED)[1])
    assert [item.get("reason") for item in told["checks"]] == [item.get("reason") for item in whole["checks"]]
    assert {item["message"] for item in findings(told, reason="gpu_busy")} == {"a job holds the GPU"}


def test_the_history_hides_a_job_that_outlived_its_process(node):
    node.host.start_job(node.host.gpus[0])
    node.host.write("proc/1/comm", "systemd")
    node.host.write("proc/2/comm", "kthreadd")
    node.host.remove("proc/4242")
    with node.daemon("--rdma-interval", "200ms") as daemon:
        daemon.wait_for(
            lambda report: findings(report, reason="gpu_held_by_dead_process", status="fail"), 120
        )
        assert "process 4242" in daemon.request("/v1/history")[1]
        told = daemon.request("/v1/history", headers=RELAYED)[1]
        assert "a job that has ended" in told and "process 4242" not in told


@pytest.mark.rig
def test_a_request_from_another_address_is_told_of_a_job(fabric):
    node = fabric.nodes[0]
    for gpu in node.host.gpus:
        node.host.start_job(gpu, name="secret-run")
    with node.daemon("--listen", "[::]:9840") as daemon:
        daemon.wait_for(has_reason("gpu_busy"), 300)
        assert names_told(daemon, {}) == set()
        for address, knows in (("127.0.0.1", True), ("[::1]", True), (node.address, False)):
            told = node.run(f"busybox wget -qO- http://{address}:9840/v1/health").stdout
            assert ("secret-run" in told) == knows, address


def test_an_ordinary_user_can_read_and_give_no_order(node):
    if os.geteuid() != 0:
        missing("root, to become another user")

    def as_nobody(*arguments):
        command = [program, *arguments, "--state-dir", state]
        return subprocess.run(
            command, user=65534, group=65534, extra_groups=[], capture_output=True, text=True
        )

    # pytest's own folders, and perhaps the build's, are closed to other users.
    with tempfile.TemporaryDirectory() as top:
        os.chmod(top, 0o755)
        program, state = shutil.copy(DMAREADY, top), Path(top, "state")
        with Daemon(state, *BRISK, env=node.env) as daemon:
            daemon.wait_for(is_ready, 120)
            read = as_nobody("status", "--json")
            assert read.returncode == 0 and json.loads(read.stdout)["ready"], read.stderr
            for order in ("retest", "pause", "resume", "forget"):
                refused = as_nobody(order)
                assert refused.returncode == 2 and "only the daemon's own user" in refused.stderr
            assert "paused_until" not in daemon.health()
        assert list(state.glob("*.sock")) == []
