import pytest
from rigs.host import KFD, Host
from rigs.probes import address, faults, message, pairs, parent, probe


def topology(host, *arguments):
    return probe(host, *arguments, only="topology,platform")


def one_switch(root, gpus, nics):
    host = Host(root)
    switch = host.add_switch()
    for _ in range(gpus):
        host.add_gpu(host.add_bridge(switch))
    for index in range(nics):
        host.add_nic(f"nic{index}", host.add_bridge(switch))
    return host


def chosen(report):
    return [pair["nic"] for pair in report["pairs"]]


def test_a_healthy_server_gives_one_pass_for_each_check(tmp_path):
    report = probe(Host.with_pairs(tmp_path, 2))
    assert faults(report) == []
    assert [item["name"] for item in report["checks"]] == ["kernel", "topology", "platform"]
    assert list(pairs(report).values()) == [("bnxt_re0", "switch"), ("bnxt_re1", "switch")]


def test_equal_nics_are_spread(tmp_path):
    assert chosen(topology(one_switch(tmp_path, 4, 2))) == ["nic0", "nic1", "nic0", "nic1"]


@pytest.mark.parametrize(
    ("file", "value"),
    [("../../max_link_width", 8), ("ports/1/state", "1: DOWN"), ("ports/1/rate", "100 Gb/sec (4X EDR)")],
)
def test_a_lesser_nic_loses_a_tie_and_raises_nothing(tmp_path, file, value):
    host = one_switch(tmp_path, 1, 2)
    host.write(f"{host.nics[0].path}/{file}", value)
    report = topology(host)
    assert (chosen(report), faults(report)) == (["nic1"], [])


def test_the_nearest_of_nested_switches_wins(tmp_path):
    host = one_switch(tmp_path, 0, 1)
    inner = host.add_bridge(host.add_bridge(parent(host.nics[0].path, 4)))
    host.add_gpu(host.add_bridge(inner))
    host.add_nic("nic1", host.add_bridge(inner))
    assert chosen(topology(host)) == ["nic1"]


@pytest.mark.parametrize(("uptime", "status"), [("599.9 4000", "unknown"), ("600.1 4000", "fail")])
def test_a_gpu_keeps_its_own_nic_when_it_is_down(tmp_path, uptime, status):
    host = Host.with_pairs(tmp_path, 2)
    host.set_port(host.nics[0], up=False)
    host.write("proc/uptime", uptime)
    report = topology(host)
    assert chosen(report) == ["bnxt_re0", "bnxt_re1"]
    assert faults(report) == [(status, "port_down", host.gpus[0].address)]


@pytest.mark.parametrize(("numa", "distance"), [(0, "numa"), (1, "cross_numa"), (-1, "unknown")])
def test_numa_distance(tmp_path, numa, distance):
    host = Host(tmp_path)
    gpu = host.add_gpu(host.add_bridge())
    host.add_nic("nic0", host.add_bridge(numa=numa), numa)
    report = topology(host)
    assert pairs(report) == {gpu.address: ("nic0", distance)}
    assert faults(report) == [("warn", "cross_numa", gpu.address)] * (numa == 1)


def test_the_nearer_of_two_other_numa_nodes_wins(tmp_path):
    host = Host(tmp_path)
    host.add_gpu(numa=2)
    host.add_nic("nic0", numa=0)
    host.add_nic("nic1", numa=3)
    host.write("sys/devices/system/node/node2/distance", "32 32 10 12")
    assert chosen(topology(host)) == ["nic1"]


def test_a_software_nic_is_the_last_resort(tmp_path):
    host = Host(tmp_path)
    gpu = host.add_gpu()
    host.add_nic("a_rxe", software=True)
    assert pairs(topology(host)) == {gpu.address: ("a_rxe", "unknown")}
    host.add_nic("nic0", numa=-1)
    assert chosen(topology(host)) == ["nic0"]


def test_display_chips_and_virtual_functions_are_no_gpus(tmp_path):
    host = Host.with_pairs(tmp_path)
    for vendor, device in ((0x1A03, 0x2000), (0x1002, 0x515E), (0x10DE, 0x128B)):
        host.add_device(None, vendor, device, 0x0300)
    integrated = host.add_device(host.add_bridge(), 0x1002, 0x164E, 0x0380, driver="amdgpu")
    host.write(f"{integrated[:-1]}2/vendor", "0x1022")
    function = host.add_device(parent(host.gpus[0].path), 0x1002, 0x74B5, 0x1200)
    host.link(f"{function}/physfn", host.gpus[0].path)
    card = parent(host.nics[0].path, 2)
    share = host.add_nic("a_share", parent(card))
    host.link(f"{parent(share.path, 2)}/physfn", card)
    report = topology(host, "--expected-nics", 2)
    assert pairs(report) == {host.gpus[0].address: ("bnxt_re0", "switch")}
    assert faults(report) == [("fail", "device_missing", None)]


