"""An emulated machine with Debian's kernel and real verbs devices: Soft-RoCE rxe0, rxe1, ...

    with Guest(directory) as guest:
        guest.run("ibv_devinfo -l")

It sees this machine's files read-only, except `directory`, which both can write at the same path. /run and
/dev/shm are its own. It has no network but its dummy links.
"""

import functools
import hashlib
import json
import lzma
import re
import select
import shlex
import shutil
import socket
import subprocess
import tempfile
import threading
from pathlib import Path

from rigs.tools import CACHE, fills_cache, missing

TOOLS = ("qemu-system-x86_64", "busybox", "cpio", "depmod", "rdma", "apt-get")
MODULES = ("virtio_pci", "9pnet_virtio", "9p", "dummy", "crc32_generic", "rdma_rxe", "ib_uverbs")
# QEMU emulates five-level paging and byte-wise string instructions slowly.
CPU_MODEL = "max,la57=off,erms=off,fsrm=off"
KERNEL_ARGUMENTS = "console=ttyS0 quiet panic=-1 mitigations=off no_timer_check"
PATH = "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

INIT = """#!/busybox sh
for module in /modules/*; do /busybox insmod "$module"; done
/busybox mount -t 9p -o trans=virtio,ro,cache=loose,msize=524288 machine /machine
/busybox mount -t 9p -o trans=virtio,msize=524288 share "/machine$share"
exec /busybox chroot /machine /bin/bash "$share/agent"
"""

MOUNT_FILESYSTEMS = f"""export PATH={PATH}
for mount in proc:/proc sysfs:/sys devtmpfs:/dev tmpfs:/run tmpfs:/dev/shm; do
  busybox mkdir -p "${{mount#*:}}"
  busybox mount -t "${{mount%:*}}" none "${{mount#*:}}"
done
ln -s /proc/self/fd /dev/fd
"""

# Runs the scripts whose names arrive on the second serial port, and answers with their exit status.
AGENT = f"""export PATH={PATH} HOME=/run TMPDIR=/run
ulimit -l unlimited
exec </dev/ttyS1 >/dev/ttyS1
stty raw -echo
echo 0
while read -r name; do
  (. "$share/$name") </dev/null >"$share/$name.out" 2>"$share/$name.err"
  echo $?
done
"""

ADD_NIC = """ip link add roce{0} mtu 9000 up type dummy
ip address add 192.0.2.{1}/24 dev roce{0}
rdma link add rxe{0} type rxe netdev roce{0}
"""


def output_of(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout


def tool(name):
    return shutil.which(name, path=PATH) or missing(f"{name}, for the Soft-RoCE guest")


@functools.cache
def get_kernel_release():
    """The newest Linux 6.12 of this machine's stable Debian suite."""
    # Debian 12 has it under the first name, Debian 13 under the second.
    listing = output_of("apt-cache", "depends", "linux-image-6.12-amd64", "linux-image-amd64", text=True)
    found = re.search(r"Depends: linux-image-(6\.12\S+)", listing)
    return (found or missing("Debian's Linux 6.12 package; run apt-get update"))[1]


@fills_cache
def unpacked_kernel():
    """The root of the kernel's package, downloaded on first use and never installed, and its image."""
    release = get_kernel_release()
    unpacked = CACHE / f"guest/linux-{release}"
    if not unpacked.exists():
        unpacked.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=unpacked.parent) as work:
            output_of("apt-get", "-qq", "download", f"linux-image-{release}", cwd=work)
            output_of("dpkg-deb", "-x", next(Path(work).glob("*.deb")), "root", cwd=work)
            if not Path(work, "root/lib").exists():
                Path(work, "root/lib").symlink_to("usr/lib")
            output_of(tool("depmod"), "-b", f"{work}/root", release)
            Path(work, "root").rename(unpacked)
    return unpacked, unpacked / f"boot/vmlinuz-{release}"


def build_initramfs(init_script, modules):
    """`init_script` finds the modules, in loading order, under /modules, and BusyBox at /busybox."""
    (kernel, _), release = unpacked_kernel(), get_kernel_release()
    key = hashlib.sha256(repr((release, modules, init_script)).encode()).hexdigest()[:16]
    archive = kernel.parent / f"initramfs-{key}"
    if archive.exists():
        return archive
    plan = output_of(
        tool("modprobe"), "-d", kernel, "-S", release, "--show-depends", "-a", *modules, text=True
    )
    with tempfile.TemporaryDirectory(dir=kernel.parent) as work:
        root = Path(work, "root")
        for directory in ("modules", "machine", "dev", "disk", "root"):
            (root / directory).mkdir(parents=True)
        for order, module in enumerate(dict.fromkeys(re.findall(r"^insmod (\S+)", plan, re.MULTILINE))):
            (root / f"modules/{order:03}").write_bytes(lzma.decompress(Path(module).read_bytes()))
        shutil.copy(tool("busybox"), root)
        (root / "init").write_text(init_script)
        (root / "init").chmod(0o755)
        names = "\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*")))
        output_of("cpio", "--quiet", "-o", "-H", "newc", "-O", "../archive", input=names.encode(), cwd=root)
        Path(work, "archive").rename(archive)
    return archive


