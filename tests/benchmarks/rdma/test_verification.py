"""The untimed pass, in which every message counts."""

import pytest
from rigs.rdma import CONTROL, GPU_PATHS, QUICK, RdmaNode, problems
from rigs.worker import replies_to

MIB = 1 << 20
DMABUF = QUICK | {"modes": ["dmabuf"]}
MISMATCH = ("fail", "data_mismatch")


@pytest.fixture
def node(tmp_path):
    return RdmaNode(tmp_path)


def regions(node, knobs=DMABUF):
    """The size of each region that the pass went over; every path must work."""
    replies = replies_to(node.job(knobs), env=node.standins.env)
    seen = [reply["observation"] for reply in replies if "observation" in reply]
    assert [item["direction"] for item in seen if "gigabytes_per_second" in item] == ["to_gpu", "from_gpu"]
    steps = (reply["step"]["text"] for reply in replies if "step" in reply)
    return [text.partition(" over ")[2] for text in steps if "checking" in text], seen


def test_all_of_256_mib_is_verified_each_way_within_16_mib_of_locked_memory(node):
    found = node.test({})
    # The timed run's last lap counts too.
    assert [found[path]["details"]["verified_bytes"] for path in GPU_PATHS] == [260 * MIB] * 4
    assert found[CONTROL]["details"]["verified_bytes"] == 8 * MIB
    assert sum(map(int, node.worker.values("locked"))) < 9 * MIB


@pytest.mark.parametrize("fault", ["corrupt", "move_nothing"])
@pytest.mark.parametrize("path", [CONTROL, *GPU_PATHS])
def test_a_rare_fault_is_caught_on_its_own_path(node, fault, path):
    # The pass misses this once in ten million rounds; the timed run sees it in one of a hundred.
    node.set(fault, mode=path[0], direction=path[1], one_in=500)
    assert problems(node.test()) == {path: MISMATCH}


@pytest.mark.parametrize("operation", ["write", "read"])
@pytest.mark.parametrize("fault", ["corrupt", "move_nothing"])
@pytest.mark.parametrize("direction", ["to_gpu", "from_gpu"])
def test_damage_in_the_last_page_of_the_region_is_caught(node, operation, fault, direction):
    node.set(fault, direction=direction, past=256 * MIB - (32 << 10))
    found = node.test({"modes": ["dmabuf"], "operation": operation})
    assert problems(found) == {("dmabuf", direction): MISMATCH}
    assert f"offset {256 * MIB - (32 << 10)} of a 256 MiB buffer" in found["dmabuf", direction]["message"]
    assert found["dmabuf", direction]["message"].startswith(f"RDMA {operation}s of 32 KiB: ")


def test_the_same_damage_both_ways_does_not_cancel(node):
    node.set("corrupt", past=8 * MIB)
    assert problems(node.test()) == dict.fromkeys(GPU_PATHS, MISMATCH)


@pytest.mark.parametrize("direction", ["to_gpu", "from_gpu"])
def test_one_direction_alone_is_verified(node, direction):
    knobs = DMABUF | {"directions": [direction]}
    assert problems(node.test(knobs)) == {}
    node.set("corrupt", one_in=500)
    assert problems(node.test(knobs)) == {("dmabuf", direction): MISMATCH}


def test_corruption_is_reported_before_anything_else_can_go_wrong(node):
    node.set("corrupt", direction="to_gpu", past=8 * MIB)
    node.set("crash", at="hipFree")
    with pytest.raises(AssertionError, match="data_mismatch"):
        node.test(DMABUF)


def test_an_error_in_the_pass_voids_that_direction_alone(node):
    node.set("completion_error", direction="to_gpu", after=5000)
    assert problems(node.test(DMABUF)) == {("dmabuf", "to_gpu"): ("fail", "completion_error")}


def test_a_slow_nic_gets_smaller_messages_but_as_many_and_as_far_apart(node):
    node.set("slow", rate=5e7)
    found = node.test(DMABUF)
    assert MIB / 2 <= found["dmabuf", "to_gpu"]["details"]["verified_bytes"] <= 5 * MIB
    assert int(node.worker.values("posted")[0]) > 2 * 8192
    node.set("corrupt", direction="from_gpu", past=255 * MIB)
    assert problems(node.test(DMABUF)) == {("dmabuf", "from_gpu"): MISMATCH}


def test_slow_copies_cannot_stretch_the_pass(node):
    node.set("delay", at="hipMemcpy", seconds=0.2)
    found = node.test(DMABUF, timeout=25)  # all of it would take 51 s
    assert problems(found) == {}
    assert found["dmabuf", "to_gpu"]["details"]["verified_bytes"] < 17 * MIB


@pytest.mark.parametrize(
    ("fault", "details", "region", "why"),
    [
        ("free_vram", {"bytes": 100 * MIB}, "64 MiB", "out of memory"),
        ("free_vram", {"bytes": 3 * MIB}, "2 MiB", "out of memory"),
        ("largest_region", {"bytes": 20 * MIB}, "16 MiB", "ENOMEM"),
        ("moved_to_gtt", {"above": 100 * MIB}, "64 MiB", "it left VRAM"),
    ],
)
def test_little_room_means_a_smaller_region_and_no_failure(node, fault, details, region, why):
    node.set(fault, **details)
    checked, seen = regions(node)
    assert checked == [region]
    assert {(item["status"], item["direct"]) for item in seen} == {("pass", "yes")}
    assert why in seen[0]["message"]
    node.set("corrupt", direction="to_gpu", one_in=500)
    assert problems(node.test(DMABUF)) == {("dmabuf", "to_gpu"): MISMATCH}


def test_a_small_bar_is_not_filled(node):
    node.host.write(f"{node.host.gpus[1].path}/mem_info_vis_vram_total", 256 * MIB)
    assert regions(node)[0] == ["64 MiB"]


def test_a_driver_that_evicts_is_not_made_to_pin_much_host_memory(node):
    node.set("moved_to_gtt")
    assert regions(node)[0] == ["16 MiB"]


def test_host_memory_alone_is_not_kept_waiting_by_a_slow_nic(node):
    node.set("slow", mode="host", rate=2e5)
    found = node.test({"modes": ["host"], "sizes": [4096], "iterations": 1, "queue_pairs": 1})
    # 0.1 s at this rate, and the timed run's two slots; the whole pass would be 512 KiB.
    assert 8192 < found[CONTROL]["details"]["verified_bytes"] <= 8192 + 20e3 + 2048