def test_an_empty_bus_differs_from_an_unreadable_one(tmp_path):
    host = Host(tmp_path)
    assert faults(topology(host)) == [("unsupported", "no_gpu", None), ("unsupported", "no_rdma_nic", None)]
    host.remove("sys")
    assert set(faults(topology(host))) == {("unknown", "topology_unreadable", None)}


def test_a_gpu_counts_without_kfd(tmp_path):
    host = Host.with_pairs(tmp_path)
    host.remove(KFD)
    report = topology(host)
    assert (chosen(report), faults(report)) == (["bnxt_re0"], [])


@pytest.mark.parametrize("driver", [None, "vfio-pci"])
def test_a_gpu_without_its_driver(tmp_path, driver):
    host = Host.with_pairs(tmp_path)
    gpu = host.gpus[0]
    host.remove(KFD)
    host.remove(f"{gpu.path}/driver")
    if driver:
        host.link(f"{gpu.path}/driver", f"sys/bus/pci/drivers/{driver}")
    assert faults(topology(host)) == [("fail", "gpu_driver_missing", gpu.address)]
    host.write("proc/uptime", "30.0 60.0")
    assert faults(topology(host)) == [("unknown", "gpu_driver_missing", gpu.address)]


@pytest.mark.parametrize("moved", ["device", "interface"])
def test_a_nic_in_a_pod_is_in_use(tmp_path, moved):
    host = Host.with_pairs(tmp_path, 2)
    nic = host.nics[0]
    if moved == "device":
        host.remove(nic.path)
        host.remove(f"sys/class/infiniband/{nic.name}")
    else:
        (tmp_path / parent(nic.path, 2) / "net").mkdir()
        host.write(f"{nic.port}/gid_attrs/ndevs/0", "net1")
    report = topology(host, "--expected-nics", 2)
    assert faults(report) == [("skipped", "nic_in_use", host.gpus[0].address)]
    assert chosen(report).count("bnxt_re1") == 1


def test_a_card_that_is_still_starting_keeps_its_gpu_waiting(tmp_path):
    host = Host.with_pairs(tmp_path, 2)
    host.remove(parent(host.nics[0].path))
    host.write("proc/uptime", "30.0 60.0")
    assert faults(topology(host)) == [("unknown", "no_rdma_nic", host.gpus[0].address)]


@pytest.mark.parametrize(("vendor", "status"), [(0x15B3, "unknown"), (0x1AF4, "unsupported")])
def test_after_boot_only_a_real_card_is_worth_waiting_for(tmp_path, vendor, status):
    host = Host(tmp_path)
    host.add_gpu()
    host.add_device(None, vendor, 0x1041, 0x0200)
    host.write("proc/uptime", "30.0 60.0")
    assert [fault[:2] for fault in faults(topology(host))] == [(status, "no_rdma_nic")]


def test_named_pairs_and_exclusions(tmp_path):
    host = Host.with_pairs(tmp_path, 2)
    first, second = (gpu.address for gpu in host.gpus)
    assert chosen(topology(host, "--pair", f"{first}=bnxt_re1:1")) == ["bnxt_re1", "bnxt_re1"]
    assert list(pairs(topology(host, "--exclude", first))) == [second]
    for card in ("bnxt_re0", address(parent(host.nics[0].path, 2))):
        assert chosen(topology(host, "--exclude", card)) == ["bnxt_re1", "bnxt_re1"]
    for gpu, nic in ((first, "absent0"), (first, "bnxt_re0:2"), ("0000:ee:00.0", "bnxt_re0")):
        assert faults(topology(host, "--pair", f"{gpu}={nic}")) == [("fail", "device_missing", gpu)]


def test_shortfalls_are_one_finding_about_the_node(tmp_path):
    report = topology(Host.with_pairs(tmp_path), "--expected-gpus", 8, "--expected-nics", 4)
    assert message(report, "device_missing") == "GPUs: 1 found, 8 expected; RDMA devices: 1 found, 4 expected"
