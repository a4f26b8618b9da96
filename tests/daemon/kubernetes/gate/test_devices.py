"""gate=device, through a real scheduler. The test plays AMD's DRA driver."""

import pytest
from rigs.cluster import PREFIX, TAINT
from rigs.jobs import CAPABLE, assert_binds, assert_pending, selecting, submit
from rigs.release import leftovers, run_container, run_containers, run_pod

pytestmark = pytest.mark.rig
DRA = "/apis/resource.k8s.io/v1"
RULES = "/apis/resource.k8s.io/v1alpha3/devicetaintrules"
DRIVER = "gpu.amd.com"


@pytest.fixture
def pairs():
    return 4


def offer(node, names):
    """Publishes the node's GPUs under these names, in place of any others."""
    devices = [
        {"name": name, "attributes": {"resource.kubernetes.io/pciBusID": {"string": gpu.address}}}
        for name, gpu in zip(names, node.host.gpus, strict=True)
    ]
    pool = {"name": node.name, "generation": 1, "resourceSliceCount": 1}
    spec = {"driver": DRIVER, "nodeName": node.name, "pool": pool, "devices": devices}
    if node.cluster.call("PATCH", f"{DRA}/resourceslices/{node.name}", {"spec": spec})[0] == 404:
        node.cluster.must("POST", f"{DRA}/resourceslices", {"metadata": {"name": node.name}, "spec": spec})
        node.running.callback(node.cluster.must, "DELETE", f"{DRA}/resourceslices/{node.name}")
    node.cluster.call("POST", f"{DRA}/deviceclasses", {"metadata": {"name": DRIVER}, "spec": {}})


def claim(node, name, count):
    """Returns functions that read the pod, and the devices that it was given."""
    claims = f"{DRA}/namespaces/default/resourceclaims"
    request = {"name": "gpus", "exactly": {"deviceClassName": DRIVER, "count": count}}
    node.cluster.must(
        "POST", claims, {"metadata": {"name": name}, "spec": {"devices": {"requests": [request]}}}
    )
    pod = submit(
        node, name, selecting(CAPABLE) | {"resourceClaims": [{"name": "a", "resourceClaimName": name}]}
    )

    def given():
        allocation = node.cluster.must("GET", f"{claims}/{name}")["status"]["allocation"]
        return {item["device"] for item in allocation["devices"]["results"]}

    return pod, given


def withheld(node):
    selectors = (rule["spec"]["deviceSelector"] for rule in node.cluster.must("GET", RULES)["items"])
    return sorted(item.get("device", "*") for item in selectors if item["pool"] == node.name)


def start_with_a_dead_rail(node):
    offer(node, ["a", "b", "c", "d"])
    node.host.set_port(node.host.nics[2], up=False)
    node.start()
    node.wait(lambda: node.labels().get("ready-gpus") == "3")
    assert withheld(node) == ["c"] and not node.tainted()


def test_one_dead_rail_costs_one_gpu(node):
    start_with_a_dead_rail(node)
    three, given = claim(node, "three", 3)
    assert_binds(node, three)
    assert given() == {"a", "b", "d"}
    fourth, given = claim(node, "fourth", 1)
    assert_pending(node, fourth, "cannot allocate all claims")

    node.host.set_port(node.host.nics[2], up=True)
    node.wait_for("True")
    assert withheld(node) == [] and node.labels()["ready-gpus"] == "4"
    assert_binds(node, fourth)
    assert given() == {"c"}


def test_a_gpu_that_is_still_offered_but_went_before_the_first_start_is_withheld_alone(node):
    offer(node, ["a", "b", "c", "d"])
    node.host.unplug(node.host.gpus[3])
    node.start()
    node.wait(lambda: node.labels().get("ready-gpus") == "3")
    assert withheld(node) == ["d"] and not node.tainted()


