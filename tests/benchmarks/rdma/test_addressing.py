"""How the queue pairs are made and addressed, by the rules of real NICs."""

import errno
from pathlib import PurePath

import pytest
from rigs.rdma import CONTROL, GPU_PATHS, QUICK, RdmaNode, problems

HOST = QUICK | {"modes": ["host"]}


@pytest.fixture
def node(tmp_path):
    return RdmaNode(tmp_path)


@pytest.mark.parametrize(
    ("faults", "index"),
    [([], 3), (["gid_holes"], 7), (["gid_holes", "ipv6_only"], 7), (["infiniband"], None)],
)
def test_the_gid_is_chosen(node, faults, index):
    for fault in faults:
        node.set(fault)
    details = node.test(HOST)[CONTROL]["details"]
    assert details.get("gid_index") == index
    assert "preferred_gid_index" not in details


@pytest.mark.parametrize("how", [{}, {"silent": 1}, {"code": errno.ETIMEDOUT}])
def test_in_a_vrf_the_test_falls_back_on_roce_v1(node, how):
    node.set("no_loopback", gid="3,1", **how)
    found = node.test()
    assert list(found) == [CONTROL, *GPU_PATHS] and problems(found) == {}
    for finding in found.values():
        assert (finding["details"]["gid_index"], finding["details"]["preferred_gid_index"]) == (2, 3)
        assert "GID index 2 loops back, where index 3 did not" in finding["message"]


def test_the_next_gid_is_tried_without_a_control_too(node):
    node.set("no_loopback", gid=3)
    found = node.test(QUICK | {"modes": ["dmabuf"], "directions": ["from_gpu"]})
    assert found["dmabuf", "from_gpu"]["details"]["gid_index"] == 1


def test_a_fault_that_is_not_the_address_is_not_retried_away(node):
    node.set("completion_error", mode="host", code=12, after=10)
    found = node.test()
    assert problems(found) == {CONTROL: ("fail", "completion_error")}
    assert {found[path]["details"]["gid_index"] for path in GPU_PATHS} == {3}


def test_when_no_gid_loops_back_the_nic_is_not_blamed(node):
    node.set("no_loopback")
    found = node.test()
    assert problems(found) == dict.fromkeys([CONTROL, *GPU_PATHS], ("fail", "completion_error"))
    assert "status 12, transport retry counter exceeded" in found[CONTROL]["message"]
    assert "none of the GID indexes 3, 1, 2, 0 loops back" in found[CONTROL]["message"]
    assert found["dmabuf", "to_gpu"]["message"].endswith("failed too, so the GPU is not the cause")


def test_a_gid_that_was_asked_for_is_the_only_one_tried(node):
    assert node.test(HOST | {"gid_index": 0})[CONTROL]["details"]["gid_index"] == 0
    node.set("no_loopback", gid=0)
    assert problems(node.test(HOST | {"gid_index": 0})) == {CONTROL: ("fail", "completion_error")}


@pytest.mark.parametrize(
    ("table", "asked", "used"),
    [
        ("0xffff,0x8012", None, 0xFFFF),
        ("0x7fff,0x8012", None, 0x8012),
        ("0x7fff,0x8000,0,0x8012", None, 0x8012),
        ("0xffff,0x0012,0x8012", 0x0012, 0x8012),
        ("0xffff,0x8011,0x8012", 0x8012, 0x8012),
    ],
)
def test_the_partition_key_is_a_full_member(node, table, asked, used):
    node.set("infiniband")
    node.set("pkeys", text=table)
    assert node.test(HOST | {"pkey": asked})[CONTROL]["details"]["pkey"] == used


def test_a_port_that_is_only_a_limited_member_is_told_so(node):
    node.set("infiniband")
    node.set("pkeys", text="0x7fff")
    control = node.test(HOST)[CONTROL]
    assert "P_Key 0x7fff makes the port a limited member" in control["message"]
    assert "subnet manager" in control["fix"]


def test_a_partition_that_the_port_lacks_is_named(node):
    assert "no P_Key 0x8013" in node.test(HOST | {"pkey": 0x8013})[None, None]["message"]


@pytest.mark.parametrize("link_layer", ["ethernet", "infiniband"])
def test_the_traffic_class_reaches_every_queue_pair(node, link_layer):
    node.set(link_layer)
    assert node.test(HOST | {"traffic_class": 104})[CONTROL]["details"]["traffic_class"] == 104
    assert node.worker.values("traffic_class") == ["104"] * 4


@pytest.mark.parametrize("queue_pairs", [2, 4])
def test_both_pipelines_of_an_ionic_get_half_the_traffic(node, queue_pairs):
    node.set("two_pipelines")
    assert problems(node.test(HOST | {"queue_pairs": queue_pairs})) == {}
    first, second = map(int, node.worker.values("pipeline"))
    assert abs(first - second) <= 32 and min(first, second) > 20  # verification may end on either


@pytest.mark.parametrize(
    ("flags", "outcome"), [("0x1002", ("skipped", "port_disabled")), ("0x1003", ("fail", "port_down"))]
)
def test_on_roce_only_the_interface_tells_a_port_that_was_set_down_from_a_dead_cable(node, flags, outcome):
    nic = node.host.nics[1]
    node.set("port_down")
    node.host.write(f"{nic.port}/phys_state", "3: Disabled")
    node.host.write(f"{PurePath(nic.path).parents[1]}/net/eth1/flags", flags)
    assert problems(node.test(HOST)) == {(None, None): outcome}


@pytest.mark.parametrize(("fault", "status"), [("port_disabled", "skipped"), ("port_down", "fail")])
def test_on_infiniband_the_physical_state_tells(node, fault, status):
    node.set("infiniband")
    node.set(fault)
    assert problems(node.test(HOST)) == {(None, None): (status, fault)}
