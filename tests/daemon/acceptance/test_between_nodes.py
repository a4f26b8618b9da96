"""dmaready acceptance --peer, beside the real perftest in guests and a stand-in for its GPU build."""

import json
import shlex

import pytest
from rigs.bench import between_guests
from rigs.tools import DMAREADY, SOURCE

TOOL = SOURCE / "tests/standins/reference_tool"
FEATURES = "--bind_source_ip --use_rocm --use_rocm_dmabuf"
LAX = ("--rounds", 2, "--tolerance", 100, "--json")


def accept(two_nodes, client=None, server=None):
    """Each end's comparisons by mode. The arguments change what its perftest does."""

    def start(node, script, *flags):
        node.env["STANDIN_TOOL"] = json.dumps({"features": FEATURES, "rate": 7e9} | (script or {}))
        bundle = node.directory / "bundle.tgz"
        return two_nodes.start(node, "acceptance", "acceptance", bundle, "--perftest", TOOL, *LAX, *flags)

    far = start(two_nodes.server, server, "--server", "--bind", "127.0.0.1", "-p", 0)
    near = start(two_nodes.client, client, "--peer", "127.0.0.1", "-p", far.port())
    ends = [running.wait() for running in (near, far)]
    assert all(end.output for end in ends), [end.log for end in ends]
    return [{one["mode"]: one for one in json.loads(end.output)["comparisons"]} for end in ends]


def results(comparisons):
    return {mode: one["result"] for mode, one in comparisons.items()}


def test_both_ends_compare_every_mode(two_nodes):
    for comparisons, way in zip(accept(two_nodes), ("to_peer", "from_peer"), strict=True):
        assert results(comparisons) == dict.fromkeys(("host", "dmabuf", "peermem"), "agree")
        for one in comparisons.values():
            assert (one["name"], one["direction"], one["peer"]["rounds"]) == ("fabric", way, [7, 7])
    for node in (two_nodes.client, two_nodes.server):
        tools = [json.loads(line)["words"] for line in (node.standins.directory / "tools").open()]
        assert ["--use_rocm=0" in words for words in tools] == [False] * 2 + [True] * 4


def test_the_ends_keep_in_step_through_what_only_one_of_them_meets(two_nodes):
    two_nodes.server.standins.set("no_peermem")
    near, far = accept(two_nodes, server={"fault": "fail", "at": "--use_rocm_dmabuf"})
    assert (
        results(near)
        == results(far)
        == {"host": "agree", "dmabuf": "only_dmaready", "peermem": "not_compared"}
    )
    assert "registration_failed" in near["peermem"]["dmaready"]["not_run"]


def test_a_bench_server_is_not_mistaken_for_an_acceptance_run(two_nodes, tmp_path):
    port = two_nodes.start_server().port()
    result = two_nodes.client.run("acceptance", tmp_path / "bundle.tgz", "--peer", "127.0.0.1", "-p", port)
    assert result.returncode == 2 and "only one end runs dmaready acceptance" in result.stderr


@pytest.mark.rig
def test_beside_the_real_perftest(fabric):
    def command(*flags):
        usual = ("--rounds", 1, "--tolerance", 100, "--json", "--worker-timeout", "5m")
        return shlex.join(map(str, [DMAREADY, "acceptance", "/run/bundle.tgz", *usual, *flags]))

    for end in between_guests(
        fabric, command("--peer", fabric.nodes[1].address, "--nic", "rxe0"), command("--server")
    ):
        assert end.status == 0, end.output + end.log
        host, dmabuf, _ = json.loads(end.output)["comparisons"]
        assert host["result"] == "agree" and host["peer"]["gigabytes_per_second"] > 0
        assert "built without --use_rocm" in dmabuf["peer"]["not_run"]
