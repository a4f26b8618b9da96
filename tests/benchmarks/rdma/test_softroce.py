"""The shipped programs on real verbs, in the Soft-RoCE guest. Only the GPU is a stand-in."""

import json
import re
import shlex
import time

import pytest
from rigs.daemon import findings, wait_until
from rigs.guest import Guest
from rigs.host import Host
from rigs.standins import Standins
from rigs.tools import DMAREADY

pytestmark = pytest.mark.rig

HOST_ROOT = "/run/host"  # a copy, since the shared directory is slow to walk
VOLUME = "/run/volume"
GPU_PATHS = {(mode, way) for mode in ("dmabuf", "peermem") for way in ("to_gpu", "from_gpu")}


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    directory = tmp_path_factory.mktemp("guest")
    with (directory / "drive").open("wb") as drive:
        drive.truncate(1 << 30)
    nvme = ["-drive", f"file={drive.name},format=raw,if=none,id=drive,cache=unsafe"]
    nvme += ["-device", "nvme,drive=drive,serial=1"]
    with Guest(directory, 2, ("nvme", "crc32c_generic", "ext4", "vrf"), nvme) as booted:
        booted.run(f"mkfs.ext4 -q /dev/nvme0n1 && mkdir {VOLUME} && mount /dev/nvme0n1 {VOLUME}")
        yield booted


@pytest.fixture
def standins(guest, request):
    directory = guest.directory / re.sub(r"\W", "_", request.node.name)
    host = Host(directory / "host")
    host.add_gpu()
    host.add_nic("rxe0", software=True)
    guest.run(f"rm -rf {HOST_ROOT}; cp -r {host.root} {HOST_ROOT}")
    return Standins(directory / "standins", host, real_verbs=True)


def report_in(guest, command, status=0, env=None, launcher=""):
    result = guest.run(f"{launcher} {DMAREADY} {command} --json", env=env, check=False)
    assert result.returncode == status, result.stdout + result.stderr
    return json.loads(result.stdout)


def bench(guest, flags, **options):
    return findings(report_in(guest, f"bench rdma {flags}", **options), name="rdma")


def check(guest, standins, status):
    return report_in(guest, f"check --only rdma --host-root {HOST_ROOT}", status, standins.env)


def measured_paths(report):
    return {
        (item["mode"], item["direction"])
        for item in findings(report, name="rdma")
        if "gigabytes_per_second" in item and item["mode"] != "host"
    }


def test_the_daemon_turns_ready_and_repeats(guest, standins):
    def get(path):
        return guest.run(["busybox", "wget", "-qO-", f"http://127.0.0.1:9840{path}"], check=False).stdout

    def health_when(condition):
        def met():
            assert not status.exists(), log.read_text()
            time.sleep(0.2)
            report = json.loads(get("/v1/health") or "null")
            return report if report and condition(report) else None

        return wait_until(met, 120, lambda: get("/v1/health") + log.read_text())

    log, status = standins.directory / "daemon.log", standins.directory / "status"
    serve = [DMAREADY, "serve", "--host-root", HOST_ROOT, "--state-dir", "/run/state"]
    serve += ["--storage-dir", VOLUME, "--write-budget", "256MiB", "--rdma-interval", "3s"]
    script = f"{shlex.join(map(str, serve))} &>{log} & echo $! >/run/pid; wait $!; echo $? >{status}"
    guest.run(f"({script}) &", env=standins.env)
    try:
        # It has no peers.
        first = health_when(
            lambda report: (
                {name for name, state in report["capabilities"].items() if state != "yes"}
                == {"gpu_rdma_fabric"}
            )
        )
        assert first["ready"] and get("/readyz")
        assert measured_paths(first) == GPU_PATHS
        assert len(findings(first, name="storage", mode="direct", status="pass")) == 2
        metrics = get("/metrics")
        assert len(re.findall(r'^dmaready_rdma_bandwidth_bytes_per_second\{.*nic="rxe0"', metrics, re.M)) == 5

        def measured_at(report):
            return findings(report, name="rdma", mode="dmabuf")[0]["measured_at"]

        assert health_when(lambda report: measured_at(report) > measured_at(first))["ready"]
    finally:
        guest.run("kill $(</run/pid)", check=False)
    assert wait_until(lambda: status.exists() and status.read_text()) == "0\n"
    assert guest.run(f"ls -A {VOLUME}").stdout.split() == ["lost+found"]


@pytest.mark.parametrize("fault", ["corrupt", "move_nothing"])
def test_bad_data_ends_in_a_mismatch_and_no_figure(guest, standins, fault):
    standins.set(fault)
    report = check(guest, standins, 1)
    mismatches = findings(report, reason="data_mismatch")
    assert {(item["mode"], item["direction"]) for item in mismatches} == GPU_PATHS
    assert measured_paths(report) == set()
    assert findings(report, mode="host", status="pass")


def gpu_bench(guest, standins, status=0, launcher=""):
    flags = f"--host-root {HOST_ROOT} --memory dmabuf -s 4k -n 50"
    return bench(guest, flags, status=status, env=standins.env, launcher=launcher)


def test_a_mapping_that_strays_past_an_offset_is_caught(guest, standins):
    # The NIC reads back what it wrote, so only the GPU's own view can show this.
    standins.set("largest_region", bytes=256 << 20)
    standins.set("move_nothing", past=200 << 20)
    found = gpu_bench(guest, standins, status=1)
    assert [item["reason"] for item in found] == ["data_mismatch"] * 2
    assert "of a 256 MiB buffer" in found[0]["message"]


