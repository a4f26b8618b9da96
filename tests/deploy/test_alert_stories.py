"""What happens to a fleet, and which alerts it raises, under `promtool test rules`.

alerts_test.yaml has the cases that need only a few series."""

from rigs.alerts import ALWAYS, NEVER, Fleet

HOUR = 60
RAIL_DOWN = {"reason": "port_down", "gpu": "g3", "nic": "bnxt_re3"}


def test_a_page_names_the_reason_and_the_device_after_a_quarter_of_an_hour(tmp_path):
    fleet = Fleet(tmp_path, 30)
    fleet.node("a", lambda minute: minute >= 5, **RAIL_DOWN)
    fleet.node("one-blip", lambda minute: 5 <= minute < 15, **RAIL_DOWN)
    fleet.fires(18)
    fleet.fires(20, ("DmareadyNodeNotReady", {"instance": "a"} | RAIL_DOWN))
    fleet.pages(
        20,
        "DmareadyNodeNotReady",
        {"instance": "a"} | RAIL_DOWN,
        "a is not ready: port_down, GPU g3, bnxt_re3",
        "Run dmaready status on the node: it says what was seen, and the fix.",
        "port_down",
    )
    fleet.check()


def test_a_reason_that_changes_does_not_start_the_wait_again(tmp_path):
    fleet = Fleet(tmp_path, 20)
    fleet.add("dmaready_gpus", instance="a")
    fleet.add("dmaready_ready", NEVER, instance="a")
    for reason, when in ("timed_out", lambda minute: minute < 10), ("gpu_error", lambda minute: minute >= 10):
        fleet.add("dmaready_verdict_info", when=when, instance="a", verdict="no", reason=reason)
    fleet.fires(16, ("DmareadyNodeNotReady", {"instance": "a", "reason": "gpu_error"}))
    fleet.check()


def test_a_rail_that_is_down_five_minutes_in_every_ten(tmp_path):
    fleet = Fleet(tmp_path, 3 * HOUR)
    fleet.node("a", lambda minute: minute % 10 >= 5 and minute < HOUR, **RAIL_DOWN)
    fleet.node("twice", lambda minute: minute % 10 >= 5 and minute < 20, **RAIL_DOWN)
    fleet.fires(24)
    for minute in (26, 32, 58):
        fleet.fires(minute, ("DmareadyNodeUnsteady", {"instance": "a"} | RAIL_DOWN))
    fleet.fires(2 * HOUR)
    fleet.check()


def test_a_whole_rail_pages_once_and_hides_no_other_fault(tmp_path):
    fleet = Fleet(tmp_path, 40)
    for index in range(32):
        fleet.node(f"n{index}", lambda minute, index=index: minute < 30 or index == 9, **RAIL_DOWN)
    lost_gpu = {"reason": "device_missing", "gpu": "g5"}
    fleet.finding("n7", lambda minute: minute < 30, **lost_gpu)
    other_rail = RAIL_DOWN | {"nic": "bnxt_re4"}
    fleet.node("alone", lambda minute: minute < 30, **other_rail)
    rail = {"nic": "bnxt_re3", "reason": "port_down"}
    fleet.fires(
        20,
        ("DmareadyRailDown", rail),
        ("DmareadyNodeNotReady", {"instance": "n7"} | lost_gpu),
        ("DmareadyNodeNotReady", {"instance": "alone"} | other_rail),
    )
    fleet.pages(
        20,
        "DmareadyRailDown",
        rail,
        "Rail bnxt_re3 fails on 32 nodes: port_down",
        "Look at the switch that they share before any node. dmaready fleet lists them.",
        "port_down",
    )
    # One node does not come back with the rest.
    fleet.fires(35, ("DmareadyNodeNotReady", {"instance": "n9"} | RAIL_DOWN))
    fleet.check()


def test_a_whole_rail_that_comes_and_goes_pages_once(tmp_path):
    fleet = Fleet(tmp_path, HOUR)
    for index in range(6):
        fleet.node(f"n{index}", lambda minute: minute % 10 >= 5, **RAIL_DOWN)
    for minute in (32, 47, 53):
        fleet.fires(minute, ("DmareadyRailDown", {"nic": "bnxt_re3", "reason": "port_down"}))
    fleet.check()


def test_cordoned_nodes_page_nobody_until_they_return(tmp_path):
    fleet = Fleet(tmp_path, HOUR)
    for index in range(4):
        fleet.node(f"n{index}", ALWAYS, **RAIL_DOWN)
        fleet.cordon(f"n{index}", lambda minute, index=index: minute < 50 or index > 0)
    fleet.node("flaps", lambda minute: minute % 10 >= 5, **RAIL_DOWN)
    fleet.node("corrupts", ALWAYS, reason="data_mismatch", gpu="g1")
    fleet.add("up", NEVER, job="dmaready", instance="powered-off")
    for node in ("flaps", "corrupts", "powered-off"):
        fleet.cordon(node)
    warning = ("DmareadyCordonedNodeCorrupts", {"instance": "corrupts", "reason": "data_mismatch"})
    fleet.fires(45, warning)
    fleet.fires(55, warning, ("DmareadyNodeNotReady", {"instance": "n0"} | RAIL_DOWN))
    fleet.check()


def test_a_node_that_jobs_keep_from_its_test_warns_and_is_not_called_not_ready(tmp_path):
    fleet = Fleet(tmp_path, 7 * HOUR, step=5)
    busy = {"status": "skipped", "reason": "gpu_busy", "gpu": "g0"}
    fleet.node("never", ALWAYS, "unknown", **busy)
    fleet.node("after-its-job", lambda minute: minute < 3 * HOUR, "unknown", **busy)
    for instance, days in ("a-week", 7), ("a-day", 1):
        fleet.node(instance)
        fleet.finding(instance, **busy)
        tested = {"instance": instance, "check": "rdma", "gpu": "g0"}
        fleet.add("dmaready_test_timestamp_seconds", lambda _, days=days: -days * 86400, **tested)
    fleet.fires(5 * HOUR)
    fleet.fires(7 * HOUR, *[("DmareadyNodeUntested", {"instance": name}) for name in ("never", "a-week")])
    fleet.check()


