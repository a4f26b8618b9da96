"""Builds a small host root: the /sys, /proc and /dev files of a healthy, idle GPU server."""

import os
import shutil
import struct
import uuid
from dataclasses import dataclass
from pathlib import Path

RELEASE = "6.12.0-191.el10.x86_64"
VRAM = 64 << 30
KFD = "sys/class/kfd/kfd"


@dataclass
class Gpu:
    address: str
    path: str
    kfd_id: int
    render_minor: int


@dataclass
class Nic:
    name: str
    address: str | None
    path: str
    port: str


class Host:
    """Paths are relative to the root. Edit the files to plant a fault."""

    def __init__(self, root, release=RELEASE):
        self.root = Path(root)
        self.gpus, self.nics, self.next_bus = [], [], 1
        self.next_address = None  # set it to choose the next device's address
        config = f"# Linux/x86_64 {release} Kernel Configuration\n"
        config += "CONFIG_PCI=y\nCONFIG_PCI_P2PDMA=y\nCONFIG_DMABUF_MOVE_NOTIFY=y\n# end of Kernel hacking"
        self.write(f"boot/config-{release}", config)
        self.write("proc/sys/kernel/osrelease", release)
        self.write("proc/sys/kernel/hostname", "gpu-node")
        self.reboot()
        for directory in ("sys/bus/pci/devices", "sys/class/infiniband"):
            (self.root / directory).mkdir(parents=True)

    @classmethod
    def with_pairs(cls, root, count=1, first_bus=1):
        """Each GPU shares a switch with its own NIC: bnxt_re0, bnxt_re1, ..."""
        host = cls(root)
        host.next_bus = first_bus
        for index in range(count):
            switch = host.add_switch()
            host.add_gpu(host.add_bridge(switch))
            host.add_nic(f"bnxt_re{index}", host.add_bridge(switch))
        return host

    def write(self, path, value):
        """Atomic, so a running daemon never sees half a file."""
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = self.root / ".draft"
        draft.write_bytes(value if isinstance(value, bytes) else f"{value}\n".encode())
        draft.replace(file)

    def link(self, path, target):
        name = self.root / path
        name.parent.mkdir(parents=True, exist_ok=True)
        (self.root / target).mkdir(parents=True, exist_ok=True)
        name.symlink_to(os.path.relpath(self.root / target, name.parent))

    def remove(self, path):
        entry = self.root / path
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        else:
            entry.unlink()

    def reboot(self):
        self.write("proc/sys/kernel/random/boot_id", uuid.uuid4())

    def add_device(self, parent, vendor, device, kind, numa=0, driver=None):
        """Returns its directory. With no parent it sits on a root bus of its own."""
        number, self.next_bus = self.next_bus, self.next_bus + 1
        address = self.next_address or f"{number >> 8:04x}:{number & 255:02x}:00.0"
        self.next_address = None
        path = f"{parent or f'sys/devices/pci{address[:7]}'}/{address}"
        config = bytearray(4096)
        struct.pack_into("<HH", config, 0, vendor, device)
        if kind == 0x0604:
            struct.pack_into("<IHH", config, 0x100, 0x0001000D, 0x005F, 0)  # ACS, turned off
        files = {"vendor": f"0x{vendor:04x}", "device": f"0x{device:04x}", "class": f"0x{kind:04x}00"}
        files |= {"numa_node": numa, "config": bytes(config), "power/runtime_status": "active"}
        for end in ("current", "max"):
            files |= {f"{end}_link_speed": "32.0 GT/s PCIe", f"{end}_link_width": 16}
        for name, value in files.items():
            self.write(f"{path}/{name}", value)
        self.link(f"sys/bus/pci/devices/{address}", path)
        self.link(f"{path}/iommu_group", f"sys/kernel/iommu_groups/{number}")
        self.write(f"sys/kernel/iommu_groups/{number}/type", "identity")
        if driver:
            self.link(f"{path}/driver", f"sys/bus/pci/drivers/{driver}")
        return path

    def add_bridge(self, parent=None, numa=0):
        return self.add_device(parent, 0x1000, 0xC030, 0x0604, numa)

    def add_switch(self, numa=0):
        """A root port and a switch's upstream port; add a bridge below it for each device."""
        return self.add_bridge(self.add_bridge(numa=numa), numa)

    def add_gpu(self, parent=None, numa=0):
        index = len(self.gpus)
        path = self.add_device(parent, 0x1002, 0x74A1, 0x1200, numa, "amdgpu")
        gpu = Gpu(Path(path).name, path, 1000 + index, 128 + index)
        start = (0x100 + index) << 36
        self.write(f"{path}/resource", f"0x{start:016x} 0x{start + VRAM - 1:016x} 0x000000000014220c")
        files = {"gpu_busy_percent": 0, "mem_info_vram_total": VRAM, "mem_info_vis_vram_total": VRAM}
        for name, value in (files | {"vbios_version": "113-M3000100-102"}).items():
            self.write(f"{path}/{name}", value)
        (self.root / f"{path}/drm/renderD{gpu.render_minor}").mkdir(parents=True)
        (self.root / KFD / "proc").mkdir(parents=True, exist_ok=True)
        domain, bus = (int(part, 16) for part in gpu.address.split(":")[:2])
        properties = {"simd_count": 1216, "location_id": bus << 8, "domain": domain, "capability": 0x40}
        properties |= {"drm_render_minor": gpu.render_minor, "unique_id": 10**19 + index}
        node = f"{KFD}/topology/nodes/{index + 1}"
        self.write(f"{node}/properties", "\n".join(f"{key} {value}" for key, value in properties.items()))
        self.write(f"{node}/gpu_id", gpu.kfd_id)
        self.write("sys/module/amdgpu/version", "6.16.6")
        self.write("dev/kfd", b"")
        self.write(f"dev/dri/renderD{gpu.render_minor}", b"")
        self.gpus.append(gpu)
        return gpu

    def add_nic(self, name, parent=None, numa=0, software=False):
        """A 400 Gb/s RoCE NIC; a software one, like rxe0, has no PCI device."""
        verbs = f"uverbs{len(self.nics)}"
        card = "sys/devices/virtual"
        if not software:
            card = self.add_device(parent, 0x14E4, 0x1760, 0x0200, numa, "bnxt_en")
            self.link(f"{card}/infiniband/{name}/device", card)
        path = f"{card}/infiniband/{name}"
        nic = Nic(name, None if software else Path(card).name, path, f"{path}/ports/1")
        files = {"state": "4: ACTIVE", "rate": "400 Gb/sec (4X NDR)", "link_layer": "Ethernet"}
        files |= {"gids/0": "0000:0000:0000:0000:0000:ffff:c000:0201", "gid_attrs/types/0": "RoCE v2"}
        for file, value in files.items():
            self.write(f"{nic.port}/{file}", value)
        self.write(f"{path}/fw_ver", "231.2.63.0")
        self.write(f"{card}/infiniband_verbs/{verbs}/ibdev", name)
        self.write(f"{card}/infiniband_verbs/{verbs}/abi_version", 1)
        self.link(f"sys/class/infiniband/{name}", path)
        self.link(f"sys/class/infiniband_verbs/{verbs}", f"{card}/infiniband_verbs/{verbs}")
        self.write(f"dev/infiniband/{verbs}", b"")
        self.nics.append(nic)
        return nic

    def unplug(self, device):
        """Takes a GPU or a NIC off the bus."""
        if isinstance(device, Nic):
            self.remove(f"sys/class/infiniband/{device.name}")
            self.remove(f"sys/class/infiniband_verbs/uverbs{self.nics.index(device)}")
        self.remove(f"sys/bus/pci/devices/{device.address}")
        self.remove(device.path.split("/infiniband/")[0])

    def set_port(self, nic, up):
        self.write(f"{nic.port}/state", "4: ACTIVE" if up else "1: DOWN")

    def add_interface(self, nic, name, **files):
        """Gives a NIC's card a network interface that is up, and returns its directory."""
        path = f"{nic.path.rsplit('/', 2)[0]}/net/{name}"
        self.link(f"sys/class/net/{name}", path)
        for file, value in ({"flags": "0x1003", "speed": 400000, "mtu": 9000} | files).items():
            self.write(f"{path}/{file}", value)
        return path

    def add_function(self, name, nic, number, virtual=False):
        """Another function of a NIC's card, with an RDMA device of its own."""
        card = nic.path.rsplit("/", 2)[0]
        self.next_address = f"{nic.address[:-1]}{number}"
        added = self.add_nic(name, card.rsplit("/", 1)[0])
        if virtual:
            function = added.path.rsplit("/", 2)[0]
            self.link(f"{function}/physfn", card)
            self.link(f"{card}/virtfn{number - 1}", function)
        return added

    def start_job(self, gpu, pid=4242, name="python3", vram=8 << 30):
        self.write(f"proc/{pid}/comm", name)
        self.write(f"{KFD}/proc/{pid}/vram_{gpu.kfd_id}", vram)

    def end_job(self, pid=4242):
        self.remove(f"{KFD}/proc/{pid}")
        self.remove(f"proc/{pid}")
