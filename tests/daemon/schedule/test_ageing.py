"""A pass grows old unless a job holds its GPU, and what is not a job is not taken for one."""

import os
import time
from datetime import datetime

import pytest
from rigs.daemon import findings, wait_until
from rigs.host import KFD
from rigs.node import Node, has_reason, is_ready

HOUR = 3600


@pytest.fixture
def node(tmp_path):
    return Node(tmp_path).with_meddler()


def test_a_pass_stands_for_a_week_under_a_job(node):
    with node.daemon() as daemon:
        daemon.wait_for(is_ready)
        node.host.start_job(node.host.gpus[0])
        node.meddle("later", 7 * 24 * HOUR)
        daemon.wait_for(lambda report: has_reason("gpu_busy")(report) and report["ready"])
        daemon.stop()
        assert daemon.start().health()["ready"]


@pytest.mark.parametrize("reason", ["gpu_use_unknown", "kubelet_silent", "gpu_held_by_dead_process"])
def test_a_pass_runs_out_when_no_live_job_keeps_its_test_away(node, tmp_path, reason):
    with node.daemon() as daemon:
        daemon.wait_for(is_ready)
    gpu = node.host.gpus[0]
    if reason == "gpu_use_unknown":
        node.host.write(f"{gpu.path}/gpu_busy_percent", "rubbish")
    if reason == "gpu_held_by_dead_process":
        node.host.write(f"{KFD}/proc/4242/vram_{gpu.kfd_id}", 8 << 30)
    socket = ("--pod-resources-socket", tmp_path / "absent") if reason == "kubelet_silent" else ()
    with node.daemon(*socket) as daemon:
        node.meddle("later", HOUR // 2)
        report = daemon.wait_for(has_reason(reason))
        assert report["ready"] and not findings(report, reason="gpu_busy")
        assert daemon.request("/selfz")[0] == (503 if socket else 200)
        node.meddle("later", HOUR)
        verdict = "no" if reason == "gpu_held_by_dead_process" else "unknown"
        daemon.wait_for(lambda report: report["verdict"] == verdict and has_reason("result_expired")(report))
        assert "rdma_bandwidth" not in daemon.request("/metrics")[1]


@pytest.mark.parametrize("step", [-HOUR, 30 * 24 * HOUR])
def test_a_step_of_the_wall_clock_neither_stops_the_probes_nor_expires_a_pass(node, step):
    with node.daemon() as daemon:
        daemon.wait_for(is_ready)
        node.standins.set("hang")  # so that no new result can replace an expired one
        node.meddle("clock", step)
        daemon.wait_for(
            lambda report: (
                abs(datetime.fromisoformat(report["probed_at"]).timestamp() - time.time() - step) < 60
            )
        )
        assert daemon.health()["ready"]
        node.host.set_port(node.host.nics[0], up=False)
        assert not daemon.wait_for(has_reason("port_down"))["ready"]


def test_an_old_pass_does_not_come_back_with_the_daemon(node):
    with node.daemon() as daemon:
        daemon.wait_for(is_ready)
    node.meddle("later", HOUR)
    node.standins.set("hang")
    with node.daemon() as daemon:
        assert daemon.health()["reason"] == "result_expired"


@pytest.mark.parametrize("wedged", [False, True])
def test_a_stuck_load_sensor_delays_a_test_by_one_interval(node, wedged):
    node.host.write(f"{node.host.gpus[0].path}/gpu_busy_percent", 100)
    if wedged:
        node.standins.set("hang")
    with node.daemon(*(("--worker-timeout", "1s") if wedged else ())) as daemon:
        daemon.wait_for(has_reason("gpu_load_unexplained"))
        assert node.workers() == []
        node.meddle("later", 15 * 60)
        daemon.wait_for(has_reason("timed_out") if wedged else is_ready)


def test_a_gpu_in_reset_fails_while_it_lasts_even_under_a_job(node):
    with node.daemon() as daemon:
        daemon.wait_for(is_ready)
        node.host.start_job(node.host.gpus[0])
        node.meddle("refuse", node.host.root / node.host.gpus[0].path / "gpu_busy_percent")
        assert daemon.wait_for(has_reason("gpu_not_responding"))["verdict"] == "no"
        node.meddle("refuse", None)
        daemon.wait_for(lambda report: report["ready"] and has_reason("gpu_busy")(report))


@pytest.mark.parametrize(
    ("used", "status", "reason"), [(11 << 20, 1, "gpu_memory_unavailable"), (60 << 30, 2, "gpu_use_unknown")]
)
def test_no_memory_fails_a_gpu_that_is_empty(node, used, status, reason):
    node.host.write(f"{node.host.gpus[0].path}/mem_info_vram_used", used)
    node.standins.set("error", at="hipMalloc", code=2)
    code, report = node.check()
    assert (code, report["reason"]) == (status, reason)
    node.host.start_job(node.host.gpus[0], name="rdcd", vram=300 << 20)
    code, report = node.check("--ignore-process", "rdcd")
    reason = reason.replace("gpu_use_unknown", "gpu_busy")
    assert (code, report["reason"]) == (status, reason)


def test_a_storage_test_that_finds_the_memory_taken_leaves_its_result_standing(node, tmp_path):
    (tmp_path / "volume").mkdir()
    with node.daemon("--storage-dir", tmp_path / "volume", "--require", "gpu_storage_direct") as daemon:
        daemon.wait_for(is_ready)
        node.host.write(f"{node.host.gpus[0].path}/mem_info_vram_used", 60 << 30)
        node.standins.set("error", at="hipMalloc", code=2)
        assert daemon.control("retest", "--wait").returncode == 2  # it tested nothing
        assert daemon.health()["ready"] and findings(daemon.health(), name="storage", status="skipped")


def test_a_read_that_hangs_under_one_test_of_many_is_stale_soon(tmp_path):
    node = Node(tmp_path, 4).with_meddler()
    with node.daemon() as daemon:
        daemon.wait_for(is_ready)
        agent = f"{KFD}/proc/4242/vram_{node.host.gpus[0].kfd_id}"
        node.host.write(agent, 0)
        node.meddle("block", node.host.root / agent)
        daemon.control("retest")
        node.wait_for_worker(7)
        wait_until(lambda: daemon.log().count("tested rdma") == 7)
        node.meddle("later", 75)
        only_the_first = ["unknown", "yes", "yes", "yes"]
        report = daemon.wait_for(lambda report: [gpu["verdict"] for gpu in report["gpus"]] == only_the_first)
        assert report["reason"] == "stale"
        node.meddle("block", None)


def test_a_port_that_flapped_under_a_test_is_not_held_against_the_job_that_follows(node):
    with node.daemon() as daemon:
        daemon.wait_for(is_ready)
        node.standins.set("port_down")
        assert daemon.control("retest", "--wait").returncode == 1
        node.host.start_job(node.host.gpus[0])
        daemon.wait_for(is_ready)


def test_a_link_that_narrows_under_a_job_suspends_the_figure(node):
    width = f"sys/bus/pci/devices/{node.host.nics[0].address}/current_link_width"
    with node.daemon() as daemon:
        daemon.wait_for(is_ready)
        node.host.start_job(node.host.gpus[0])
        node.host.write(width, 1)
        assert not findings(daemon.wait_for(lambda report: not report["ready"]), mode="dmabuf")
        node.host.write(width, 16)
        daemon.wait_for(is_ready)


def test_waiting_tests_cost_no_thread(tmp_path):
    node = Node(tmp_path, 8)
    volumes = [tmp_path / f"v{index}" for index in range(50)]
    for volume in volumes:
        volume.mkdir()
    with node.daemon("--storage-dir", ",".join(map(str, volumes))) as daemon:
        most = 0
        while daemon.log().count("tested storage") < 3:
            most = max(most, len(os.listdir(f"/proc/{daemon.process.pid}/task")))
            time.sleep(0.01)
    assert 0 < most < 20


def test_a_pass_outlives_an_interval_that_is_shorter_than_a_test(tmp_path):
    with Node(tmp_path, pairs=2).daemon("--rdma-interval", "1ms") as daemon:
        assert daemon.wait_for(is_ready)["ready"]
