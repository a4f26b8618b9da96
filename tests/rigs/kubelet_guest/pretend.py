"""GPUs and NICs for the guest: part of a host root, and the stand-in libraries.

The chart's own `extraVolumes` lay them over the pod, so the image is unchanged, and /proc, the kernel and the
disks stay the guest's own.
"""

import shutil
from pathlib import Path

from rigs.host import Host
from rigs.standins import LIBRARIES, Standins

FOLDER = "/var/pretend"
PARTS_OF_SYS = ("bus", "class", "devices", "kernel", "module")


def add_hardware(root):
    """Returns the Host, whose root is the pod's."""
    folder = root / FOLDER.lstrip("/")
    host = Host.with_pairs(folder / "host", 2)
    host.root = Path("/host")
    standins = Standins(folder / "standins", host)
    standins.set("no_peermem")
    standins.set("largest_region", bytes=20 << 20)  # an emulated processor is slow to verify more
    shutil.copytree(LIBRARIES, folder / "lib")
    (folder / "gpus").write_text(" ".join(gpu.address for gpu in host.gpus))
    return host


def chart_values():
    mounts = [{"name": "pretend", "mountPath": FOLDER}]
    mounts += [
        {"name": "pretend", "mountPath": f"/host/sys/{part}", "subPath": f"host/sys/{part}"}
        for part in PARTS_OF_SYS
    ]
    env = {"STANDIN_DIR": f"{FOLDER}/standins", "LD_LIBRARY_PATH": f"{FOLDER}/lib"}
    env["LD_PRELOAD"] = f"{FOLDER}/lib/libstandin.so {FOLDER}/lib/libstandin_verbs.so"
    return {
        "extraVolumes": [{"name": "pretend", "hostPath": {"path": FOLDER}}],
        "extraVolumeMounts": mounts,
        "extraEnv": [{"name": name, "value": value} for name, value in env.items()],
    }
