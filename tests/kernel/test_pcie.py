"""The probes against the kernel's own PCIe and network files."""

import re
import struct

import pytest
from rigs.daemon import findings
from rigs.node import has_reason
from rigs.pcie_guest.machine import GPU, NIC_PORT

pytestmark = pytest.mark.rig

BAD_TLP = 0x40  # in the AER Correctable Error Status register
# Faults are `unknown` for ten minutes after a boot, so the daemon gets a later boot clock.
START_DAEMON = """set -e
rm -rf /var/lib/dmaready/*
systemd-run --quiet --collect --unit probes unshare --time --boottime 3600 dmaready serve --probe-interval 3s
until dmaready pause &>/dev/null; do sleep 0.5; done"""


def get_problem_reasons(report):
    return {item["reason"] for item in report["checks"] if item["status"] in ("warn", "fail")}


@pytest.fixture
def guest(pcie_guest):
    """Runs a daemon with no stored state. Its transfers are paused, so only the probes find faults."""
    pcie_guest.run(START_DAEMON)
    report = pcie_guest.wait_for_report(lambda report: report["gpus"])
    assert get_problem_reasons(report) <= {"apps_misdetect_dmabuf"}, report
    yield pcie_guest
    pcie_guest.run("systemctl stop probes")


def wait_for_finding(guest, reason):
    report = guest.wait_for_report(has_reason(reason), timeout=120)
    return findings(report, reason=reason)[0]


def test_link_loss_is_reported_after_the_wall_clock_steps_back(guest):
    guest.run("date --set '1 day ago'")
    guest.run_monitor_command("set_link nic off")
    try:
        finding = wait_for_finding(guest, "port_down")
        assert (finding["status"], finding["nic"]) == ("fail", "rxe0")
    finally:
        guest.run_monitor_command("set_link nic on")
    guest.wait_for_report(lambda report: not findings(report, reason="port_down"), timeout=120)


def test_one_non_fatal_aer_error_warns_with_its_count_and_a_corrected_one_does_not(guest):
    # QEMU 7.2 passes no corrected error through a bridge, so the kernel injects this one.
    record = struct.pack(
        "BBB7I", *(int(part, 16) for part in re.split("[:.]", GPU)[1:]), 0, BAD_TLP, *[0] * 5
    )
    (guest.directory / "aer-record").write_bytes(record)
    guest.run(f"modprobe aer_inject && cat {guest.directory}/aer-record >/dev/aer_inject")
    report = guest.wait_for_report(
        lambda report: any(one["name"] == "pcie_corrected" and one["value"] for one in report["counters"]),
        120,
    )
    assert not findings(report, reason="error_storm")
    guest.run("rmmod aer_inject")  # it hides the real AER registers

    guest.run_monitor_command("pcie_aer_inject_error gpu COMP_TIME")
    finding = wait_for_finding(guest, "error_storm")
    assert (finding["status"], finding["gpu"]) == ("warn", GPU)
    assert f"{GPU}/aer_dev_nonfatal rose by 1 within an hour; the threshold is 1" in finding["message"]
    assert "has reached its warning threshold" in guest.run("dmaready status", check=False).stdout


def test_a_fatal_aer_error_on_the_switch_port_of_the_nic_fails_the_pair(guest):
    guest.run_monitor_command("pcie_aer_inject_error nic_port DLP")
    finding = wait_for_finding(guest, "uncorrectable_error")
    assert (finding["status"], finding["gpu"], finding["nic"]) == ("fail", GPU, "rxe0")
    assert f"{NIC_PORT}/aer_dev_fatal rose by 1" in finding["message"]
    guest.run("until rdma link | grep -q ACTIVE; do sleep 0.2; done")


def test_a_hot_unplugged_gpu_is_missing(guest):
    guest.call_qmp("device_del", id="gpu")
    finding = wait_for_finding(guest, "device_missing")
    assert (finding["status"], finding["gpu"]) == ("fail", GPU)
