"""Random faults against one daemon. TEST_SOAK_ROUNDS and TEST_SOAK_SEED make it longer, or different.

Each round plants one fault, waits for the verdict that the fault calls for, mends it, and waits for ready.
The oracle is what was planted: from when a fault has shown until it is mended, no report may say ready,
whatever jobs, pauses and restarts come meanwhile.
"""

import errno
import os
import random
import statistics
import subprocess
import time
from pathlib import Path

import pytest
from rigs.daemon import findings, wait_until
from rigs.node import Node, has_reason, is_alive, is_ready
from rigs.tools import missing

ROUNDS = int(os.environ.get("TEST_SOAK_ROUNDS", 24))
SEED = int(os.environ.get("TEST_SOAK_SEED", 1))
FAST = ("--probe-interval", "50ms", "--retry-interval", "20ms", "--rdma-interval", "100ms")
STORAGE = ("--storage-interval", "500ms", "--write-budget", "1000GiB")


class Soak:
    def __init__(self, directory, disk):
        self.node = Node(directory, pairs=2).with_meddler()
        self.node.standins.set("no_peermem")
        self.planted = None  # a fault that has shown
        self.disk = disk
        self.node.state_dir = disk / "state"
        self.random = random.Random(SEED)
        self.daemon = self.node.daemon(
            *FAST, *STORAGE, "--worker-timeout", "1s", "--storage-dir", disk / "volume"
        )
        self.daemon.log_file = directory / "daemon.log"
        self.samples = []

    def wait_for(self, condition):
        def judged(report):
            assert not (self.planted and report["ready"]), (self.planted, report)
            return condition(report)

        return self.daemon.wait_for(judged, timeout=60)

    def wait_for_refusal(self, reason):
        self.wait_for(lambda report: findings(report, name="rdma", reason=reason))
        self.planted = reason
        self.random.choice(self.distractions)()
        self.wait_for(lambda report: "probed_at" in report)

    def mend(self):
        self.node.standins.clear(keep="no_peermem")
        if self.planted == "data_mismatch":  # clean rounds do not clear it, but a retest does
            tested = self.daemon.log().count("tested rdma")
            self.wait_for(lambda _: self.daemon.log().count("tested rdma") >= tested + 4)
            self.planted = None
            self.restart()  # or retests would keep their distance
            self.daemon.control("retest", "--wait")
        self.planted = None

    def gpu(self):
        return self.random.choice(self.node.host.gpus)

    def hang(self):
        self.node.standins.set("hang", device=self.gpu().address)
        self.wait_for_refusal("timed_out")

    def crash(self):
        self.node.standins.set(self.random.choice(["crash", "rubbish", "flood"]), device=self.gpu().address)
        self.wait_for_refusal("worker_crashed")

    def corrupt(self):
        self.node.standins.set(self.random.choice(["corrupt", "move_nothing"]), device=self.gpu().address)
        self.wait_for_refusal("data_mismatch")

    def job(self):
        was_ready = self.daemon.health()["ready"]
        self.node.host.start_job(self.gpu())
        if was_ready:
            self.wait_for(has_reason("gpu_busy"))
        else:
            self.linger()
        self.node.host.end_job()
        self.wait_for(lambda report: not has_reason("gpu_busy")(report))

    def pause(self):
        assert self.daemon.control("pause").returncode == 0
        self.linger()
        assert self.daemon.control("resume").returncode == 0

    def linger(self):
        end = time.monotonic() + 0.2
        self.wait_for(lambda _: time.monotonic() > end)

    def vanish(self):
        entry = self.node.host.root / "sys/bus/pci/devices" / self.gpu().address
        target = entry.readlink()
        entry.unlink()
        self.wait_for_refusal("device_missing")
        self.planted = None
        entry.symlink_to(target)

    def full_disk(self):
        """Both the state file and the storage test live on it."""

        def has_noticed(report):
            # At each look, since a scratch file that was open at the last one has given its space back.
            with (self.disk / "filler").open("ab") as filler:
                space = os.statvfs(self.disk)
                try:
                    os.posix_fallocate(
                        filler.fileno(), filler.tell(), max(space.f_bavail * space.f_frsize, 1)
                    )
                except OSError as error:
                    assert error.errno == errno.ENOSPC
            return has_reason("volume_full")(report) or has_reason("io_error")(report)

        self.wait_for(has_noticed)
        (self.disk / "filler").unlink()
        self.wait_for(
            lambda report: not has_reason("volume_full")(report) and not has_reason("io_error")(report)
        )

    def clock_step(self):
        before = self.daemon.health()["probed_at"]
        self.node.meddle("clock", self.random.randint(-(10**7), 10**7))
        self.wait_for(lambda report: report["probed_at"] != before)

    def reboot(self):
        self.daemon.kill()
        self.node.host.reboot()
        self.daemon.start()

    def restart(self):
        workers = self.children()
        self.daemon.kill()
        wait_until(lambda: not any(map(is_alive, workers)))
        self.daemon.start()
        assert "damaged" not in self.daemon.log()

    def children(self):
        listed = subprocess.run(["pgrep", "-P", str(self.daemon.process.pid)], capture_output=True, text=True)
        return [int(pid) for pid in listed.stdout.split()]

    def sample(self):
        """Resident KiB and descriptors, with the transfers paused."""
        assert self.daemon.control("pause", "--for", "300d").returncode == 0
        process = Path(f"/proc/{self.daemon.process.pid}")
        wait_until(lambda: not self.children(), what=self.children)  # a zombie would be listed
        wait_until(lambda: len(list((process / "task").iterdir())) <= self.threads)
        descriptors = min(len(list((process / "fd").iterdir())) for _ in range(20))
        resident = int((process / "statm").read_text().split()[1]) * 4
        self.samples.append((resident, descriptors))
        assert list((self.disk / "volume").iterdir()) == []
        assert self.daemon.control("resume").returncode == 0

    threads = 6  # HTTP, surveyor, decider, state writer, log, and a sanitizer's own

    def run(self):
        faults = [self.crash, self.job, self.vanish, self.clock_step] * 3 + [self.hang, self.full_disk]
        calm = [self.linger, self.job, self.pause]
        # Restarts come in the first half, so that the second shows one process's growth.
        halves = [([self.corrupt] * 4 + faults, [*calm, self.restart, self.reboot]), (faults, calm)]
        for choices, self.distractions in halves:
            self.samples.clear()
            count = ROUNDS // 2
            plan = list(dict.fromkeys(choices)) + self.random.choices(choices, k=count)
            for number, fault in enumerate(plan[:count]):
                self.wait_for(is_ready)
                fault()
                self.mend()
                if number % max(count // 20, 1) == 0:
                    self.sample()
        self.wait_for(is_ready)


@pytest.fixture
def disk(tmp_path):
    place = tmp_path / "disk"
    place.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2g", "soak", place]).returncode != 0:
        missing("root, to mount a small disk")
    (place / "volume").mkdir()
    yield place
    subprocess.run(["umount", "--lazy", place], check=True)


def test_soak(tmp_path, disk):
    soak = Soak(tmp_path, disk)
    with soak.daemon:
        soak.run()
    resident, descriptors = zip(*soak.samples, strict=True)
    print(
        f"\n{ROUNDS} rounds, {len(soak.node.workers())} workers; KiB: {resident}; descriptors: {descriptors}"
    )
    assert descriptors[-1] <= min(descriptors) + 1
    quarter = len(resident) // 4
    if not os.environ.get("TEST_SANITIZED"):  # a sanitizer holds on to freed memory
        assert (
            statistics.median(resident[-quarter:])
            <= statistics.median(resident[quarter : 2 * quarter]) + 1024
        )
