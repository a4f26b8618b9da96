"""Measures one pass of all probes, and exits with 1 if a target is missed. After ./dev build:

    PYTHONPATH=tests /usr/bin/python3 tests/compare/probes.py SERVER.hwloc.xml.gz KERNEL.config.gz

The config must be of Linux 6.12.
"""

import argparse
import gzip
import subprocess
import sys
import tempfile
from pathlib import Path

from rigs.captures import from_hwloc
from rigs.host import RELEASE, Host
from rigs.tools import BUILD


def add_counters(host: Host) -> None:
    """The capture has none, and a pass reads all that a real server has."""
    driver = (
        "max_retry_exceeded to_retransmits seq_err_naks_rcvd oos_drop_count rx_cnp_pkts rx_ecn_marked_pkts"
    )
    driver += " rx_out_of_buffer unrecoverable_err res_rx_pci_err res_tx_pci_err"
    for nic in host.nics:
        host.add_interface(nic, f"eth_{nic.name}", carrier_down_count=0, **{"statistics/rx_crc_errors": 0})
        for name in driver.split():
            host.write(f"{nic.port}/hw_counters/{name}", 0)
    for gpu in host.gpus:
        host.write(f"{gpu.path}/pcie_replay_count", 0)
        for block in ("umc", "gfx", "sdma", "mmhub", "xgmi_wafl"):
            host.write(f"{gpu.path}/ras/{block}_err_count", "ue: 0\nce: 0")
    for device in (host.root / "sys/bus/pci/devices").iterdir():
        for file, total in (("correctable", "COR"), ("nonfatal", "NONFATAL"), ("fatal", "FATAL")):
            (device / f"aer_dev_{file}").write_text(f"TOTAL_ERR_{total} 0\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("topology", type=Path)
    parser.add_argument("config", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        hosts = [from_hwloc(arguments.topology, f"{folder}/{copies}", copies) for copies in (1, 10)]
        for host in hosts:
            add_counters(host)
            host.write(f"boot/config-{RELEASE}", gzip.decompress(arguments.config.read_bytes()))
        output = subprocess.check_output([BUILD / "tests/survey_speed", *(host.root for host in hosts)])
    one, look, ten, _ = map(float, output.split())
    print(f"{len(hosts[0].gpus)} GPUs: {one:.1f} ms (target: under 25)")
    print(f"{len(hosts[1].gpus)} GPUs: {ten:.1f} ms, {ten / one:.1f} times as long (target: at most 12)")
    print(f"one look for changes: {look:.2f} ms (target: under 0.5)")
    return int(one >= 25 or look >= 0.5 or ten > 12 * one)


if __name__ == "__main__":
    sys.exit(main())
