"""bench rdma --server and bench rdma HOST, on stand-in NICs."""

import fcntl
import json
import os
import socket

import pytest
from rigs.bench import Running
from rigs.daemon import wait_until
from rigs.ports import reserve_ports

VERSION = b"6.06 dmaready1\0\0"
JOB = {"directions": ["to_peer"], "modes": ["host"]}
RAIL = {"name": "a:1", "id": "", "subnet": "", "rank": 0, "roce": True}
REQUEST = {"job": JOB, "hostname": "a", "boot_id": "", "rails": [RAIL], "runs": [0]}
REQUEST |= {"named_nic": False, "server_nic": "", "claimed": []}
two_rails = pytest.mark.parametrize("two_nodes", [2], indirect=True)


def nics(end):
    return {nic for nic, _, _ in end.figures}


def greeted(server, version=VERSION):
    link = socket.create_connection(("127.0.0.1", server.port()), timeout=60)
    link.sendall(version)
    assert link.recv(16, socket.MSG_WAITALL) == VERSION
    return link


@two_rails
def test_every_rail_runs_at_once(two_nodes):
    client, server = two_nodes.run("-D", "500ms", "--memory", "host")
    assert len(client.figures) == len(server.figures) == 4 and client.status == server.status == 0
    first, second = two_nodes.client.workers()
    assert max(first.start, second.start) < min(first.end, second.end)
    assert "no authentication" in server.log


@two_rails
def test_only_the_client_needs_flags(two_nodes):
    flags = ("-d", "bnxt_re1", "-s", "4k,1M", "-q", 3, "-t", 7, "-n", 50, "-m", 1024, "--traffic-class", 104)
    client, server = two_nodes.run(*flags, "--memory", "peermem", "--direction", "from_peer")
    assert (client.problems, server.problems, nics(server)) == (set(), set(), {"bnxt_re1"})
    wanted = {"queue_pairs": 3, "depth": 7, "iterations": 150, "mtu_bytes": 1024, "traffic_class": 104}
    for one, size in zip(server.findings, (4096, 1 << 20), strict=True):
        assert (one["mode"], one["direction"]) == ("peermem", "to_peer")
        assert one["details"].items() >= (wanted | {"message_bytes": size}).items()


def test_latency_and_the_table(two_nodes):
    server = two_nodes.start_server()
    table = two_nodes.client.run("bench", "rdma", "127.0.0.1", "-p", server.port(), "--latency").stdout
    heading, *rows = table.splitlines()
    assert "MEDIAN us" in heading and heading.split()[-2:] == ["PEER", "VERIFIED"]
    assert [row.split()[-2:] for row in rows] == [["far-node", "yes"]] * 4


@two_rails
def test_rails_match_by_subnet_before_rank(two_nodes):
    routes = "".join(f"eth{net}\t000{net}12C6\t00000000\t0001\t0\t0\t0\t00FFFFFF\n" for net in (0, 1))
    for node, subnets in ((two_nodes.client, (0, 1)), (two_nodes.server, (1, 0))):
        node.host.write("proc/net/route", routes)
        for nic, subnet in zip(node.host.nics, subnets, strict=True):
            node.host.write(f"{nic.port}/gids/0", f"0000:0000:0000:0000:0000:ffff:c612:0{subnet}07")
    client, server = two_nodes.run("-d", "bnxt_re0", "--memory", "host")
    assert (nics(client), nics(server)) == ({"bnxt_re0"}, {"bnxt_re1"})


@two_rails
def test_a_rail_that_the_server_lacks_warns(two_nodes):
    client, _ = two_nodes.run(
        "--memory",
        "host",
        "--rail-id",
        "bnxt_re0=a,bnxt_re1=b",
        server_flags=("--rail-id", "bnxt_re0=a,bnxt_re1=c"),
    )
    assert (client.status, client.problems, nics(client)) == (0, {("warn", "no_shared_rail")}, {"bnxt_re0"})


@two_rails
def test_a_port_that_is_down_holds_up_no_other_rail(two_nodes):
    two_nodes.server.host.set_port(two_nodes.server.host.nics[0], up=False)
    client, server = two_nodes.run()
    assert (server.problems, client.problems) == ({("fail", "port_down")}, {("skipped", "peer_left")})
    assert nics(client) == nics(server) == {"bnxt_re1"}


