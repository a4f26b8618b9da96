"""What is named only when a transfer goes wrong, and advice that leaves a sound set-up alone."""

import struct

import pytest
from rigs.daemon import findings
from rigs.host import Host
from rigs.node import Node
from rigs.probes import address, faults, parent, probe


def card(host):
    return parent(host.nics[0].path, 2)


def with_capability(*words):
    return bytes(256) + struct.pack("<IHH", *words).ljust(3840, b"\0")


def narrow_mask(host):
    host.write(f"{card(host)}/dma_mask_bits", 40)


def strict_ordering(host):
    config = bytearray(4096)
    config[0x34] = 0x60
    struct.pack_into("<BBHIH", config, 0x60, 0x10, 0, 0x0002, 0x2, 0x2000)
    host.write(f"{card(host)}/config", bytes(config))


def old_replays(host):
    host.write(f"{host.gpus[0].path}/pcie_replay_count", 50000)


def unlisted_host_bridge(host):
    host.next_address = f"{host.gpus[0].path.split('/')[2].removeprefix('pci')}:00.0"
    host.add_device(None, 0x8086, 0x6F00, 0x0600)


def other_node_of_the_socket(host):
    host.write(f"{card(host)}/numa_node", 1)
    for node in range(2):
        host.write(f"sys/devices/system/node/node{node}/cpulist", f"{8 * node}-{8 * node + 7}")
        host.write(f"sys/devices/system/cpu/cpu{8 * node}/topology/physical_package_id", 0)


SLOW = ("slow", {"rate": 2e9})


@pytest.mark.parametrize(
    ("plant", "fault", "cause", "named"),
    [
        (narrow_mask, ("completion_error", {"code": 4}), "bar_out_of_reach", "40-bit"),
        (strict_ordering, SLOW, "nic_pcie_settings", "relaxed ordering off"),
        (old_replays, SLOW, "past_errors", "pcie_replay_count is 50000"),
        (unlisted_host_bridge, ("moved_to_gtt", {"mode": "dmabuf"}), "host_bridge_unsupported", "8086:6f00"),
        (other_node_of_the_socket, SLOW, "cross_numa", "of the same socket"),
    ],
)
def test_a_suspect_is_silent_until_a_transfer_goes_wrong(tmp_path, plant, fault, cause, named):
    host = Host(tmp_path / "host")
    host.next_address = "0000:80:02.0"
    host.add_gpu(host.add_bridge())
    host.add_nic("nic0", host.add_bridge())
    plant(host)
    assert faults(probe(host)) == []
    node = Node(tmp_path, host=host)
    node.standins.set(fault[0], **fault[1])
    _, report = node.check("--floor-warn", 50)
    finding = findings(report, likely_cause=cause)[0]
    assert named in finding["message"]
    assert "socket" not in finding["fix"]


@pytest.mark.parametrize(
    ("control", "ats", "advice"), [(0x5D, 0x8000, None), (0x5D, 0, "Keep ACS"), (0x1D, 0x8000, "Keep ACS")]
)
def test_acs_with_ats_is_never_to_be_turned_off(tmp_path, control, ats, advice):
    host = Host.with_pairs(tmp_path)
    host.write(f"{parent(card(host))}/config", with_capability(0x0001000D, 0x7F, control))
    host.write(f"{card(host)}/config", with_capability(0x0001000F, 0, ats))
    host.write(f"{card(host)}/iommu_group/type", "DMA" if ats else "identity")
    report = probe(host)
    assert [reason for _, reason, _ in faults(report)] == ["acs_redirect"] * bool(advice)
    assert all(item["fix"].startswith(advice) for item in findings(report, reason="acs_redirect"))


@pytest.mark.parametrize(
    ("vendor", "driver", "named"), [(0x17DB, "cxi_ss1", "Slingshot"), (0x1DD8, "ionic", "ionic_rdma")]
)
def test_a_card_without_verbs_gets_its_own_makers_advice(tmp_path, vendor, driver, named):
    host = Host(tmp_path)
    host.add_gpu()
    nic = host.add_device(None, vendor, 0x0501, 0x0200, 0, driver)
    (finding,) = findings(probe(host), reason="no_rdma_nic")
    said = finding["message"] + finding["fix"]
    assert address(nic) in said
    assert named in said
    assert "bnxt_re" not in said
