"""Where HIP's compiler writes, whatever the worker inherits and however it ends."""

import os
from pathlib import Path

import pytest
from rigs.daemon import findings, wait_until
from rigs.node import is_alive, is_ready
from rigs.rocm import ON_ROCM7, RocmNode, check_after

pytestmark = pytest.mark.rig

PATIENT = ("--only", "rdma", "--worker-timeout", "2m")
FULL = "mount -t tmpfs -o size=4k none"
NO_CAPABILITIES = ("setpriv", "--bounding-set", "-all", "--inh-caps", "-all")


@pytest.fixture
def node(tmp_path):
    node = RocmNode(tmp_path)
    node.env |= {"HOME": "/nonexistent", "TMPDIR": "/nonexistent", "XDG_CACHE_HOME": "/proc"}
    return node


def folder_of_a_hung_worker(node):
    worker = wait_until(lambda: [one for one in node.workers() if one.values("hang")], 120)[0]
    return Path(worker.values("tmpdir")[0]), worker.pid


def test_no_home_no_tmpdir_and_no_privilege_are_needed(node, tmp_path):
    place = tmp_path / "place"
    place.mkdir()

    def files_after_a_run():
        status, report = check_after(
            node, f"mount --bind {place} /var/tmp", *PATIENT, launcher=NO_CAPABILITIES
        )
        assert status == 0, report
        return set(place.rglob("*"))

    # A second run that compiled anything would add to the cache.
    assert files_after_a_run() == files_after_a_run()
    assert set(node.workers()[0].values("node")) == {"/dev/kfd", "/dev/dri/renderD128"}
    (cache,) = place.iterdir()
    assert cache.name.startswith("dmaready-cache-")
    assert bool(os.listdir(cache)) == ON_ROCM7  # 6.3 has no cache


def test_a_full_place_is_passed_over(node):
    status, report = check_after(node, f"{FULL} /var/tmp", *PATIENT)
    assert status == 0, report
    assert node.workers()[0].values("tmpdir")[0].startswith("/tmp/")


def test_with_nowhere_to_write_the_answer_is_unknown(node):
    # The test's own files may be under /tmp, which a read-only view leaves in sight.
    setup = f"{FULL} /var/tmp; {FULL} /dev/shm; mount --bind /tmp /tmp; mount -o remount,bind,ro /tmp"
    status, report = check_after(node, setup, *PATIENT)
    assert status == 2, report
    (finding,) = findings(report, reason="worker_not_started", fault="container")
    assert "/var/tmp: only 4 KiB free; /tmp: Read-only file system" in finding["message"]


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_nothing_is_left_of_a_worker_that_was_killed(node, ending):
    node.standins.set("hang", at="EXPORT_DMABUF")
    with node.daemon("--worker-timeout", "2m") as daemon:
        folder, pid = folder_of_a_hung_worker(node)
        (folder / "comgr-unfinished").mkdir()
        getattr(daemon, ending)()
        wait_until(lambda: not is_alive(pid))
        if ending == "kill":
            node.standins.clear()
            daemon.start().wait_for(is_ready, 120)
        assert not folder.exists()
