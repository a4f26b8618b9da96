"""The chart in a test cluster, and a GPU server that runs its pod."""

import contextlib
import re
import secrets
import subprocess

from rigs.cluster import CHART, TAINT, our_condition, our_labels
from rigs.daemon import Daemon, run, wait_until
from rigs.host import Host
from rigs.kubelet import Pod, PodResources
from rigs.standins import Standins
from rigs.tools import SOURCE

NAMESPACE = "dmaready"
# The default times are minutes long, and a loaded machine could put a stand-in under the floor.
QUICK = {
    "settings.floor-fail": 0,
    "settings.probe-interval": "200ms",
    "settings.retry-interval": "200ms",
    "settings.node-check-interval": "200ms",
    "cleanup.staleAfter": "1s",
    "cleanup.confirmAfter": "1s",
    "cleanup.grace": "1ms",
}


class Release:
    def __init__(self, cluster):
        self.cluster = cluster

    def ensure_namespace(self):
        """With the README's own commands."""
        if self.cluster.call("GET", f"/api/v1/namespaces/{NAMESPACE}")[0] == 404:
            for line in re.findall(
                r"^kubectl \w+ namespace .*", (SOURCE / "README.md").read_text(), re.MULTILINE
            ):
                self.cluster.run(*line.split())

    def ensure_installed(self, gate=None):
        """Installs or upgrades, unless it is there with this gate. None leaves the chart's default."""
        path = f"/apis/apps/v1/namespaces/{NAMESPACE}/daemonsets/dmaready"
        status, daemons = self.cluster.call("GET", path)
        variables = daemons["spec"]["template"]["spec"]["containers"][0]["env"] if status == 200 else []
        if {"name": "DMAREADY_GATE", "value": gate or "labels"} not in variables:
            self.ensure_namespace()
            values = [
                f"--set={key}={value}" for key, value in (QUICK | {"gate": gate}).items() if value is not None
            ]
            self.cluster.run("helm", "upgrade", "--install", "dmaready", CHART, "-n", NAMESPACE, *values)

            def noticed():
                found = self.cluster.must("GET", path)
                return found["status"].get("observedGeneration") == found["metadata"]["generation"]

            wait_until(noticed, 90)
        return self

    def upgrade(self, *values):
        flags = ("-n", NAMESPACE, "--reuse-values", *(f"--set={value}" for value in values))
        self.cluster.run("helm", "upgrade", "dmaready", CHART, *flags)

    @contextlib.contextmanager
    def helm_uninstall(self, *flags):
        """Yields Helm's process, and the pods of the hook and of its fallback."""
        command = self.cluster.command("helm", "uninstall", "dmaready", "-n", NAMESPACE, *flags)
        with subprocess.Popen(command) as helm:
            try:
                manifest = self.wait_for_pod("labelSelector=app.kubernetes.io/component=uninstall-fallback")
                fallback = Pod(self.cluster, manifest, self.cluster.directory / "fallback")
                hook = self.job_pod("dmaready-uninstall")
                yield helm, hook, fallback
            finally:
                helm.kill()
        for pod in (hook, fallback):
            self.end_once_deleted(pod)

    @contextlib.contextmanager
    def uninstalling(self):
        """Yields the hook's pod, for the caller to run. The fallback never starts."""
        with self.helm_uninstall() as (helm, hook, _):
            yield hook
            hook.succeed()
            assert helm.wait(90) == 0

    def end_once_deleted(self, pod):
        """As the kubelet does."""

        def deleted():
            status, found = self.cluster.call("GET", pod.path)
            return status == 404 or "deletionTimestamp" in found["metadata"]

        wait_until(deleted, 90)
        self.cluster.call("PATCH", f"{pod.path}/status", {"status": {"phase": "Failed"}})
        pod.vanish()

    def wait_for_pod(self, query):
        path = f"/api/v1/namespaces/{NAMESPACE}/pods?{query}"
        return wait_until(
            lambda: self.cluster.must("GET", path)["items"], 90, lambda: f"no pod with {query}"
        )[0]

    def job_pod(self, job):
        return Pod(
            self.cluster, self.wait_for_pod(f"labelSelector=job-name={job}"), self.cluster.directory / job
        )

    def cleanup_pod(self):
        """The pod of one run of the CronJob."""
        jobs = f"/apis/batch/v1/namespaces/{NAMESPACE}"
        template = self.cluster.must("GET", f"{jobs}/cronjobs/dmaready-cleanup")["spec"]["jobTemplate"]
        name = f"cleanup-{secrets.token_hex(4)}"
        metadata = {"name": name, "labels": {"made-by": "test"}}  # with none, it would take the release's
        self.cluster.must("POST", f"{jobs}/jobs", template | {"metadata": metadata})
        return self.job_pod(name)


def leftovers(cluster):
    """What a release or its hooks made, and is still there."""
    kinds = "jobs,replicasets,secrets,serviceaccounts,clusterroles,clusterrolebindings,roles,rolebindings"
    query = ("-A", "-l", "app.kubernetes.io/name=dmaready", "-o", "name")
    return cluster.run("kubectl", "get", f"{kinds},validatingadmissionpolicies", *query).stdout.split()


def run_pod(pod, *more):
    result = run(*pod.arguments, pod.account_flag, *more, env=pod.env)
    assert result.returncode == 0, result.stderr
    return result.stderr


