"""The names that people use for devices."""

import struct

import pytest
from rigs.node import Node, has_reason, is_ready
from rigs.probes import message, parent, probe


def vpd(serial):
    fields = b"PN\x06BCM957" + b"V0\x02SN" + b"SN" + bytes([len(serial)]) + serial + b"RV\x01\x00"
    return b"\x82\x05\x00SN NI" + struct.pack("<BH", 0x90, len(fields)) + fields + b"\x78"


@pytest.fixture
def node(tmp_path):
    node = Node(tmp_path, pairs=2)
    host = node.host
    for number, (gpu, nic) in enumerate(zip(host.gpus, host.nics, strict=True)):
        host.write(f"{gpu.path}/serial_number", f"69225100112{number}")
        host.write(f"sys/bus/pci/slots/{number + 1}/address", gpu.address[:-2])
        host.write(f"sys/bus/pci/slots/{number + 11}/address", nic.address[:-2])
        host.write(f"{parent(nic.path, 2)}/vpd", vpd(b"P1400%d  \0" % number))
        host.add_interface(nic, f"ens{number}np0")
    return node


def test_devices_have_their_names(node):
    node.host.write("sys/module/ib_peer_mem/version", "1.2")
    report = probe(node.host, "--exclude", node.host.gpus[0].address)
    (gpu,), nic = report["gpus"], report["nics"][1]
    assert (gpu["index"], gpu["slot"], gpu["serial"]) == (1, "2", "692251001121")
    assert gpu["versions"]["ib_peer_mem"] == "1.2"
    assert (nic["interface"], nic["slot"], nic["serial"]) == ("ens1np0", "12", "P14001")
    assert (nic["ports"][0]["interface"], nic["ports"][0]["mtu"]) == ("ens1np0", 9000)


def test_a_slot_is_found_above_the_card_s_own_switch_only(node):
    host, bridge = node.host, parent(node.host.gpus[0].path)
    host.write("sys/bus/pci/slots/1/address", bridge.rsplit("/", 1)[1][:-2])
    assert "slot" not in probe(host)["gpus"][0]
    host.write(f"{bridge}/vendor", "0x1022")
    assert probe(host)["gpus"][0]["slot"] == "1"


@pytest.mark.parametrize("data", [b"", b"\xff" * 64, b"\0" * 64, vpd(b"P14000")[:-9], b"\x90\xff\xffSN\xffx"])
def test_broken_product_data_gives_no_serial(node, data):
    node.host.write(f"{parent(node.host.nics[0].path, 2)}/vpd", data)
    assert "serial" not in probe(node.host)["nics"][0]


def test_a_serial_is_read_once_and_outlives_its_card(node):
    host, gpu = node.host, node.host.gpus[1]
    with node.daemon() as daemon:
        daemon.wait_for(is_ready)
        host.write(f"{gpu.path}/serial_number", "read again")
        host.set_port(host.nics[0], up=False)
        assert daemon.wait_for(has_reason("port_down"))["gpus"][1]["serial"] == "692251001121"
    host.remove(f"sys/bus/pci/devices/{gpu.address}")
    host.remove(gpu.path)
    host.reboot()
    report = probe(host, "--state-dir", node.state_dir)
    assert "(slot 2, serial 692251001121)" in message(report, "device_missing")
