"""The GPU's PCIe links, as the worker reads them under load."""

from pathlib import PurePath

import pytest
from rigs.host import Host
from rigs.rdma import CONTROL, GPU_PATHS, QUICK, RdmaNode, problems

DOWNTRAINED = dict.fromkeys(GPU_PATHS, ("warn", "link_downtrained"))
POWER_TABLE = "0: 2.5GT/s, x1 310Mhz\n1: 32.0GT/s, x16 619Mhz *"


@pytest.fixture
def node(tmp_path):
    return RdmaNode(tmp_path)


def set_link(node, steps_up=0, **files):
    """Both ends of the link that is this many devices above the GPU. Returns its bridge's address."""
    path = PurePath(node.host.gpus[1].path)
    lower, upper = [path, *path.parents][steps_up : steps_up + 2]
    for name, value in files.items():
        for end in (lower, upper):
            node.host.write(f"{end}/{name}", f"{value} GT/s PCIe" if "speed" in name else value)
    return upper.name


def own_link_gigabytes(found):
    return round(found["dmabuf", "to_gpu"]["details"]["gpu_link_bytes_per_second"] / 1e9)


@pytest.mark.parametrize(
    ("steps_up", "files", "seen"),
    [
        (0, {"current_link_speed": 5.0}, "5 GT/s x16"),
        (0, {"current_link_width": 4}, "32 GT/s x4"),
        (2, {"current_link_speed": 8.0}, "8 GT/s x16"),
    ],
)
def test_a_link_that_is_slow_under_load_is_named_and_lowers_no_expectation(node, steps_up, files, seen):
    bridge = set_link(node, steps_up, **files)
    node.set("slow", rate=6e9)
    found = node.test()
    assert problems(found) == DOWNTRAINED
    assert f"from {bridge} to" in found["dmabuf", "to_gpu"]["message"]
    assert f"{seen}; both ends can do 32 GT/s x16" in found["dmabuf", "to_gpu"]["message"]
    assert own_link_gigabytes(found) == 54
    assert "gpu_link_bytes_per_second" not in found[CONTROL]["details"]


def test_a_card_with_eight_lanes_is_healthy_on_eight(tmp_path):
    host = Host.with_pairs(tmp_path / "host", 1)
    switch = host.add_switch()
    # A Radeon has a switch of its own, behind which the GPU always shows 16 lanes.
    slot_end = host.add_device(host.add_bridge(switch), 0x1002, 0x1478, 0x0604)
    host.add_gpu(host.add_device(slot_end, 0x1002, 0x1479, 0x0604))
    host.add_nic("bnxt_re1", host.add_bridge(switch))
    node = RdmaNode(tmp_path, host)
    set_link(node, 2, current_link_width=8)
    host.write(f"{slot_end}/max_link_width", 8)
    node.set("slow", rate=25e9)
    found = node.test()
    assert problems(found) == {}
    assert own_link_gigabytes(found) == 27


def test_a_narrow_slot_lowers_no_expectation(node):
    node.host.write(f"{PurePath(node.host.gpus[1].path).parent}/max_link_width", 4)
    set_link(node, current_link_width=4)
    assert own_link_gigabytes(node.test()) == 54


def test_a_power_state_that_holds_nothing_back_is_no_fault(node):
    set_link(node, current_link_speed=2.5)
    node.host.write(f"{node.host.gpus[1].path}/pp_dpm_pcie", POWER_TABLE)
    node.set("slow", rate=1e9)
    assert problems(node.test()) == {}


def test_a_power_state_that_throttles_the_transfer_is(node):
    set_link(node, current_link_speed=2.5, current_link_width=1)
    node.host.write(f"{node.host.gpus[1].path}/pp_dpm_pcie", POWER_TABLE)
    node.set("slow", rate=0.195e9)
    assert problems(node.test({"modes": ["dmabuf"], "directions": ["to_gpu"]})) == {
        ("dmabuf", "to_gpu"): ("warn", "link_downtrained")
    }


def test_a_link_that_slowed_only_after_the_traffic_is_no_fault(node):
    set_link(node, current_link_speed=2.5)
    assert problems(node.test({})) == {}


def test_a_buffer_that_left_vram_stays_the_reason(node):
    set_link(node, current_link_speed=5.0)
    node.set("slow", rate=6e9)
    node.set("moved_to_gtt")
    found = node.test(QUICK | {"modes": ["dmabuf"]})["dmabuf", "to_gpu"]
    assert found["reason"] == "buffer_left_vram" and "5 GT/s" in found["message"]
