"""Bad news is never lost, and only the hardware's is held against it."""

import json
import re
import shutil
import subprocess

import pytest
from rigs.daemon import Daemon, findings, wait_until
from rigs.node import Node, has_reason, is_ready
from rigs.tools import missing


@pytest.fixture
def mount():
    """Mounts a tmpfs on a new directory."""
    mounted = []

    def make(directory, size="64m"):
        directory.mkdir(exist_ok=True)
        if subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "none", directory]).returncode != 0:
            missing("the right to mount a tmpfs")
        mounted.append(directory)
        return directory

    yield make
    for directory in mounted:
        subprocess.run(["umount", "-lq", directory])


@pytest.mark.parametrize("then", ["job", "pause", "stop", "kill"])
def test_corruption_counts_whatever_then_happens_to_the_worker(node, then):
    with node.daemon() as daemon:
        daemon.wait_for(is_ready)
        node.standins.set("corrupt", mode="dmabuf")
        node.standins.set("hang", at="ibv_reg_mr(gpu)")
        daemon.control("retest")
        daemon.wait_for(has_reason("data_mismatch"))
        if then == "pause":
            daemon.control("pause")
        elif then != "job":
            getattr(daemon, then)()
        node.host.start_job(node.host.gpus[0])
        if then in ("stop", "kill"):
            daemon.start()
        report = daemon.wait_for(has_reason("paused" if then == "pause" else "gpu_busy"))
        assert report["reason"] == "data_mismatch"


def test_corruption_outlives_a_reboot_and_a_retest_of_another_mode(node):
    node.standins.set("corrupt", mode="peermem")
    with node.daemon() as daemon:
        daemon.wait_for(has_reason("data_mismatch"))
    node.standins.clear()
    node.host.reboot()
    assert node.check("--state-dir", node.state_dir)[1]["reason"] == "data_mismatch"
    node.standins.set("no_peermem")
    with node.daemon() as daemon:
        assert daemon.control("retest", "--wait").returncode == 1
    node.standins.clear()
    with node.daemon() as daemon:
        assert daemon.control("retest", "--wait").returncode == 0


# From bus 7, the first pair has the addresses that the second had.
@pytest.mark.parametrize("first_bus", [7, 40])
def test_corruption_follows_its_gpu_when_a_boot_renumbers_the_buses(tmp_path, first_bus):
    node = Node(tmp_path, pairs=2)
    node.standins.set("corrupt", device=node.host.gpus[1].address)
    with node.daemon() as daemon:
        daemon.wait_for(has_reason("data_mismatch"))
    node.standins.clear()
    node.reboot_with_buses_from(first_bus)
    _, report = node.check("--state-dir", node.state_dir)
    assert [gpu["verdict"] for gpu in report["gpus"]] == ["yes", "no"]
    with node.daemon() as daemon:
        assert daemon.control("retest", "--wait").returncode == 0


@pytest.mark.parametrize("command", [["check"], ["bench", "rdma", "--operation", "read"]])
def test_corruption_found_by_hand_reaches_the_daemon(node, command):
    with node.daemon() as daemon:
        daemon.wait_for(is_ready)
        node.standins.set("corrupt")
        assert node.run(*command, "--state-dir", node.state_dir).returncode == 1
        node.standins.clear()
        assert daemon.health()["reason"] == "data_mismatch"
        node.standins.set("no_dmabuf")
        assert daemon.control("retest", "--wait").returncode == 1
    node.standins.clear()
    with node.daemon() as daemon:
        assert daemon.control("retest", "--wait").returncode == 0


def test_corruption_in_storage_fails_a_node_that_requires_only_rdma(node, tmp_path):
    node.standins.set("storage_corrupt")
    status, report = node.check("--storage-dir", tmp_path)
    assert (status, report["reason"], report["capabilities"]["gpu_rdma"]) == (1, "data_mismatch", "no")


def test_failures_that_do_not_repeat_are_logged_counted_and_warned_of(node):
    with node.daemon("--rdma-interval", "500ms") as daemon:
        daemon.wait_for(is_ready)
        for count in (1, 2, 3):
            node.standins.set("crash", times=1)
            wait_until(lambda count=count: daemon.log().count("one run failed") == count)
        assert daemon.wait_for(has_reason("intermittent_failure"))["ready"]
        metrics = daemon.request("/metrics")[1]
    assert re.search(r'dmaready_test_failures_total{.*confirmed="false".*"worker_crashed"} 3', metrics)
    assert "# TYPE dmaready_tests_total counter" in metrics


def test_a_hang_whose_repeat_a_job_cuts_short_is_not_forgotten(node):
    with node.daemon("--worker-timeout", "3s") as daemon:
        daemon.wait_for(is_ready)
        node.standins.set("hang")
        daemon.control("retest")
        node.wait_for_worker(3)
        node.host.start_job(node.host.gpus[0])
        report = daemon.wait_for(has_reason("intermittent_failure"))
    assert "timed_out" in findings(report, reason="intermittent_failure")[0]["message"]