class Guest:
    """`modules` load at boot, in order, and by default nothing else does: name a cipher's modules too."""

    init_script, agent_script, kernel_arguments = INIT, MOUNT_FILESYSTEMS + AGENT, ""

    def __init__(self, directory, nics=1, modules=(), qemu_arguments=(), cpus=2, memory="2G"):
        self.directory = Path(directory).resolve()
        self.nics, self.modules, self.qemu_arguments = nics, (*MODULES, *modules), qemu_arguments
        self.cpus, self.memory = cpus, memory
        self.console = self.directory / "console"
        self.commands, self.one_command = 0, threading.Lock()

    def __enter__(self):
        self.power_on()
        try:
            self.await_boot()
        except BaseException:
            self.__exit__()
            raise
        return self

    def power_on(self, pass_fds=()):
        """Returns at once. The guest ends with the thread that calls this."""
        qemu, *_ = [tool(name) for name in TOOLS]
        self.directory.mkdir(parents=True, exist_ok=True)
        (self.directory / "agent").write_text(self.agent_script)
        options = {
            "-accel": "tcg",
            "-cpu": CPU_MODEL,
            "-smp": self.cpus,
            "-m": self.memory,
            "-display": "none",
            "-kernel": unpacked_kernel()[1],
            "-initrd": build_initramfs(self.init_script, self.modules),
            "-append": f"{KERNEL_ARGUMENTS} share={self.directory} {self.kernel_arguments}",
        }
        command = [qemu, "-nodefaults", "-no-reboot", *(word for pair in options.items() for word in pair)]
        command += ["-serial", f"file:{self.console}", "-serial", "stdio"]
        for export in ("path=/,mount_tag=machine,readonly=on", f"path={self.directory},mount_tag=share"):
            command += ["-virtfs", f"local,{export},security_model=none,multidevs=remap"]
        # setpriv ends the guest if the tests are killed.
        command = ["setpriv", "--pdeathsig", "KILL", *command, *self.qemu_arguments]
        monitor, qemu_end = socket.socketpair()
        with monitor, qemu_end:
            command += ["-chardev", f"socket,id=qmp,fd={qemu_end.fileno()}", "-mon", "qmp,mode=control"]
            descriptors = [qemu_end.fileno(), *pass_fds]
            self.process = subprocess.Popen(
                map(str, command), stdin=subprocess.PIPE, stdout=subprocess.PIPE, pass_fds=descriptors
            )
            self.monitor = monitor.makefile("rw")

    def await_boot(self):
        self.await_status("booting", 300)
        self.call_qmp("qmp_capabilities")
        links = "".join(ADD_NIC.format(index, index + 1) for index in range(self.nics))
        self.run(f"set -e\nip link set lo up\n{links}")

    def load_modules_on_demand(self):
        helper = self.directory / "modprobe"
        helper.write_text(f'#!/bin/sh\nexec {tool("modprobe")} -d {unpacked_kernel()[0]} "$@"\n')
        helper.chmod(0o755)
        self.run(f"echo {helper} >/proc/sys/kernel/modprobe")

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()
        self.monitor.close()

    def call_qmp(self, command, **arguments):
        print(json.dumps({"execute": command, "arguments": arguments}), file=self.monitor, flush=True)
        replies = map(json.loads, self.monitor)
        return next(reply for reply in replies if reply.keys() & {"return", "error"})["return"]

    def run_monitor_command(self, line):
        """Returns the output of a command of QEMU's human monitor."""
        return self.call_qmp("human-monitor-command", **{"command-line": line})

    def await_status(self, doing, timeout):
        ready, _, _ = select.select([self.process.stdout], [], [], timeout)
        line = self.process.stdout.readline() if ready else b""
        if not line:
            self.process.kill()
            console = self.console.read_text(errors="replace") if self.console.exists() else ""
            raise AssertionError(f"the guest stopped answering while {doing}\n{console[-4000:]}")
        return int(line)

    def run(self, command, env=None, check=True, timeout=180):
        """Takes bash text, or a list of arguments. What it starts with & goes on running."""
        text = command if isinstance(command, str) else shlex.join(map(str, command))
        exports = "".join(f"export {name}={shlex.quote(str(value))}\n" for name, value in (env or {}).items())
        with self.one_command:
            self.commands += 1
            script = self.directory / f"command-{self.commands}"
            script.write_text(f"{exports}{text}\n")
            self.process.stdin.write(f"{script.name}\n".encode())
            self.process.stdin.flush()
            status = self.await_status(f"running {text}", timeout)
        out, err = (script.with_suffix(suffix).read_text(errors="replace") for suffix in (".out", ".err"))
        assert status == 0 or not check, f"{text}\nexited with {status}\n{out}{err}"
        return subprocess.CompletedProcess(command, status, out, err)