def run_container(pod, name, *more):
    """With the pod's own token. Its image is taken to be ours, unless it is kubectl's."""
    container = pod.containers[name]
    if "/kubectl:" not in container["image"]:
        return run(*container["args"], pod.account_flag, *more, env=pod.env)
    flags = (f"--token={pod.token}", f"--namespace={NAMESPACE}", f"--cache-dir={pod.directory / 'cache'}")
    command = pod.cluster.command("kubectl", *flags, *container["args"], *more)
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def run_containers(pod):
    """In turn, until one fails. Returns the name of that one."""
    for name in pod.containers:
        if (result := run_container(pod, name)).returncode != 0:
            print(result.stderr[-2000:])
            return name
    return None


class GpuNode:
    """A context manager. Its Node also has a label, a taint and a condition that are somebody else's."""

    def __init__(self, release, name, directory, pairs=1):
        self.release, self.cluster, self.name, self.directory = release, release.cluster, name, directory
        self.host = Host.with_pairs(directory / "host", pairs)
        self.standins = Standins(directory / "standins", self.host)
        self.kubelet = PodResources(directory / "kubelet.sock")
        self.running = contextlib.ExitStack()
        self.daemon = None

    def boot_id(self):
        return (self.host.root / "proc/sys/kernel/random/boot_id").read_text().strip()

    def register(self):
        self.cluster.add_node(
            self.name, self.boot_id(), {"example.com/rack": "7", "beta.kubernetes.io/os": "linux"}
        )
        taints = [{"key": "example.com/old", "effect": "PreferNoSchedule"}]
        self.cluster.must("PATCH", f"/api/v1/nodes/{self.name}", {"spec": {"taints": taints}})
        self.foreign = self.foreign_parts()

    def foreign_parts(self):
        node = self.get()
        labels = {key: value for key, value in node["metadata"]["labels"].items() if "dmaready" not in key}
        return (
            labels,
            node["spec"] | {"taints": [item for item in node["spec"].get("taints", []) if item != TAINT]},
            [item for item in node["status"]["conditions"] if item != our_condition(node)],
        )

    def adopt_pod(self):
        """Waits for the DaemonSet to bind a pod here, and takes its token."""
        scratch = self.directory / "scratch"
        scratch.mkdir(exist_ok=True)
        paths = {"/host": self.host.root, "/var/lib/dmaready/scratch": scratch}
        paths["/run/pod-resources/kubelet.sock"] = self.kubelet.socket
        query = f"labelSelector=app.kubernetes.io/component=daemon&fieldSelector=spec.nodeName={self.name}"
        self.pod = Pod(self.cluster, self.release.wait_for_pod(query), self.directory / "account", paths)
        self.kubelet.own_pod = self.pod.manifest["metadata"]["name"]

    def start(self, *more):
        assert self.pod.arguments == ["serve"]
        env = self.pod.env | self.standins.env
        self.daemon = self.running.enter_context(
            Daemon(self.directory / "state", self.pod.account_flag, *more, env=env)
        )

    def change_gate(self, gate):
        """Upgrades the release, and replaces the pod. Its daemon is yet to start."""
        assert self.daemon.stop() == 0
        self.release.ensure_installed(gate)
        self.pod.vanish()
        self.adopt_pod()

    def report_status(self, ready, message="", **more):
        """As the kubelet does."""
        status = {"conditions": [{"type": "Ready", "status": ready, "message": message}], **more}
        self.cluster.must("PATCH", f"/api/v1/nodes/{self.name}/status", {"status": status}, as_node=self.name)
        self.foreign = (*self.foreign[:2], self.foreign_parts()[2])

    def reboot(self):
        self.daemon.kill()
        self.host.reboot()
        self.cluster.patch_status(self.name, {"status": {"nodeInfo": {"bootID": self.boot_id()}}})

    def __enter__(self):
        self.register()
        self.adopt_pod()
        self.running.enter_context(self.kubelet)
        return self

    def __exit__(self, *failure):
        with self.running:
            foreign = self.foreign_parts()
            self.cluster.must("DELETE", f"/api/v1/nodes/{self.name}")
        self.pod.vanish()
        assert foreign == self.foreign

    def get(self):
        return self.cluster.node(self.name)

    def labels(self):
        return our_labels(self.get())

    def tainted(self):
        return TAINT in self.get()["spec"].get("taints", [])

    def condition(self):
        return our_condition(self.get())

    def wait(self, condition):
        return wait_until(condition, 60, self.describe)

    def describe(self):
        log = self.daemon.log() if self.daemon else ""
        return f"{self.labels()}\n{self.get()['spec']}\n{self.condition()}\n{log}"

    def wait_for(self, status, reason=None):
        """Waits for the condition, which is written after the labels."""

        def reached():
            found = self.condition()
            return found.get("status") == status and reason in (None, found["reason"]) and found

        return self.wait(reached)

    def start_and_settle(self, *more):
        """Returns when every test has run, and its result is on the Node."""
        self.start(*more)
        self.daemon.wait_for(
            lambda report: all(c.get("reason") != "not_tested_yet" for c in report["checks"]), 60
        )
        self.wait_for("True")
        self.wait_for_reads(3)

    def writes(self):
        return [
            uri
            for verb, uri, _ in self.cluster.requests_by("dmaready")
            if verb == "patch" and self.name in uri
        ]

    def wait_for_reads(self, count):
        """Waits until the daemon has looked at its Node this many more times."""

        def reads():
            return sum(
                verb == "get" and self.name in uri for verb, uri, _ in self.cluster.requests_by("dmaready")
            )

        wanted = reads() + count
        self.wait(lambda: reads() >= wanted)
