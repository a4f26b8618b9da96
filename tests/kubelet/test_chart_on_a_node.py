"""The chart and the Dockerfile's image, under a real kubelet and container runtime."""

import json
import re

import pytest
from rigs.cluster import PREFIX, TAINT, our_condition, our_labels
from rigs.daemon import findings
from rigs.kubelet_guest import images, pretend
from rigs.kubelet_guest.machine import API_ADDRESS, DATA_DISK, NODE, PATIENCE
from rigs.kubelet_guest.release import BARE, MOUNT_POINT, STORAGE_DIR, WITH_GPUS
from rigs.node import has_reason
from rigs.release import NAMESPACE, leftovers

pytestmark = pytest.mark.rig
PROVIDER_DIR = "/var/lib/vendor"
WITH_PROVIDER = BARE | {"host": {"verbsProviderDir": PROVIDER_DIR}}


def boot_of(node):
    return node["status"]["nodeInfo"]["bootID"]


def test_with_no_gpu_it_reads_the_real_kernel_moves_real_rdma_and_taints_nothing(release):
    assert release.machine.run("findmnt -no OPTIONS /").startswith("ro")
    release.machine.run(f"mkdir -p {PROVIDER_DIR}")
    release.use(WITH_PROVIDER)
    release.wait(lambda: release.condition() == ("False", "NoGpu") and release.container().get("started"))
    assert "/modules/6.12" in release.dmaready("status").stdout
    bench = release.dmaready("bench", "rdma", "--memory=host", "--worker-timeout=10m")
    assert bench.returncode == 0 and "rxe0" in bench.stdout, bench
    assert not release.is_tainted()

    # A copy of the image's own verbs provider plays a vendor's.
    release.machine.run(f"cp /proc/$(pidof -s dmaready)/root/usr/lib/librxe-*.so {PROVIDER_DIR}")
    devices = release.execute("env", "LD_DEBUG=libs", "ibv_devinfo")
    (loaded,) = re.findall(r"calling init: (.*librxe.*)", devices.stderr)
    assert "PORT_ACTIVE" in devices.stdout
    assert release.execute("realpath", loaded).stdout.startswith("/host-verbs/")


def test_an_unmounted_data_volume_is_never_certified_and_a_later_mount_is_seen(ready):
    def storage():
        return ready.labels().get("gpu-storage-direct")

    run = ready.machine.run
    ready.wait_for_report(lambda report: findings(report, volume=STORAGE_DIR, reason="volume_not_mounted"))
    ready.wait(lambda: storage() == "false")
    assert run("ls -A /var/mnt") == ""
    container = ready.wait(lambda: ready.container().get("containerID"))

    run(f"mkdir {MOUNT_POINT} && mount {DATA_DISK} {MOUNT_POINT}")
    ready.wait(lambda: storage() == "true")
    run(f"test -d {STORAGE_DIR} && umount {MOUNT_POINT}")
    ready.wait(lambda: storage() == "false")
    assert run(f"ls -A {MOUNT_POINT}") == ""
    assert ready.container()["containerID"] == container


def test_a_job_survives_a_fault_on_another_gpu_and_a_kubelet_restart_untested(ready):
    run, host = ready.machine.run, ready.machine.host
    ready.start_job("train")
    ready.wait(lambda: ready.job("train")["status"]["phase"] == "Running")
    before = ready.job("train")["status"]["containerStatuses"][0]["containerID"]
    # Its test is now overdue, so the daemon keeps asking the kubelet about this GPU.
    ready.dmaready("retest")
    report = ready.wait_for_report(lambda report: findings(report, name="rdma", reason="gpu_busy"))
    (busy,) = findings(report, name="rdma", reason="gpu_busy")
    (other,) = (nic for gpu, nic in zip(host.gpus, host.nics, strict=True) if gpu.address != busy["gpu"])
    count_tests = f"grep -cP '\\tgpu\\t{busy['gpu']}' {pretend.FOLDER}/standins/log"
    tests = run(count_tests)

    port_state = f"{pretend.FOLDER}/host/{other.port}/state"
    run(f"echo '1: DOWN' >{port_state}")
    ready.wait(lambda: ready.condition()[1] == "PortDown" and ready.is_tainted())
    ready.start_job("late")

    # Cut off from the API server, a new kubelet lists no pods for as long as it takes to see that.
    run(f"ip route add unreachable {API_ADDRESS} && systemctl restart kubelet")
    ready.wait_for_report(lambda report: "does not yet list all its pods" in json.dumps(report))
    run(f"ip route delete unreachable {API_ADDRESS}")
    ready.wait_for_report(lambda report: findings(report, name="rdma", reason="gpu_busy"))
    assert "nodeName" not in ready.job("late")["spec"]

    # The kubelet admits the pods that it finds before any new one.
    run(f"echo '4: ACTIVE' >{port_state}")
    ready.wait(lambda: ready.job("late")["status"]["phase"] == "Running")
    status = ready.job("train")["status"]
    assert (status["phase"], status["containerStatuses"][0]["containerID"]) == ("Running", before)
    assert run(count_tests) == tests
    for job in ("train", "late"):
        ready.end_job(job)


