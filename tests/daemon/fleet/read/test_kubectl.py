"""`dmaready fleet --kubernetes`, with the real kubectl and API server.

The pods' addresses exist nowhere. The API server reaches them as it does in a managed cluster, through a
tunnel, which here ends at daemons on loopback.
"""

import contextlib
import json
import os
import select
import socket
import socketserver
import subprocess
import threading
from pathlib import Path

import pytest
from rigs.cluster import CHART, Cluster, tool
from rigs.daemon import environment, report_of, run, wait_until
from rigs.mock_daemons import MockDaemons, hang, healthy
from rigs.node import Node, is_alive, is_ready
from rigs.tools import DMAREADY

pytestmark = pytest.mark.rig


class Tunnel(socketserver.BaseRequestHandler):
    def handle(self):
        daemon = self.server.daemons.get(self.request.recv(4096).split()[1].decode())
        if daemon is None:
            return self.request.sendall(b"HTTP/1.1 502 No route to host\r\nContent-Length: 0\r\n\r\n")
        with socket.create_connection(daemon.split(":")) as link, contextlib.suppress(ConnectionError):
            self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            while data := (source := select.select([link, self.request], [], [])[0][0]).recv(65536):
                (self.request if source is link else link).sendall(data)


class TunnelledCluster(Cluster):
    def __init__(self, directory):
        super().__init__(directory)
        self.tunnel = socketserver.ThreadingUnixStreamServer(str(self.directory / "tunnel"), Tunnel)
        self.tunnel.daemon_threads, self.tunnel.daemons, self.pods = True, {}, 0
        threading.Thread(target=self.tunnel.serve_forever, daemon=True).start()

    def launch(self, name, flags):
        if name == "kube-apiserver":
            way = {
                "proxyProtocol": "HTTPConnect",
                "transport": {"uds": {"udsName": self.tunnel.server_address}},
            }
            config = {"apiVersion": "apiserver.k8s.io/v1beta1", "kind": "EgressSelectorConfiguration"}
            config["egressSelections"] = [{"name": "cluster", "connection": way}]
            flags["egress-selector-config-file"] = self.write("egress.json", json.dumps(config))
        super().launch(name, flags)

    def add_daemon(self, node, address, rack, phase="Running"):
        """A pod from the chart's DaemonSet."""
        if self.call("GET", f"/api/v1/nodes/{node}")[0] == 404:
            self.add_node(node, labels={"rack": rack})
        self.pods += 1
        pod = self.must("GET", "/apis/apps/v1/namespaces/gpu/daemonsets/dmaready")["spec"]["template"]
        pod["metadata"]["name"], pod["spec"]["nodeName"] = f"dmaready-{self.pods}", node
        self.must("POST", "/api/v1/namespaces/gpu/pods", pod)
        status = {"phase": phase, "podIP": f"192.0.2.{self.pods}"}
        self.must("PATCH", f"/api/v1/namespaces/gpu/pods/dmaready-{self.pods}/status", {"status": status})
        self.tunnel.daemons[f"{status['podIP']}:9841"] = address


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with TunnelledCluster(tmp_path_factory.mktemp("k")) as started:
        started.run(
            "helm", "install", "dmaready", CHART, "-n", "gpu", "--create-namespace", "--set=listen.port=9841"
        )
        yield started
    started.tunnel.shutdown()
    started.tunnel.server_close()


@pytest.fixture
def laptop(cluster, tmp_path):
    """The variables of a user whose kubectl logs its process id and its arguments."""
    wrapper = tmp_path / "kubectl"
    wrapper.write_text(f'#!/bin/sh\necho "$$ $1" >>{tmp_path}/calls\nexec {tool("kubectl")} "$@"\n')
    wrapper.chmod(0o755)
    (tmp_path / "t").mkdir()
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "HOME": tmp_path, "TMPDIR": tmp_path / "t"}
    return env | {"KUBECONFIG": cluster.kubeconfig}


def calls(laptop):
    return [line.split() for line in (laptop["HOME"] / "calls").read_text().splitlines()]


def outcome(fleet):
    return {
        node["name"]: (node["problems"] or [{"reason": node["state"]}])[0]["reason"]
        for node in fleet["nodes"]
    }


