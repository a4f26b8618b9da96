"""A Debian guest with dmaready's package, AMD's real ROCm in /opt/rocm, and a GPU and a NIC on a PCIe switch.

The PCIe tree, AER, hot-plug, the verbs ioctls and the dma-buf are the kernel's own, and so is dmaready's
/sys. The GPU is a virtio function that modules/fake_amdgpu.c presents as an MI300X, under the emulated driver
in rigs/kfd, whose VRAM is exported through /dev/udmabuf. The NIC is Soft-RoCE on an e1000e, extended by
modules/rxe_dmabuf.c and provider.cpp. VRAM is host memory, so this shows neither peer-to-peer DMA nor speed.

QEMU's monitor knows the devices as gpu, nic, gpu_port and nic_port.
"""

import json
import shutil
import time

from rigs.daemon import wait_until
from rigs.debian_guest import DebianGuest
from rigs.host import Host
from rigs.pcie_guest.kernel_modules import build_modules
from rigs.rocm import rocm_libraries, write_topology
from rigs.standins import LIBRARIES, Standins

GPU, NIC, NIC_PORT = "0000:03:00.0", "0000:04:00.0", "0000:02:01.0"
TOPOLOGY_ROOT = "/opt/kfd"
TIMEOUT_SECONDS = 600  # for an emulated processor on a loaded machine
DEVICES = (
    "pcie-root-port,id=root_port,chassis=1,slot=1",
    "x3130-upstream,id=switch,bus=root_port",
    "xio3130-downstream,id=gpu_port,bus=switch,chassis=1,slot=11",
    "xio3130-downstream,id=nic_port,bus=switch,chassis=1,slot=12",
    "virtio-rng-pci,id=gpu,bus=gpu_port,aer=on",
    "e1000e,id=nic,bus=nic_port,netdev=cable,romfile=",
)

SET_UP_DEVICES = f"""set -e
modprobe e1000e IntMode=1  # QEMU 7.2 raises no link interrupt over MSI-X
insmod /opt/modules/fake_amdgpu.ko
insmod /opt/modules/rxe_dmabuf.ko
echo amdgpu >/sys/bus/pci/devices/{GPU}/driver_override
echo {GPU} >/sys/bus/pci/devices/{GPU}/driver/unbind
echo {GPU} >/sys/bus/pci/drivers_probe
mount --bind {TOPOLOGY_ROOT}/sys/class/kfd/kfd /sys/class/kfd/kfd
cp -r {TOPOLOGY_ROOT}/dev/. /dev
echo 4096 >/sys/module/udmabuf/parameters/size_limit_mb
ip address add 192.0.2.1/24 dev eth0
ip link set eth0 mtu 9000 up
rdma link add rxe0 type rxe netdev eth0
until rdma link | grep -q ACTIVE; do sleep 0.2; done
"""


class PcieGuest(DebianGuest):
    def __init__(self, directory):
        # The kernel handles hot-plug itself, as on a server, instead of through ACPI.
        arguments = ["-machine", "q35", "-global", "ICH9-LPC.acpi-pci-hotplug-with-bridge-support=off"]
        arguments += ["-netdev", "user,id=cable,restrict=on,ipv6=off"]
        super().__init__(directory, arguments + [word for device in DEVICES for word in ("-device", device)])

    def prepare_root(self, root):
        super().prepare_root(root)
        shutil.copytree(build_modules(), root / "opt/modules")
        host = Host(root / TOPOLOGY_ROOT.lstrip("/"))
        host.next_address = GPU
        host.add_gpu()
        write_topology(host, cpu_count=self.cpus)
        self.standins = Standins(self.directory / "standins", host)
        preloaded = ("libkfd_emulator.so", "libstandin.so", "librxe_dmabuf_provider.so")
        variables = {
            "LD_PRELOAD": ":".join(str(LIBRARIES / name) for name in preloaded),
            "STANDIN_DIR": self.standins.directory,
            "TEST_KFD_ROOT": TOPOLOGY_ROOT,
            "TEST_KFD_UDMABUF": 1,
        }
        drop_in = root / "etc/systemd/system/dmaready.service.d/emulated-driver.conf"
        drop_in.parent.mkdir()
        drop_in.write_text("[Service]\n" + "".join(f"Environment={k}={v}\n" for k, v in variables.items()))

    def await_boot(self):
        super().await_boot()
        for source, target in ((rocm_libraries().parent, "/opt/rocm"), (LIBRARIES, LIBRARIES)):
            self.run(["mount", "--mkdir", "--bind", f"/machine{source}", target])
        self.run(SET_UP_DEVICES)
        self.install_package()

    def request(self, path):
        """The body of the daemon's response; empty if it does not answer with 200."""
        return self.run(["busybox", "wget", "-qO-", f"http://127.0.0.1:9840{path}"], check=False).stdout

    def wait_for_report(self, condition, timeout=TIMEOUT_SECONDS):
        """The first report that meets `condition`."""

        def get_matching_report():
            time.sleep(2)  # each request takes the guest's only processor from the daemon
            report = json.loads(self.request("/v1/health") or "null")
            return report if report and condition(report) else None

        return wait_until(
            get_matching_report, timeout, lambda: self.request("/v1/health") + self.read_journal()
        )
