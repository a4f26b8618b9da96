"""The daemon's cost beside nginx and node_exporter, on an 8-GPU host root with a full report.

    PYTHONPATH=tests python3 tests/compare/footprint.py [serving] [memory] [idle] [reaction] [commands]

Needs Debian's wrk, nginx-light and prometheus-node-exporter. Everything listens on loopback.
"""

import contextlib
import json
import random
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rigs.cluster import Cluster, our_labels
from rigs.daemon import Daemon, run, wait_until
from rigs.node import Node, has_reason

RUNS = 5
IDLE_SECONDS = 150
NGINX = """
daemon off; master_process off; pid {folder}/pid; error_log {folder}/errors;
events {{}}
http {{ access_log off; keepalive_requests 100000000; open_file_cache max=10;
        server {{ listen {address}; root {folder}; }} }}
"""


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


@contextlib.contextmanager
def peer(command, address):
    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", int(address.split(":")[1]))) == 0

    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(listening)
            yield process
        finally:
            process.terminate()


def rate(address, path, seconds=2):
    output = subprocess.check_output(
        ["wrk", "-t1", "-c16", f"-d{seconds}s", f"http://{address}{path}"], text=True
    )
    assert "Non-2xx" not in output and "Socket errors" not in output, output
    return float(re.search(r"Requests/sec:\s+([\d.]+)", output)[1])


def resident_mib(process):
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024


def cpu_seconds(process):
    tasks = Path(f"/proc/{process.pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


@contextlib.contextmanager
def tested_daemon(node, *arguments):
    with Daemon(node.state_dir, "--storage-dir", node.directory, *arguments, env=node.env) as daemon:
        daemon.wait_for(lambda report: not has_reason("not_tested_yet")(report), 120)
        yield daemon


@contextlib.contextmanager
def published(node):
    """A real control plane, and the arguments with which a daemon labels its one Node."""
    (node.directory / "cluster").mkdir()
    with Cluster(node.directory / "cluster") as cluster:
        cluster.add_node("measured", boot_id="")
        node.env |= cluster.env
        account = cluster.service_account_dir(node.directory / "account", cluster.token)
        yield cluster, ("--publish=node", "--node-name=measured", "--service-account-dir", account)


def beside_nginx(daemon, folder, paths, label):
    address = free_address()
    (folder / "nginx.conf").write_text(NGINX.format(folder=folder, address=address))
    with peer(["nginx", "-c", folder / "nginx.conf"], address):
        for path in paths:
            body = daemon.request(path)[1]
            (folder / "body").write_text(body)
            (folder / "body").rename(folder / (name := f"file{len(body)}"))
            pairs = [(rate(daemon.address, path), rate(address, f"/{name}")) for _ in range(RUNS)]
            ours, theirs = map(statistics.median, zip(*pairs, strict=True))
            print(f"{path}, {len(body)} B{label}: {ours:.0f}/s, nginx {theirs:.0f}/s: {ours / theirs:.2f}")


def serving(node):
    with tested_daemon(node) as daemon:
        beside_nginx(daemon, node.directory, ["/metrics", "/v1/health"], "")
        for path in ("/healthz", "/readyz", "/v1/history", "/"):
            print(f"{path}: {rate(daemon.address, path):.0f}/s")
    with tested_daemon(node, "--rdma-interval", "1ms") as daemon:
        beside_nginx(daemon, node.directory, ["/metrics", "/v1/health"], ", tests back to back")


def memory(node):
    address = free_address()
    with peer(["prometheus-node-exporter", f"--web.listen-address={address}"], address) as exporter:
        scrapes, theirs = rate(address, "/metrics", 10), resident_mib(exporter)
    print(f"node_exporter: {theirs:.1f} MiB resident at {scrapes:.0f} scrapes a second")

    def measure(label, *arguments):
        with tested_daemon(node, "--rdma-interval", "1ms", *arguments) as daemon:
            wait_until(lambda: history_is_full(daemon), 600)
            rate(daemon.address, "/metrics", 10)
            ours = resident_mib(daemon.process)
        print(f"{label}, with a full history: {ours:.1f} MiB resident: {ours / theirs:.2f}")

    with published(node) as (cluster, arguments):
        measure("--publish node", *arguments)
        assert our_labels(cluster.node("measured"))
    measure("--publish none")


def history_is_full(daemon):
    time.sleep(1)
    results = json.loads(daemon.request("/v1/history")[1])["results"]
    return all(len(result["unix_times"]) == 96 for result in results if result["name"] == "rdma")


def idle(node):
    with tested_daemon(node) as daemon:
        time.sleep(5)
        before = cpu_seconds(daemon.process)
        time.sleep(IDLE_SECONDS)
        print(f"CPU between transfers: {(cpu_seconds(daemon.process) - before) / IDLE_SECONDS:.4%} of a core")


def reaction(node):
    """From a fault to /readyz and to the Node's label, at default intervals."""
    host = node.host

    def port_down(index):
        host.set_port(host.nics[index], up=False)
        return lambda: host.set_port(host.nics[index], up=True)

    def gpu_gone(index):
        entry = host.root / "sys/bus/pci/devices" / host.gpus[index].address
        target = entry.readlink()
        entry.unlink()
        return lambda: entry.symlink_to(target)

    with published(node) as (cluster, arguments), tested_daemon(node, *arguments) as daemon:

        def label():
            return our_labels(cluster.node("measured")).get("gpu-rdma")

        for fault in (port_down, gpu_gone):
            times = []
            for index in range(len(host.gpus)):
                wait_until(lambda: label() == "true")
                time.sleep(1 + random.random())
                began = time.perf_counter()
                mend = fault(index)
                wait_until(lambda: daemon.request("/readyz")[0] == 503, 60)
                answered = time.perf_counter() - began
                wait_until(lambda: label() == "false")
                times.append((answered, time.perf_counter() - began))
                mend()
            for where, column in zip(("/readyz", "the label"), zip(*times, strict=True), strict=True):
                median, worst = statistics.median(column), max(column)
                print(f"{fault.__name__} to {where}: median {median:.2f} s, worst {worst:.2f} s")


def commands(node):
    def timed(*arguments):
        began = time.perf_counter()
        assert run(*arguments, "--state-dir", node.state_dir, env=node.env).returncode == 0, arguments
        return time.perf_counter() - began

    with tested_daemon(node):
        for arguments in [
            ["status"],
            ["pause"],
            ["resume"],
            ["check", "--only", "kernel,topology,platform"],
            ["check"],
            ["check", "--storage-dir", node.directory],
            ["snapshot", node.directory / "snapshot.tgz"],
        ]:
            seconds = statistics.median(timed(*arguments) for _ in range(RUNS))
            print(f"{' '.join(map(str, arguments[:3]))}: {seconds * 1000:.0f} ms")
        print(f"retest --wait: {timed('retest', '--wait') * 1000:.0f} ms")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (serving, memory, idle, reaction, commands)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as directory:
            parts[name](Node(directory, pairs=8))
