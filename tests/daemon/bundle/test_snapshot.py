"""What a snapshot holds, and reading it back."""

import io
import os
import pty
import subprocess
import tarfile
from pathlib import Path

from rigs.daemon import environment, findings, run
from rigs.node import has_reason
from rigs.probes import probe
from rigs.tools import DMAREADY

KERNEL_LOG = """\
3,1,1500000,-;pcieport 0000:01:00.0: PCIe Bus Error: severity=Corrected
 SUBSYSTEM=pci
6,2,2000000,-;usb 1-1: new device
4,3,2500000,-;IN=ens0np0 SRC=192.0.2.7
14,4,3000000,-;systemd[1]: Found ens0np0
6,5,3500000,-;bond0: (slave ens0np0): link status definitely down
3,6,4000000,-;[drm:amdgpu_job_timedout [amdgpu]] *ERROR* ring sdma0 timeout"""


def test_it_holds_what_a_vendor_asks_for_and_its_instruction_shows_the_verdict(node, tmp_path):
    host, gpu, nic = node.host, node.host.gpus[0], node.host.nics[0]
    host.add_interface(nic, "ens0np0")
    host.write(f"{gpu.path}/serial_number", "692251001124")
    host.write(f"{nic.port}/counters/symbol_error", 17)
    host.write("dev/kmsg", KERNEL_LOG)
    node.standins.set("corrupt")
    with node.daemon() as daemon:
        verdict = f"gpu-node: NOT READY: {daemon.wait_for(has_reason('data_mismatch'))['summary']}\n"
        said = node.run("snapshot", "it's a:b.tgz", "--state-dir", node.state_dir, cwd=tmp_path).stdout
    summary = subprocess.check_output(said.splitlines()[-1], shell=True, cwd=tmp_path, text=True)
    assert verdict in said and summary.startswith(verdict)
    for fact in (
        "692251001124",
        "113-M3000100-102",
        "231.2.63.0",
        "1002:74a1",
        "symbol_errors",
        "data_mismatch began",
    ):
        assert fact in summary
    with tarfile.open(tmp_path / "it's a:b.tgz") as archive:
        archive.extractall(tmp_path / "unpacked")
    log = (tmp_path / "unpacked/dmaready/kernel.log").read_text().splitlines()[1:]
    assert [line.split("]")[0].strip("[ ") for line in log] == ["1.500000", "3.500000", "4.000000"]
    status = run("status", "--snapshot", tmp_path / "unpacked")
    assert (status.returncode, status.stdout.startswith(verdict)) == (1, True)


def test_it_goes_to_standard_output_but_not_to_a_terminal(node):
    command, env = [DMAREADY, "snapshot", "-", "--state-dir", node.state_dir], environment(node.env)
    result = subprocess.run(command, env=env, capture_output=True, check=True)
    with tarfile.open(fileobj=io.BytesIO(result.stdout)) as archive:
        assert b"there are no test results" in archive.extractfile("./dmaready/summary.txt").read()
        assert b"cannot be read" in archive.extractfile("./dmaready/kernel.log").read()
    assert b"CANNOT TELL" in result.stderr
    ours, theirs = pty.openpty()
    assert subprocess.run(command, env=env, stdout=theirs, stderr=subprocess.DEVNULL).returncode == 64
    os.close(ours)
    os.close(theirs)


def test_one_that_release_0_1_0_took_opens_whole(tmp_path):
    """It is of two stand-in pairs, one with its port down and one with its IOMMU on."""
    with tarfile.open(Path(__file__).with_name("snapshot-0.1.0.tar.gz")) as archive:
        archive.extractall(tmp_path)
    report = probe(tmp_path)
    assert (len(report["gpus"]), len(report["pairs"])) == (2, 2)
    assert findings(report, reason="port_down") and findings(report, reason="iommu_translated")
    status = run("status", "--snapshot", tmp_path)
    assert (status.returncode, "port_down" in status.stdout, "dmabuf" in status.stdout) == (1, True, True)
    history = run("history", "--snapshot", tmp_path).stdout
    assert "port 1 state ACTIVE -> DOWN" in history and "dmabuf to_gpu" in history


def test_a_folder_that_is_no_snapshot_is_named(tmp_path):
    result = run("status", "--snapshot", tmp_path)
    assert (result.returncode, "is not a snapshot" in result.stderr) == (2, True)
