"""status, retest, pause and resume."""

import json
import signal
import stat
import time
from datetime import datetime

from rigs.daemon import findings, wait_until
from rigs.node import has_reason, is_alive, is_ready


def test_status_shows_the_report_and_exits_as_check_does(node):
    with node.daemon() as daemon:
        daemon.wait_for(is_ready)
        status = daemon.control("status")
        assert (status.returncode, status.stdout.splitlines()[-1]) == (
            0,
            "gpu-node: READY: RDMA works on GPU 0.",
        )
        assert stat.S_IMODE((node.state_dir / "control.sock").stat().st_mode) == 0o600
        node.host.set_port(node.host.nics[0], up=False)
        daemon.wait_for(has_reason("port_down"))
        status = daemon.control("status", "--json")
        assert (status.returncode, json.loads(status.stdout)["reason"]) == (1, "port_down")
    gone = daemon.control("status")
    assert (gone.returncode, "no daemon answers" in gone.stderr) == (2, True)


def test_a_hangup_is_logged_and_ends_nothing(node):
    with node.daemon() as daemon:
        daemon.process.send_signal(signal.SIGHUP)
        wait_until(lambda: "SIGHUP is ignored" in daemon.log())
        assert daemon.control("resume").returncode == 0


def test_a_token_that_no_request_could_carry_is_refused_at_the_start(node, tmp_path):
    (tmp_path / "token").write_text("secret", encoding="utf-16")
    result = node.run("serve", "--token-file", tmp_path / "token", "--state-dir", node.state_dir)
    assert (result.returncode, "not one line of UTF-8" in result.stderr) == (64, True)


def test_a_long_state_directory_works(node):
    node.state_dir = node.directory / ("long" * 40)
    with node.daemon() as daemon:
        assert daemon.control("resume").returncode == 0


def test_a_retest_waits_for_its_result_and_clears_corruption(node):
    node.standins.set("corrupt", times=1)
    with node.daemon("--retry-interval", "1h") as daemon:
        daemon.wait_for(has_reason("data_mismatch"))
        assert 'rdma_bandwidth_bytes_per_second{direction="to_gpu"' not in daemon.request("/metrics")[1]
        assert daemon.control("retest", "--wait").returncode == 0
        assert len(node.workers()) == 2


def test_a_retest_of_a_busy_gpu_says_so(node):
    node.host.start_job(node.host.gpus[0])
    with node.daemon() as daemon:
        result = daemon.control("retest", "--wait")
        assert (result.returncode, "gpu_busy" in result.stdout) == (2, True)


def test_retests_merge(node, tmp_path):
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbfsecret\r\n")
    bearer = {"Authorization": "Bearer secret"}
    with node.daemon("--token-file", tmp_path / "token") as daemon:
        daemon.wait_for(is_ready)
        replies = [daemon.request("/v1/retest", "POST", bearer) for _ in range(50)]
        assert {status for status, _ in replies} == {202}
        assert {json.loads(body)["retest"] for _, body in replies} <= {1, 2}
        node.wait_for_worker(2)
        assert len(node.workers()) <= 3


def test_a_pause_stops_transfers_survives_a_restart_and_expires(node):
    node.standins.set("hang")
    with node.with_meddler().daemon() as daemon:
        worker = node.wait_for_worker()
        assert daemon.control("pause", "--for", "2h").returncode == 0
        daemon.kill()
        wait_until(lambda: not is_alive(worker.pid))
    with node.daemon() as daemon:
        assert findings(daemon.wait_for(has_reason("paused")), reason="paused")[0]["status"] == "skipped"
        assert "dmaready_paused 1" in daemon.request("/metrics")[1]
        assert "paused until" in daemon.control("retest").stderr
        assert len(node.workers()) == 1
        node.standins.clear()
        node.meddle("clock", 3 * 7200)
        wait_until(
            lambda: (
                datetime.fromisoformat(daemon.health()["paused_until"]).timestamp() > time.time() + 3 * 7200
            )
        )
        assert len(node.workers()) == 1
        node.meddle("later", 7300)
        assert "paused_until" not in daemon.wait_for(is_ready)


def test_a_pause_interrupts_a_test_and_keeps_the_verdict_until_resumed(node):
    with node.daemon("--rdma-interval", "100ms") as daemon:
        daemon.wait_for(is_ready)
        node.standins.set("hang")
        worker = node.wait_for_worker(len(node.workers()) + 1)
        daemon.control("pause")
        wait_until(lambda: not is_alive(worker.pid), timeout=10)
        assert daemon.health()["ready"]
        runs = len(node.workers())
        assert daemon.control("resume").returncode == 0
        assert "paused_until" not in daemon.health()
        node.wait_for_worker(runs + 1)
