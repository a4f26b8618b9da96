"""What each end reports of each fault, on stand-in NICs."""

import errno
import os
import signal

import pytest
from rigs.daemon import wait_until
from rigs.rocm import real_runtime, write_topology

WAYS = ("to_peer", "from_peer")
LEFT = {("skipped", "peer_left")}
REMOTE_WRITE, REMOTE_READ = "2", "4"
AS_DAEMONS_DO = ("-s", "1M", "-q", 4)


def paths(*modes):
    return {("bnxt_re0", mode, way) for mode in modes for way in WAYS}


def passed_flows(finding):
    return [flow["passed"] for flow in finding["flows"]]


def await_traffic(node):
    return wait_until(lambda: [worker for worker in node.workers() if worker.values("vram")])[0]


@pytest.mark.parametrize(("operation", "access"), [("write", REMOTE_WRITE), ("read", REMOTE_READ)])
def test_both_ends_report_the_same_verified_figures(two_nodes, operation, access):
    client, server = two_nodes.run("--operation", operation, "-q", 4)
    assert (client.status, server.status, client.problems, server.problems) == (0, 0, set(), set())
    assert set(client.figures) == set(server.figures) == paths("host", "dmabuf")
    for (nic, mode, way), ours in client.figures.items():
        theirs = server.figures[nic, mode, WAYS[way == "to_peer"]]
        assert ours["gigabytes_per_second"] == theirs["gigabytes_per_second"]
        assert ours["flows"] == theirs["flows"] and passed_flows(ours) == [True] * 16
        assert ours["details"]["verified_bytes"] == theirs["details"]["verified_bytes"] > 8 * 65536
        assert (ours["name"], ours["peer"], ours.get("direct")) == (
            "fabric",
            "far-node",
            None if mode == "host" else "yes",
        )
    for node in (two_nodes.client, two_nodes.server):
        (worker,) = node.workers()
        # The probes' region, then the two that carry data.
        assert (worker.values("access"), worker.leaks) == ([REMOTE_WRITE, access, access], [])


@pytest.mark.rig
def test_amds_real_runtime_at_both_ends(two_nodes):
    for node in (two_nodes.client, two_nodes.server):
        write_topology(node.host)
        node.env |= real_runtime(node.standins, node.host.root)
    for node, end in zip((two_nodes.client, two_nodes.server), two_nodes.run(), strict=True):
        assert (end.problems, set(end.figures)) == (set(), paths("host", "dmabuf"))
        assert node.workers()[0].values("save_area")  # only the real runtime makes compute queues


def test_each_run_has_fresh_flow_labels(two_nodes):
    runs = [two_nodes.run("--memory", "host")[0].findings[0]["flows"] for _ in range(2)]
    assert len({flow["label"] for flows in runs for flow in flows}) > 28


def test_the_ends_may_use_different_modes(two_nodes):
    two_nodes.server.standins.set("no_dmabuf")
    client, server = two_nodes.run()
    assert (set(client.figures), set(server.figures)) == (paths("host", "dmabuf"), paths("host", "peermem"))
    assert client.status == server.status == 0


def test_an_end_without_a_gpu_lends_host_memory(two_nodes):
    client, server = two_nodes.run(server_flags=("--memory", "host"))
    assert (set(client.figures), len(server.findings)) == (paths("host", "dmabuf"), 2)
    assert not two_nodes.server.workers()[0].gpus


