"""The shipped unit and Quadlet under systemd, with SELinux enforcing Debian's reference policy."""

import re

import pytest
from rigs.daemon import wait_until
from rigs.debian_guest import DebianGuest
from rigs.guest import output_of
from rigs.image import build_image, buildah
from rigs.tools import SOURCE

pytestmark = [pytest.mark.rig, pytest.mark.extended]

QUADLET = SOURCE / "deploy/systemd/dmaready.container"
IMAGE_ARCHIVE = "/var/lib/containers/image.tar"
LABEL_FILES = """setfiles -F -e /proc -c /etc/selinux/default/policy/policy.* \
    /etc/selinux/default/contexts/files/file_contexts /"""


class SelinuxGuest(DebianGuest):
    kernel_arguments = f"{DebianGuest.kernel_arguments} security=selinux enforcing=1"
    share_options = ",context=system_u:object_r:nfs_t:s0"  # no file can be created on an unlabelled 9p mount
    extra_packages = ("selinux-basics", "selinux-policy-default", "policycoreutils", "podman", "crun")

    def prepare_root(self, root):
        """Labels the files beforehand, so that the first boot is enforcing."""
        super().prepare_root(root)
        archive = root / IMAGE_ARCHIVE.lstrip("/")
        archive.parent.mkdir(exist_ok=True)
        image_name = re.search(r"^Image=(.*)", QUADLET.read_text(), re.MULTILINE)[1]
        buildah("push", build_image("core"), f"docker-archive:{archive}:{image_name}")
        (root / ".autorelabel").unlink(missing_ok=True)
        output_of("unshare", "--fork", "--pid", "--mount-proc", f"--root={root}", "sh", "-c", LABEL_FILES)


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    with SelinuxGuest(tmp_path_factory.mktemp("selinux")) as booted:
        booted.run("sysctl -q kernel.printk_ratelimit=0")
        booted.install_package()
        yield booted


def assert_service_runs_without_denial(guest, domain):
    def get_metrics():
        return guest.run("sleep 1; busybox wget -qO- http://127.0.0.1:9840/metrics", check=False).stdout

    assert guest.run("getenforce").stdout == "Enforcing\n"
    guest.run("dmesg --clear; systemctl start dmaready", timeout=600)
    wait_until(lambda: "dmaready_ready 0" in get_metrics(), 300, guest.read_journal)
    assert f":{domain}:" in guest.run("ps -C dmaready -o label=").stdout
    assert "[no_gpu]" in guest.run("dmaready status", check=False).stdout
    guest.run("systemctl stop dmaready")
    assert guest.run("systemctl show dmaready --property Result --value").stdout == "success\n"
    log = guest.run("dmesg; journalctl --quiet --output cat _TRANSPORT=audit").stdout
    assert re.findall(r'avc: +denied .*comm="dmaready.*', log) == []


def test_the_unit(guest):
    assert_service_runs_without_denial(guest, "initrc_t")


def test_the_quadlet(guest):
    # Debian's policy bars most bind mounts, /dev/urandom and loading modules. Started from the agent's shell,
    # podman would stay unconfined and mislabel its store.
    guest.run(
        f"""set -e
        setsebool container_mounton_non_security=on global_ssp=on
        modprobe overlay
        systemctl start dbus
        systemd-run --quiet --wait podman load --input {IMAGE_ARCHIVE}
        cat >/etc/containers/systemd/dmaready.container <<'QUADLET'\n{QUADLET.read_text()}QUADLET
        systemctl daemon-reload""",
        timeout=1200,
    )
    assert_service_runs_without_denial(guest, "spc_t")
