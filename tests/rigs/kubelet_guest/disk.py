"""What the guest boots from."""

import json
import shutil
from pathlib import Path

from rigs import cluster, kubelet
from rigs.debian_guest import unpack_system
from rigs.guest import get_kernel_release

NODE = "localhost"  # as in kubelet.service
HERE = Path(__file__).parent


def make_root(root):
    """As on CoreOS, the kernel's config is beside its modules, /boot is empty, and /mnt is a link."""
    unpack_system(root)
    release = get_kernel_release()
    (root / f"boot/config-{release}").rename(root / f"usr/lib/modules/{release}/config")
    shutil.rmtree(root / "usr/src")
    for name, target in {"mnt": "var/mnt", "opt": "var/opt", "root": "var/roothome"}.items():
        shutil.rmtree(root / name)
        (root / target).mkdir(mode=0o700, exist_ok=True)
        (root / name).symlink_to(target)
    shutil.copytree(HERE / "files", root, dirs_exist_ok=True)
    shutil.copy(cluster.tool("kubelet"), root / "usr/bin")
    shutil.copy(kubelet.__file__, root / "usr/libexec")
    (root / "etc/resolv.conf").write_text("")
    (root / "etc/dropbear").mkdir(exist_ok=True)


def add_credentials(root, control_plane, server, kubelet_port, ssh_key):
    kubeconfig = json.loads(control_plane.kubeconfig.read_text())
    kubeconfig["clusters"][0]["cluster"]["server"] = server
    kubeconfig["users"][0]["user"] |= {"as": f"system:node:{NODE}", "as-groups": ["system:nodes"]}
    config = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "port": kubelet_port,
        "authentication": {"x509": {"clientCAFile": "/etc/kubernetes/ca.crt"}},
        "authorization": {"mode": "AlwaysAllow"},
        "cgroupDriver": "systemd",
        "shutdownGracePeriod": "5m",
        "shutdownGracePeriodCriticalPods": "4m",
        "resolvConf": "",
        "makeIPTablesUtilChains": False,
        "volumePluginDir": "/var/lib/kubelet/volumeplugins",
    }
    for path, text in {
        "etc/kubernetes/kubeconfig": json.dumps(kubeconfig),
        "etc/kubernetes/kubelet.json": json.dumps(config),
        "etc/kubernetes/ca.crt": control_plane.certificate.read_text(),
        "var/roothome/.ssh/authorized_keys": ssh_key.with_suffix(".pub").read_text(),
    }.items():
        (root / path).parent.mkdir(exist_ok=True)
        (root / path).write_text(text)
