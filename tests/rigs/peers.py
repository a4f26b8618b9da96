"""Pretend nodes on this machine whose daemons are each other's peers, over stand-in NICs."""

import contextlib
import json

from rigs.daemon import findings
from rigs.host import Host
from rigs.node import Node
from rigs.ports import reserve_ports

SECRET = "0123456789abcdef0123456789abcdef"


def as_peer(node, peers, *arguments, secret=SECRET):
    """The node's daemon, not yet started."""
    (node.directory / "secret").touch(0o600)
    (node.directory / "secret").write_bytes(secret.encode())
    return node.daemon("--peers", peers, "--fabric-secret-file", node.directory / "secret", *arguments)


def nodes_on_wire(directory, count, pairs=1):
    return [Node(directory / f"node{index}", pairs).on_wire(directory / "wire") for index in range(count)]


def fleet_with_two_gpus_on_one_port(directory):
    """Gives the first of those GPUs, and three nodes. The first node has them."""
    host = Host(directory / "node0/host")
    switch = host.add_switch()
    first, _ = (host.add_gpu(host.add_bridge(switch)) for _ in range(2))
    host.add_nic("bnxt_re0", host.add_bridge(switch))
    return first, [
        Node(directory / f"node{index}", host=None if index else host).on_wire(directory / "wire")
        for index in range(3)
    ]


@contextlib.contextmanager
def peer_daemons(nodes, *arguments):
    """Starts them, each named for its node's directory."""
    with contextlib.ExitStack() as stack:
        addresses = [f"127.0.0.1:{port}" for port in reserve_ports(len(nodes))]
        daemons = []
        for node, address in zip(nodes, addresses, strict=True):
            daemon = as_peer(node, ",".join(addresses), "--node-name", node.directory.name, *arguments)
            daemon.arguments[daemon.arguments.index("--listen") + 1] = address
            daemons.append(stack.enter_context(daemon))
        yield daemons


def meet(daemon, other):
    daemon.control("retest", "--peer", other.address, "--wait")


def start_jobs(*nodes):
    for node in nodes:
        node.host.start_job(node.host.gpus[0])


def condemned(report):
    return findings(report, blame="node", status="fail")


def condemnations(daemons):
    """How often each has said that it cannot do RDMA."""
    histories = [json.loads(daemon.request("/v1/history")[1]) for daemon in daemons]
    return [
        sum(one["what"] == "gpu_rdma" and one["to"] == "no" for one in history["changes"])
        for history in histories
    ]


def fabric_is(state):
    return lambda report: report["capabilities"]["gpu_rdma_fabric"] == state