def test_a_mode_that_breaks_on_one_gpu_alone_is_a_fault(tmp_path):
    node = Node(tmp_path, 2)
    node.standins.set("completion_error", mode="dmabuf", device=node.host.gpus[0].address)
    status, report = node.check()
    assert (status, [gpu["verdict"] for gpu in report["gpus"]]) == (1, ["no", "yes"])


def test_loopback_that_has_never_worked_is_unknown(node):
    node.standins.set("completion_error", mode="host,dmabuf,peermem", code=12)
    status, report = node.check()
    assert (status, report["reason"]) == (2, "loopback_unproven")


def test_a_bad_image_condemns_no_hardware_and_fails_its_own_probe(node):
    bad = node.env | {"LD_LIBRARY_PATH": "/nonexistent"}
    with node.daemon() as daemon:
        daemon.wait_for(is_ready)
        assert daemon.request("/selfz") == (200, "ok\n")
    for verdict in ("yes", "unknown"):
        with Daemon(node.state_dir, env=bad) as daemon:
            assert daemon.wait_for(has_reason("runtime_missing"))["verdict"] == verdict
            assert daemon.request("/selfz")[0] == 503
        node.host.reboot()
    with node.daemon() as daemon:
        daemon.wait_for(is_ready)
        assert daemon.request("/selfz")[0] == 200


def test_one_missing_volume_of_two_fails_storage(node, tmp_path):
    volumes = f"{tmp_path},{tmp_path}/gone"
    assert node.check("--storage-dir", volumes, "--require", "gpu_storage_direct")[0] == 1


def test_a_volume_that_is_unmounted_fails_until_forget(node, tmp_path, mount):
    volume = mount(tmp_path / "volume", "200m")
    with node.daemon("--storage-dir", volume, "--require", "gpu_storage_direct") as daemon:
        daemon.wait_for(lambda report: findings(report, mode="posix", status="pass"))
        subprocess.run(["umount", volume], check=True)
        assert daemon.control("retest", "--wait").returncode == 1
        assert daemon.health()["reason"] == "volume_changed"
        assert daemon.control("forget").returncode == 0
        daemon.wait_for(is_ready)


@pytest.mark.parametrize("directory", ["/var/mnt/nvme", "/mnt/nvme/scratch"])
def test_a_data_volume_is_certified_only_while_it_is_mounted(node, mount, directory):
    mount_point = node.host.root / "var/mnt/nvme"
    mount_point.mkdir(parents=True)
    (node.host.root / "mnt").symlink_to("/var/mnt")
    # With the real path, the change of mount is enough to bring a test.
    retry = "100ms" if directory.startswith("/mnt") else "1h"
    flags = ("--volume-dir", directory, "--require", "gpu_storage_direct", "--retry-interval", retry)
    with node.daemon(*flags) as daemon:
        assert daemon.wait_for(has_reason("volume_not_mounted"))["verdict"] == "no"
        assert list(mount_point.iterdir()) == []
        mount(mount_point, "200m")
        assert findings(daemon.wait_for(is_ready), volume=directory, mode="direct")
        wait_until(lambda: subprocess.run(["umount", mount_point]).returncode == 0)
        if retry != "1h":
            daemon.control("retest")
        daemon.wait_for(has_reason("volume_not_mounted"))


def test_an_unmounted_volume_fails_even_if_the_disk_beneath_is_too_full_to_test(node, tmp_path, mount):
    volume = mount(mount(tmp_path / "root", "1m") / "volume", "200m")
    with node.daemon("--storage-dir", volume) as daemon:
        daemon.wait_for(lambda report: findings(report, mode="posix", status="pass"))
        subprocess.run(["umount", volume], check=True)
        daemon.control("retest")
        daemon.wait_for(has_reason("volume_changed"))


def test_a_full_volume_leaves_the_last_result_standing(node, tmp_path, mount):
    volume = mount(tmp_path / "volume", "200m")
    with node.daemon("--storage-dir", volume) as daemon:
        before = daemon.wait_for(lambda report: findings(report, mode="posix", status="pass"))
        subprocess.run(["fallocate", "-l", "195m", volume / "cache"], check=True)
        after = json.loads(daemon.control("retest", "--wait", "--json").stdout)
    assert findings(after, reason="volume_full")
    assert findings(after, mode="posix") == findings(before, mode="posix")


@pytest.mark.parametrize("disk", ["read-only", "full"])
def test_a_pass_on_a_disk_that_took_no_more_writes_is_not_believed(node, mount, disk):
    mount(node.state_dir, "1m")
    with node.daemon() as daemon:
        daemon.wait_for(is_ready)
        if disk == "full":
            (node.state_dir / "filler").write_bytes(bytes(shutil.disk_usage(node.state_dir).free))
        else:
            wait_until(lambda: subprocess.run(["mount", "-o", "remount,ro", node.state_dir]).returncode == 0)
        node.standins.set("crash")
        assert daemon.control("retest", "--wait").returncode == 1
    node.standins.set("hang")
    with node.daemon() as daemon:
        assert daemon.wait_for(lambda report: "probed_at" in report)["verdict"] == "unknown"
        assert json.loads(daemon.request("/v1/history")[1])["results"]
