"""The main job: the installed package under systemd, on real ROCm, through the kernel's ib_umem_dmabuf."""

import re

import pytest
from rigs.daemon import findings
from rigs.node import has_reason
from rigs.pcie_guest.machine import GPU

pytestmark = pytest.mark.rig

TRACING = "/sys/kernel/tracing"
# An emulated processor reaches no bandwidth floor, and HIP's compiler takes it minutes under load.
SETTINGS = "floor-fail = 0\nworker-timeout = 10m\n"
CORRUPT = "/sys/module/rxe_dmabuf/parameters/corrupt"


@pytest.fixture(scope="module")
def guest(pcie_guest):
    pcie_guest.run(f"""set -e
        echo 'r:mapped ib_umem_dmabuf_map_pages result=$retval:s32' >>{TRACING}/kprobe_events
        echo 'p:released ib_umem_dmabuf_release' >>{TRACING}/kprobe_events
        echo 1 >{TRACING}/events/kprobes/enable
        echo '{SETTINGS}' >>/etc/dmaready.conf
        systemctl start dmaready""")
    yield pcie_guest
    pcie_guest.run(f"systemctl stop dmaready; echo 0 >{CORRUPT}")


def wait_for_first_result(guest):
    def is_finished(report):
        results = findings(report, name="rdma")
        return results and all(item.get("reason") != "not_tested_yet" for item in results)

    return guest.wait_for_report(is_finished)


def test_the_daemon_moves_verified_data_through_a_kernel_dmabuf_and_turns_ready(guest):
    report = wait_for_first_result(guest)
    assert report["ready"], report
    assert report["capabilities"]["gpu_rdma_dmabuf"] == "yes"
    assert findings(report, mode="peermem", status="unsupported")
    transfers = findings(report, name="rdma", mode="dmabuf", gpu=GPU, direct="yes")
    assert {item["direction"] for item in transfers} == {"to_gpu", "from_gpu"}
    assert all(item["details"]["verified_bytes"] > 0 < item["gigabytes_per_second"] for item in transfers)
    libraries = {library["name"]: library for library in report["libraries"]}
    assert set(libraries) == {"HIP", "HSA", "comgr", "libibverbs", "librxe"}
    assert libraries["HIP"]["path"].startswith("/opt/rocm/") and libraries["HIP"]["version"].startswith(
        "6.3."
    )
    assert "dmaready_ready 1" in guest.request("/metrics")

    trace = guest.run(f"cat {TRACING}/trace").stdout
    results = re.findall(r"dmaready-worker.* mapped: .* result=(\S+)", trace)
    assert set(results) == {"0"}
    assert trace.count(" released: ") == len(results)
    assert "Total 0 objects" in guest.run("cat /sys/kernel/debug/dma_buf/bufinfo").stdout


def test_a_low_bandwidth_keeps_two_significant_digits(guest):
    (slow,) = findings(wait_for_first_result(guest), mode="dmabuf", direction="to_gpu", reason="below_floor")
    shown = float(re.match(r"([\d.]+) GB/s is", slow["message"])[1])
    assert shown == pytest.approx(slow["gigabytes_per_second"], rel=0.05)


def test_a_page_that_the_nic_maps_wrongly_is_a_data_mismatch(guest):
    assert wait_for_first_result(guest)["ready"]
    guest.run(f"echo 1 >{CORRUPT}; dmaready retest")
    report = guest.wait_for_report(has_reason("data_mismatch"))
    assert (report["ready"], report["reason"]) == (False, "data_mismatch")
    assert findings(report, reason="data_mismatch", mode="dmabuf", gpu=GPU)