def test_a_job_does_not_excuse_a_failure_of_something_else_that_is_required(tmp_path):
    fleet = Fleet(tmp_path, 20)
    fleet.add("dmaready_gpus", instance="a")
    fleet.add("dmaready_ready", NEVER, instance="a")
    fleet.add("dmaready_capability", instance="a", capability="gpu_rdma", state="unknown")
    fleet.finding("a", status="skipped", reason="gpu_busy", gpu="g0")
    cause = {"instance": "a", "reason": "io_error", "volume": "/data"}
    fleet.add("dmaready_verdict_info", verdict="no", **cause)
    fleet.fires(20, ("DmareadyNodeNotReady", cause))
    fleet.check()


def test_the_whole_fleet_loses_15_percent_in_a_slow_rollout(tmp_path):
    fleet = Fleet(tmp_path, 12 * HOUR, step=5)
    lucky = range(100, 115)
    for index in range(9):
        turn = 3 * HOUR + 30 * index
        fleet.pair(f"n{index}", lambda minute, turn=turn: 41.7e9 if minute >= turn else 49e9)
        # Noise, and one lucky quarter of an hour.
        fleet.pair(
            f"m{index}", lambda minute: 56e9 if minute in lucky else 49e9 - minute % 3 * 1e9, nic_model="M"
        )
    fleet.fires(3 * HOUR)
    fleet.fires(12 * HOUR, ("DmareadyFleetSlower", {"gpu_model": "G", "nic_model": "N"}))
    fleet.check()


def test_like_cards_at_different_port_speeds_are_not_compared(tmp_path):
    fleet = Fleet(tmp_path, 3 * HOUR, step=5)
    for index in range(6):
        fleet.pair(f"fast{index}", lambda _: 49e9, expected="50 GB/s")
        fleet.pair(f"slow{index}", lambda _, index=index: 24e9 if index else 19e9, expected="25 GB/s")
    fleet.fires(3 * HOUR, ("DmareadyPairBelowFleet", {"instance": "slow0", "gpu": "g0", "nic": "n0"}))
    fleet.check()


def test_a_fault_of_the_fabric_pages_once_for_its_leaf(tmp_path):
    fleet = Fleet(tmp_path, 20)
    place = {"leaf": "leaf-7", "nic": "bnxt_re3", "reason": "no_answer"}
    fault = {"check": "fabric", "blame": "fabric", "gpu": "g3"} | place
    for index in range(5):
        fleet.node(f"n{index}")
        fleet.finding(f"n{index}", **fault)
    fleet.node("requires-the-fabric", ALWAYS, **fault)
    fleet.fires(20, ("DmareadyFabricFault", place))
    fleet.pages(
        20,
        "DmareadyFabricFault",
        place,
        "The fabric fails on rail bnxt_re3, leaf leaf-7: no_answer",
        "Nodes that report it: 6. Their own ports work, so look at the switches and their uplinks.",
        "no_answer",
    )
    fleet.check()


def test_a_fault_of_the_fabric_that_comes_and_goes_pages_once(tmp_path):
    fleet = Fleet(tmp_path, HOUR)
    place = {"nic": "bnxt_re3", "reason": "some_paths_fail"}
    for index in range(5):
        fleet.node(f"n{index}", lambda minute: minute % 10 >= 5, check="fabric", blame="fabric", **place)
    for minute in (32, 47):
        fleet.fires(minute, ("DmareadyFabricFault", place))
    fleet.check()


def test_a_node_that_requires_the_fabric_and_finds_no_idle_peer_does_not_page(tmp_path):
    fleet = Fleet(tmp_path, 30, step=5)
    expired = {"reason": "result_expired", "nic": "n1"}
    for instance, why in ("waits", "no_idle_peer"), ("refused", "peer_refused"):
        fleet.node(instance, ALWAYS, "unknown", "unknown", check="fabric", **expired)
        fleet.add("dmaready_capability", instance=instance, capability="gpu_rdma", state="yes")
        fleet.finding(instance, status="skipped", check="fabric", nic="n1", reason=why)
    fleet.fires(30, ("DmareadyNodeNotReady", {"instance": "refused"} | expired))
    fleet.check()


def test_lesser_faults_of_the_fabric_warn_and_busy_peers_raise_nothing(tmp_path):
    fleet = Fleet(tmp_path, 2 * HOUR, step=5)
    for instance in ("a", "b", "c", "d", "waits"):
        fleet.node(instance)
    for end in "ab":
        fleet.finding(end, status="warn", check="fabric", blame="path", nic="n1", reason="no_answer")
    for node in "cd":
        fleet.finding(node, status="skipped", check="fabric", nic="n1", reason="peer_refused")
    for status, reason in ("skipped", "no_idle_peer"), ("unknown", "result_expired"):
        fleet.finding("waits", status=status, check="fabric", nic="n1", reason=reason)
    fleet.add("dmaready_test_interval_seconds", lambda _: 900, instance="waits", check="fabric")
    fleet.add("dmaready_test_timestamp_seconds", lambda _: 0, instance="waits", check="fabric")
    fleet.fires(
        2 * HOUR,
        ("DmareadyFabricDegraded", {"nic": "n1", "reason": "no_answer"}),
        ("DmareadyFabricUntested", {"reason": "peer_refused"}),
    )
    fleet.check()
