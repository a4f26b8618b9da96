"""A guest that boots stock Debian 13 under systemd, from a writable disk of its own.

    with DebianGuest(directory) as guest:
        guest.install_package()
        guest.run("systemctl start dmaready")

It runs commands as Guest does. This machine's files are read-only under /machine.
"""

import hashlib
import shutil

from rigs.guest import AGENT, Guest, get_kernel_release, output_of, tool, unpacked_kernel
from rigs.packages import package
from rigs.tools import CACHE, fills_cache

# One system serves every guest that boots from a disk. The guests have no network, so it has the
# dependencies of dmaready's package too.
PACKAGES = ("systemd-sysv", "udev", "dbus", "kmod", "iproute2", "procps", "ibverbs-providers", "libnuma1")
PACKAGES += (
    "iptables",
    "containerd",
    "runc",
    "containernetworking-plugins",
    "dropbear-bin",
    "python3-grpcio",
)
DISK_MODULES = ("virtio_blk", "crc32c_generic", "ext4")

INIT = """#!/busybox sh
for module in /modules/*; do /busybox insmod "$module"; done
/busybox mount -t devtmpfs none /dev
until /busybox mount -t ext4 /dev/vda /root; do /busybox sleep 0.2; done
exec /busybox switch_root /root /sbin/init
"""

# One shell, because SELinux lets only a shell enter the unconfined domain.
AGENT_UNIT = """[Unit]
FailureAction=poweroff-immediate
[Service]
Environment=share={directory} SYSTEMD_PAGER=
ExecStart=/bin/bash -ec 'mkdir -p /machine {directory}; \\
  mount -t 9p -o trans=virtio,ro,cache=loose,msize=524288 machine /machine; \\
  mount -t 9p -o trans=virtio,msize=524288{share_options} share {directory}; \\
  exec bash {directory}/agent'
SELinuxContext=-unconfined_u:unconfined_r:unconfined_t:s0-s0:c0.c1023
StandardError=journal+console
"""
# These take an emulated processor tens of seconds, and no test needs them.
MASKED_UNITS = ("systemd-udev-trigger", "systemd-hwdb-update", "systemd-journal-catalog-update", "ldconfig")


@fills_cache
def build_system_archive(packages):
    archive = CACHE / f"guest/system-{hashlib.sha256(repr(packages).encode()).hexdigest()[:16]}.tar"
    if not archive.exists():
        archive.parent.mkdir(parents=True, exist_ok=True)
        draft = archive.with_suffix(".draft.tar")
        options = ("--quiet", "--variant=apt", "--dpkgopt=force-unsafe-io", f"--include={','.join(packages)}")
        output_of(tool("mmdebstrap"), *options, "trixie", draft)
        draft.rename(archive)
    return archive


def unpack_system(root, extra_packages=()):
    """Creates the directory `root`, with Debian 13 and the modules and config of the guests' kernel."""
    (kernel, _), release = unpacked_kernel(), get_kernel_release()
    root.mkdir(parents=True)
    output_of("tar", "-xf", build_system_archive((*PACKAGES, *extra_packages)), "-C", root)
    shutil.copytree(kernel / "lib/modules" / release, root / "usr/lib/modules" / release, symlinks=True)
    shutil.copy(kernel / f"boot/config-{release}", root / "boot")


def make_disk(disk, size, root=None):
    output_of(tool("mkfs.ext4"), "-q", *(("-d", root) if root else ()), disk, size)


class DebianGuest(Guest):
    init_script, agent_script = INIT, AGENT
    kernel_arguments = "net.ifnames=0 systemd.unit=agent.service systemd.default_timeout_start_sec=infinity"
    kernel_arguments += "".join(f" systemd.mask={unit}.service" for unit in MASKED_UNITS)
    extra_packages, share_options = (), ""

    def __init__(self, directory, qemu_arguments=()):
        self.disk = directory / "system.disk"
        drive = ("-drive", f"file={self.disk},format=raw,if=virtio,cache=unsafe")
        super().__init__(directory, 0, DISK_MODULES, (*drive, *qemu_arguments), cpus=1, memory="3G")

    def prepare_root(self, root):
        """Subclasses add their files here, before the disk is made."""
        unit = AGENT_UNIT.format(directory=self.directory, share_options=self.share_options)
        (root / "etc/systemd/system/agent.service").write_text(unit)
        shutil.copy(tool("busybox"), root / "usr/local/bin")

    def __enter__(self):
        root = self.directory / "root"
        unpack_system(root, self.extra_packages)
        self.prepare_root(root)
        make_disk(self.disk, "6G", root)
        shutil.rmtree(root)
        return super().__enter__()

    def __exit__(self, *_):
        super().__exit__()
        self.disk.unlink()

    def install_package(self):
        self.run(["dpkg", "--install", shutil.copy(package("DEB"), self.directory)])

    def read_journal(self):
        return self.run("journalctl --quiet --unit dmaready --output cat --lines 60").stdout
