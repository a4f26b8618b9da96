"""The shipped worker's RDMA test, on the stand-in GPU and NIC."""

import errno
import itertools

import pytest
from rigs.rdma import CONTROL, GPU_PATHS, QUICK, RdmaNode, problems
from rigs.worker import findings_of, replies_to


@pytest.fixture
def node(tmp_path):
    return RdmaNode(tmp_path)


def test_the_scheduled_test_covers_every_path_within_its_means(node):
    found = node.test({})
    assert list(found) == [CONTROL, *GPU_PATHS]
    assert problems(found) == {}
    assert [finding.get("direct") for finding in found.values()] == [None] + ["yes"] * 4
    for finding in found.values():
        assert finding["gigabytes_per_second"] < 49 * 1.1
        assert "spread" in finding["details"]
    assert list(map(int, node.worker.values("vram"))) == [4 << 20, 256 << 20] * 2
    assert node.worker.values("strict_ordering") == []


@pytest.mark.parametrize("knobs", [{}, {"iterations": 100}, {"duration_seconds": 0.2}])
def test_the_figure_is_the_rate_of_the_nic(node, knobs):
    node.set("slow", mode="host", rate=1e8)
    figure = node.test({"modes": ["host"], "sizes": [65536]} | knobs)[CONTROL]["gigabytes_per_second"]
    assert 0.02 < figure < 0.11  # a loaded machine can only lower it


def test_the_queue_is_kept_full_and_signalled_sparsely(node):
    found = node.test({"modes": ["host"], "sizes": [4096], "iterations": 5000, "queue_pairs": 3, "depth": 64})
    assert found[CONTROL]["details"]["iterations"] == 15000
    first_lap, verification = 3, 8192
    assert 0 <= int(node.worker.values("posted")[0]) - 15000 - first_lap <= verification
    assert node.worker.values("deepest") == ["64"]
    assert int(node.worker.values("signalled")[0]) < 1300


@pytest.mark.parametrize("operation", ["write", "read"])
@pytest.mark.parametrize(
    "knobs",
    [
        {"sizes": [1, 2, 63, 65, 4097, 1000001], "iterations": 1},
        {"sizes": [100], "iterations": 7, "queue_pairs": 5, "depth": 1},
        {"sizes": [2], "iterations": 300, "queue_pairs": 1, "depth": 1, "latency": True},
    ],
)
def test_awkward_shapes_verify(node, operation, knobs):
    found = findings_of(node.job(knobs | {"operation": operation}), env=node.standins.env)
    assert [finding["status"] for finding in found] == ["pass"] * 5 * len(knobs["sizes"])


@pytest.mark.parametrize(("mode", "direction"), GPU_PATHS)
@pytest.mark.parametrize(
    ("fault", "details", "seen"),
    [
        ("corrupt", {}, "1 of 65536 bytes are wrong"),
        ("move_nothing", {}, "none of 65536 bytes arrived"),
        ("move_nothing", {"after": 10}, "in the last message none of 65536 bytes arrived"),
    ],
)
def test_bad_data_is_caught_on_its_own_path(node, mode, direction, fault, details, seen):
    node.set(fault, mode=mode, direction=direction, **details)
    found = node.test()
    assert problems(found) == {(mode, direction): ("fail", "data_mismatch")}
    assert found[mode, direction]["message"].startswith("RDMA writes of 64 KiB: ")
    assert seen in found[mode, direction]["message"]
    assert "control passed" in found[mode, direction]["message"]


@pytest.mark.parametrize("direction", ["upload", "download", "upload,download"])
def test_broken_gpu_copies_cannot_pass(node, direction):
    node.set("copy_nothing", direction=direction)
    found = node.test()
    assert problems(found) == {(mode, None): ("fail", "data_mismatch") for mode in ("dmabuf", "peermem")}
    assert "without the NIC" in found["dmabuf", None]["message"]