@pytest.mark.parametrize(
    ("fault", "details", "reason", "passing"),
    [
        ("drop", {}, "no_answer", 0),
        ("drop", {"silent": 1}, "no_answer", 0),
        ("drop", {"longer_than": 1500}, "long_packets_dropped", 0),
        ("drop", {"flows": 0.25}, "some_paths_fail", 12),
        ("drop", {"flows": 0.0625, "longer_than": 1500, "silent": 1}, "some_paths_fail", 15),
        ("drop", {"after": 40}, "packet_loss", 0),
        ("error", {"at": "ibv_modify_qp", "code": errno.ENETUNREACH}, "no_route", 0),
        ("error", {"at": "ibv_modify_qp", "code": errno.ETIMEDOUT}, "no_answer", 0),
    ],
)
def test_both_ends_name_a_fault_of_the_path_alike(two_nodes, fault, details, reason, passing):
    two_nodes.server.standins.set(fault, **details)
    client, server = two_nodes.run()
    assert client.problems == server.problems == {("fail", reason)}
    assert client.problem()["message"] == server.problem()["message"]
    assert client.problem()["flows"] == server.problem()["flows"]
    assert (len(client.problem()["flows"]), sum(passed_flows(client.problem()))) == (16, passing)
    assert client.status == server.status == 1 and not client.figures


def test_addresses_of_two_families_have_no_route(two_nodes):
    two_nodes.server.standins.set("ipv6_only")
    client, server = two_nodes.run("-x", 3)
    assert client.problems == server.problems == {("fail", "no_route")}
    assert "192.0.2.1 (RoCE v2), and the other 2001:db8:" in client.problem()["message"]


def test_infiniband_is_addressed_by_lid(two_nodes):
    for node in (two_nodes.client, two_nodes.server):
        node.standins.set("infiniband")
    client, _ = two_nodes.run("--memory", "host")
    assert client.status == 0 and all("gid_index" not in one["details"] for one in client.findings)


@pytest.mark.parametrize(("each", "problems"), [(0, set()), (50, {("warn", "packet_loss")})])
def test_loss_is_told_from_rising_counters(two_nodes, each, problems):
    host = two_nodes.server.host
    counter = f"{host.nics[0].port}/hw_counters/seq_err_naks_rcvd"
    host.write(counter, 1000)
    two_nodes.server.standins.set("lose_packets", counter=host.root / counter, each=each)
    client, server = two_nodes.run("--memory", "host")
    assert client.problems == server.problems == problems
    assert set(client.figures) == paths("host")
    assert client.figures["bnxt_re0", "host", "to_peer"]["status"] == "pass"


def test_a_stray_retry_is_no_loss(two_nodes):
    host = two_nodes.server.host
    counter = f"{host.nics[0].port}/hw_counters/seq_err_naks_rcvd"
    host.write(counter, 0)
    two_nodes.server.standins.set("lose_packets", counter=host.root / counter)
    two_nodes.server.standins.set("slow_port", rate=20e6)  # so the last pass sends only short messages
    client, _ = two_nodes.run("--memory", "host", "-n", 1)
    assert client.problems == set() and int((host.root / counter).read_text()) > 0


@pytest.mark.parametrize(("rate", "operation"), [(1e6, "write"), (0.2e6, "read")])
def test_a_crawling_path_gets_verified_figures_from_shorter_messages(two_nodes, rate, operation):
    two_nodes.server.standins.set("slow_port", rate=rate)
    client, server = two_nodes.run(*AS_DAEMONS_DO, "--operation", operation)
    for end in (client, server):
        assert (end.problems, set(end.figures)) == (set(), paths("host", "dmabuf"))
        for one in end.findings:
            assert one["details"]["message_bytes"] < rate / 2  # so each takes under half a second
            assert 0 < one["gigabytes_per_second"] * 1e9 < 2 * rate and "too slow" in one["message"]
            assert one["details"]["verified_bytes"] > 8 * one["details"]["message_bytes"]


def test_a_path_too_slow_for_the_probes_has_not_lost_them(two_nodes):
    two_nodes.server.standins.set("slow_port", rate=10e3)
    client, server = two_nodes.run(*AS_DAEMONS_DO)
    assert client.problems == server.problems == {("fail", "fabric_slow")} and not client.figures
    assert client.problem()["message"] == server.problem()["message"]
    assert passed_flows(client.problem()) == [False] * 16