def test_the_rules_follow_a_reboot_a_dead_daemon_and_a_change_of_gate(node):
    start_with_a_dead_rail(node)
    node.reboot()
    run_pod(node.release.cleanup_pod(), "--stale-after=30m")
    assert node.tainted()

    # The driver is not up yet, and then it numbers the GPUs differently.
    node.cluster.must("PATCH", f"{DRA}/resourceslices/{node.name}", {"spec": {"devices": None}})
    node.start()
    node.wait(lambda: node.labels().get("ready-gpus") == "3")
    assert node.tainted()
    offer(node, ["d", "c", "b", "a"])
    node.wait(lambda: not node.tainted())
    assert withheld(node) == ["b"]

    node.daemon.stop()
    node.start("--gate=taint")
    node.wait(lambda: withheld(node) == [])
    assert node.tainted()


def test_a_pod_may_taint_only_its_own_gpus(node):
    def attempt(selector, taint=TAINT, token=node.pod.token, query="?dryRun=All"):
        metadata = {"name": "rule", "labels": {f"{PREFIX}node-uid": "u"}}
        rule = {"metadata": metadata, "spec": {"deviceSelector": selector, "taint": taint}}
        return node.cluster.call("POST", RULES + query, rule, token)[1].get("message", "")

    own = {"driver": DRIVER, "pool": node.name}
    node.wait(lambda: "only the GPUs of the Node" in attempt({}))
    assert attempt(own) == ""
    for selector in (
        None,
        {"driver": DRIVER},
        own | {"pool": "neighbour"},
        own | {"driver": "nic.example.com"},
    ):
        assert "only the GPUs of the Node" in attempt(selector)
    assert "only the taint" in attempt(own, TAINT | {"effect": "NoExecute"})

    for selector, taint in [(own | {"pool": "neighbour"}, TAINT), (own, TAINT | {"key": "example.com/a"})]:
        assert attempt(selector, taint, token=None, query="") == ""
        status = node.cluster.call("DELETE", f"{RULES}/rule", token=node.pod.token)[0]
        node.cluster.must("DELETE", f"{RULES}/rule")
        assert status == 422


def test_uninstalling_removes_the_rules_and_the_taint(node):
    start_with_a_dead_rail(node)
    node.report_status("False", "node is shutting down")
    node.daemon.stop()
    node.report_status("True")
    assert node.tainted()
    with node.release.uninstalling() as hook:
        run_pod(hook, "--wait-timeout=1ms")
    assert withheld(node) == [] and node.labels() == {} and not node.tainted()


def test_after_two_mistyped_images_the_last_that_ran_removes_everything(node):
    start_with_a_dead_rail(node)
    node.pod.report(running={})
    good = node.pod.containers["dmaready"]["image"]
    node.report_status("False", "node is shutting down")
    node.daemon.stop()
    node.report_status("True")
    assert node.tainted()
    for typo in ("dmaraedy", "dmareadi"):
        node.release.upgrade(f"image.repository={typo}")
        node.release.end_once_deleted(node.pod)
        node.adopt_pod()
        node.pod.fail_to_pull()

    with node.release.helm_uninstall() as (helm, hook, fallback):
        assert fallback.containers["remove"]["image"] == good
        node.release.end_once_deleted(node.pod)
        hook.fail_to_pull()
        assert run_container(fallback, "remove").returncode == 0

        rule = {"metadata": {"name": "left", "labels": {f"{PREFIX}node-uid": "a"}}, "spec": {"taint": TAINT}}
        node.cluster.must("POST", RULES, rule)
        assert "DeviceTaintRule left" in run_container(fallback, "check").stdout

        assert run_containers(fallback) is None
        node.release.end_once_deleted(hook)
        assert helm.wait(90) == 0
    assert node.cluster.must("GET", RULES)["items"] == [] and not node.tainted()
    assert (node.labels(), node.condition(), node.get()["metadata"].get("annotations")) == ({}, {}, None)
    assert leftovers(node.cluster) == []