def test_16_mib_of_locked_memory_is_enough(guest, standins):
    # Here the kernel charges even the stand-in's VRAM, so the region has to shrink too.
    standins.set("largest_region", bytes=256 << 20)
    launcher = "ulimit -l 16384; setpriv --bounding-set -ipc_lock"
    report = report_in(guest, f"check --only rdma --host-root {HOST_ROOT}", 0, standins.env, launcher)
    assert measured_paths(report) == GPU_PATHS


def test_the_kernel_itself_refuses_gpu_memory(guest, standins):
    # With nothing preloaded, rxe has no dma-buf regions and the kernel cannot pin the device pointer.
    del standins.env["LD_PRELOAD"]
    report = check(guest, standins, 1)
    refusals = findings(report, status="unsupported", reason="registration_failed")
    assert [re.search(r"\((E\w+)\)", item["message"])[1] for item in refusals] == ["EOPNOTSUPP", "EFAULT"]


def test_host_memory_on_the_real_sysfs(guest):
    found = bench(guest, "")
    assert [(item["nic"], item["mode"], item["status"]) for item in found] == [
        ("rxe0", "host", "pass"),
        ("rxe1", "host", "pass"),
    ]
    assert {item["details"]["gid_index"] for item in found} == {1}


@pytest.mark.parametrize(
    ("flags", "rows"),
    [
        ("-a -n 2", 23),
        ("--operation read -s 1,4097,1m -q 3 -t 5 -n 10 -m 256", 3),
        ("--latency -n 50", 1),
        ("-s 2 -t 1 -D 0.1", 1),
    ],
)
def test_knobs(guest, flags, rows):
    assert [item["status"] for item in bench(guest, f"--memory host -d rxe0 {flags}")] == ["pass"] * rows


def test_the_figure_agrees_with_the_packet_counter_and_the_clock(guest):
    def packets():
        return int(guest.run("cat /sys/class/infiniband/rxe0/ports/1/hw_counters/sent_pkts").stdout)

    before = packets()
    (found,) = bench(guest, "--memory host -d rxe0 -s 2 -n 50000")
    assert packets() - before >= found["details"]["iterations"] == 50000
    timed = 50000 / found["details"]["messages_per_second"]
    assert 0.6 * found["duration_seconds"] < timed <= found["duration_seconds"]


def test_an_ipv6_only_port_with_a_hole_in_its_table(guest):
    guest.run("ip address add 2001:db8::1/64 dev roce1 nodad && ip address del 192.0.2.2/24 dev roce1")
    table = "/sys/class/infiniband/rxe1/ports/1/gids"
    wait_until(lambda: re.match(r"[0:]+\n2001", guest.run(f"cat {table}/1 {table}/2").stdout))
    (found,) = bench(guest, "--memory host -d rxe1 -n 5")
    guest.run("ip address add 192.0.2.2/24 dev roce1")
    assert found["details"]["gid_index"] == 2


def test_inside_a_vrf_the_routable_gid_gives_way_to_the_link_local_one(guest):
    guest.run("ip link add blue up type vrf table 10 && ip link set roce1 master blue")
    try:
        gid = "/sys/class/infiniband/rxe1/ports/1/gids"
        wait_until(lambda: "ffff:c000:0202" in guest.run(f"cat {gid}/?").stdout)
        (found,) = bench(guest, "--memory host -d rxe1 -n 5")
    finally:
        guest.run("ip link del blue")
    assert found["details"]["gid_index"] == 0 < found["details"]["preferred_gid_index"]


def test_a_traffic_class_and_a_partition_key(guest):
    env = {"DMAREADY_TRAFFIC_CLASS": "104", "DMAREADY_PKEY": "0xffff"}
    (found,) = bench(guest, "--memory host -d rxe0 -n 5", env=env)
    assert (found["details"]["traffic_class"], found["details"]["pkey"]) == (104, 0xFFFF)


def hiding(directory):
    return f"""unshare -m --propagation unchanged sh -c 'mount -t tmpfs none {directory}; exec "$@"' -"""


@pytest.mark.parametrize(
    ("launcher", "reason"),
    [
        ("ulimit -l 64; setpriv --bounding-set -ipc_lock", "memlock_low"),
        (hiding("/dev/infiniband"), "device_not_accessible"),
        (hiding("/etc/libibverbs.d"), "provider_mismatch"),
    ],
)
def test_a_badly_launched_container_gets_the_blame(guest, launcher, reason):
    (found,) = bench(guest, "--memory host -d rxe0", status=2, launcher=launcher)
    assert (found["reason"], found["fault"]) == (reason, "container")


def test_the_acceptance_run_beside_the_real_perftest(guest):
    flags = "--exclude rxe1 --rounds 1 --tolerance 100 --worker-timeout 2m"
    report = report_in(guest, f"acceptance /run/acceptance.tgz {flags}")
    (compared,) = [one for one in report["comparisons"] if one.get("nic") == "rxe0"]
    assert (compared["mode"], compared["result"]) == ("host", "agree")
    # Emulation is noisy, but a wrong unit would be further out than this.
    assert 1 / 100 < compared["ratio"] < 100
    assert "--gid-index=1" in guest.run("tar -xOf /run/acceptance.tgz ./acceptance/peers.log").stdout
