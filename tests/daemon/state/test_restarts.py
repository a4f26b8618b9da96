"""What the daemon remembers, and what it must forget."""

import json
import shutil
import time
from pathlib import Path

import pytest
from rigs.daemon import Daemon, findings, wait_until
from rigs.host import Host
from rigs.node import Node, has_reason, is_ready


def run_until(node, condition, *arguments):
    with node.daemon(*arguments) as daemon:
        report = daemon.wait_for(condition)
        daemon.kill()
    return report


def first_report(node, *arguments):
    """What a restarted daemon says before any transfer can end."""
    node.standins.set("hang")
    return run_until(node, lambda report: "probed_at" in report, *arguments)


def test_it_repeats_on_its_interval(node):
    with node.daemon("--rdma-interval", "100ms") as daemon:
        node.wait_for_worker(4)
        assert daemon.request("/readyz") == (200, "ready\n")
        assert len(json.loads(daemon.request("/v1/history")[1])["results"][0]["unix_times"]) >= 3


def test_a_good_verdict_survives_kill_9(node):
    before = run_until(node, is_ready)
    after = first_report(node)
    assert after["ready"]
    assert findings(after, name="rdma") == findings(before, name="rdma")


def test_a_test_that_kills_the_daemon_twice_leaves_the_node_unknown(node):
    run_until(node, is_ready)
    node.standins.set("hang")
    for ending in ("stop", "stop", "kill", "kill"):
        started = len(node.workers())
        with node.daemon("--ignore-process", "agent") as daemon:
            node.wait_for_worker(started + 1)
            assert daemon.health()["ready"]
            getattr(daemon, ending)()
    with node.daemon("--ignore-process", "agent", "--retry-interval", "10m") as daemon:
        assert daemon.wait_for(has_reason("test_killed"))["verdict"] == "unknown"
        assert daemon.request("/selfz")[0] == 503
        node.standins.clear()
        assert daemon.control("retest", "--wait").returncode == 0


def test_a_bad_verdict_survives_kill_9(node):
    node.standins.set("corrupt")
    run_until(node, has_reason("data_mismatch"))
    node.standins.clear()
    assert first_report(node)["reason"] == "data_mismatch"


@pytest.mark.parametrize("change", ["boot", "kernel", "driver", "firmware"])
def test_a_new_foundation_voids_the_verdict(node, change):
    run_until(node, is_ready)
    files = {
        "boot": "proc/sys/kernel/random/boot_id",
        "kernel": "proc/sys/kernel/osrelease",
        "driver": "sys/module/amdgpu/version",
        "firmware": f"{node.host.nics[0].path}/fw_ver",
    }
    node.host.write(files[change], "7.7.7")
    node.standins.set("hang")
    with node.daemon() as daemon:
        assert daemon.wait_for(lambda report: "probed_at" in report)["verdict"] == "unknown"
        changes = json.loads(daemon.request("/v1/history")[1])["changed_since_last_pass"]
    assert [item for item in changes if change in item["what"] and "7.7.7" in item["to"]]


def test_a_new_setting_keeps_the_verdict_and_retests(node):
    run_until(node, is_ready)
    node.standins.set("hang")
    with node.daemon("--ignore-process", "agent") as daemon:
        node.wait_for_worker(2)
        assert daemon.health()["ready"]


def test_a_changed_gid_is_retested_at_once(node):
    with node.daemon() as daemon:
        daemon.wait_for(is_ready)
        node.host.write(f"{node.host.nics[0].port}/gids/0", "0000:0000:0000:0000:0000:ffff:c000:0202")
        assert node.wait_for_worker(2).nics == ["bnxt_re0"]


@pytest.mark.parametrize("damage", [b"", b'{"version": 1, "rec', b"\xff\x00", b'{"version": 0}', b"[" * 999])
def test_a_damaged_state_file_is_set_aside(node, damage):
    node.state_dir.mkdir()
    (node.state_dir / "state.json").write_bytes(damage)
    with node.daemon() as daemon:
        daemon.wait_for(is_ready)
    assert "set aside" in daemon.log()
    assert [file.read_bytes() for file in node.state_dir.glob("state.json.damaged-*")] == [damage]


