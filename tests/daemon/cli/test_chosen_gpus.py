"""`check --gpu` and `status --gpu` answer for those GPUs alone."""

import json

import pytest
from rigs.daemon import findings
from rigs.host import Host
from rigs.node import Node, has_reason


@pytest.fixture
def node(tmp_path):
    return Node(tmp_path, pairs=3)


def status_of(daemon, *gpus):
    result = daemon.control("status", "--json", *(f"--gpu={gpu}" for gpu in gpus))
    return result.returncode, json.loads(result.stdout or "null")


def verdicts_become(daemon, *wanted):
    daemon.wait_for(lambda report: [gpu["verdict"] for gpu in report["gpus"]] == list(wanted), 120)


def test_check_tests_only_the_chosen_gpus(node, tmp_path):
    first, second, third = (gpu.address for gpu in node.host.gpus)
    node.host.set_port(node.host.nics[0], up=False)
    status, report = node.check("--gpu", "2", "--storage-dir", tmp_path)
    assert status == 0 and [gpu["address"] for gpu in report["gpus"]] == [third]
    assert {gpu for worker in node.workers() for gpu in worker.gpus} == {third}
    assert findings(report, name="storage", status="pass") and findings(report, name="rdma", status="pass")
    assert not findings(report, gpu=second) and "bnxt_re0" not in json.dumps(report)

    status, report = node.check("--gpu", f"{first},1", "--only", "rdma")
    assert (status, report["reason"]) == (1, "port_down")


def test_check_still_makes_way_for_a_job_on_a_gpu_that_shares_the_nic(tmp_path):
    host = Host(tmp_path / "shared")
    switch = host.add_switch()
    held, _ = (host.add_gpu(host.add_bridge(switch)) for _ in range(2))
    host.add_nic("bnxt_re0", host.add_bridge(switch))
    host.start_job(held)
    node = Node(tmp_path, host=host)
    status, report = node.check("--gpu", "1")
    assert status == 2 and has_reason("nic_in_use")(report) and node.workers() == []


@pytest.mark.parametrize(("gpus", "said"), [("7", "no GPU '7'"), ("", "at least one"), ("0,gpu1", "'gpu1'")])
def test_a_bad_list_is_refused_and_nothing_runs(node, gpus, said):
    result = node.run("check", "--gpu", gpus)
    assert result.returncode == 64 and said in result.stderr and node.workers() == []


def test_status_folds_the_verdicts_of_the_chosen_gpus(node):
    host = node.host
    host.start_job(host.gpus[1])
    node.standins.set("corrupt", device=host.gpus[2].address)
    with node.daemon() as daemon:
        verdicts_become(daemon, "yes", "unknown", "no")
        for name in (0, host.gpus[0].address, "renderD128", "/dev/dri/renderD128"):
            status, report = status_of(daemon, name)
            assert status == 0 and report["ready"] and "reason" not in report
            assert [gpu["index"] for gpu in report["gpus"]] == [0]
        assert [status_of(daemon, *gpus)[0] for gpus in (["0,1"], [1, 2], [3])] == [2, 1, 64]
        assert "[data_mismatch]" in daemon.control("status", "--gpu", "0,2").stdout.splitlines()[-1]

        assert "python3" in daemon.request("/v1/health?gpu=1")[1]
        assert "python3" not in daemon.request("/v1/health?gpu=1", headers={"Forwarded": "for=192.0.2.7"})[1]
        assert [daemon.request(f"/readyz?gpu={gpus}")[0] for gpus in ("0", "0&gpu=2", "")] == [200, 503, 400]


def test_a_gpu_that_has_gone_is_not_ready_and_leaves_the_others_ready(node):
    gone = node.host.gpus[2]
    with node.daemon() as daemon:
        verdicts_become(daemon, "yes", "yes", "yes")
        node.host.unplug(gone)
        verdicts_become(daemon, "yes", "yes")
        status, report = status_of(daemon, gone.address)
        assert (status, report["reason"]) == (1, "device_missing")
        assert status_of(daemon, "0,1")[0] == 0


def test_a_broken_mode_is_not_excused_for_want_of_other_gpus_results(node):
    node.standins.set("completion_error", device="bnxt_re2", mode="dmabuf", code=4)
    status, report = node.check("--gpu", "2")
    assert (status, report["reason"]) == (2, "completion_error")
    assert node.check("--gpu", "1,2")[0] == 1


@pytest.mark.parametrize("flags", [(), ("--expected-gpus=3", "--expected-nics=3")])
@pytest.mark.parametrize("lost", [["gpus"], ["nics"], ["gpus", "nics"]])
def test_what_one_pair_loses_costs_no_other_gpu(node, lost, flags):
    with node.daemon(*flags) as daemon:
        verdicts_become(daemon, "yes", "yes", "yes")
    for devices in lost:
        node.host.unplug(getattr(node.host, devices)[2])
    with node.daemon(*flags) as daemon:
        daemon.wait_for(has_reason("device_missing"))
        assert (status_of(daemon)[0], status_of(daemon, "0,1")[0]) == (1, 0)


def test_a_gpu_that_was_gone_at_the_first_start_costs_no_other(tmp_path):
    node = Node(tmp_path, pairs=4)
    node.host.unplug(node.host.gpus[3])
    status, report = node.check()
    assert status == 1 and [gpu["verdict"] for gpu in report["gpus"]] == ["yes"] * 3


def test_a_missing_nic_that_could_be_any_gpus_fails_them_all(node):
    assert node.check("--gpu", "0", "--expected-nics=4")[0] == 1
