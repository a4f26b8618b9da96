"""Nothing that a worker or a driver does stops the daemon."""

import contextlib
import ctypes
import fcntl
import os
import resource
import shutil
import subprocess
from pathlib import Path

import pytest
from rigs.daemon import environment, findings, wait_until
from rigs.node import BRISK, Node, has_reason, is_alive, is_ready
from rigs.tools import DMAREADY


@pytest.mark.parametrize(
    ("fault", "details", "reason", "said"),
    [
        ("crash", {}, "worker_crashed", "died of SIG"),
        ("exit", {"code": 0}, "worker_crashed", "exited with status 0"),
        ("flood", {}, "worker_crashed", "worker"),
        ("flood_stdout", {}, "worker_crashed", "flooded"),
        ("rubbish", {}, "worker_crashed", "not a valid reply"),
        ("hang", {}, "timed_out", "killed after 2 s"),
    ],
)
def test_a_bad_worker_becomes_a_finding_and_the_node_recovers(node, fault, details, reason, said):
    node.standins.set(fault, **details)
    with node.daemon("--worker-timeout", "2s" if fault == "hang" else "30s") as daemon:
        report = daemon.wait_for(has_reason(reason))
        assert said in findings(report, reason=reason)[0]["message"]
        assert report["capabilities"]["gpu_rdma"] == "no"
        assert daemon.request("/healthz")[0] == 200
        node.standins.clear()
        daemon.wait_for(is_ready)


def test_a_library_may_print_on_standard_output(node):
    node.standins.set("rubbish_stdout")
    assert node.check()[0] == 0


@pytest.mark.parametrize(("fault", "details"), [("crash", {}), ("slow", {"rate": 1e8})])
def test_one_bad_sample_is_repeated_and_never_published(node, fault, details):
    node.standins.set(fault, times=1, **details)
    status, report = node.check("--floor-fail", 1)
    assert (status, findings(report, status="fail")) == (0, [])
    assert len(node.workers()) == 2


def test_a_crash_leaves_no_core_file(node):
    node.standins.set("hang")
    with node.daemon():
        # 1 is too small for a core file, and also tells the kernel not to pipe one.
        assert resource.prlimit(node.wait_for_worker().pid, resource.RLIMIT_CORE) == (1, 1)


def test_a_worker_inherits_no_socket_but_its_own(node):
    node.standins.set("hang")
    with node.daemon():
        folder = Path(f"/proc/{node.wait_for_worker().pid}/fd")
        sockets = [link.name for link in folder.iterdir() if "socket:" in os.path.realpath(link)]
    assert sockets == ["3"]


@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_a_worker_dies_with_its_parent(node, ending):
    node.standins.set("hang")
    with node.daemon() as daemon:
        worker = node.wait_for_worker()
        assert getattr(daemon, ending)() in (0, None)
        wait_until(lambda: not is_alive(worker.pid), timeout=10)


@contextlib.contextmanager
def unkillable(pid):
    """A traced process stops on its way out, as if a driver held it."""
    seize, trace_exit, detach, any_child = 0x4206, 0x40, 17, 0x40000000
    ptrace = ctypes.CDLL(None).ptrace
    assert ptrace(seize, pid, None, ctypes.c_long(trace_exit)) == 0
    try:
        yield
    finally:
        if ptrace(detach, pid, None, None) != 0:
            os.waitpid(pid, any_child)


def test_a_worker_that_cannot_be_killed_is_reported_and_gets_no_twin(node):
    node.standins.set("hang", times=1)
    with node.daemon("--worker-timeout", "2s") as daemon:
        pid = node.wait_for_worker().pid
        with unkillable(pid):
            first = findings(daemon.wait_for(has_reason("worker_stuck")), reason="worker_stuck")[0]
            assert str(pid) in first["message"]
            wait_until(lambda: daemon.log().count("tested rdma") >= 3)
            assert len(node.workers()) == 1
        daemon.wait_for(is_ready)


def test_a_stuck_storage_worker_leaves_the_rdma_verdict_alone(node, tmp_path):
    node.standins.set("hang", at="hipFileDriverOpen", times=1)
    arguments = ("--worker-timeout", "3s", "--storage-dir", tmp_path, "--rdma-interval", "6s")
    with node.daemon(*arguments) as daemon:
        storage = wait_until(lambda: [one for one in node.workers()[1:] if not one.nics and one.gpus])[0]
        with unkillable(storage.pid):
            report = daemon.wait_for(lambda report: findings(report, name="rdma", reason="worker_stuck"))
            assert (report["ready"], report["capabilities"]["gpu_storage_direct"]) == (True, "no")


def test_a_stuck_worker_is_found_again_after_a_restart(node):
    with node.daemon() as daemon:
        daemon.wait_for(is_ready)
        node.standins.set("hang")
        daemon.control("retest")
        with unkillable(node.wait_for_worker(2).pid):
            daemon.kill()
            node.standins.clear()
            assert daemon.start().wait_for(has_reason("worker_stuck"))["verdict"] == "no"
        daemon.wait_for(is_ready)


def test_a_log_that_nobody_reads_holds_up_neither_the_verdict_nor_the_exit(node):
    command = [DMAREADY, "serve", "--state-dir", node.state_dir, "--listen", "127.0.0.1:0", *BRISK]
    reader, writer = os.pipe()
    os.write(writer, b"x" * fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ))
    with subprocess.Popen(command, env=environment(node.env), stderr=writer) as daemon:
        try:
            wait_until(lambda: node.run("status", "--state-dir", node.state_dir).returncode == 0)
            node.host.set_port(node.host.nics[0], up=False)
            wait_until(lambda: node.run("status", "--state-dir", node.state_dir).returncode == 1)
            daemon.terminate()
            assert daemon.wait(30) == 0
        finally:
            daemon.kill()
            os.close(reader)
            os.close(writer)


def test_a_missing_worker_is_named(node, tmp_path):
    alone = shutil.copy(DMAREADY, tmp_path)
    result = subprocess.run([alone, "check"], env=environment(node.env), capture_output=True, text=True)
    assert result.returncode == 2
    assert "Install dmaready-worker beside dmaready" in result.stdout


def test_one_hung_pair_holds_up_no_other(tmp_path):
    node = Node(tmp_path, pairs=3)
    node.standins.set("hang", device=node.host.gpus[0].address)
    with node.daemon("--worker-timeout", "10m") as daemon:
        report = daemon.wait_for(lambda report: len(findings(report, mode="dmabuf", status="pass")) == 4)
        assert report["verdict"] == "unknown"


def test_a_blocked_read_turns_results_unknown_and_http_goes_on(node):
    with node.with_meddler().daemon() as daemon:
        daemon.wait_for(is_ready)
        node.meddle("block", node.host.root / node.host.nics[0].port / "state")
        report = daemon.wait_for(has_reason("stale"))
        assert set(report["capabilities"].values()) == {"unknown"}
        assert (daemon.request("/healthz")[0], daemon.request("/readyz")[0]) == (200, 503)
        assert "rdma_bandwidth" not in daemon.request("/metrics")[1]
        node.meddle("block", None)
        daemon.wait_for(is_ready)


def test_sigterm_does_not_wait_for_a_blocked_read(node):
    node.with_meddler().meddle("block", node.host.root / node.host.nics[0].port / "state")
    with node.daemon() as daemon:
        assert daemon.health()["verdict"] == "unknown"
        assert daemon.stop() == 0
