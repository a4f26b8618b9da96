"""`check` and `snapshot`, end to end."""

import os
import pty
import subprocess
import time

import pytest
from rigs.daemon import environment, findings, report_of
from rigs.host import RELEASE, Host
from rigs.node import Node
from rigs.tools import DMAREADY


def test_a_healthy_node_is_ready(node):
    status, report = node.check()
    assert (status, report["ready"], report["schema"], report["node"]) == (0, True, 1, "gpu-node")
    assert {report["capabilities"].pop(name) for name in ("gpu_storage_direct", "gpu_rdma_fabric")} == {
        "unknown"
    }
    assert set(report["capabilities"].values()) == {"yes"}
    assert [item["reason"] for item in report["checks"] if item["status"] != "pass"] == ["no_storage_dir"]
    assert findings(report, mode="dmabuf", direction="to_gpu")[0]["expected_gigabytes_per_second"] == 50


def test_no_gpu_means_no(tmp_path):
    status, report = report_of("check", "--host-root", Host(tmp_path).root)
    assert (status, report["reason"]) == (1, "no_gpu")
    assert {state for name, state in report["capabilities"].items() if name.startswith("gpu")} == {"no"}


def test_a_gpu_with_no_nic_is_not_ready_but_still_exports(tmp_path):
    host = Host(tmp_path / "host")
    host.add_gpu()
    status, report = Node(tmp_path, host=host).check()
    assert (status, report["reason"]) == (1, "no_rdma_nic")
    assert "dma-buf" in findings(report, name="rdma", status="pass")[0]["message"]


@pytest.mark.parametrize(
    ("only", "expected"),
    [("kernel", 1), ("topology,platform", 0), ("rdma", 0), ("storage", 2), ("rdma,kernel", 1)],
)
def test_with_only_the_status_follows_the_checks_that_ran(node, only, expected):
    node.host.write(f"boot/config-{RELEASE}", "# CONFIG_PCI_P2PDMA is not set\nCONFIG_DMABUF_MOVE_NOTIFY=y")
    node.standins.set("no_peermem")
    status, report = node.check("--only", only)
    assert status == expected
    assert {item["name"] for item in report["checks"]} == set(only.split(","))
    assert bool(node.workers()) == ("rdma" in only)


def test_the_peer_memory_symbol_proves_nothing_and_dmabuf_is_enough(node):
    node.host.write("proc/kallsyms", "0000000000000000 T ib_register_peer_memory_client\t[ib_uverbs]")
    node.standins.set("no_peermem")
    status, report = node.check()
    assert (status, report["ready"]) == (0, True)
    assert [item["status"] for item in findings(report, mode="peermem")] == ["unsupported"]


def test_a_shortfall_fails_the_node_and_the_rest_is_still_tested(node):
    status, report = node.check("--expected-gpus", 2)
    assert (status, report["reason"]) == (1, "device_missing")
    assert findings(report, mode="dmabuf", status="pass")


def test_a_slow_pair_is_published_and_points_to_its_cause(node):
    node.host.write(f"sys/bus/pci/devices/{node.host.nics[0].address}/current_link_width", 4)
    node.standins.set("slow", rate=10e9)
    status, report = node.check("--floor-fail", 50)
    slow = findings(report, reason="below_floor", status="fail")[0]
    assert (status, slow["likely_cause"]) == (1, "link_downtrained")
    assert 0 < slow["gigabytes_per_second"] < 11


@pytest.mark.parametrize(("bytes_per_second", "status"), [(30e9, 0), (1e9, 1)])
def test_other_traffic_excuses_only_as_much_as_it_took(node, bytes_per_second, status):
    node.standins.set("slow", rate=10e9)
    command = [DMAREADY, "check", "--floor-fail", "50"]
    node.host.write(f"{node.host.nics[0].port}/counters/port_rcv_data", 0)
    with subprocess.Popen(command, env=environment(node.env), stdout=subprocess.PIPE, text=True) as check:
        while check.poll() is None:
            node.host.write(
                f"{node.host.nics[0].port}/counters/port_xmit_data",
                int(time.monotonic() * bytes_per_second / 4),
            )
            time.sleep(0.02)
        said = check.stdout.read()
    assert (check.returncode, "GB/s of other traffic" in said) == (status, True), said


def test_progress_is_shown_on_a_terminal_alone(node):
    ours, theirs = pty.openpty()
    subprocess.run([DMAREADY, "check"], env=environment(node.env), stdout=subprocess.DEVNULL, stderr=theirs)
    assert b"[0/1] rdma" in os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert node.run("check").stderr == ""


@pytest.mark.parametrize("command", [["check"], ["snapshot", "bundle.tar.gz"]])
def test_a_host_file_that_hangs_ends_in_cannot_tell(node, command):
    node.with_meddler().meddle("block", node.host.root / node.host.nics[0].port / "state")
    result = node.run(*command, "--worker-timeout", "300ms", cwd=node.directory)
    assert result.returncode == 2
    assert "stale" in result.stderr


def test_a_snapshot_replays_the_findings_and_holds_no_secret(node, tmp_path):
    node.host.write(f"sys/bus/pci/devices/{node.host.nics[0].address}/iommu_group/type", "DMA-FQ")
    node.host.write("etc/shadow", "hunter2")
    node.env["SOME_PASSWORD"] = "hunter2"
    with node.daemon() as daemon:
        daemon.wait_for(lambda report: report["ready"])
        assert node.run("snapshot", tmp_path / "a:b.tgz", "--state-dir", node.state_dir).returncode == 0
    unpacked = tmp_path / "unpacked"
    unpacked.mkdir()
    subprocess.run(["tar", "-xf", tmp_path / "a:b.tgz", "-C", unpacked], check=True)
    probes = ("check", "--only", "kernel,topology,platform", "--host-root")
    replayed = report_of(*probes, unpacked)
    assert findings(replayed[1], reason="iommu_translated")
    for key in ("checks", "pairs", "kernel", "gpus", "nics"):
        assert replayed[1][key] == report_of(*probes, node.host.root)[1][key]
    assert '"ready":true' in (unpacked / "dmaready/report.json").read_text()
    assert not [file for file in unpacked.rglob("*") if file.is_file() and b"hunter2" in file.read_bytes()]
    assert not list(tmp_path.glob(".dmaready-*"))
