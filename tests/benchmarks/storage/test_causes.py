"""When there is no direct path, the finding says why."""

import errno
from pathlib import Path

import pytest
from rigs.daemon import findings
from rigs.standins import LIBRARIES
from rigs.storage import outline

CRYPT = "sys/devices/virtual/block/dm-0"


def refusal(node, **job):
    node.standins.set("storage_refuses", errno=errno.ENODEV)
    *posix, direct = node.work(**job)
    assert [item["status"] for item in posix] == ["pass", "pass"]
    assert (direct["mode"], direct["status"], direct["direct"]) == ("direct", "unsupported", "no")
    return direct


def add_drive(node, parent=None, numa=0):
    card = node.host.add_device(parent, 0x144D, 0xA80A, 0x0108, numa, "nvme")
    node.put_volume_on(f"{card}/nvme/nvme0/nvme0n1")
    return Path(card).name


def test_a_layer_is_named(node):
    node.host.write(f"{CRYPT}/dm/uuid", "CRYPT-LUKS2-0123")
    node.put_volume_on(CRYPT)
    finding = refusal(node)
    assert finding["reason"] == "volume_ineligible"
    assert "dm-0 is dm-crypt" in finding["message"]


def test_a_transfer_that_proves_itself_overrules_the_predictions(node):
    node.host.write(f"{CRYPT}/dm/uuid", "CRYPT-LUKS2-0123")
    node.put_volume_on(CRYPT)
    found = node.work(modes=["direct"], p2pdma="no", gpus_with_ais=[])
    assert [(item["status"], item["direct"]) for item in found] == [("pass", "yes")] * 2


def test_the_kernel_and_the_driver_are_named(node):
    node.host.write("proc/kallsyms", "0000000000000000 t kfd_ioctl\t[amdgpu]\n0000000000000000 T _etext")
    message = refusal(node, p2pdma="no", gpus_with_ais=[])["message"]
    assert "CONFIG_PCI_P2PDMA" in message
    assert "AIS" in message


def test_a_driver_without_the_ais_ioctl_is_no_io_error(node):
    node.host.write("proc/kallsyms", "0000000000000000 t kfd_ioctl\t[amdgpu]\n0000000000000000 T _etext")
    node.standins.set("no_ais")
    (finding,) = node.work(modes=["direct"], gpus_with_ais=[])
    assert (finding["status"], finding["reason"], finding["direct"]) == (
        "unsupported",
        "storage_bounced",
        "no",
    )
    assert "amdgpu has no AIS" in finding["message"]
    assert "amdgpu-dkms" in finding["fix"]


def test_an_apu_and_a_guest_are_not_told_to_change_their_driver(node):
    node.host.write("proc/cpuinfo", "flags\t\t: fpu hypervisor")
    assert "bare metal" in refusal(node, gpus_with_ais=[])["fix"]
    node.standins.set("apu")
    assert "APU" in refusal(node, gpus_with_ais=[])["fix"]


def test_cufile_over_p2pdma_names_the_gpu_drivers_options(node):
    (node.path / "cufile.json").write_text('{"properties": {"use_pci_p2pdma": true}}')
    node.host.write("proc/driver/nvidia/params", 'RegistryDwords: ""')
    node.standins.set("no_nvidia_fs")
    finding = node.work("nvidia", {"CUFILE_ENV_PATH_JSON": node.path / "cufile.json"})[-1]
    assert (finding["reason"], finding["direct"]) == ("storage_bounced", "no")
    assert "RMForceStaticBar1=1" in finding["fix"]
    assert "nvidia-fs" not in finding["message"]


def test_an_nvme_driver_that_nvidia_fs_does_not_know_is_named(node):
    add_drive(node)
    node.host.write("sys/module/nvidia_fs/version", "2.26.6")
    node.host.write("proc/driver/nvidia-fs/modules", b"")
    node.standins.set("error", at="cuFileHandleRegister", code=5008)
    finding = node.work("nvidia")[-1]
    assert (finding["direct"], finding["fault"]) == ("no", "host")
    assert "the nvme driver has not registered" in finding["message"]


def test_the_distance_to_the_drive_is_given(node):
    address = add_drive(node, numa=1)
    assert f"{address} is at distance cross_numa" in node.work()[-1]["message"]
    assert f"{address} is at distance cross_numa" in refusal(node)["message"]


def test_cufile_without_its_driver_bounces_whatever_the_volume(node):
    node.put_volume_on("sys/devices/virtual/block/loop0")
    node.standins.set("no_nvidia_fs")
    finding = node.work("nvidia")[-1]
    assert (finding["reason"], finding["direct"]) == ("storage_bounced", "no")
    assert "nvidia-fs" in finding["message"]
    assert "loop0" in finding["message"]


def test_a_missing_library_leaves_the_posix_figure(node):
    only_hip = node.path / "libraries"
    only_hip.mkdir()
    (only_hip / "libamdhip64.so.7").symlink_to(LIBRARIES / "libamdhip64.so.7")
    if any(Path("/opt").glob("rocm*/**/libhipfile.so.0")):
        pytest.skip("this machine has hipFile")
    found = node.work(env={"LD_LIBRARY_PATH": only_hip})
    assert outline(found) == {"posix write": "pass", "posix read": "pass", "direct": "runtime_missing"}


@pytest.mark.parametrize("release", ["5.14.0-687.5.1.el9_8.x86_64", "6.12.0-211.3.1.el10_2.x86_64"])
def test_direct_io_is_not_tried_on_an_unsafe_kernel(node, release):
    node.host.write("proc/sys/kernel/osrelease", release)
    node.standins.set("crash", at="hipFileDriverOpen")
    _, report = node.check()
    expected = {"posix write": "pass", "posix read": "pass", "direct": "kernel_p2pdma_unsafe"}
    assert outline(findings(report, name="storage")) == expected
    assert report["capabilities"]["gpu_storage_direct"] == "unknown"
