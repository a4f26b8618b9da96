import ctypes
import resource
import struct

import pytest
from rigs.daemon import findings
from rigs.host import Host
from rigs.probes import address, faults, message, parent, probe

EMPTY_GID = ":".join(["0000"] * 8)


@pytest.fixture
def host(tmp_path):
    return Host.with_pairs(tmp_path)


def platform(host, **options):
    return probe(host, only="platform", **options)


def verdicts(host):
    return [(status, reason) for status, reason, _ in faults(platform(host))]


def card(host):
    return parent(host.nics[0].path, 2)


def set_acs(host, bridge, control):
    config = bytearray(4096)
    struct.pack_into("<I", config, 0x100, 0x17010001)  # another capability comes first
    struct.pack_into("<IHH", config, 0x170, 0x0001000D, 0x5F, control)
    host.write(f"{bridge}/config", bytes(config))


@pytest.mark.parametrize("control", [0x001D, 0x0004, 0x0008, 0x0020])
def test_acs_redirect_names_each_bridge(host, control):
    bridges = [parent(host.gpus[0].path), parent(card(host))]
    for bridge in bridges:
        set_acs(host, bridge, control)
    (finding,) = findings(platform(host), reason="acs_redirect", status="warn", nic="bnxt_re0", port=1)
    assert all(address(bridge) in finding["message"] for bridge in bridges)
    assert finding["fix"].endswith(";".join(map(address, bridges)))


def test_what_is_off_the_path_or_harmless_raises_nothing(host):
    switch = parent(card(host), 2)
    set_acs(host, parent(switch), 0x001D)
    set_acs(host, host.add_bridge(switch), 0x001D)
    set_acs(host, parent(card(host)), 0x0011)
    host.write(f"{host.add_bridge(switch)}/current_link_width", 1)
    host.set_port(host.add_nic("spare0"), up=False)
    assert verdicts(host) == []


def test_a_cut_configuration_space_is_unknown(host):
    host.write(f"{parent(card(host))}/config", bytes(64))
    assert verdicts(host) == [("unknown", "acs_unreadable")]


@pytest.mark.parametrize("kind", ["DMA", "DMA-FQ"])
def test_a_translating_iommu(host, kind):
    for device in (host.gpus[0].path, card(host)):
        host.write(f"{device}/iommu_group/type", kind)
    assert verdicts(host) == [("warn", "iommu_translated")]


def test_a_small_bar_is_a_fault_unless_the_driver_shows_all_of_vram_without_it(host):
    gpu = host.gpus[0].path
    host.write(f"{gpu}/resource", "0x10000000 0x1fffffff 0x14220c")
    assert verdicts(host) == []
    host.write(f"{gpu}/mem_info_vis_vram_total", 256 << 20)
    assert "is 256 MiB of" in message(platform(host), "small_bar")
    host.remove(f"{gpu}/mem_info_vis_vram_total")
    assert "256 MiB BAR" in message(platform(host), "small_bar")


def test_a_slow_link_is_a_fault_only_if_both_ends_can_do_better(host):
    host.write(f"{card(host)}/current_link_speed", "8.0 GT/s PCIe")
    assert "8 GT/s x16; both ends can do 32" in message(platform(host), "link_downtrained")
    host.write(f"{card(host)}/max_link_speed", "8.0 GT/s PCIe")
    assert verdicts(host) == []


@pytest.mark.parametrize(
    ("files", "fault"),
    [
        ({"current_link_speed": "2.5 GT/s PCIe"}, False),
        ({"current_link_speed": "2.5 GT/s PCIe", "gpu_busy_percent": 100}, True),
        ({"current_link_width": 8}, True),
        ({"current_link_width": 1, "pp_dpm_pcie": "0: 2.5GT/s, x1 619Mhz *\n1: 32.0GT/s, x16 619Mhz"}, False),
        ({"current_link_width": 1, "pp_dpm_pcie": "0: 32.0GT/s, x16 619Mhz *"}, True),
        ({"current_link_width": 8, "power/runtime_status": "suspended"}, False),
        ({"current_link_width": 63, "current_link_speed": "Unknown"}, False),
    ],
)
def test_a_gpu_may_save_power(host, files, fault):
    for file, value in files.items():
        host.write(f"{host.gpus[0].path}/{file}", value)
    assert verdicts(host) == [("warn", "link_downtrained")] * fault


def test_the_slot_of_a_card_with_its_own_switch_is_judged_as_the_gpus_link(tmp_path):
    host = Host(tmp_path)
    upstream = host.add_device(host.add_bridge(), 0x1002, 0x1478, 0x0604)
    host.add_gpu(host.add_device(upstream, 0x1002, 0x1479, 0x0604))
    host.write(f"{upstream}/current_link_speed", "2.5 GT/s PCIe")
    assert verdicts(host) == []
    host.write(f"{upstream}/current_link_width", 4)
    assert address(upstream) in message(platform(host), "link_downtrained")


def test_a_gid_is_found_past_any_hole(host):
    for index in range(100):
        host.write(f"{host.nics[0].port}/gids/{index}", EMPTY_GID)
    assert verdicts(host) == [("fail", "no_usable_gid")]
    host.write(f"{host.nics[0].port}/gids/99", "fd00:0000:0000:0000:0000:0000:0000:0001")
    assert verdicts(host) == []


def test_a_missing_node_is_the_containers_fault(host):
    host.link("sys/class/infiniband_verbs/uverbs900", "sys/devices/virtual/uverbs900")
    host.write("sys/devices/virtual/uverbs900/ibdev", "bnxt_re0")
    host.remove("sys/class/infiniband_verbs/uverbs0")
    (finding,) = findings(platform(host), reason="device_not_accessible", status="fail", fault="container")
    assert "/dev/infiniband/uverbs900" in finding["message"]


def test_low_memlock_is_reported_once(tmp_path):
    def confine():
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (64 << 10, 64 << 10))
        ctypes.CDLL(None).prctl(24, 14, 0, 0, 0)  # PR_CAPBSET_DROP, CAP_IPC_LOCK; only root needs it

    assert "64 KiB" in message(platform(Host.with_pairs(tmp_path, 2), preexec_fn=confine), "memlock_low")
