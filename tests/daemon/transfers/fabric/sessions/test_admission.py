"""Who may meet a daemon, and what the others are told."""

import contextlib
import http.client
import os
import select
import socket
import threading

import pytest
from rigs.daemon import findings, run, wait_until
from rigs.node import Node, has_reason, is_ready
from rigs.peers import SECRET, as_peer

UPGRADE = b"GET /v1/meet HTTP/1.1\r\nHost: x\r\nConnection: Upgrade\r\nUpgrade: dmaready-fabric/1\r\n\r\n"
NOBODY = "127.0.0.1:1"


def meeting_daemon(directory, peers, secret=SECRET):
    node = Node(directory)
    return node, as_peer(node, peers, "--retry-interval", "1h", secret=secret)


@pytest.fixture
def quiet(tmp_path):
    """A node that has run its own tests, and found no peer."""
    node, daemon = meeting_daemon(tmp_path / "quiet", NOBODY)
    with daemon:
        daemon.wait_for(lambda report: is_ready(report) and has_reason("peer_unreachable")(report))
        yield node, daemon


def connect(address):
    host, port = address.split(":")
    return socket.create_connection((host, int(port)), timeout=30)


def upgraded(address):
    connection = connect(address)
    connection.sendall(UPGRADE)
    assert connection.recv(4096).startswith(b"HTTP/1.1 101 ")
    return connection


def await_close(connection):
    with connection, contextlib.suppress(ConnectionError):
        while connection.recv(65536):
            pass


@contextlib.contextmanager
def recording_proxy(address):
    """Gives its own address, and what its one client sends."""
    recorded = bytearray()
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def relay():
            with (
                listener.accept()[0] as client,
                connect(address) as server,
                contextlib.suppress(ConnectionError),
            ):
                while data := (source := select.select([client, server], [], [])[0][0]).recv(65536):
                    recorded.extend(data if source is client else b"")
                    (server if source is client else client).sendall(data)

        thread = threading.Thread(target=relay, daemon=True)
        thread.start()
        yield f"127.0.0.1:{listener.getsockname()[1]}", recorded
        thread.join(60)


def test_rubbish_and_a_replayed_meeting_start_no_worker(quiet, tmp_path):
    node, daemon = quiet
    before = len(node.standins.workers())
    with recording_proxy(daemon.address) as (proxy, recorded):
        # As a Windows editor would save it.
        _, asker = meeting_daemon(tmp_path / "asker", proxy, f"\ufeff{SECRET}\r\n")
        with asker:
            wait_until(lambda: len(node.standins.workers()) > before, what=asker.log)
    assert SECRET.encode() not in recorded and b"rails" not in recorded
    daemon.control("retest", "--wait")

    before = len(node.standins.workers())
    replay = bytes(recorded).partition(b"\r\n\r\n")[2]
    for payload in (replay, b'{"wish": {}}\n', os.urandom(1 << 20), b"\x16\x03\x01\xff\xff" + bytes(1 << 16)):
        connection = upgraded(daemon.address)
        with contextlib.suppress(ConnectionError):
            connection.sendall(payload)
        await_close(connection)
    assert len(node.standins.workers()) == before and daemon.health()["ready"]


@pytest.mark.parametrize(("mode", "warns"), [(0o644, True), (0o640, False)])
def test_a_secret_that_every_user_may_read_is_pointed_out(tmp_path, mode, warns):
    node, daemon = meeting_daemon(tmp_path, NOBODY)
    (node.directory / "secret").chmod(mode)
    with daemon:
        assert ("give it mode 600" in daemon.log()) == warns


def test_a_wrong_secret_is_named_and_starts_no_worker(quiet, tmp_path):
    node, daemon = quiet
    before = len(node.standins.workers())
    with meeting_daemon(tmp_path / "asker", daemon.address, SECRET[::-1])[1] as asker:
        report = asker.wait_for(lambda report: is_ready(report) and has_reason("peer_refused")(report))
    assert "secret" in findings(report, reason="peer_refused")[0]["message"]
    assert report["capabilities"]["gpu_rdma_fabric"] == "unknown"
    assert len(node.standins.workers()) == before


def test_silent_strangers_do_not_shut_out_a_peer(quiet, tmp_path):
    node, daemon = quiet
    before = len(node.standins.workers())
    with contextlib.ExitStack() as stack:
        strangers = [stack.enter_context(upgraded(daemon.address)) for _ in range(100)]
        await_close(strangers[0])
        with meeting_daemon(tmp_path / "asker", daemon.address)[1] as asker:
            wait_until(lambda: len(node.standins.workers()) > before, what=asker.log)


def test_another_release_or_a_daemon_with_no_peers_is_refused_cleanly(quiet, tmp_path):
    status, text = quiet[1].request("/v1/meet", headers={"Upgrade": "dmaready-fabric/2"})
    assert status == http.client.UPGRADE_REQUIRED and "dmaready-fabric/1" in text

    with Node(tmp_path / "off").daemon() as off, meeting_daemon(tmp_path / "asker", off.address)[1] as asker:
        report = asker.wait_for(has_reason("peer_refused"))
        assert "is off" in findings(report, reason="peer_refused")[0]["message"]
        result = off.control("retest", "--peer", asker.address)
        assert result.returncode == 2 and "--peers" in result.stderr
        assert not findings(off.health(), name="fabric")


def test_a_busy_peer_refuses_without_naming_its_job(quiet, tmp_path):
    node, daemon = quiet
    node.host.start_job(node.host.gpus[0], name="tenant-secret")
    before = len(node.standins.workers())
    with meeting_daemon(tmp_path / "asker", daemon.address)[1] as asker:
        report = asker.wait_for(has_reason("no_idle_peer"))
    assert "gpu_busy" in findings(report, reason="no_idle_peer")[0]["message"]
    assert "tenant-secret" not in str(report) and len(node.standins.workers()) == before


@pytest.mark.parametrize(
    ("flags", "secret", "words"),
    [
        (["--peers", "node2"], None, "fabric-secret-file"),
        (["--peers", "node2"], "short", "fewer than 16"),
        (["--peers", "node2"], "", "is empty"),
        (["--peers", "http://node2:9840"], SECRET, "is not a peer"),
        (["--peers", "node2:99999"], SECRET, "is not a peer"),
        (["--leaf", "one,two"], SECRET, "NIC=NAME"),
    ],
)
def test_settings_that_cannot_work_are_refused(tmp_path, flags, secret, words):
    if secret is not None:
        (tmp_path / "secret").write_text(secret)
        flags = [*flags, "--fabric-secret-file", tmp_path / "secret"]
    result = run("validate", "--listen", "127.0.0.1:0", *flags)
    assert result.returncode == 64 and words in result.stderr
