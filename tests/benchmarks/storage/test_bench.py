"""dmaready bench storage, and the storage part of check."""

import pytest
from rigs.daemon import findings, report_of, run
from rigs.host import Host
from rigs.storage import outline


def test_check_tests_every_gpu(node):
    status, report = node.check()
    assert (status, report["capabilities"]["gpu_storage_direct"]) == (0, "yes")
    assert len(findings(report, mode="direct", direct="yes")) == 4


def test_corruption_on_one_gpu_fails_the_node(node):
    node.standins.set("storage_corrupt", device=node.gpu.address)
    status, report = node.check()
    assert (status, report["capabilities"]["gpu_storage_direct"]) == (1, "no")
    bad = findings(report, reason="data_mismatch")
    assert {item["gpu"] for item in bad} == {node.gpu.address}
    assert not any("gigabytes_per_second" in item for item in bad)


def test_the_default_is_sixteen_files_of_sixteen_blocks(node):
    status, report = report_of("bench", "storage", "--dir", node.directory, "--memory", "host", *node.options)
    assert status == 0
    assert outline(report["checks"]) == {"posix write": "pass", "posix read": "pass"}
    assert report["capabilities"]["gpu_storage_direct"] != "yes"
    for details in (item["details"] for item in report["checks"]):
        assert (details["bytes"], details["block_bytes"]) == (256 << 20, 1 << 20)
        assert 0 < details["latency_p50_seconds"] <= details["latency_p99_seconds"]


def test_a_duration_goes_over_the_files_again(node):
    status, report = node.bench(
        "--duration", "200ms", "--rw", "randwrite,randread", "--io", "direct", "--bs", "64k"
    )
    assert (status, len(report["checks"])) == (0, 2)
    assert all(item["duration_seconds"] >= 0.2 for item in report["checks"])


def test_threads_take_turns_among_the_gpus(node):
    _, report = node.bench("--gpu", "0,1", "--threads", 3, "--io", "direct", "--rw", "write")
    moved = {item["gpu"]: item["details"]["bytes"] for item in report["checks"]}
    assert moved == {node.host.gpus[0].address: 4 << 20, node.host.gpus[1].address: 2 << 20}


def test_the_table(node):
    result = run(
        *node.bench_arguments("--gpu", "0,1", "--memory", "gpu,host", "--rw", "read"), env=node.standins.env
    )
    heading, *rows = (line.split() for line in result.stdout.splitlines())
    assert heading[:5] == ["MEMORY", "IO", "RW", "GB/s", "IOPS"]
    memories = [gpu.address for gpu in node.host.gpus] + ["together"]
    assert [row[0] for row in rows] == [*memories, *memories, "host"]


def test_buffered_io_is_labelled(node):
    _, report = node.bench("--buffered")
    assert [item["message"] for item in report["checks"]] == ["through the page cache, without O_DIRECT"] * 2


def test_the_floor_is_off_unless_set(node):
    status, report = node.bench("--storage-floor", 9000, "--io", "direct")
    assert status == 1
    assert all(item["reason"] == "below_floor" and item["gigabytes_per_second"] for item in report["checks"])


def test_no_gpu_is_a_finding(node):
    empty = Host(node.path / "empty").root
    status, report = report_of(
        "bench", "storage", "--dir", node.directory, "--host-root", empty, *node.options[2:]
    )
    assert (status, [item["reason"] for item in report["checks"]]) == (1, ["no_gpu"])


@pytest.mark.parametrize(
    "arguments",
    [
        "--bs 0",
        "--bs 1000",
        "--bs 4m",
        "--size 2t",
        "--threads 0",
        "--threads 257",
        "--threads 16 --bs 1g --size 1g",
        "--threads 1 --gpu 0,1",
        "--gpu 2",
        "--gpu 0:1",
        "--gpu x",
        "--rw trim",
        "--rw ,",
        "--io direct,bounced",
        "--io direct --memory host",
        "--io direct --buffered",
        "--duration -1",
    ],
)
def test_bad_usage_names_the_flag(node, arguments):
    result = run(*node.bench_arguments(*arguments.split()))
    assert result.returncode == 64
    assert arguments.split()[0] in result.stderr
