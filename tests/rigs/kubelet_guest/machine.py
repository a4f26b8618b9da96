"""The guest, and the control plane that it joins."""

import shutil
import subprocess
import time

from rigs.cluster import Cluster
from rigs.debian_guest import DISK_MODULES, make_disk
from rigs.guest import CPU_MODEL, build_initramfs, output_of, tool, unpacked_kernel
from rigs.kubelet_guest import disk, images, pretend
from rigs.ports import reserve_ports

NODE = disk.NODE
# QEMU's network is the Service range, so the `kubernetes` Service works with no kube-proxy.
API_ADDRESS = "10.0.0.1"
DATA_DISK = "/dev/vdb"
PATIENCE = 900  # seconds, for an emulated machine on a loaded one
CONTROLLERS = ("daemonset", "job", "serviceaccount", "garbagecollector", "root-ca-cert-publisher")
CONTROLLERS += ("replicaset", "nodelifecycle", "taint-eviction-controller")


class ControlPlane(Cluster):
    """With what a kubelet and its pods need as well."""

    addresses = f"IP:127.0.0.1,IP:{API_ADDRESS}"

    def __init__(self, directory):
        super().__init__(directory, CONTROLLERS, previews=True)

    def launch(self, name, flags):
        more = {
            "kube-apiserver": {
                "kubelet-preferred-address-types": "Hostname",
                "kubelet-client-certificate": self.certificate,
                "kubelet-client-key": self.key,
            },
            "kube-controller-manager": {"root-ca-file": self.certificate},
        }
        super().launch(name, flags | more.get(name, {}))


class Machine:
    """A context manager. Its files go in the cluster's directory; `host` describes its pretend hardware."""

    def __init__(self, cluster):
        self.cluster, self.directory = cluster, cluster.directory
        self.console, self.ssh_key = self.directory / "console", self.directory / "ssh-key"

    def __enter__(self):
        root = self.directory / "root"
        disk.make_root(root)
        images.add_images(root)
        self.host = pretend.add_hardware(root)
        output_of(tool("ssh-keygen"), "-qt", "ed25519", "-N", "", "-f", self.ssh_key)
        self.kubelet_port, self.ssh_port, self.daemon_port = reserve_ports(3)
        disk.add_credentials(root, self.cluster, f"https://{API_ADDRESS}", self.kubelet_port, self.ssh_key)
        make_disk(self.directory / "system.disk", "12G", root)
        make_disk(self.directory / "data.disk", "1G")
        shutil.rmtree(root)
        self.process = subprocess.Popen(map(str, self.qemu_command()), stdin=subprocess.DEVNULL)
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        for file in self.directory.glob("*.disk"):
            file.unlink()

    def qemu_command(self):
        network = "user,model=virtio-net-pci,restrict=on,ipv6=off,net=10.0.0.0/24"
        # Only the cmd: form starts a relay for each connection.
        network += f",guestfwd=tcp:{API_ADDRESS}:443-cmd:busybox nc 127.0.0.1 {self.cluster.port}"
        network += f",hostfwd=tcp:127.0.0.1:{self.kubelet_port}-:{self.kubelet_port}"
        network += f",hostfwd=tcp:127.0.0.1:{self.ssh_port}-:22"
        network += f",hostfwd=tcp:127.0.0.1:{self.daemon_port}-:9840"
        boot = "console=ttyS0 quiet mitigations=off no_timer_check net.ifnames=0 apparmor=0"
        boot += " tsc=reliable init_on_alloc=0 systemd.mask=systemd-udev-trigger.service"  # for speed
        boot += " systemd.unit=node.target systemd.default_timeout_start_sec=infinity"
        # setpriv ends the guest if the tests are killed.
        command = ["setpriv", "--pdeathsig", "KILL", tool("qemu-system-x86_64"), "-nodefaults"]
        command += ["-accel", "tcg", "-cpu", CPU_MODEL, "-m", "3G", "-display", "none"]
        # While the guest is busy its clock counts instructions, so a loaded host trips none of its deadlines.
        command += ["-icount", "shift=1"]
        initramfs = build_initramfs((disk.HERE / "init").read_text(), DISK_MODULES)
        command += ["-kernel", unpacked_kernel()[1], "-initrd", initramfs, "-append", boot]
        command += ["-nic", network, "-serial", f"file:{self.console}"]
        for name in ("system", "data"):
            command += ["-drive", f"file={self.directory}/{name}.disk,format=raw,if=virtio,cache=unsafe"]
        return command

    def run(self, script, check=True):
        """What it prints."""
        ssh = [tool("ssh"), "-F", "none", "-i", self.ssh_key, "-p", str(self.ssh_port), "-oLogLevel=error"]
        ssh += ["-oStrictHostKeyChecking=no", "-oUserKnownHostsFile=/dev/null", "root@127.0.0.1", script]
        result = subprocess.run(
            ssh, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=PATIENCE
        )
        assert result.returncode == 0 or not check, f"{script}\n{result.stdout}{result.stderr}"
        return result.stdout

    def wait(self, condition):
        """Returns the first true value. It asks seldom, since the guest needs the processors."""
        deadline = time.monotonic() + PATIENCE
        while not (value := condition()):
            assert self.process.poll() is None and time.monotonic() < deadline, self.last_words()
            time.sleep(1)
        return value

    def last_words(self):
        logs = self.run("journalctl -n 40 -u kubelet; tail -n 30 /var/log/pods/*/*/*.log", check=False)
        return f"gave up waiting\n{self.console.read_text(errors='replace')[-2000:]}\n{logs}"
