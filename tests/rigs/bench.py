"""bench rdma between two pretend nodes on this machine, or between two guests."""

import json
import re
import shlex
import subprocess
from dataclasses import dataclass

from rigs.daemon import environment, wait_until
from rigs.node import Node
from rigs.tools import DMAREADY


@dataclass
class End:
    """How one end ended."""

    status: int
    output: str
    log: str

    @property
    def findings(self):
        assert self.output, self.log
        return json.loads(self.output)["checks"]

    @property
    def figures(self):
        measured = (one for one in self.findings if "gigabytes_per_second" in one)
        return {(one["nic"], one["mode"], one["direction"]): one for one in measured}

    @property
    def problems(self):
        return {(one["status"], one["reason"]) for one in self.findings if one["status"] != "pass"}

    def problem(self):
        (only,) = (one for one in self.findings if one["status"] != "pass")
        return only


class Running:
    def __init__(self, node, name, *arguments):
        self.output, self.log = node.directory / f"{name}.out", node.directory / f"{name}.log"
        with self.output.open("w") as output, self.log.open("w") as log:
            command = [DMAREADY, *map(str, arguments)]
            self.process = subprocess.Popen(command, env=environment(node.env), stdout=output, stderr=log)

    def port(self):
        found = wait_until(lambda: re.search(r"TCP port (\d+)", self.log.read_text()), 60, self.log.read_text)
        return int(found[1])

    def wait(self):
        return End(self.process.wait(120), self.output.read_text(), self.log.read_text())


class TwoNodes:
    """The server listens on a free port of 127.0.0.1. Call close() at the end."""

    def __init__(self, directory, pairs=1):
        self.client, self.server = (
            Node(directory / name, pairs).on_wire(directory / "wire") for name in ("client", "server")
        )
        self.server.host.write("proc/sys/kernel/hostname", "far-node")
        self.started = []

    def start(self, node, name, *arguments):
        self.started.append(Running(node, name, *arguments))
        return self.started[-1]

    def start_server(self, *flags):
        listen = ("--server", "--bind", "127.0.0.1", "-p", 0)
        return self.start(self.server, "server", "bench", "rdma", *listen, "--json", *flags)

    def start_both(self, *flags, server_flags=()):
        server = self.start_server(*server_flags)
        connect = ("127.0.0.1", "-p", server.port())
        return self.start(self.client, "client", "bench", "rdma", *connect, "--json", *flags), server

    def run(self, *flags, **options):
        """The client's End and the server's."""
        return [running.wait() for running in self.start_both(*flags, **options)]

    def close(self):
        for running in self.started:
            running.process.kill()
            running.process.wait()


def bench_command(*flags):
    return shlex.join(map(str, [DMAREADY, "bench", "rdma", "--json", *flags]))


def between_guests(fabric, client, server, env=lambda node: node.env, nodes=None):
    """Runs a command on each of the first two nodes, and returns the client's End and the server's. The
    client starts once the server listens on TCP port 18515; the last line of its log has its seconds."""
    first, second = nodes or fabric.nodes[:2]
    output, log, status = (second.directory / f"server.{part}" for part in ("out", "log", "status"))
    status.write_text("")
    second.run(
        f"""({server} >{output} 2>{log}; echo $? >{status}) &
        until grep -qs ':4853 [0:]* 0A' /proc/net/tcp* || [ -s {status} ]; do sleep 0.1; done""",
        env=env(second),
    )
    ran = first.run(f"TIMEFORMAT=%R; time {client}", env=env(first), check=False, timeout=900)
    served = int(wait_until(status.read_text, 120, lambda: ran.stdout + ran.stderr + log.read_text()))
    return End(ran.returncode, ran.stdout, ran.stderr), End(served, output.read_text(), log.read_text())