@two_rails
@pytest.mark.parametrize("server_nic", ["bnxt_re1", "bnxt_re0"])
def test_two_ports_of_one_node(two_nodes, server_nic):
    two_nodes.server = two_nodes.client
    client, server = two_nodes.run("-d", "bnxt_re0", "--server-nic", server_nic)
    assert (client.problems, nics(client), nics(server)) == (set(), {"bnxt_re0"}, {server_nic})


def test_neither_end_waits_for_a_lock(two_nodes):
    host = two_nodes.server.host
    held = os.open(host.root / host.gpus[0].path / "power", os.O_RDONLY)
    fcntl.flock(held, fcntl.LOCK_EX)
    client, server = two_nodes.run(server_flags=("--worker-timeout", "1h"))
    os.close(held)
    assert (client.problems, server.problems) == (
        {("skipped", "peer_left")},
        {("skipped", "test_in_progress")},
    )


def test_a_client_waits_for_its_server_and_a_port_scan_does_not_use_it_up(two_nodes):
    (port,) = reserve_ports(1)
    client = two_nodes.start(two_nodes.client, "client", "bench", "rdma", "127.0.0.1", "-p", port)
    wait_until(lambda: "nothing listens" in client.log.read_text())
    two_nodes.start_server("-p", port)
    assert client.wait().status == 0

    server = two_nodes.start_server()
    for words in (b"", b"GET / HTTP/1.1\r\n\r\n"):
        with socket.create_connection(("127.0.0.1", server.port())) as scan:
            scan.sendall(words)
    assert two_nodes.client.run("bench", "rdma", "127.0.0.1", "-p", server.port()).returncode == 0
    assert server.wait().log.count("dropped a connection") == 2


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        (REQUEST | {"job": JOB | {"sizes": [1 << 29]}}, "256 MiB for --size times --qp"),
        (REQUEST | {"job": JOB | {"queue_pairs": 1024, "depth": 1024}}, "--qp times --tx-depth"),
        (REQUEST | {"job": JOB | {"duration_seconds": 4000}}, "3600 s for --duration"),
        (REQUEST | {"job": JOB | {"queue_pairs": 0}}, "malformed"),
        (REQUEST | {"runs": [1]}, "malformed"),
        (REQUEST | {"server_nic": "\x1b[31mnone"}, "' [31mnone' is not one of bnxt_re0"),
        ("x" * 40000, "a line of over"),
    ],
    ids=range(7),
)
def test_the_server_refuses_a_bad_request_and_starts_no_worker(two_nodes, line, complaint):
    server = two_nodes.start_server()
    with greeted(server) as link:
        link.sendall(json.dumps(line).encode() + b"\n")
        ended = server.wait()
    assert (ended.status, ended.problems) == (2, {("unknown", "peer_refused")})
    assert complaint in ended.problem()["message"] and not two_nodes.server.workers()


def test_the_client_is_told_the_limit(two_nodes):
    client, _ = two_nodes.run("-s", "512M")
    assert client.status == 2 and "at most 256 MiB" in client.problem()["message"]


def test_another_release_is_refused(two_nodes):
    server = two_nodes.start_server()
    with greeted(server, b"6.06 dmaready2\0\0"):
        assert "another protocol" in server.wait().problem()["message"]


@pytest.mark.parametrize("lines", [["relay {}"], ["relay []"] * 3, ["stayed"], ["relay \x01"], ["nonsense"]])
def test_nonsense_from_the_other_worker_is_no_evidence(two_nodes, lines):
    server = two_nodes.start_server()
    with greeted(server) as link:
        link.sendall("\n0 ".join([json.dumps(REQUEST), "ready", *lines, "stayed\n"]).encode())
        assert server.wait().problems == {("skipped", "peer_left")}


@pytest.mark.parametrize(
    "flags",
    [
        ("--server", "::1"),
        ("::1", "127.0.0.1"),
        ("-p", 1),
        ("--direction", "to_peer"),
        ("::1", "--bind", "::1"),
    ],
)
def test_flags_that_contradict_are_bad_usage(two_nodes, flags):
    assert Running(two_nodes.client, "client", "bench", "rdma", *flags).wait().status == 64