def test_a_control_that_corrupts_too_points_at_the_nic(node):
    node.set("corrupt", mode="host,dmabuf,peermem")
    found = node.test()
    assert problems(found) == dict.fromkeys([CONTROL, *GPU_PATHS], ("fail", "data_mismatch"))
    assert "control failed too, so suspect the NIC" in found["dmabuf", "to_gpu"]["message"]


def test_a_control_that_failed_in_another_way_tells_nothing(node):
    node.set("completion_error", mode="host")
    node.set("corrupt")
    assert "control" not in node.test()["dmabuf", "to_gpu"]["message"]


@pytest.mark.parametrize(
    ("fault", "seen"), [("completion_error", "status 10"), ("no_completion", "in 3.0 s")]
)
def test_a_failed_transfer_does_not_spoil_the_next(node, fault, seen):
    node.set(fault, mode="dmabuf", direction="to_gpu", after=5)
    found = node.test()
    assert problems(found) == {("dmabuf", "to_gpu"): ("fail", "completion_error")}
    assert seen in found["dmabuf", "to_gpu"]["message"]


def test_a_buffer_that_left_vram_keeps_its_figure(node):
    node.set("moved_to_gtt", mode="dmabuf")
    node.host.write("sys/module/amdgpu/version", "6.10.5")
    found = node.test()
    assert problems(found) == dict.fromkeys(GPU_PATHS[:2], ("warn", "buffer_left_vram"))
    assert [found[path]["direct"] for path in GPU_PATHS] == ["no", "no", "yes", "yes"]
    assert "amdgpu 6.10.5 moves pinned buffers" in found["dmabuf", "to_gpu"]["message"]


def test_a_buffer_that_returns_to_vram_is_still_caught(node):
    node.set("in_gtt_during_traffic")
    found = node.test(QUICK | {"modes": ["dmabuf"], "directions": ["to_gpu"]})
    assert problems(found) == {("dmabuf", "to_gpu"): ("warn", "buffer_left_vram")}


@pytest.mark.parametrize(
    ("fault", "direct"), [("apu", "yes"), ("allocated_in_gtt", "unknown"), ("no_fdinfo", "unknown")]
)
def test_direct_needs_evidence(node, fault, direct):
    node.set(fault)
    found = node.test()
    assert problems(found) == {}
    assert {found[path]["direct"] for path in GPU_PATHS} == {direct}


def error_at(call, code):
    return {"fault": "error", "at": call, "code": code}


@pytest.mark.parametrize(
    ("fault", "modes", "status", "reason", "seen"),
    [
        ({"fault": "no_peermem"}, ["peermem"], "unsupported", "registration_failed", "EFAULT"),
        ({"fault": "no_dmabuf"}, ["dmabuf"], "unsupported", "registration_failed", "EOPNOTSUPP"),
        ({"fault": "old_kfd"}, ["dmabuf"], "unsupported", "dmabuf_export_failed", "older than 1.12"),
        (
            error_at("hsa_amd_portable_export_dmabuf", 0x1008),
            ["dmabuf"],
            "fail",
            "dmabuf_export_failed",
            "0x1008",
        ),
        (error_at("ibv_reg_dmabuf_mr", errno.EINVAL), ["dmabuf"], "fail", "registration_failed", "EINVAL"),
        (
            error_at("ibv_reg_mr(gpu)", errno.EINVAL),
            ["peermem"],
            "unsupported",
            "registration_failed",
            "EINVAL",
        ),
        (error_at("ibv_reg_mr(gpu)", errno.EIO), ["peermem"], "fail", "registration_failed", "EIO"),
        (error_at("hipMemcpy", 719), ["dmabuf", "peermem"], "fail", "gpu_error", "hipMemcpy to the GPU"),
        (
            {"fault": "bus_id", "text": "0000:ff:00.0"},
            ["dmabuf", "peermem"],
            "fail",
            "device_not_accessible",
            "ff:00",
        ),
        ({"fault": "nic_absent"}, [None], "fail", "provider_mismatch", "abi_version 1"),
        ({"fault": "no_rc"}, [None], "unsupported", "rc_unsupported", "ibv_create_qp"),
        ({"fault": "iwarp"}, [None], "unsupported", "rc_unsupported", "neither InfiniBand nor RoCE"),
        ({"fault": "port_down"}, [None], "fail", "port_down", "port 1 of bnxt_re1 is down"),
        ({"fault": "no_gid"}, [None], "fail", "no_usable_gid", "empty"),
        (error_at("ibv_open_device", errno.EIO), [None], "fail", "queue_pair_failed", "EIO"),
        (error_at("ibv_open_device", errno.EACCES), [None], "fail", "device_not_accessible", "EACCES"),
        (error_at("ibv_alloc_pd", errno.EIO), [None], "fail", "queue_pair_failed", "ibv_alloc_pd"),
        (error_at("ibv_create_cq", errno.EINVAL), [None], "fail", "queue_pair_failed", "ibv_create_cq"),
        (
            error_at("ibv_modify_qp", errno.ETIMEDOUT),
            [None],
            "fail",
            "queue_pair_failed",
            "RTR with GID index 3",
        ),
    ],
)
def test_a_failure_names_its_step(node, fault, modes, status, reason, seen):
    node.set(**fault)
    found = node.test()
    assert problems(found) == {(mode, None): (status, reason) for mode in modes}
    assert seen in found[modes[0], None]["message"]


