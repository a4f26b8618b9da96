"""Jobs come first, and tests take turns."""

import itertools
import time

import pytest
from rigs.daemon import findings, report_of, wait_until
from rigs.host import KFD, Host
from rigs.node import Node, has_reason, is_alive, is_ready


def overlap(one, other):
    return one.start < other.end and other.start < one.end


def test_a_busy_gpu_is_left_alone_unless_forced_or_ignored(node):
    node.host.start_job(node.host.gpus[0], name="train.py")
    status, report = node.check()
    assert (status, report["reason"]) == (2, "gpu_busy")
    assert "train.py" in findings(report, reason="gpu_busy", status="skipped")[0]["message"]
    assert report_of("bench", "rdma", env=node.env)[0] == 2
    assert node.workers() == []
    assert node.check("--force")[0] == 0
    assert node.check("--ignore-process", "train.py")[0] == 0


def test_cannot_tell_is_neither_idle_nor_busy(node):
    node.host.remove(f"{KFD}/proc")
    status, report = node.check()
    assert status == 2
    assert "cannot tell" in findings(report, reason="gpu_use_unknown")[0]["message"]
    assert node.workers() == []


def test_a_job_that_arrives_gets_the_gpu_and_the_test_waits_for_it(node):
    node.standins.set("hang")
    with node.daemon("--worker-timeout", "2m") as daemon:
        worker = node.wait_for_worker()
        node.host.start_job(node.host.gpus[0])
        wait_until(lambda: not is_alive(worker.pid), timeout=10)
        report = daemon.wait_for(has_reason("gpu_busy"))
        assert not [item for item in report["checks"] if "gigabytes_per_second" in item]
        node.standins.clear()
        node.host.end_job()
        daemon.wait_for(is_ready)


def test_a_busy_gpu_keeps_its_result_while_probes_go_on(node):
    with node.daemon("--rdma-interval", "200ms") as daemon:
        daemon.wait_for(is_ready)
        node.host.start_job(node.host.gpus[0])
        assert daemon.wait_for(has_reason("gpu_busy"))["ready"]
        runs = len(node.workers())
        node.host.set_port(node.host.nics[0], up=False)
        assert daemon.wait_for(lambda report: not report["ready"])["reason"] == "port_down"
        node.host.set_port(node.host.nics[0], up=True)
        assert findings(daemon.wait_for(is_ready), mode="dmabuf")[0]["measured_at"]
        assert len(node.workers()) == runs


def two_gpus_on_one_nic(tmp_path):
    host = Host(tmp_path / "host")
    host.add_gpu(host.add_bridge())
    host.add_gpu(host.add_bridge())
    host.add_nic("mlx5_0", host.add_bridge())
    return Node(tmp_path, host=host)


def test_a_nic_that_a_busy_gpu_uses_is_busy_too(tmp_path):
    node = two_gpus_on_one_nic(tmp_path)
    node.host.start_job(node.host.gpus[0])
    report = node.check()[1]
    assert [item["reason"] for item in findings(report, status="skipped")] == ["gpu_busy", "nic_in_use"]
    assert node.workers() == []


@pytest.mark.parametrize("sickness", ["sensor", "dead process"])
def test_a_sick_gpu_on_the_same_nic_holds_up_no_other(tmp_path, sickness):
    node = two_gpus_on_one_nic(tmp_path)
    if sickness == "sensor":
        node.host.write(f"{node.host.gpus[0].path}/gpu_busy_percent", "rubbish")
    else:
        node.host.write(f"{KFD}/proc/4242/vram_{node.host.gpus[0].kfd_id}", 8 << 30)
    assert [gpu["verdict"] for gpu in node.check()[1]["gpus"]] == ["unknown", "yes"]


def test_pairs_on_one_nic_take_turns(tmp_path):
    node = two_gpus_on_one_nic(tmp_path)
    node.standins.set("delay", seconds=0.2)
    assert node.check()[0] == 0
    assert not overlap(*node.workers())


def test_pairs_on_one_link_take_turns_and_the_others_run_together(tmp_path):
    host = Host(tmp_path / "host")
    shared = host.add_switch()
    for index, switch in enumerate([shared, shared, host.add_switch()]):
        host.add_gpu(host.add_bridge(switch))
        host.add_nic(f"bnxt_re{index}", host.add_bridge(switch))
    node = Node(tmp_path, host=host)
    node.standins.set("delay", seconds=0.5)
    assert node.check()[0] == 0
    workers = sorted(node.workers(), key=lambda worker: worker.gpus)
    assert [worker.values("visible") for worker in workers] == [[gpu.address] for gpu in host.gpus]
    assert not overlap(workers[0], workers[1])
    assert overlap(workers[0], workers[2]) or overlap(workers[1], workers[2])


def test_check_waits_for_the_daemons_test_even_when_forced(node):
    node.standins.set("delay", seconds=0.5, times=1)
    with node.daemon() as daemon:
        node.wait_for_worker()
        assert node.check("--force")[0] == 0
        daemon.wait_for(is_ready)
    assert not any(itertools.starmap(overlap, itertools.combinations(node.workers(), 2)))


def test_check_gives_up_on_devices_that_stay_taken(node):
    node.standins.set("hang", times=1)
    with node.daemon():
        node.wait_for_worker()
        began = time.monotonic()
        status, report = node.check("--worker-timeout", "200ms")
        assert (status, report["reason"]) == (2, "test_in_progress")
        assert time.monotonic() - began > 0.4
