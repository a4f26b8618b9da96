"""Real filesystems on real stacks of block devices, in the guest. The GPU and its library are stand-ins."""

import errno
import json
import shlex

import pytest
from rigs.guest import Guest
from rigs.storage import StorageNode, outline
from rigs.tools import WORKER

pytestmark = pytest.mark.rig

MODULES = (
    "crc32c_generic",
    "nvme",
    "ext4",
    "xfs",
    "loop",
    "dm_mod",
    "dm_crypt",
    "ecb",
    "aes_generic",
    "raid0",
    "raid456",
)
EXT4 = "mkfs.ext4 -q -m0 -E nodiscard,lazy_journal_init"
# The first drive is cut into partitions, one for each use; the second sits in an NVMe subsystem.
SET_UP = f"""set -e
export DM_DISABLE_UDEV=1 MDADM_NO_UDEV=1
until [ -e /dev/nvme0n1 ] && [ -e /dev/nvme1n1 ]; do sleep 0.1; done
for name in nvme0n1 nvme1n1; do
  case $(readlink /sys/block/$name) in *nvme-subsys*) head=/dev/$name ;; *) disk=/dev/$name ;; esac
done
(echo label: gpt; echo ,320M; for _ in $(seq 11); do echo ,32M; done) | sfdisk -q $disk
on() {{ mkdir /run/$1; {EXT4} $2; mount $3 $2 /run/$1; }}
mkfs.xfs -qK ${{disk}}p1; mkdir /run/xfs; mount ${{disk}}p1 /run/xfs
on plain ${{disk}}p2
on journal ${{disk}}p3 -odata=journal
dmsetup create crypt --uuid CRYPT-PLAIN-test --table "0 60000 crypt aes-ecb {"01" * 16} 0 ${{disk}}p4 0"
on crypt /dev/mapper/crypt
mdadm -qC /dev/md0 -l0 -n2 ${{disk}}p5 ${{disk}}p6
dmsetup create group-volume --uuid LVM-test --table "0 60000 linear /dev/md0 0"
on lvm /dev/mapper/group-volume
mdadm -qC /dev/md5 -l5 -n3 --assume-clean ${{disk}}p7 ${{disk}}p8 ${{disk}}p9
on parity /dev/md5
on head $head
truncate -s 32M /run/image; on loop $(losetup -f --show /run/image)
on spare ${{disk}}p10
"""


class GuestNode:
    def __init__(self, guest):
        self.guest, self.node = guest, StorageNode(guest.directory)

    def command(self, name, vendor="amd", **storage):
        job = self.node.job(vendor, directory=f"/run/{name}", threads=1, file_bytes=1 << 20) | {
            "host_root": "/"
        }
        job["storage"] |= storage
        env = shlex.join(f"{key}={value}" for key, value in self.node.standins.env.items())
        with_parent = f"""printf '%s,"parent_pid":%s}}' {shlex.quote(json.dumps(job)[:-1])} $me >/run/job"""
        return f"me=$BASHPID; {with_parent}; env {env} {WORKER} </run/job 3>&1"

    def work(self, name, **job):
        return findings_in(self.guest.run(f"{self.command(name, **job)}; true").stdout)


def findings_in(output):
    return [reply["observation"] for reply in map(json.loads, output.splitlines()) if "observation" in reply]


@pytest.fixture(scope="module")
def booted(tmp_path_factory):
    directory = tmp_path_factory.mktemp("volumes")
    arguments = []
    for name, megabytes in (("plain", 720), ("shared", 32)):
        with (directory / name).open("wb") as image:
            image.truncate(megabytes << 20)
        arguments += ["-drive", f"file={directory / name},if=none,format=raw,cache=unsafe,id={name}"]
    devices = ["nvme,serial=1,drive=plain", "nvme-subsys,id=system", "nvme,id=path,serial=2,subsys=system"]
    for device in (*devices, "nvme-ns,bus=path,drive=shared"):
        arguments += ["-device", device]
    with Guest(directory / "guest", nics=0, modules=MODULES, qemu_arguments=arguments) as guest:
        guest.run(SET_UP)
        yield GuestNode(guest)


@pytest.fixture
def machine(booted):
    booted.node.standins.clear()
    return booted


@pytest.mark.parametrize(
    ("name", "reason", "text"),
    [
        ("xfs", "storage_bounced", "the kernel refused"),
        ("lvm", "storage_bounced", "md0 is MD raid0"),
        ("journal", "volume_ineligible", "data=journal"),
        ("crypt", "volume_ineligible", "is dm-crypt"),
        ("parity", "volume_ineligible", "md5 is parity RAID"),
        ("head", "volume_ineligible", "multipath head"),
        ("loop", "volume_ineligible", "loop0 is a loop device"),
        ("", "volume_ineligible", "tmpfs"),
    ],
)
def test_a_refusal_names_the_layer(machine, name, reason, text):
    machine.node.standins.set("storage_refuses", errno=errno.ENODEV)
    findings = machine.work(name)
    assert outline(findings) == {"posix write": "pass", "posix read": "pass", "direct": reason}
    assert text in findings[-1]["message"]
    assert ("page cache" in findings[0].get("message", "")) == (name == "journal")


def test_a_pass_gives_the_whole_stack(machine):
    message = machine.work("lvm")[-1]["message"]
    assert [
        layer for layer in ("ext4", "LVM", "MD raid0", "a partition", "is NVMe") if layer not in message
    ] == []


@pytest.mark.parametrize("mode", ["direct", "bounced"])
def test_cufile_without_udev_data_is_the_containers_fault(machine, mode):
    machine.node.standins.set("error", at="cuFileHandleRegister", code=5027)
    (finding,) = machine.work("xfs", vendor="nvidia", modes=[mode])
    assert (finding["reason"], finding["fault"]) == ("udev_data_missing", "container")
    assert "/run/udev" in finding["fix"]


def test_a_nearly_full_volume_and_a_read_only_one(machine):
    machine.guest.run(
        "fallocate -l $(($(df --output=avail -B1 /run/spare | tail -1) - 1500000)) /run/spare/full"
    )
    assert outline(machine.work("spare")) == {"": "volume_full"}
    machine.guest.run("rm /run/spare/full; mount -o remount,ro /run/spare")
    (finding,) = machine.work("spare")
    assert (finding["status"], finding["reason"], finding["fault"]) == ("fail", "io_error", "host")
    assert "Read-only" in finding["message"]


def test_a_disk_that_dies_during_the_test(machine):
    command = machine.command("crypt", modes=["posix"], directions=["write"], duration_seconds=100)
    script = f"""({command} >/run/out 3>&1; true) &
    until grep -qs 'posix write' /run/out; do sleep 0.1; done
    DM_DISABLE_UDEV=1 dmsetup wipe_table --force --nolockfs crypt; wait $!; cat /run/out"""
    assert outline(findings_in(machine.guest.run(script).stdout)) == {"posix write": "io_error"}


def test_a_kill_gives_the_space_back(machine):
    command = machine.command("plain", modes=["posix"], directions=["write"], duration_seconds=100)
    script = f"""used() {{ df --output=used,iused /run/plain | tail -1; }}; used
    ({command} >/run/killed 3>&1 & echo $! >/run/pid; wait) &
    until grep -qs 'posix write' /run/killed; do sleep 0.1; done
    used; kill -9 $(cat /run/pid); wait $!; sync; used"""
    before, during, after = machine.guest.run(script).stdout.splitlines()
    assert before == after != during
