"""A real Kubernetes control plane on loopback, with no kubelet."""

import base64
import contextlib
import http.client
import json
import secrets
import ssl
import subprocess
from pathlib import Path

from rigs.daemon import wait_until
from rigs.ports import reserve_ports
from rigs.tools import SOURCE, conda_prefix

CHART = SOURCE / "helm/dmaready"
PREFIX = "dmaready.feature.node.kubernetes.io/"
CONDITION = "GpuRdmaReady"
TAINT = {"key": f"{PREFIX}not-ready", "effect": "NoSchedule"}
PATCH_TYPE = "application/strategic-merge-patch+json"
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts"]}],
}

# As on a hardened cluster, a namespace admits privileged pods only if it is labelled so.
POD_SECURITY = {
    "apiVersion": "pod-security.admission.config.k8s.io/v1",
    "kind": "PodSecurityConfiguration",
    "defaults": {"enforce": "baseline"},
}
ADMISSION = {
    "apiVersion": "apiserver.config.k8s.io/v1",
    "kind": "AdmissionConfiguration",
    "plugins": [{"name": "PodSecurity", "configuration": POD_SECURITY}],
}


def tool(name):
    return conda_prefix("kubernetes") / "bin" / name


def make_certificate(stem, names="IP:127.0.0.1"):
    """A self-signed STEM.crt and its STEM.key."""
    crt, key = stem.with_suffix(".crt"), stem.with_suffix(".key")
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={stem.name}"]
    command += ["-addext", f"subjectAltName={names}", "-out", crt, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    return crt, key


def our_labels(node):
    labels = node["metadata"].get("labels", {})
    return {key.removeprefix(PREFIX): value for key, value in labels.items() if key.startswith(PREFIX)}


def our_condition(node):
    """Empty if there is none."""
    return next((item for item in node["status"].get("conditions", []) if item["type"] == CONDITION), {})


class Cluster:
    """A context manager. With no `controllers` for kube-controller-manager, there is no scheduler either.

    `previews` turns on device taints and mutating admission policies, which later releases have by default.
    """

    addresses = "IP:127.0.0.1"  # in the server's certificate

    def __init__(self, directory, controllers=(), previews=False, pod_security=False):
        self.directory, self.controllers, self.previews = Path(directory), controllers, previews
        self.gates = (
            {"feature-gates": "DRADeviceTaints=true,MutatingAdmissionPolicy=true"} if previews else {}
        )
        self.pod_security = pod_security
        self.port, self.etcd_port, self.peer_port = reserve_ports(3)
        self.token = secrets.token_hex(16)
        self.processes = {}
        self.certificate, self.key = make_certificate(self.directory / "server", self.addresses)
        self.tls = ssl.create_default_context(cafile=self.certificate)
        self.env = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": self.port}
        authority = base64.b64encode(self.certificate.read_bytes()).decode()
        server = {"server": f"https://127.0.0.1:{self.port}", "certificate-authority-data": authority}
        config = {"apiVersion": "v1", "kind": "Config", "current-context": "test"}
        config["clusters"] = [{"name": "test", "cluster": server}]
        config["users"] = [{"name": "test", "user": {"token": self.token}}]
        config["contexts"] = [{"name": "test", "context": {"cluster": "test", "user": "test"}}]
        self.kubeconfig = self.write("kubeconfig", json.dumps(config))

    def write(self, name, text):
        (self.directory / name).write_text(text)
        return self.directory / name

    def launch(self, name, flags):
        arguments = [f"--{flag}={value}" for flag, value in flags.items()]
        with (self.directory / f"{name}.log").open("a") as log:
            self.processes[name] = subprocess.Popen([tool(name), *arguments], stdout=log, stderr=log)

    def __enter__(self):
        with contextlib.ExitStack() as on_failure:
            on_failure.push(self)
            client, peer = (f"http://127.0.0.1:{port}" for port in (self.etcd_port, self.peer_port))
            flags = {"data-dir": self.directory / "etcd", "initial-cluster": f"default={peer}"}
            flags |= {"listen-client-urls": client, "advertise-client-urls": client}
            self.launch("etcd", flags | {"listen-peer-urls": peer, "initial-advertise-peer-urls": peer})
            self.start_api()
            on_failure.pop_all()
        return self

    def __exit__(self, *_):
        for name in reversed(list(self.processes)):
            self.kill(name)

    def kill(self, name):
        process = self.processes.pop(name)
        process.kill()
        process.wait()

    def start_api(self):
        flags = {
            "etcd-servers": f"http://127.0.0.1:{self.etcd_port}",
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": self.port,
            "endpoint-reconciler-type": "none",
            "tls-cert-file": self.certificate,
            "tls-private-key-file": self.key,
            "token-auth-file": self.write("tokens.csv", f"{self.token},admin,admin,system:masters\n"),
            "authorization-mode": "Node,RBAC",
            "enable-admission-plugins": "NodeRestriction",
            "service-account-issuer": f"https://127.0.0.1:{self.port}",
            "service-account-key-file": self.key,
            "service-account-signing-key-file": self.key,
            "service-cluster-ip-range": "10.0.0.0/24",
            "allow-privileged": "true",
            "audit-policy-file": self.write("audit.json", json.dumps(AUDIT_POLICY)),
            "audit-log-path": self.directory / "audit.log",
        }
        if self.pod_security:
            flags["admission-control-config-file"] = self.write("admission.json", json.dumps(ADMISSION))
        if self.previews:
            flags["runtime-config"] = (
                "resource.k8s.io/v1alpha3=true,admissionregistration.k8s.io/v1beta1=true"
            )
        self.launch("kube-apiserver", flags | self.gates)

        def answers():
            with contextlib.suppress(OSError):
                return all(
                    self.call("GET", path)[0] == 200 for path in ("/readyz", "/api/v1/namespaces/default")
                )

        wait_until(answers, 120, lambda: (self.directory / "kube-apiserver.log").read_text()[-3000:])
        if self.controllers:
            self.start_controllers()

    def start_controllers(self):
        """Afresh after an outage: one that misses a short-lived pod while it reconnects waits 5 minutes."""
        flags = {"kubeconfig": self.kubeconfig, "leader-elect": "false", "secure-port": 0}
        chosen = {"controllers": ",".join(self.controllers), "node-monitor-grace-period": "1h"}
        for name, own in [("kube-scheduler", {}), ("kube-controller-manager", chosen)]:
            if name in self.processes:
                self.kill(name)
            self.launch(name, flags | own | self.gates)

    def call(self, method, path, body=None, token=None, content_type=None, as_node=None):
        """The status and the reply. With `as_node`, that Node's kubelet asks."""
        content_type = content_type or (PATCH_TYPE if method == "PATCH" else "application/json")
        headers = {"Authorization": f"Bearer {token or self.token}", "Content-Type": content_type}
        if as_node:
            headers |= {"Impersonate-User": f"system:node:{as_node}", "Impersonate-Group": "system:nodes"}
        with contextlib.closing(
            http.client.HTTPSConnection("127.0.0.1", self.port, context=self.tls)
        ) as link:
            link.request(method, path, body and json.dumps(body), headers)
            reply = link.getresponse()
            text = reply.read()
        return reply.status, json.loads(text) if text.startswith(b"{") else text

    def must(self, method, path, body=None, **options):
        status, reply = self.call(method, path, body, **options)
        assert status < 300, reply
        return reply

    def command(self, name, *arguments):
        return [tool(name), "--kubeconfig", self.kubeconfig, *map(str, arguments)]

    def run(self, name, *arguments):
        """Runs helm or kubectl."""
        cache = [f"--cache-dir={self.directory / 'cache'}"] if name == "kubectl" else []
        result = subprocess.run(self.command(name, *cache, *arguments), capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result

    def add_node(self, name, boot_id="first", labels=None):
        """Registers a schedulable Node, as its kubelet would."""
        room = {"cpu": "64", "memory": "512Gi", "pods": "110", "amd.com/gpu": "8"}
        status = {"capacity": room, "allocatable": room, "nodeInfo": {"bootID": boot_id}}
        status["conditions"] = [{"type": "Ready", "status": "True"}]
        metadata = {"name": name, "labels": {"kubernetes.io/os": "linux"} | (labels or {})}
        self.must("POST", "/api/v1/nodes", {"metadata": metadata, "status": status})
        self.must("PATCH", f"/api/v1/nodes/{name}", {"spec": {"taints": None}})

    def node(self, name):
        return self.must("GET", f"/api/v1/nodes/{name}")

    def patch_status(self, name, patch):
        self.must("PATCH", f"/api/v1/nodes/{name}/status", patch)

    def events(self, name):
        """The reason and message of each of our Events about a Node, oldest first."""
        query = f"fieldSelector=involvedObject.name={name},source=dmaready"
        items = self.must("GET", f"/api/v1/namespaces/default/events?{query}")["items"]
        items.sort(key=lambda item: int(item["metadata"]["resourceVersion"]))
        return [(item["reason"], item["message"]) for item in items]

    def requests_by(self, account):
        """The verb, URI and status of each request that a service account has made."""
        lines = (self.directory / "audit.log").read_text().split("\n")[:-1]
        entries = (json.loads(line) for line in lines if f':{account}"' in line)
        return [(item["verb"], item["requestURI"], item["responseStatus"]["code"]) for item in entries]

    def service_account_dir(self, directory, token):
        directory.mkdir(parents=True, exist_ok=True)
        (directory / "ca.crt").write_bytes(self.certificate.read_bytes())
        (directory / "draft").write_text(token)
        (directory / "draft").replace(directory / "token")
        return directory
