"""The CUDA device, and the worker making way for jobs that NVML shows."""

import json
import os
import subprocess

import pytest
from rigs.daemon import environment, wait_until
from rigs.tools import WORKER
from rigs.worker import findings_of

GIB = 1 << 30


def show_process(node, gpu, size, percent=0, name="python3", pid=4242):
    node.host.write("proc/4242/comm", name)
    draft = node.path / "nvml"
    draft.write_text(f"{gpu.address} {pid} {size} {percent}\n")
    draft.replace(node.standins.directory / "nvml")


def last_reply(node, job, meanwhile=lambda: None, contained=False):
    node.may_leak = True
    command, env = ["sh", "-c", 'exec "$0" 3>&1', WORKER], environment(node.standins.env)
    if contained:
        command = ["unshare", "--user", "--map-root-user", "--pid", "--kill-child", *command]
    with subprocess.Popen(
        command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as worker:
        try:
            worker.stdin.write(json.dumps(job | {"parent_pid": 0 if contained else os.getpid()}))
            worker.stdin.close()
            meanwhile()
            worker.wait(60)
            return json.loads(worker.stdout.read().splitlines()[-1])
        finally:
            worker.kill()


def export_job(node):
    return {"host_root": str(node.host.root), "gpus": node.job("nvidia")["gpus"], "export": {}}


@pytest.mark.parametrize(("size", "percent"), [(GIB, 0), (1 << 20, 40), (2**64 - 1, 0)])
def test_a_busy_gpu_is_never_opened(node, size, percent):
    show_process(node, node.gpu, size, percent)
    busy = last_reply(node, node.job("nvidia"))["deferral"]
    assert (busy["status"], busy["reason"]) == ("skipped", "gpu_busy")
    assert "python3" in busy["message"]
    assert node.standins.workers()[0].gpus == []


def test_what_is_no_job_does_not_stop_the_test(node):
    show_process(node, node.gpu, 1 << 20)
    assert "done" in last_reply(node, node.job("nvidia", duration_seconds=0.05))
    show_process(node, node.host.gpus[1], GIB, 100)
    assert "done" in last_reply(node, node.job("nvidia"))
    show_process(node, node.gpu, GIB, 100, "exporter")
    assert "done" in last_reply(node, node.job("nvidia") | {"ignored_processes": ["exporter"]})
    assert "done" in last_reply(node, node.job("nvidia") | {"yield_to_jobs": False})


def test_a_job_that_arrives_ends_even_a_worker_that_hangs(node):
    def arrive():
        wait_until(lambda: any(worker.values("hang") for worker in node.standins.workers()))
        show_process(node, node.gpu, GIB)

    node.standins.set("hang", at="cuFileWrite")
    assert "python3" in last_reply(node, node.job("nvidia"), arrive)["deferral"]["message"]


def test_a_job_that_a_container_cannot_list_shows_by_its_memory(node):
    assert "done" in last_reply(node, node.job("nvidia", duration_seconds=0.05), contained=True)
    show_process(node, node.gpu, GIB, pid=0)
    assert (
        "outside this PID namespace"
        in last_reply(node, node.job("nvidia"), contained=True)["deferral"]["message"]
    )


def test_a_busy_neighbour_holds_the_nic(node):
    neighbour = node.host.gpus[1]
    show_process(node, neighbour, GIB)
    job = {"host_root": str(node.host.root), "gpus": node.job("nvidia")["gpus"], "rdma": {"nic": "bnxt_re0"}}
    busy = last_reply(node, job | {"neighbours": [{"address": neighbour.address, "vendor": "nvidia"}]})[
        "deferral"
    ]
    assert busy["reason"] == "nic_in_use"
    assert neighbour.address in busy["message"]


@pytest.mark.parametrize("call", ["nvmlInit", "nvmlDeviceGetComputeRunningProcesses"])
def test_cannot_tell_has_its_own_reason(node, call):
    node.standins.set("error", at=call, code=999)
    assert last_reply(node, node.job("nvidia"))["deferral"]["reason"] == "gpu_use_unknown"


@pytest.mark.parametrize(
    ("call", "code", "reason"),
    [
        ("cuInit", 100, "device_not_accessible"),
        ("cuInit", 803, "runtime_missing"),
        ("cuMemAlloc", 2, "gpu_memory_unavailable"),
    ],
)
def test_cuda_errors_have_their_reasons(node, call, code, reason):
    node.standins.set("error", at=call, code=code)
    assert [item["reason"] for item in node.work("nvidia")] == [reason]


@pytest.mark.parametrize("vendor", ["amd", "nvidia"])
def test_a_gpu_without_a_nic_exports_a_dmabuf(node, vendor):
    (finding,) = findings_of(export_job(node) | {"gpus": node.job(vendor)["gpus"]}, env=node.standins.env)
    assert finding["status"] == "pass"
    assert not {"mode", "gigabytes_per_second"} & finding.keys()


def test_an_export_that_is_absent_differs_from_one_that_fails(node):
    node.standins.set("error", at="cuMemGetHandleForAddressRange", code=1)
    (failed,) = findings_of(export_job(node), env=node.standins.env)
    node.standins.set("closed_driver")
    (absent,) = findings_of(export_job(node), env=node.standins.env)
    assert [(item["status"], item["reason"]) for item in (failed, absent)] == [
        ("fail", "dmabuf_export_failed"),
        ("unsupported", "dmabuf_export_failed"),
    ]