def test_daemons_are_found_and_read_through_one_proxy(cluster, laptop):
    with MockDaemons([healthy("localhost")] * 3) as mocks:
        for number, address in enumerate(mocks.addresses):
            cluster.add_daemon(f"a{number}", address, "a")
        cluster.add_daemon("a0", None, "a", phase="Failed")
        cluster.add_daemon("a-cut-off", None, "a")
        cluster.add_daemon("a-pending", None, "a", phase="Pending")
        cluster.add_daemon("elsewhere", None, "z")
        cluster.add_node("a-bare", labels={"rack": "a"})
        status, fleet = report_of("fleet", "--kubernetes", "-l", "rack=a", "--timeout=60", env=laptop)
        assert [call[1] for call in calls(laptop)] == ["get", "get", "proxy"]
        everything = report_of("fleet", "--kubernetes", "--timeout=60", env=laptop)[1]
        named = report_of(
            "fleet", "--kubernetes", "a1", "-n", "gpu", "--context=test", "--timeout=60", env=laptop
        )
    expected = {"a-cut-off": "no_connection", "a-pending": "no_daemon", "a-bare": "no_daemon"}
    assert (status, outcome(fleet)) == (2, {"a0": "ready", "a1": "ready", "a2": "ready"} | expected)
    assert outcome(everything).keys() >= {"a0", "elsewhere"}
    assert (named[0], outcome(named[1])) == (0, {"a1": "ready"})
    assert not any(is_alive(call[0]) for call in calls(laptop))
    assert list(laptop["TMPDIR"].iterdir()) == []


def test_a_sweep_brings_its_token_past_the_api_server(cluster, laptop, tmp_path):
    (tmp_path / "token").write_text("a-long-enough-token-0123456789")
    with Node(tmp_path).daemon("--token-file", tmp_path / "token") as daemon:
        daemon.wait_for(is_ready, 120)
        cluster.add_daemon("b0", daemon.address, "b")
        arguments = [
            "fleet",
            "--kubernetes",
            "b0",
            "--timeout=60",
            "--sweep",
            "--token-file",
            tmp_path / "token",
        ]
        result = run(*arguments, env=laptop)
    assert result.stdout.startswith("SIGNED OFF: of 1 node, 1 ready."), result


def test_the_proxy_does_not_outlive_a_killed_command(cluster, laptop):
    with MockDaemons([hang]) as mocks:
        cluster.add_daemon("c0", mocks.addresses[0], "c")
        command = [DMAREADY, "fleet", "--kubernetes", "c0", "--timeout=100"]
        with subprocess.Popen(command, env=environment(laptop)) as process:
            wait_until(lambda: mocks.requests, 100)
            process.kill()
    wait_until(lambda: not is_alive(calls(laptop)[-1][0]))
    assert list(laptop["TMPDIR"].iterdir()) == []


def test_a_user_who_may_not_proxy_is_told(cluster, laptop, tmp_path):
    cluster.add_daemon("d0", None, "d")
    cluster.run("kubectl", "create", "role", "lister", "-n", "gpu", "--verb=list", "--resource=pods")
    cluster.run("kubectl", "create", "rolebinding", "lister", "-n", "gpu", "--role=lister", "--user=reader")
    config = json.loads(Path(cluster.kubeconfig).read_text())
    config["users"][0]["user"]["as"] = "reader"
    (tmp_path / "config").write_text(json.dumps(config))
    env = laptop | {"KUBECONFIG": tmp_path / "config"}
    status, fleet = report_of("fleet", "--kubernetes", "-n", "gpu", "d0", "--timeout=60", env=env)
    assert (status, outcome(fleet)) == (2, {"d0": "proxy_forbidden"})
    result = run("fleet", "--kubernetes", env=env)
    assert (result.returncode, result.stdout, "cannot list resource" in result.stderr) == (2, "", True)


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--selector=rack=none", "no node matches"),
        ("--namespace=default", "no pod has the labels"),
        ("--kubectl=absent-kubectl", "cannot run absent-kubectl"),
    ],
)
def test_finding_nothing_is_no_pass(laptop, flag, words):
    result = run("fleet", "--kubernetes", flag, env=laptop)
    assert (result.returncode, result.stdout, words in result.stderr) == (2, "", True), result.stderr