@pytest.mark.parametrize(
    ("rate", "flags", "size"),
    [(1e9, AS_DAEMONS_DO, 1 << 20), (5e6, ("-s", "1M", "-n", 1), 1 << 20), (5e6, ("-s", "2M"), 2 << 20)],
)
def test_other_runs_keep_their_size(two_nodes, rate, flags, size):
    two_nodes.server.standins.set("slow_port", rate=rate)
    client, _ = two_nodes.run(*flags, "--memory", "host", "--direction", "to_peer")
    assert [one["details"]["message_bytes"] for one in client.findings] == [size]


def test_unequal_mtus_warn_beside_the_figures(two_nodes):
    two_nodes.server.standins.set("small_mtu")
    client, server = two_nodes.run("--memory", "host")
    assert client.problems == server.problems == {("warn", "mtu_unequal")}
    assert all("4096 here and 1024" in one["message"] for one in client.findings)
    assert {one["details"]["mtu_bytes"] for one in client.findings + server.findings} == {1024}


@pytest.mark.parametrize(
    ("fault", "details"),
    [("corrupt", {}), ("move_nothing", {"after": 5}), ("corrupt", {"after": 30, "one_in": 10})],
)
def test_wrong_data_is_reported_at_both_ends_with_its_direction(two_nodes, fault, details):
    two_nodes.client.standins.set(fault, mode="dmabuf", direction="to_peer", **details)
    client, server = two_nodes.run("-n", 20)
    assert client.problems == server.problems == {("fail", "corrupt_in_transit")}
    assert [(end.problem()["mode"], end.problem()["direction"]) for end in (client, server)] == [
        ("dmabuf", way) for way in WAYS
    ]
    assert set(client.figures) == paths("host")


def test_wrong_data_stands_though_the_other_end_leaves(two_nodes):
    two_nodes.client.standins.set("corrupt", mode="dmabuf")
    two_nodes.client.standins.set("crash", at="hipFree")
    _, server = two_nodes.run()
    assert (server.problems, server.figures) == ({("fail", "corrupt_in_transit")}, {})


@pytest.mark.parametrize(
    ("fault", "details", "reason"),
    [
        ("crash", {}, "worker_crashed"),
        ("crash", {"at": "hipFree"}, "worker_crashed"),
        ("port_down", {}, "port_down"),
        ("copy_nothing", {"direction": "upload"}, "data_mismatch"),
        ("no_rc", {}, "rc_unsupported"),
        ("completion_error", {"code": 4}, "completion_error"),
    ],
)
def test_a_fault_of_one_end_is_no_evidence_at_the_other(two_nodes, fault, details, reason):
    two_nodes.server.standins.set(fault, **details)
    client, server = two_nodes.run()
    assert {why for _, why in server.problems} == {reason} and not server.figures
    assert (client.status, client.problems, client.figures) == (2, LEFT, {})
    assert reason in client.problem()["message"]


@pytest.mark.parametrize("status", [5, 9, 10, 11])
def test_a_refusal_is_the_problem_of_both_ends_since_either_may_cause_it(two_nodes, status):
    two_nodes.client.standins.set("completion_error", code=status)
    for end in two_nodes.run():
        assert (end.status, end.problems) == (1, {("fail", "traffic_refused")})
        assert f"completion status {status}" in end.problem()["message"]


def test_an_end_that_waits_for_a_hung_one_does_not_time_out_itself(two_nodes):
    two_nodes.server.standins.set("hang")
    client, _ = two_nodes.run("--worker-timeout", "1s", "--memory", "dmabuf", "--direction", "to_peer")
    assert client.problems == LEFT


def test_a_job_at_the_far_end_stops_both(two_nodes):
    client, server = two_nodes.start_both("-D", "60s", "--memory", "dmabuf")
    await_traffic(two_nodes.server)
    two_nodes.server.host.start_job(two_nodes.server.host.gpus[0])
    assert (client.wait().problems, server.wait().problems) == (LEFT, {("skipped", "gpu_busy")})


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["dead", "frozen"])
def test_a_peer_that_stops_is_no_evidence(two_nodes, how):
    client, server = two_nodes.start_both("-D", "60s", "--memory", "dmabuf")
    await_traffic(two_nodes.server)
    os.kill(server.process.pid, how)
    assert client.wait().problems == LEFT
