"""The shipped programs on AMD's real HIP and ROCr, over the emulated driver and a stand-in NIC."""

import errno

import pytest
from rigs.daemon import findings, wait_until
from rigs.rocm import ON_ROCM7, RocmNode, rocm_libraries

pytestmark = pytest.mark.rig

PATIENT = ("--only", "rdma", "--worker-timeout", "2m")  # eight compilers may share two cores


def proven(report):
    """The GPUs whose VRAM a NIC has reached through a dma-buf."""
    return {item["gpu"] for item in findings(report, name="rdma", mode="dmabuf", status="pass", direct="yes")}


def render_nodes(worker):
    return set(worker.values("node")) - {"/dev/kfd"}


@pytest.mark.parametrize(("pairs", "partitions"), [(8, 1), (2, 8)])
def test_every_gpu_passes(tmp_path, pairs, partitions):
    node = RocmNode(tmp_path, pairs, partitions)
    status, report = node.check(*PATIENT)
    assert status == 0, report
    assert proven(report) == {gpu.address for gpu in node.host.gpus}
    assert sorted(worker.gpus for worker in node.workers()) == [[gpu.address] for gpu in node.host.gpus]
    for worker in node.workers():
        assert len(render_nodes(worker)) == 1
        assert worker.values("dmabuf")
        assert len(worker.values("save_area")) == 2


def test_a_driver_too_old_to_export_is_named(tmp_path):
    node = RocmNode(tmp_path)
    node.standins.set("old_kfd")
    _, report = node.check(*PATIENT)
    (refusal,) = findings(report, mode="dmabuf")
    assert (refusal["status"], refusal["reason"]) == ("unsupported", "dmabuf_export_failed")
    assert "older than 1.12" in refusal["message"]


@pytest.mark.parametrize(
    ("at", "code", "reason", "fault"),
    [
        ("/dev/dri/renderD128", errno.ENODEV, "gpu_error", "host"),
        ("/dev/dri/renderD128", errno.EACCES, "device_not_accessible", "container"),
        ("ACQUIRE_VM", errno.EIO, "gpu_error", "host"),
    ],
)
def test_a_broken_gpu_fails_alone(tmp_path, at, code, reason, fault):
    node = RocmNode(tmp_path, 2)
    broken, healthy = (gpu.address for gpu in node.host.gpus)
    node.standins.set("error", at=at, code=code, device="bnxt_re0" if at == "ACQUIRE_VM" else None)
    status, report = node.check(*PATIENT)
    assert status != 0
    assert proven(report) == {healthy}
    assert findings(report, gpu=broken, reason=reason, fault=fault), report


def test_an_excluded_or_busy_gpu_is_never_opened(tmp_path):
    node = RocmNode(tmp_path, 3)
    excluded, busy, idle = node.host.gpus
    node.host.start_job(busy)
    _, report = node.check(*PATIENT, "--exclude", excluded.address)
    assert proven(report) == {idle.address}
    assert [render_nodes(worker) for worker in node.workers()] == [{"/dev/dri/renderD130"}]


def test_a_partitioned_gpu_works_through_any_partition(tmp_path):
    node = RocmNode(tmp_path, partitions=4)
    node.host.remove("dev/dri/renderD128")
    node.standins.set("error", at="/dev/dri/renderD129", code=errno.ENODEV)
    status, report = node.check(*PATIENT)
    assert status == 0, report


@pytest.mark.parametrize("mebibytes", [0, 4, 6, 8, 15])
def test_nearly_full_vram_is_no_crash(tmp_path, mebibytes):
    node = RocmNode(tmp_path)
    node.standins.set("free_vram", bytes=mebibytes << 20)
    _, report = node.check(*PATIENT)
    assert findings(report, reason="gpu_memory_unavailable"), report
    assert not findings(report, reason="worker_crashed")


def test_the_queues_are_made_while_the_host_control_runs(tmp_path):
    node = RocmNode(tmp_path)
    node.standins.set("hang", at="ibv_post_send")
    with node.daemon("--worker-timeout", "2m"):
        wait_until(lambda: [one for one in node.workers() if len(one.values("save_area")) == 2], 120)
    assert not any(worker.values("dmabuf") for worker in node.workers())


def test_a_missing_compiler_is_named(tmp_path):
    libraries = tmp_path / "lib"
    libraries.mkdir()
    for file in rocm_libraries().glob("*.so*"):
        if not file.name.startswith("libamd_comgr"):
            (libraries / file.name).symlink_to(file)
    _, report = RocmNode(tmp_path, libraries=libraries).check(*PATIENT)
    missing = findings(report, reason="runtime_missing")
    assert missing and f"libamd_comgr.so.{3 if ON_ROCM7 else 2}" in missing[0]["message"], report