def test_full_vram_is_named(node):
    node.set(**error_at("hipMalloc", 2))
    full = node.test()["dmabuf", None]
    assert (full["status"], full["reason"]) == ("fail", "gpu_memory_unavailable")
    assert "out of memory" in full["message"]


def test_a_low_memlock_limit_is_named(node):
    node.set(**error_at("ibv_reg_mr", errno.ENOMEM))
    finding = node.test(before="ulimit -l 64")[None, None]
    assert (finding["reason"], finding["fault"]) == ("memlock_low", "container")
    assert "limit is 64 KiB" in finding["message"]


def test_a_missing_runtime_leaves_the_control(node):
    found = node.test(env={"LD_LIBRARY_PATH": ""})
    assert found[CONTROL]["status"] == "pass"
    # A machine that has ROCm loads it, and then finds no such GPU.
    assert found["dmabuf", None]["reason"] in ("runtime_missing", "device_not_accessible")


@pytest.mark.parametrize("knobs", [{"depth": 9000}, {"sizes": [65 << 20]}, {"mtu": 2048}, {"gid_index": 9}])
def test_a_knob_past_the_limit_of_the_nic_is_refused(node, knobs):
    node.set("small_mtu")
    found = node.test(QUICK | knobs)
    assert list(found) == [(None, None)]
    assert " --" in found[None, None]["fix"]


def test_only_the_chosen_gpu_is_visible_whatever_was_inherited(node):
    inherited = {"ROCR_VISIBLE_DEVICES": "0", "HIP_VISIBLE_DEVICES": "-1", "CUDA_VISIBLE_DEVICES": "5"}
    assert problems(node.test(env=inherited)) == {}
    assert node.worker.values("visible") == [node.gpu["address"]]

    node.gpu["selector"] = ""
    assert problems(node.test(env=inherited)) == {}
    assert node.worker.gpus == [node.gpu["address"]]


def test_a_partition_stands_for_its_gpu_only_under_a_selector(node):
    node.set("bus_id", text=node.gpu["address"].replace(".0", ".3"))
    assert problems(node.test()) == {}
    node.gpu["selector"] = ""
    assert node.test()["dmabuf", None]["reason"] == "device_not_accessible"


def test_host_memory_alone_opens_no_gpu(node):
    assert list(node.test(QUICK | {"modes": ["host"]})) == [CONTROL]
    assert node.worker.values("visible") == []


def test_each_transfer_is_announced_before_it_starts(node):
    node.set("corrupt", mode="host,dmabuf,peermem")
    replies = replies_to(node.job(QUICK), env=node.standins.env)
    assert sum("observation" in reply for reply in replies) == 5
    for before, reply in itertools.pairwise(replies):
        if finding := reply.get("observation"):
            assert before["step"]["text"].startswith(f"{finding['mode']}: {finding['direction']} RDMA writes")
