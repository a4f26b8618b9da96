"""The main job on real HIP and ROCr, and real verbs, in the Soft-RoCE guest."""

import json
import shlex
import time

import pytest
from rigs.daemon import findings, wait_until
from rigs.guest import Guest
from rigs.host import Host
from rigs.rocm import ON_ROCM7, real_runtime, write_topology
from rigs.standins import Standins
from rigs.tools import DMAREADY

# tests/kernel/test_dmabuf.py covers ROCm 6. This guest also runs ROCm 7, which needs a newer C library.
pytestmark = [pytest.mark.rig, pytest.mark.extended]

HOST_ROOT = "/run/host"  # a copy, since the shared directory is slow to walk


def dmabuf_passes(report):
    return findings(report, name="rdma", mode="dmabuf", status="pass", direct="yes")


def test_the_daemon_turns_ready_repeats_and_catches_corruption(tmp_path):
    def health_when(condition):
        def met():
            assert not ended.exists(), log.read_text()
            time.sleep(1)
            get = ["busybox", "wget", "-qO-", "http://127.0.0.1:9840/v1/health"]
            report = json.loads(guest.run(get, check=False).stdout or "null")
            return report if report and condition(report) else None

        return wait_until(met, 600, log.read_text)

    host = Host(tmp_path / "host")
    host.add_gpu()
    host.add_nic("rxe0", software=True)
    write_topology(host)
    standins = Standins(tmp_path / "standins", host, real_verbs=True)
    standins.set("no_peermem")
    log, ended = tmp_path / "daemon.log", tmp_path / "ended"
    serve = [
        DMAREADY,
        "serve",
        "--host-root",
        HOST_ROOT,
        "--state-dir",
        "/run/state",
        "--rdma-interval",
        "5s",
    ]
    serve += ["--worker-timeout", "5m"]  # HIP's compiler is slow on an emulated processor
    with Guest(tmp_path) as guest:
        guest.run(f"cp -r {host.root} {HOST_ROOT}")
        script = f"({shlex.join(map(str, serve))} &>{log}; echo $? >{ended}) &"
        guest.run(script, env=real_runtime(standins, HOST_ROOT))

        first = health_when(lambda report: findings(report, name="rdma", mode="dmabuf"))
        assert first["ready"], first
        assert {item["direction"] for item in dmabuf_passes(first)} == {"to_gpu", "from_gpu"}
        assert all(item["gigabytes_per_second"] > 0 for item in dmabuf_passes(first))
        loaded = {library["name"]: library["version"] for library in first["libraries"]}
        assert set(loaded) == {"HIP", "HSA", "comgr", "libibverbs", "librxe"}
        assert loaded["HIP"].startswith("7." if ON_ROCM7 else "6.3.") and loaded["librxe"].startswith("rdmav")
        # Only the real runtime makes compute queues, and only the emulated driver's dma-bufs are logged.
        worker = standins.workers()[0]
        assert worker.values("save_area") and worker.values("dmabuf")

        measured_at = dmabuf_passes(first)[0]["measured_at"]
        again = health_when(
            lambda report: any(one["measured_at"] > measured_at for one in dmabuf_passes(report))
        )
        assert again["ready"], again

        standins.set("corrupt")
        spoilt = health_when(lambda report: findings(report, mode="dmabuf", reason="data_mismatch"))
        assert not spoilt["ready"]
