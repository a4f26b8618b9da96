"""Plays the kubelet: runs a pod's command by hand, and serves the pod-resources API."""

import os
import re
from concurrent.futures import ThreadPoolExecutor

import grpc


def field(number, *parts):
    """A length-delimited protobuf field. Written out, so that it does not share the product's .proto."""
    payload = b"".join(part.encode() if isinstance(part, str) else part for part in parts)
    size, length = len(payload), b""
    while size > 127:
        length, size = length + bytes([size & 127 | 128]), size >> 7
    return bytes([number << 3 | 2]) + length + bytes([size]) + payload


def plugin_devices(resource, *ids):
    return field(2, field(1, resource), *(field(2, each) for each in ids), field(3, field(1, b"\x08\x01")))


def claimed_device(driver, name):
    device = (
        field(1, field(1, f"k8s.{driver}/gpu=common")),
        field(2, driver),
        field(3, "pool"),
        field(4, name),
    )
    return field(5, field(2, "claim"), field(3, "jobs"), field(4, *device))


def pod_with(name, *resources):
    return field(1, field(1, name), field(2, "jobs"), field(3, field(1, "main"), *resources))


class PodResources:
    """A context manager. Set `pods` to a list of pod_with(); `answer` can be replaced."""

    def __init__(self, socket):
        self.socket, self.pods = socket, []
        self.own_pod = "dmaready"

    def answer(self, _context):
        return b"".join([pod_with(self.own_pod), *self.pods])

    def __enter__(self):
        methods = {"List": grpc.unary_unary_rpc_method_handler(lambda _, context: self.answer(context))}
        service = grpc.method_handlers_generic_handler("v1.PodResourcesLister", methods)
        self.server = grpc.server(ThreadPoolExecutor(2), [service])
        self.server.add_insecure_port(f"unix:{self.socket}")
        self.server.start()
        os.utime(self.socket, (0, 0))  # a kubelet that has only just started is not believed
        return self

    def __exit__(self, *_):
        self.server.stop(0).wait()


class Pod:
    """The arguments, variables and token of a pod's container. `paths` says where its mounts are."""

    def __init__(self, cluster, manifest, directory, paths=None):
        self.cluster, self.manifest, self.directory = cluster, manifest, directory
        metadata, spec = manifest["metadata"], manifest["spec"]
        self.path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}"
        (container,) = spec["containers"]
        self.containers = {each["name"]: each for each in [*spec.get("initContainers", []), container]}
        self.arguments = container["args"]
        fields = {"spec.nodeName": spec.get("nodeName"), "status.hostIP": "127.0.0.1"}
        fields["metadata.name"] = metadata["name"]
        fields |= {f"metadata.labels['{key}']": value for key, value in metadata["labels"].items()}
        mounts = [mount["mountPath"] for mount in container["volumeMounts"]]
        self.env = dict(cluster.env)
        for variable in container.get("env", []):
            value = variable.get("value") or fields[variable["valueFrom"]["fieldRef"]["fieldPath"]]
            value = re.sub(r"\$\((\w+)\)", lambda found: self.env[found[1]], value)
            if value.startswith("/"):
                assert any(
                    f"{mount}/".startswith(f"{value}/") or value.startswith(f"{mount}/") for mount in mounts
                )
                value = paths[value]
            self.env[variable["name"]] = value
        self.account_flag = f"--service-account-dir={directory}"
        self.renew_token()

    def renew_token(self):
        metadata, account = self.manifest["metadata"], self.manifest["spec"]["serviceAccountName"]
        request = {"spec": {"boundObjectRef": {"apiVersion": "v1", "kind": "Pod", "name": metadata["name"]}}}
        path = f"/api/v1/namespaces/{metadata['namespace']}/serviceaccounts/{account}/token"
        self.token = self.cluster.must("POST", path, request)["status"]["token"]
        self.cluster.service_account_dir(self.directory, self.token)

    def succeed(self):
        self.cluster.must("PATCH", f"{self.path}/status", {"status": {"phase": "Succeeded"}})

    def report(self, **state):
        """The state of its container."""
        (container,) = self.manifest["spec"]["containers"]
        status = {"name": container["name"], "image": container["image"], "state": state}
        self.cluster.must("PATCH", f"{self.path}/status", {"status": {"containerStatuses": [status]}})

    def fail_to_pull(self):
        self.report(waiting={"reason": "ErrImagePull", "message": "not found"})

    def vanish(self):
        assert self.cluster.call("DELETE", f"{self.path}?gracePeriodSeconds=0")[0] in (200, 404)
