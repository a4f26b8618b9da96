"""A node for storage tests: stand-in GPUs, and a real directory whose block stack the host root makes up."""

import contextlib
import json
import os
import socket
import subprocess

from rigs.daemon import environment, report_of
from rigs.host import Host
from rigs.standins import Standins
from rigs.tools import WORKER
from rigs.worker import findings_of

SMALL = {"threads": 2, "file_bytes": 2 << 20}


def outline(findings):
    """The reason, or else "pass", by mode and direction."""
    return {
        " ".join(item[key] for key in ("mode", "direction") if key in item): item.get(
            "reason", item["status"]
        )
        for item in findings
    }


class StorageNode:
    def __init__(self, path):
        self.path = path
        self.host = Host.with_pairs(path / "host", 2)
        self.gpu = self.host.gpus[0]
        self.standins = Standins(path / "standins", self.host)
        self.directory = path / "volume"
        self.directory.mkdir()
        (self.directory / "keep").write_text("someone else's")
        self.options = ["--host-root", self.host.root, "--state-dir", path / "state"]
        self.may_leak = False  # a worker that makes way for a job frees nothing

    def put_volume_on(self, block_device):
        number = self.directory.stat().st_dev
        self.host.link(f"sys/dev/block/{os.major(number)}:{os.minor(number)}", block_device)

    def job(self, vendor="amd", **storage):
        return {
            "host_root": str(self.host.root),
            "gpus": [{"address": self.gpu.address, "vendor": vendor}],
            "storage": {"directory": str(self.directory), "gpus_with_ais": [self.gpu.address]}
            | SMALL
            | storage,
        }

    def work(self, vendor="amd", env=None, before="", **storage):
        """The findings of the worker alone."""
        return findings_of(self.job(vendor, **storage), env=self.standins.env | (env or {}), before=before)

    @contextlib.contextmanager
    def talk(self, job):
        """A worker's replies as they come, and a function to answer it. It is killed at the end."""
        ours, theirs = socket.socketpair()
        ours.settimeout(60)
        command, env = ["sh", "-c", 'exec "$0" 3>&1 1>&2', WORKER], environment(self.standins.env)
        with (
            ours,
            ours.makefile() as lines,
            subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=theirs, text=True) as worker,
        ):
            theirs.close()
            try:
                worker.stdin.write(json.dumps(job | {"parent_pid": os.getpid()}))
                worker.stdin.close()
                yield map(json.loads, lines), lambda answer: ours.sendall(json.dumps(answer).encode() + b"\n")
            finally:
                worker.kill()

    def bench_arguments(self, *arguments):
        small = [
            word for pair in (("--threads", 2), ("--size", "2m")) if pair[0] not in arguments for word in pair
        ]
        return ["bench", "storage", "--dir", self.directory, *self.options, *small, *arguments]

    def bench(self, *arguments):
        return report_of(*self.bench_arguments(*arguments), env=self.standins.env)

    def check(self, *arguments):
        command = ["check", "--only", "storage", "--storage-dir", self.directory, "--write-budget", "200MiB"]
        return report_of(*command, *self.options, *arguments, env=self.standins.env)

    def bounced_requests(self):
        return [int(size) for worker in self.standins.workers() for size in worker.values("bounced")]
