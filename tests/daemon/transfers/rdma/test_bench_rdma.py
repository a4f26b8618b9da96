"""dmaready bench rdma, on the stand-in GPUs and NICs."""

import re

import pytest
from rigs.daemon import findings, report_of, run
from rigs.host import Host
from rigs.standins import Standins


class Bench:
    def __init__(self, directory, host):
        self.host, self.standins = host, Standins(directory / "standins", host)

    def table(self, flags):
        return run("bench", "rdma", "--host-root", self.host.root, *flags.split(), env=self.standins.env)

    def results(self, flags, status=0):
        arguments = ["bench", "rdma", "--host-root", self.host.root, *flags.split()]
        code, report = report_of(*arguments, env=self.standins.env)
        assert code == status, report
        return findings(report, name="rdma")

    def pairs(self, flags):
        """Indices of GPU and NIC."""
        gpus = [gpu.address for gpu in self.host.gpus]
        found = self.results(f"--memory dmabuf --direction to_gpu -n 5 {flags}")
        return sorted((gpus.index(item["gpu"]), int(item["nic"][-1])) for item in found)


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path, Host.with_pairs(tmp_path / "host", 2))


def test_the_defaults_are_those_of_perftest(bench):
    found = bench.results("--gpu 0")
    assert [item["mode"] for item in found] == ["host", "dmabuf", "dmabuf", "peermem", "peermem"]
    wanted = {"message_bytes": 65536, "queue_pairs": 1, "depth": 128}
    assert all(item["details"].items() >= wanted.items() for item in found)


def test_the_short_flags_of_perftest(bench):
    (found,) = bench.results("--memory host -d bnxt_re1 -i 1 -x 1 -s 4k -q 3 -t 16 -n 50 -m 1024")
    assert (found["nic"], found["port"]) == ("bnxt_re1", 1)
    wanted = {"gid_index": 1, "message_bytes": 4096, "queue_pairs": 3, "depth": 16, "iterations": 150}
    assert found["details"].items() >= (wanted | {"mtu_bytes": 1024}).items()


def test_a_duration_is_kept(bench):
    (found,) = bench.results("--memory host -d bnxt_re0 -D 0.4 --operation read")
    assert found["duration_seconds"] >= 0.4


def test_the_sweep_has_every_size_and_no_floor(bench):
    found = bench.results("--gpu 1 --memory dmabuf --direction from_gpu -a -n 10")
    assert [item["details"]["message_bytes"] for item in found] == [2**power for power in range(1, 24)]
    assert {item["status"] for item in found} == {"pass"}


def test_latency(bench):
    (found,) = bench.results("--memory host -d bnxt_re0 --latency")
    details = found["details"]
    assert (details["message_bytes"], details["iterations"]) == (2, 1000)
    times = [details[f"latency_{name}_seconds"] for name in ("min", "median", "p99", "max")]
    assert times == sorted(times) and times[0] >= 1.9e-6
    assert "MEDIAN us" in bench.table("--memory host --latency").stdout


@pytest.mark.parametrize(
    ("flags", "pairs"),
    [
        ("", [(0, 0), (1, 1)]),
        ("--gpu 1", [(1, 1)]),
        ("--nic bnxt_re1", [(1, 1)]),
        ("--gpu 0 --nic bnxt_re1", [(0, 1)]),
        ("--matrix", [(0, 0), (0, 1), (1, 0), (1, 1)]),
        ("--matrix --nic bnxt_re0", [(0, 0), (1, 0)]),
    ],
)
def test_which_pairs_run(bench, flags, pairs):
    assert bench.pairs(flags) == pairs


def test_the_table_has_the_columns_of_perftest(bench):
    bench.standins.set("slow", mode="host", rate=1e7)
    text = bench.table("--memory host -d bnxt_re0 -n 20").stdout
    assert re.search(r"BYTES +ITERATIONS +PEAK GB/s +AVERAGE GB/s +Gb/s +MESSAGE RATE", text)
    row = re.search(r"bnxt_re0 +host +loopback +65536 +20 +(.*)", text)[1].split()
    peak, average, gigabits, rate = map(float, row[:4])
    assert 0 < average <= min(peak, 0.01)
    assert (gigabits, rate) == pytest.approx((average * 8, average * 1e3 / 65536), rel=0.02)


def test_the_matrix_marks_what_failed_and_what_left_vram(bench):
    first, second = (gpu.address for gpu in bench.host.gpus)
    bench.standins.set("corrupt", device="bnxt_re1")
    bench.standins.set("moved_to_gtt", device=second)
    result = bench.table("--matrix --memory dmabuf --direction to_gpu -n 5")
    assert result.returncode == 1
    assert re.search(rf"bnxt_re0 +bnxt_re1\n{first} +[\d.]+ +-\n{second} +[\d.]+\* +-\n", result.stdout)
    assert "data_mismatch" in result.stdout


def test_host_memory_needs_no_gpu(bench):
    assert [item["nic"] for item in bench.results("--memory host -d bnxt_re0 -n 5")] == ["bnxt_re0"]
    assert [worker.values("visible") for worker in bench.standins.workers()] == [[]]


def test_the_nic_of_a_busy_gpu_is_left_alone_unless_forced(bench):
    bench.host.start_job(bench.host.gpus[0])
    flags = "--memory host -d bnxt_re0 -n 5"
    assert [item["reason"] for item in bench.results(flags, status=2)] == ["nic_in_use"]
    assert [item["status"] for item in bench.results(f"{flags} --force")] == ["pass"]


def test_with_no_gpu_it_tests_host_memory(tmp_path):
    host = Host(tmp_path / "host")
    host.add_nic("bnxt_re0")
    host.set_port(host.add_nic("spare0"), up=False)
    bench = Bench(tmp_path, host)
    assert [(item["nic"], item["mode"]) for item in bench.results("-n 5")] == [("bnxt_re0", "host")]
    assert [item["reason"] for item in bench.results("--memory dmabuf", status=1)] == ["no_gpu"]


def test_with_no_nic_it_says_so(tmp_path):
    bench = Bench(tmp_path, Host(tmp_path / "host"))
    assert [item["reason"] for item in bench.results("", status=1)] == ["no_rdma_nic"]


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("--gpu 2", "--gpu"),
        ("--gpu 1x", "--gpu"),
        ("--gpu=-1", "--gpu"),
        ("--memory host --gpu 7", "--gpu"),
        ("-d mlx5_9", "bnxt_re0, bnxt_re1"),
        ("-d bnxt_re0 -i 2", "no port 2"),
        ("--memory posix", "--memory"),
        ("--memory ,", "--memory"),
        ("-s 0", "--size"),
        ("-s 2g", "--size"),
        ("-s 64m -q 32", "--size times --qp"),
        ("-s 2 -a", "--all"),
        ("-n 5 -D 1", "--duration"),
        ("-n 0", "--iters"),
        ("-t 0", "--tx-depth"),
        ("-m 1500", "--mtu"),
        ("--latency -q 2", "--latency"),
    ],
)
def test_bad_usage_is_named_and_starts_nothing(bench, flags, named):
    result = bench.table(flags)
    assert result.returncode == 64
    assert named in result.stderr
    assert bench.standins.workers() == []
