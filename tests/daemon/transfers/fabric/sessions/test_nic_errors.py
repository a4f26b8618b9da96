"""Error completions in meetings: whose they are, and when the loopback speaks for them."""

import pytest
from rigs.node import is_ready
from rigs.peers import (
    condemnations,
    condemned,
    fabric_is,
    fleet_with_two_gpus_on_one_port,
    meet,
    nodes_on_wire,
    peer_daemons,
    start_jobs,
)

PATIENCE = 120
FLAGS = ("--fabric-floor-warn", "0.01%", "--retry-interval", "2s")
LOCAL_ERROR, REMOTE_ERROR, NO_ANSWER = 4, 10, 12


def await_passes(daemons):
    for daemon in daemons:
        daemon.wait_for(fabric_is("yes"), PATIENCE)


def only_the_first_gpu_is_held(report):
    return [gpu["verdict"] for gpu in report["gpus"]] == ["no", "yes"] and fabric_is("no")(report)


@pytest.mark.parametrize(
    ("status", "reason"), [(REMOTE_ERROR, "traffic_refused"), (LOCAL_ERROR, "completion_error")]
)
def test_a_nic_that_errs_only_between_nodes_is_blamed_alone_and_cleared_once_mended(tmp_path, status, reason):
    """The loopback's error is in a mode that the meetings do not use."""
    nodes = nodes_on_wire(tmp_path, 3)
    nodes[0].standins.set("completion_error", mode="peermem", code=LOCAL_ERROR)
    nodes[0].standins.set("completion_error", direction="to_peer", code=status)
    with peer_daemons(nodes, *FLAGS) as (sender, *peers):
        report = sender.wait_for(condemned, PATIENCE)
        assert (report["verdict"], condemned(report)[0]["reason"]) == ("no", reason)
        await_passes(peers)
        assert condemnations(peers) == [0, 0]
        nodes[0].standins.clear()
        sender.wait_for(is_ready, PATIENCE)


def test_peers_that_have_restarted_still_count_as_having_passed(tmp_path):
    nodes = nodes_on_wire(tmp_path, 3)
    with peer_daemons(nodes, *FLAGS) as (bad, *peers):
        await_passes([bad, *peers])
        for peer in peers:
            peer.stop()
            peer.start()
        await_passes(peers)
        nodes[0].standins.set("completion_error", direction="to_peer", code=LOCAL_ERROR)
        meet(bad, peers[0])
        bad.wait_for(condemned, PATIENCE)


@pytest.mark.parametrize("status", [LOCAL_ERROR, NO_ANSWER])
def test_a_gpus_error_that_a_meeting_sees_first_holds_only_it_and_ends_with_no_peer_free(tmp_path, status):
    first, nodes = fleet_with_two_gpus_on_one_port(tmp_path)
    with peer_daemons(nodes, *FLAGS) as (bad, *peers):
        await_passes([bad, *peers])
        nodes[0].standins.set("completion_error", device=first.address, code=status)
        meet(bad, peers[0])
        assert not condemned(bad.wait_for(only_the_first_gpu_is_held, PATIENCE))
        start_jobs(*nodes[1:])
        nodes[0].standins.clear()
        bad.wait_for(is_ready, PATIENCE)


def test_a_later_error_of_the_loopback_does_not_lift_a_ports_blame(tmp_path):
    nodes = nodes_on_wire(tmp_path, 3)
    standins = nodes[0].standins
    standins.set("completion_error", direction="to_peer", code=LOCAL_ERROR)
    with peer_daemons(nodes, *FLAGS) as (bad, peer, _):
        bad.wait_for(condemned, PATIENCE)
        standins.set("completion_error", direction="to_gpu", code=LOCAL_ERROR)
        meet(bad, peer)
        assert condemned(bad.health())


def test_blame_that_was_placed_while_the_loopback_hung_is_lifted_once_it_speaks(tmp_path):
    first, nodes = fleet_with_two_gpus_on_one_port(tmp_path)
    standins = nodes[0].standins
    with peer_daemons(nodes, *FLAGS) as (bad, *peers):
        await_passes([bad, *peers])
        # Only the loopback registers with peermem.
        standins.set("hang", at="ibv_reg_mr(gpu)", device=first.address)
        standins.set("completion_error", device=first.address, code=LOCAL_ERROR)
        bad.control("retest", "--peer", peers[0].address)
        bad.wait_for(condemned, PATIENCE)
        start_jobs(*nodes[1:])
        bad.stop()
        standins.clear(keep="completion_error")
        bad.start()
        bad.wait_for(only_the_first_gpu_is_held, PATIENCE)


def test_a_gpus_error_does_not_lift_the_blame_from_a_port_that_has_yet_to_pass(tmp_path):
    first, nodes = fleet_with_two_gpus_on_one_port(tmp_path)
    nodes[0].standins.set("completion_error", device=first.address, code=LOCAL_ERROR)
    nodes[0].standins.set("drop")
    with peer_daemons(nodes, *FLAGS) as (bad, peer, _):
        bad.wait_for(condemned, PATIENCE)
        nodes[0].standins.clear(keep="completion_error")
        meet(bad, peer)
        assert condemned(bad.health())
