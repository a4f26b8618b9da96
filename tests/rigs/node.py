"""A whole pretend node: a host root, stand-in libraries, and the commands that run on them."""

import shutil
from pathlib import Path

from rigs.daemon import Daemon, report_of, run, wait_until
from rigs.host import Host
from rigs.standins import Standins
from rigs.tools import BUILD

BRISK = ("--probe-interval", "100ms", "--retry-interval", "100ms")


class Node:
    def __init__(self, directory, pairs=1, host=None):
        self.directory = Path(directory)
        self.host = host or Host.with_pairs(self.directory / "host", pairs)
        self.standins = Standins(self.directory / "standins", self.host)
        self.state_dir = self.directory / "state"
        self.env = self.standins.env | {"DMAREADY_HOST_ROOT": self.host.root}
        self.env["DMAREADY_WRITE_BUDGET"] = "400MiB"  # makes the storage test small

    def on_wire(self, wire):
        """Its NICs then reach those of every node that is given the same directory."""
        self.standins.join(wire)
        self.env |= {"STANDIN_WIRE": str(wire)}
        return self

    def reboot_with_buses_from(self, first_bus):
        shutil.rmtree(self.host.root)
        self.host = self.standins.host = Host.with_pairs(self.host.root, len(self.host.gpus), first_bus)
        self.standins.publish()

    def with_meddler(self):
        self.env["LD_PRELOAD"] += f" {BUILD / 'tests/libmeddler.so'}"
        self.env["TEST_MEDDLER_DIR"] = self.directory
        return self

    def meddle(self, name, value):
        """`block` and `refuse` take a file to spoil reads of, `clock` and `later` seconds. None ends each."""
        if value is None:
            return (self.directory / name).unlink(missing_ok=True)
        (self.directory / "draft").symlink_to(str(value))
        (self.directory / "draft").replace(self.directory / name)

    def daemon(self, *arguments):
        return Daemon(self.state_dir, *BRISK, *arguments, env=self.env)

    def run(self, *arguments, **options):
        return run(*arguments, env=self.env, **options)

    def check(self, *arguments):
        return report_of("check", *arguments, env=self.env)

    def workers(self):
        """Those that reached a GPU or a NIC."""
        return [worker for worker in self.standins.workers() if worker.gpus or worker.nics]

    def wait_for_worker(self, count=1):
        return wait_until(lambda: self.workers()[count - 1 :])[0]


def is_ready(report):
    return report["ready"]


def has_reason(reason):
    return lambda report: any(item.get("reason") == reason for item in report["checks"])


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False
