"""The chart on the guest, as an operator sees it."""

import contextlib
import http.client
import json
import subprocess

from rigs.cluster import CHART, PREFIX, TAINT, our_condition, our_labels
from rigs.kubelet_guest import images, pretend
from rigs.kubelet_guest.machine import NODE, PATIENCE
from rigs.release import NAMESPACE

MOUNT_POINT = "/var/mnt/nvme"
STORAGE_DIR = f"{MOUNT_POINT}/dmaready"
BARE = {"image": {"repository": images.REPOSITORY, "tag": images.GOOD_TAG}, "gate": "taint"}
# An emulated processor is slow and uneven, so the floors are next to nothing and the deadlines long.
SETTINGS = {"floor-warn": 0, "floor-fail": 0, "worker-timeout": "10m", "probe-interval": "5s"}
WITH_GPUS = BARE | pretend.chart_values() | {"storageDirs": [STORAGE_DIR]}
WITH_GPUS["settings"] = SETTINGS | {"write-budget": "400MiB", "storage-interval": "24h"}
JOBS = "/api/v1/namespaces/default/pods"


class Release:
    def __init__(self, machine):
        self.machine, self.cluster, self.wait = machine, machine.cluster, machine.wait
        self.values = None

    def use(self, values):
        """Installs or upgrades. From then on, any daemon that answers has these values."""
        if values != self.values:
            old = self.pod().get("metadata", {}).get("uid")
            file = self.cluster.write("values.json", json.dumps(values))
            flags = ("--install", "--create-namespace", "-n", NAMESPACE, "-f", file)
            self.cluster.run("helm", "upgrade", "dmaready", CHART, *flags)
            self.values = values
            self.wait(lambda: self.pod().get("metadata", {}).get("uid") not in (old, None))

    def uninstall(self):
        self.cluster.run("helm", "uninstall", "dmaready", "-n", NAMESPACE, f"--timeout={PATIENCE}s")
        self.values = None

    def pod(self):
        """The daemon's; empty if there is none."""
        query = "labelSelector=app.kubernetes.io/component=daemon"
        return next(
            iter(self.cluster.must("GET", f"/api/v1/namespaces/{NAMESPACE}/pods?{query}")["items"]), {}
        )

    def container(self):
        return self.pod().get("status", {}).get("containerStatuses", [{}])[0]

    def get(self, path):
        """The daemon's reply; empty if it gives none."""
        link = http.client.HTTPConnection("127.0.0.1", self.machine.daemon_port, timeout=60)
        with contextlib.closing(link), contextlib.suppress(OSError, http.client.HTTPException):
            link.request("GET", path)
            return link.getresponse().read().decode()
        return ""

    def wait_for_report(self, condition):
        def met():
            report = json.loads(self.get("/v1/health") or "{}")
            return report if "probed_at" in report and condition(report) else None

        return self.wait(met)

    def dmaready(self, *arguments):
        return self.execute("dmaready", *arguments)

    def execute(self, *arguments):
        """Runs a command in the daemon's pod."""
        words = (
            "--cache-dir",
            self.cluster.directory / "cache",
            "-n",
            NAMESPACE,
            "exec",
            "daemonset/dmaready",
        )
        command = self.cluster.command("kubectl", *words, "--", *arguments)
        return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)

    def node(self):
        return self.cluster.node(NODE)

    def versions_since(self, node):
        """Each state that the Node has been in."""
        query = f"watch=1&timeoutSeconds=3&resourceVersion={node['metadata']['resourceVersion']}"
        lines = self.cluster.run("kubectl", "get", "--raw", f"/api/v1/nodes?{query}").stdout.splitlines()
        return [json.loads(line)["object"] for line in lines]

    def labels(self):
        return our_labels(self.node())

    def condition(self):
        found = our_condition(self.node())
        return found.get("status"), found.get("reason")

    def is_tainted(self):
        return any(taint["key"] == TAINT["key"] for taint in self.node()["spec"].get("taints", []))

    def wait_until_ready(self):
        """And until the daemon has no test left to run."""
        self.wait_for_report(
            lambda report: (
                report["ready"] and all(c.get("reason") != "not_tested_yet" for c in report["checks"])
            )
        )
        self.wait(lambda: self.labels().get("ready") == "true" and not self.is_tainted())

    def start_job(self, name):
        """One that takes a GPU, and chooses its node as the manual says."""
        container = {"name": "job", "image": images.PAUSE, "resources": {"limits": {"amd.com/gpu": 1}}}
        spec = {"containers": [container], "restartPolicy": "Never", "terminationGracePeriodSeconds": 1}
        spec["nodeSelector"] = {f"{PREFIX}gpu-rdma-capable": "true"}
        self.cluster.must("POST", JOBS, {"metadata": {"name": name}, "spec": spec})

    def job(self, name):
        return self.cluster.must("GET", f"{JOBS}/{name}")

    def end_job(self, name):
        self.cluster.must("DELETE", f"{JOBS}/{name}")
        self.wait(lambda: self.cluster.call("GET", f"{JOBS}/{name}")[0] == 404)
