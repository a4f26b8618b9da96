"""The storage test leaves nothing behind, and outlives a bad disk. The node fixture checks the directory."""

import errno
import os
import signal
import subprocess
from pathlib import Path

import pytest
from rigs.daemon import environment, findings, report_of, wait_until
from rigs.storage import outline
from rigs.tools import DMAREADY


def test_a_killed_worker_leaves_no_file(node):
    node.standins.set("hang", at="hipFileWrite")
    command = [DMAREADY, *map(str, node.bench_arguments())]
    with subprocess.Popen(
        command, env=environment(node.standins.env), stdout=subprocess.PIPE, text=True
    ) as bench:
        (worker,) = wait_until(lambda: [one for one in node.standins.workers() if one.values("hang")])
        held = [os.readlink(link) for link in Path(f"/proc/{worker.pid}/fd").iterdir()]
        assert any(name.startswith(str(node.directory)) for name in held)
        assert os.listdir(node.directory) == ["keep"]
        os.kill(worker.pid, signal.SIGKILL)
        assert "worker_crashed" in bench.stdout.read()


def scratch_names(node):
    return sorted(node.directory.glob(".dmaready-*"))


def test_a_file_has_a_name_only_while_cufile_registers_it(node):
    node.may_leak = True
    for call in ("cuFileDriverOpen", "cuFileWrite"):
        node.standins.clear()
        node.standins.set("hang", at=call)
        with node.talk(node.job("nvidia")) as (replies, _):
            wanted = "opening the storage" if call == "cuFileDriverOpen" else "direct write"
            assert any(wanted in reply.get("step", {}).get("text", "") for reply in replies)
            assert scratch_names(node) == []


def test_the_next_test_sweeps_up_after_a_killed_worker_but_not_a_live_one(node):
    node.may_leak = True
    node.standins.set("hang", at="cuFileHandleRegister", times=1)
    with node.talk(node.job("nvidia", threads=1)):
        held = wait_until(
            lambda: (
                node.standins.workers() and node.standins.workers()[0].values("hang") and scratch_names(node)
            )
        )
        assert set(outline(node.work("nvidia")).values()) == {"pass"}
        assert scratch_names(node) == held
    assert scratch_names(node) == held
    node.work("nvidia")
    assert scratch_names(node) == []


def test_the_sweep_spares_what_may_be_anothers(node):
    elsewhere, lookalike, link, abandoned = (
        node.directory / f".dmaready-scratch-{tail}" for tail in ("a" * 24, "notes", "b" * 24, "c" * 24)
    )
    link.symlink_to("keep")
    for path in (elsewhere, lookalike, abandoned):
        path.write_text("data")
    for path in (lookalike, link, abandoned):
        os.utime(path, (0, 0), follow_symlinks=False)
    node.work("nvidia")
    assert scratch_names(node) == sorted([elsewhere, lookalike, link])
    for path in scratch_names(node):
        path.unlink()


def test_the_worker_asks_before_it_writes_and_keeps_to_the_answer(node):
    with node.talk(node.job(needs_grant=True, threads=4)) as (replies, answer):
        volume = next(reply["question"]["about"]["volume"] for reply in replies if "question" in reply)
        assert volume["device"] == node.directory.stat().st_dev
        assert volume["filesystem"]
        assert volume["path_in_filesystem"].endswith("/volume")
        assert node.standins.workers() == [] or node.standins.workers()[0].gpus == []
        answer({"grant": {"threads": 3, "file_bytes": 1 << 20}})
        assert [reply["observation"]["details"]["bytes"] for reply in replies if "observation" in reply] == [
            3 << 20
        ] * 4


def test_cufile_leaves_no_log(node):
    work = node.path / "work"
    work.mkdir()
    assert set(outline(node.work("nvidia", before=f"cd {work}")).values()) == {"pass"}
    assert os.listdir(work) == []


def test_a_hang_is_a_timeout_that_names_the_step(node):
    node.standins.set("hang", at="hipFileWrite")
    status, report = node.bench("--worker-timeout", "4s", "--io", "direct")
    assert status != 0
    assert "direct write" in findings(report, reason="timed_out")[0]["message"]


def test_a_job_larger_than_the_free_space_is_refused_before_any_write(node):
    (finding,) = node.work(file_bytes=1 << 40, threads=64)
    assert (finding["status"], finding["reason"]) == ("skipped", "volume_full")


@pytest.mark.parametrize(("code", "reason"), [(errno.ENOSPC, "volume_full"), (errno.EROFS, "io_error")])
def test_a_disk_that_fails_midway(node, code, reason):
    node.standins.set("storage_result", direction="write", errno=code, after=2)
    assert outline(node.work())["direct write"] == reason


def test_a_limit_on_file_size_is_a_finding(node):
    (finding,) = node.work(before="ulimit -f 100")
    assert (finding["reason"], finding["fault"]) == ("io_error", "container")


@pytest.mark.parametrize("name", ["absent", "keep"])
def test_what_is_no_directory_is_named(node, name):
    (finding,) = node.work(directory=str(node.directory / name))
    assert (finding["status"], finding["reason"], finding["fault"]) == ("fail", "io_error", "host")
    assert name in finding["message"]


def test_with_no_directory_the_check_says_how_to_turn_it_on(node):
    _, report = report_of("check", "--only", "storage", *node.options, env=node.standins.env)
    (finding,) = findings(report, name="storage")
    assert finding["status"] == "unsupported"
    assert "--storage-dir" in finding["fix"]
