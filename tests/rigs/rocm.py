"""AMD's real HIP and ROCr under the shipped programs, on the emulated driver in rigs/kfd.

    node = RocmNode(tmp_path, pairs=8)
    status, report = node.check("--only", "rdma")

The emulator plays /dev/kfd, the render nodes and KFD's sysfs. It runs no GPU code, and proves nothing about a
kernel, PCIe or speed. Buffers never move, save areas take no memory, and no process shows in KFD's list.

The NIC is a stand-in, or Soft-RoCE, with the faults that standins.py lists. The emulator takes these too:
    error (code), hang, crash and delay: `at` a device's path, an ioctl (EXPORT_DMABUF) or "AIS transfer"
    free_vram (bytes), old_kfd, no_peermem
It logs for each worker "node" (a device that it opened), "gpu" (one that it took an address space on),
"tmpdir", and in bytes "vram_held", "save_area" and "dmabuf".

The runtime is ROCm 6.3.3, or Debian experimental's ROCm 7 under `./dev test-extended`.
"""

import json
import os
import shutil
import subprocess

from rigs.daemon import environment
from rigs.debian import unpacked
from rigs.guest import output_of
from rigs.host import KFD, VRAM, Host
from rigs.node import Node
from rigs.standins import LIBRARIES
from rigs.tools import BUILD, DMAREADY, conda_prefix

PCIE, XGMI = 2, 11
ON_ROCM7 = "TEST_ROCM7" in os.environ
# What ROCr reads of an MI300X. Partitions divide the second group among themselves.
MI300X = {"vendor_id": 0x1002, "device_id": 0x74A1, "gfx_target_version": 90402, "capability": 0xAC77A2C0}
MI300X |= {"wave_front_size": 64, "max_waves_per_simd": 8, "simd_per_cu": 4, "cu_per_simd_array": 10}
MI300X |= {"simd_arrays_per_engine": 1, "lds_size_in_kb": 64, "max_slots_scratch_cu": 32, "num_gws": 64}
MI300X |= {"num_sdma_engines": 2, "num_sdma_queues_per_engine": 8, "num_cp_queues": 24, "debug_prop": 1511}
MI300X |= {"fw_version": 177, "sdma_fw_version": 24, "max_engine_clk_fcompute": 2100, "hive_id": 1}
MI300X |= {"cpu_cores_count": 0, "simd_id_base": 1 << 31}
DIVIDED = {"simd_count": 1216, "array_count": 32, "num_xcc": 8}


def rocm7_libraries():
    root = unpacked("rocm7", ["experimental", "sid"], ["libamdhip64-7"], with_dependencies=True)
    return root / "usr/lib/x86_64-linux-gnu"


def rocm7_build():
    """A build folder whose programs name the newer C library's loader, which Debian's ROCm 7 needs."""
    copy = BUILD / "rocm7"
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(BUILD / "bin", copy / "bin")
    (copy / "standins").symlink_to(LIBRARIES)
    loader = rocm7_libraries() / "ld-linux-x86-64.so.2"
    output_of("patchelf", "--set-interpreter", loader, *(copy / "bin").iterdir())
    return copy


def rocm_libraries():
    return rocm7_libraries() if ON_ROCM7 else conda_prefix("rocm") / "lib"


def write_node(host, number, gpu_id, properties, memory, links):
    def write(path, values):
        host.write(f"{node}/{path}", "\n".join(f"{key} {value}" for key, value in values.items()))

    node = f"{KFD}/topology/nodes/{number}"
    caches = [32, 4096] if gpu_id else []  # KiB; a runtime built with assertions insists on one
    counts = {"mem_banks_count": 1, "caches_count": len(caches), "io_links_count": len(links)}
    write("properties", properties | counts | {"p2p_links_count": 0})
    for index, size in enumerate(caches):
        cache = {"processor_id_low": properties["simd_id_base"], "level": index + 1, "size": size}
        write(f"caches/{index}/properties", cache | {"cache_line_size": 128, "type": 9})
    write("mem_banks/0/properties", memory | {"flags": 0, "width": 8192, "mem_clk_max": 1300})
    for index, (to, kind) in enumerate(links):
        link = {"type": kind, "node_from": number, "node_to": to, "weight": 20 if kind == PCIE else 15}
        write(f"io_links/{index}/properties", link | {"max_bandwidth": 64000, "flags": 1})
    host.write(f"{node}/gpu_id", gpu_id)


def write_topology(host, partitions=1, cpu_count=None):
    """Gives the host's GPUs all that ROCr reads. Each partition takes the next render minor."""
    host.write(f"{KFD}/topology/generation_id", 1)
    host.write(f"{KFD}/topology/system_properties", "platform_oem 0\nplatform_id 0\nplatform_rev 0")
    numbers = range(1, len(host.gpus) * partitions + 1)
    cpu = {"cpu_cores_count": cpu_count or os.cpu_count(), "simd_count": 0, "cpu_core_id_base": 0}
    write_node(host, 0, 0, cpu, {"heap_type": 0, "size_in_bytes": 1 << 40}, [(to, PCIE) for to in numbers])
    model = MI300X | {key: value // partitions for key, value in DIVIDED.items()}
    model["num_sdma_xgmi_engines"] = 16 // partitions - 2
    for number in numbers:
        index, partition = divmod(number - 1, partitions)
        domain, bus = (int(part, 16) for part in host.gpus[index].address.split(":")[:2])
        minor = 127 + number
        own = {"domain": domain, "location_id": bus << 8 | partition, "drm_render_minor": minor}
        links = [(0, PCIE)] + [(to, XGMI) for to in numbers if to != number]
        memory = {"heap_type": 1, "size_in_bytes": VRAM // partitions}
        write_node(host, number, 999 + number, model | own | {"unique_id": 10**19 + index}, memory, links)
        host.write(f"dev/dri/renderD{minor}", b"")
        # libdrm tells devices apart by their card's name.
        host.write(f"sys/dev/char/226:{minor}/device/drm/card{number}/dev", f"226:{number}")


def real_runtime(standins, host_root, libraries=None):
    """The variables that put the real runtime in place of the HIP and HSA stand-ins."""
    return standins.env | {
        "LD_LIBRARY_PATH": libraries or rocm_libraries(),
        "LD_PRELOAD": f"{LIBRARIES / 'libkfd_emulator.so'} {standins.env['LD_PRELOAD']}",
        "TEST_KFD_ROOT": host_root,
    }


class RocmNode(Node):
    def __init__(self, directory, pairs=1, partitions=1, libraries=None):
        host = Host.with_pairs(directory / "host", pairs)
        write_topology(host, partitions)
        super().__init__(directory, host=host)
        self.env |= real_runtime(self.standins, host.root, libraries)


def check_after(node, setup, *arguments, launcher=()):
    """Like node.check(), in a mount namespace of its own in which the shell text `setup` has run."""
    unshare = ["unshare", "-m" if os.geteuid() == 0 else "-Urm", "sh", "-ec", f'{setup}\nexec "$@"', "-"]
    variables = [f"{name}={value}" for name, value in node.env.items()]
    command = [*unshare, *launcher, "env", *variables, DMAREADY, "check", "--json", *arguments]
    result = subprocess.run(command, env=environment(), capture_output=True, text=True, timeout=240)
    assert result.stdout, result.stderr
    return result.returncode, json.loads(result.stdout)
