"""Real kernels and servers, with the answers that their index files give."""

import csv
import gzip
import lzma
import re
import tarfile

import pytest
from rigs.captures import from_hwloc, from_lspci, from_rccl, place
from rigs.daemon import findings
from rigs.host import KFD, Host
from rigs.probes import faults, message, pairs, probe
from rigs.tools import public_data

DISTANCES = {
    "switch": "switch",
    "same-host-bridge": "host_bridge",
    "same-numa": "numa",
    "other-numa": "cross_numa",
}


def index(folder):
    with (public_data() / folder / "index.tsv").open() as file:
        return list(csv.DictReader(file, delimiter="\t"))


def unpack(name, folder):
    with tarfile.open(public_data() / f"topologies/{name}.tar.gz") as archive:
        skipped = ("/caches", "_links", "/system/", "/virtual/", "counters/")
        archive.extractall(
            folder, [item for item in archive if not any(part in item.name for part in skipped)]
        )


def test_every_config(tmp_path):
    for row in index("kernels"):
        text = gzip.decompress((public_data() / f"kernels/{row['name']}.config.gz").read_bytes())
        release = row["kernel_version"]
        if ubuntu := re.search(r'SIGNATURE="Ubuntu ([\d.]+-\d+)\.\d+(\S+)', text.decode()):
            release = ubuntu[1] + ubuntu[2]
        built_in = tuple(map(int, release.split(".")[:2])) >= (7, 1)
        wanted = row["PCI_P2PDMA"] == "y", row["DMABUF_MOVE_NOTIFY"] == "y" or built_in
        host = Host(tmp_path / row["name"], release)
        host.write(f"boot/config-{release}", text)
        kernel = probe(host, only="kernel")["kernel"]
        assert [kernel["p2pdma"], kernel["move_notify"]] == ["yes" if on else "no" for on in wanted], row[
            "name"
        ]

        host.write(f"boot/config-{release}", text[: len(text) // 2])
        assert faults(probe(host, only="kernel")) == [("unknown", "kernel_config_unreadable", None)], row[
            "name"
        ]


@pytest.mark.parametrize(
    ("name", "wanted"), [("debian-6.12", ["no", "unknown"]), ("debian-7.3", ["yes", "yes"])]
)
def test_every_symbol_list(tmp_path, name, wanted):
    host = Host(tmp_path)
    host.remove("boot")
    host.write("proc/kallsyms", lzma.decompress((public_data() / f"kernels/{name}.kallsyms.xz").read_bytes()))
    kernel = probe(host, only="kernel")["kernel"]
    assert [kernel["p2pdma"], kernel["move_notify"]] == wanted


@pytest.mark.parametrize(
    ("name", "convert", "nics_used"),
    [
        ("h100-cx7.lspci-vvv.txt.gz", from_lspci, 8),
        ("mi300x-thor2-supermicro.hwloc.xml.gz", from_hwloc, 8),
        ("mi300x-vf-vm.rccl.xml", from_rccl, 8),
        ("mi50-corona-1nic.hwloc.xml.gz", from_hwloc, 1),
    ],
)
def test_pairing_with_no_false_alarm(tmp_path, name, convert, nics_used):
    (row,) = [row for row in index("topologies") if row["name"] == name]
    host = convert(public_data() / "topologies" / name, tmp_path)
    cards = {nic.name: nic.address for nic in host.nics}
    report = probe(host)
    found, far = pairs(report), []
    for entry in row["gpu_to_nic_pairing"].split("; "):
        gpu, choices, distance = re.fullmatch(r"(.*)->(.*)\[(.*)\]", entry).groups()
        assert cards[found[gpu][0]] in [choice[:12] for choice in choices.split("|") if "CX6Dx" not in choice]
        assert found[gpu][1] == DISTANCES[distance]
        far += [("warn", "cross_numa", gpu)] * (distance == "other-numa")
    assert (len(found), len({nic for nic, _ in found.values()})) == (8, nics_used)
    assert faults(report) == far

    rails = {nic for nic, _ in found.values()}
    for nic in host.nics:
        host.set_port(nic, up=False)
        down = {item["nic"] for item in findings(probe(host), reason="port_down", status="fail")}
        assert down == {nic.name} & rails
        host.set_port(nic, up=True)


@pytest.mark.parametrize("name", ["kfd-mi210", "kfd-mi300x-cpx", "kfd-mi308x-partitioned"])
def test_partitions_count_once(tmp_path, name):
    unpack(name, tmp_path / "capture")
    host, addresses = Host(tmp_path / "root"), set()
    for file in (tmp_path / "capture").glob("nodes/*/properties"):
        values = {key: int(value) for key, value in map(str.split, file.read_text().splitlines())}
        if values["simd_count"]:
            addresses.add(f"{values['domain']:04x}:{values['location_id'] >> 8:02x}:00.0")
            host.write(f"dev/dri/renderD{values['drm_render_minor']}", b"")
    for address in addresses:
        place(host, None, address, (0x1002, 0x74A1, 0x1200), 0)
    host.add_nic("rxe0", software=True)
    host.remove(f"{KFD}/topology")
    (tmp_path / "capture").rename(host.root / KFD / "topology")
    report = probe(host)
    assert (len(addresses), set(pairs(report)), faults(report)) == (8, addresses, [])


@pytest.mark.parametrize(
    ("name", "reasons"),
    [("sysfs-pci-domain-10000", ["no_gpu", "no_rdma_nic"]), ("sysfs-qib-4numa", ["no_gpu"])],
)
def test_servers_without_a_gpu(tmp_path, name, reasons):
    unpack(name, tmp_path)
    assert [reason for _, reason, _ in faults(probe(tmp_path, only="topology"))] == reasons


def test_the_bond_among_real_ports_is_no_rail(tmp_path):
    host = Host(tmp_path)
    host.add_gpu()
    unpack("sys-class-infiniband-h100", tmp_path / "sys/class/infiniband")
    report = probe(host, "--expected-nics", 10, only="topology")
    assert "9 found" in message(report, "device_missing")
    assert report["pairs"][0]["nic"] != "mlx5_bond_0"