def test_an_unwritable_state_directory_stops_nothing(node, tmp_path):
    (tmp_path / "file").touch()
    daemon = node.daemon("--state-dir", tmp_path / "file/state")
    with daemon:
        daemon.wait_for(is_ready)
    assert daemon.log().count("cannot save the state") == 1


def test_two_daemons_cannot_share_a_state_directory(node):
    with node.daemon() as daemon:
        second = node.run("serve", "--state-dir", node.state_dir, "--listen", "127.0.0.1:0")
        assert (second.returncode, "another daemon" in second.stderr) == (1, True)
        daemon.wait_for(is_ready)
        assert daemon.control("status").returncode == 0


def ledger(state_dir):
    return json.loads((state_dir / "state.json").read_text())["kinds"]["storage"]["writes"]


def test_the_write_budget_holds_across_restarts(node, tmp_path):
    (tmp_path / "volume").mkdir()
    arguments = (
        "--storage-dir",
        tmp_path / "volume",
        "--storage-interval",
        "10ms",
        "--write-budget",
        "40MiB",
    )
    run_until(node, has_reason("write_budget_spent"), *arguments)
    written = ledger(node.state_dir)
    assert 0 < sum(entry["bytes"] for entry in written) <= 40 << 20
    node.host.reboot()
    run_until(node, lambda report: has_reason("write_budget_spent")(report) and report["ready"], *arguments)
    assert ledger(node.state_dir) == written


def test_a_state_file_of_version_1_opens_whole(tmp_path):
    host = Host.with_pairs(tmp_path / "host")
    stored = Path(__file__).with_name("version-1.json")
    state = json.loads(stored.read_text())
    host.write("proc/sys/kernel/random/boot_id", state["memory"]["boot_id"])
    host.start_job(host.gpus[0])
    (tmp_path / "state").mkdir()
    shutil.copy(stored, tmp_path / "state/state.json")
    with Daemon(tmp_path / "state", "--host-root", host.root) as daemon:
        wait_until(lambda: daemon.health()["ready"], what=daemon.log)
        history = json.loads(daemon.request("/v1/history")[1])
    assert len(history["results"]) == len(state["history"]["series"]) > 0
    kept = json.loads((tmp_path / "state/state.json").read_text())
    assert (kept["version"], len(kept["records"])) == (2, len(state["records"]))
    assert ledger(tmp_path / "state") == state["writes"]["entries"]
    assert history["changes"][: len(state["history"]["changes"])] == [
        change | {"at": time.strftime("%FT%TZ", time.gmtime(change["at"]))}
        for change in state["history"]["changes"]
    ]


def test_version_1_keeps_its_corruption_pause_and_count_of_gpus_past_a_name_that_is_not_known(node):
    state = json.loads(Path(__file__).with_name("version-1.json").read_text())
    rdma, storage = state["records"].values()
    corrupt = {key: rdma["findings"][1][key] for key in ("name", "gpu", "nic", "port", "mode", "direction")}
    rdma["corruption"] = [corrupt | {"status": "fail", "reason": "data_mismatch"}]
    storage["findings"][0]["mode"] = "teleport"
    state["paused_until"] = int(time.time()) + 3600
    state["memory"]["gpus"].append("0000:44:00.0")
    node.state_dir.mkdir()
    (node.state_dir / "state.json").write_text(json.dumps(state))
    report = first_report(node)
    assert (report["reason"], "paused_until" in report) == ("data_mismatch", True)
    assert findings(report, reason="device_missing")
    with node.daemon() as daemon:
        node.standins.clear()
        daemon.control("resume")
        daemon.control("forget")
        assert daemon.control("retest", "--wait").returncode == 0


def test_the_history_has_room_for_every_volume(tmp_path):
    node = Node(tmp_path, pairs=8)
    volumes = [tmp_path / f"v{index}" for index in range(8)]
    for volume in volumes:
        volume.mkdir()
    with node.daemon(
        "--storage-dir", ",".join(map(str, volumes)), "--write-budget", "2GiB", "--storage-interval", "5m"
    ) as daemon:
        daemon.wait_for(lambda report: not has_reason("not_tested_yet")(report), 120)
        assert len(json.loads(daemon.request("/v1/history")[1])["results"]) == 8 * (5 + 8 * 4)
