"""Pods that a user submits to a test cluster, and what its scheduler does with them."""

from rigs.cluster import PREFIX

CAPABLE = f"{PREFIX}gpu-rdma-capable"
PODS = "/api/v1/namespaces/default/pods"


def selecting(label):
    return {"nodeSelector": {label: "true"}, "containers": [{"name": "a", "image": "a"}]}


def submit(node, name, spec):
    """Returns a function that reads the pod."""
    node.wait(
        lambda: node.cluster.call("GET", "/api/v1/namespaces/default/serviceaccounts/default")[0] == 200
    )
    node.cluster.must("POST", PODS, {"metadata": {"name": name}, "spec": spec})
    node.running.callback(node.cluster.must, "DELETE", f"{PODS}/{name}?gracePeriodSeconds=0")
    return lambda: node.cluster.must("GET", f"{PODS}/{name}")


def assert_pending(node, pod, why=""):
    (verdict,) = node.wait(lambda: pod()["status"].get("conditions"))
    assert (verdict["reason"], pod()["spec"].get("nodeName")) == ("Unschedulable", None)
    assert why in verdict["message"]


def assert_binds(node, pod):
    assert node.wait(lambda: pod()["spec"].get("nodeName")) == node.name