def test_a_bad_image_stalls_its_rollout_and_condemns_no_hardware(ready):
    events = ready.cluster.events(NODE)
    ready.use(WITH_GPUS | {"image": BARE["image"] | {"tag": images.BAD_TAG}})
    ready.wait_for_report(has_reason("worker_not_started"))

    def probe_has_failed():
        query = f"fieldSelector=reason=Unhealthy,involvedObject.uid={ready.pod()['metadata']['uid']}"
        failures = ready.cluster.must("GET", f"/api/v1/namespaces/{NAMESPACE}/events?{query}")["items"]
        return any("statuscode: 503" in failure["message"] for failure in failures)

    ready.wait(lambda: probe_has_failed() and not ready.container()["ready"])
    # Each pod that is unavailable uses up one of maxUnavailable.
    rollout = ready.cluster.must("GET", f"/apis/apps/v1/namespaces/{NAMESPACE}/daemonsets/dmaready")["status"]
    assert (rollout["updatedNumberScheduled"], rollout["numberUnavailable"]) == (1, 1)
    assert ready.container()["restartCount"] == 0
    assert (ready.labels()["ready"], ready.is_tainted()) == ("true", False)
    assert {reason for reason, _ in ready.cluster.events(NODE)[len(events) :]} <= {"LabelsChanged"}


def test_a_test_that_kills_the_container_leaves_the_node_unknown(release):
    # After another test the node has its pass already, and a rollout is spared.
    if release.values in (None, WITH_PROVIDER):
        release.use(WITH_GPUS)
        release.wait_until_ready()
    assert release.condition()[0] == "True"
    control = f"{pretend.FOLDER}/standins/control"
    hog = f"fault=hog\\tid=hog\\tat=hipMalloc\\tbytes={256 << 20}"
    release.machine.run(f"sed -i.kept '$a{hog}' {control}")
    too_little = {"resources": {"requests": {"memory": "32Mi"}, "limits": {"memory": "64Mi"}}}
    release.use(WITH_GPUS | too_little | {"settings": WITH_GPUS["settings"] | {"retry-interval": "15m"}})
    release.wait(lambda: release.condition() == ("Unknown", "TestKilled") and release.is_tainted())
    assert release.wait(lambda: release.get("/selfz")).startswith("test_killed")
    release.wait(lambda: (now := release.container())["restartCount"] >= 2 and "running" in now["state"])
    # The kubelet sometimes publishes no lastState, so the kernel says how the container died.
    killed = re.findall(r"out of memory: Killed process (\d+) \(dmaready\)", release.machine.run("dmesg"))
    assert len(set(killed)) >= 2
    assert "ready" not in release.labels()
    release.machine.run(f"mv {control}.kept {control}")


def test_the_daemon_leaves_a_node_that_is_cleared_for_repartitioning(ready):
    taint = ("taint", "node", NODE)
    ready.cluster.run("kubectl", *taint, "amd-dcm=up:NoExecute")
    ready.wait(lambda: not ready.pod())
    ready.cluster.run("kubectl", *taint, "amd-dcm-")
    ready.wait(lambda: ready.container().get("started"))


def test_after_a_crash_the_node_is_never_open_to_jobs_before_it_passes(ready):
    def is_closed(node):
        return any(taint["effect"] == "NoSchedule" for taint in node["spec"].get("taints", []))

    # A real server takes long enough to boot for Kubernetes to mark it so.
    ready.machine.run("systemctl stop kubelet; sync")
    ready.cluster.patch_status(NODE, {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}})
    before = ready.wait(lambda: is_closed(node := ready.node()) and node)
    assert our_labels(before)["ready"] == "true"
    ready.machine.run("systemd-run -q --on-active=1 systemctl reboot -ff")
    ready.wait(lambda: boot_of(ready.node()) != boot_of(before))
    ready.wait_until_ready()

    versions = [node for node in ready.versions_since(before) if boot_of(node) != boot_of(before)]
    untested = [node for node in versions if our_labels(node).get("ready") != "true"]
    assert untested[0] is versions[0] and our_condition(versions[0])["reason"] == "NodeRebooted"
    assert all(is_closed(node) for node in untested)
    assert all(our_labels(node)["gpu-rdma-capable"] == "true" for node in versions)


def assert_nothing_is_left(release):
    assert (release.labels(), release.condition(), release.is_tainted()) == ({}, (None, None), False)
    assert PREFIX not in str(release.node()["metadata"]["annotations"])
    assert leftovers(release.cluster) == []
    release.wait(lambda: not release.cluster.must("GET", f"/api/v1/namespaces/{NAMESPACE}/pods")["items"])


def mistyped(values, tag):
    return values | {"image": values["image"] | {"tag": tag}, "cleanup": {"uninstallSeconds": PATIENCE}}


def test_uninstalling_leaves_the_node_clean_and_needs_no_other_image(ready):
    ready.uninstall()
    assert_nothing_is_left(ready)


def test_uninstalling_works_after_an_install_with_a_mistyped_image(release, kubectl_image):
    if release.values:
        release.uninstall()
    release.use(mistyped(BARE, "godo"))
    release.uninstall()
    assert_nothing_is_left(release)


def test_uninstalling_works_after_upgrades_to_mistyped_images(release, kubectl_image):
    release.use(WITH_GPUS)
    release.wait(lambda: release.labels() and "running" in release.container().get("state", {}))
    for tag in ("godo", "goood"):
        release.use(mistyped(WITH_GPUS, tag))
    release.cluster.run("kubectl", "taint", "--overwrite", "node", NODE, "{key}:{effect}".format(**TAINT))
    release.uninstall()
    assert_nothing_is_left(release)


def test_a_node_that_shuts_down_withdraws_its_results(ready):
    """The last, since it ends the guest."""
    ready.machine.run("systemctl poweroff", check=False)
    ready.machine.process.wait(PATIENCE)
    assert (ready.condition(), ready.is_tainted()) == (("Unknown", "NodeShutDown"), True)
    assert "ready" not in ready.labels()
