"""Signing off with `dmaready fleet --sweep`."""

import asyncio
import os
import pty
import subprocess

import pytest
from rigs.daemon import environment, report_of, run
from rigs.mock_daemons import MockDaemons, figures, hang, healthy, response
from rigs.node import Node, has_reason, is_ready
from rigs.peers import nodes_on_wire, peer_daemons
from rigs.tools import DMAREADY


@pytest.fixture
def token(tmp_path):
    (tmp_path / "token").write_text("a-long-enough-token-0123456789\n")
    return tmp_path / "token"


def sweep(token, *arguments):
    return report_of("fleet", "--sweep", "--token-file", token, "--timeout=60", *arguments)


def outcome(fleet):
    return [
        (node["state"], *(one["reason"] for one in node["problems"] if one["decisive"]))
        for node in fleet["nodes"]
    ]


def retests_as(daemon):
    """Healthy when it is read."""

    async def answer(request, writer):
        if request.method == "GET":
            return writer.write(response(healthy("gpu0")))
        return writer.write(response(daemon)) if isinstance(daemon, dict) else await daemon(request, writer)

    return answer


def test_only_real_daemons_that_test_now_and_pass_are_signed_off(tmp_path, token):
    names = ["a-well", "b-broke", "c-busy", "d-paused", "e-no-token", "f-other-token"]
    (tmp_path / "other").write_text("another-long-enough-token-012345")
    tokens = [["--token-file", token]] * 4 + [[], ["--token-file", tmp_path / "other"]]
    nodes = [Node(tmp_path / name) for name in names]
    daemons = [
        node.daemon("--node-name", n, *flags) for node, n, flags in zip(nodes, names, tokens, strict=True)
    ]
    with daemons[0], daemons[1], daemons[2], daemons[3], daemons[4], daemons[5]:
        for daemon in daemons:
            daemon.wait_for(is_ready, 120)
        nodes[1].standins.set("corrupt")
        nodes[2].host.start_job(nodes[2].host.gpus[0])
        daemons[3].control("pause")
        addresses = [daemon.address for daemon in daemons]
        assert run("fleet", *addresses, "--timeout=60").returncode == 0
        tests_before = len(nodes[0].workers())
        status, fleet = sweep(token, *addresses)
        assert len(nodes[0].workers()) > tests_before
        assert has_reason("gpu_busy")(daemons[2].health()) and is_ready(daemons[2].health())
    assert (status, fleet["swept"]) == (1, True)
    assert outcome(fleet) == [
        ("ready",),
        ("not_ready", "data_mismatch"),
        ("busy", "gpu_busy"),
        ("untested", "paused"),
        ("untested", "control_refused"),
        ("untested", "token_refused"),
    ]


def test_a_rack_that_sweeps_at_once_tests_its_own_fabric(tmp_path, token):
    nodes = nodes_on_wire(tmp_path, 4)
    with peer_daemons(nodes, "--token-file", token, "--fabric-floor-warn=0.01%", "--leaf=leaf7") as daemons:
        addresses = [daemon.address for daemon in daemons]
        status, well = sweep(token, *addresses)
        assert status == 0, well["causes"]
        assert all(node["rails"][0]["fabric"]["figures"] for node in well["nodes"])
        nodes[2].standins.set("drop")
        status, cut = sweep(token, *addresses)
    assert (status, cut["counts"]["not_ready"]) == (1, 1), cut["nodes"]
    assert (cut["causes"][0]["reason"], cut["causes"][0]["by_leaf"]) == ("no_answer", {"leaf7": ["node2"]})


def test_without_a_token_nothing_is_asked():
    with MockDaemons([healthy("gpu0")]) as mocks:
        result = run("fleet", "--sweep", *mocks.addresses)
    assert (result.returncode, mocks.requests) == (64, [])
    assert "--sweep needs the daemons' token" in result.stderr


def test_an_old_figure_or_none_or_no_reply_is_no_sign_off(token):
    old, idle = healthy("gpu0"), healthy("gpu0")
    figures(old)[-1]["measured_at"] = "2020-01-01T00:00:00Z"
    idle["checks"] = [item for item in idle["checks"] if item["name"] != "rdma"]
    for daemon, reason in [(old, "not_retested"), (idle, "not_retested"), (hang, "retest_unfinished")]:
        with MockDaemons([retests_as(daemon)]) as mocks:
            status, fleet = sweep(token, *mocks.addresses, f"--sweep-timeout={1 if daemon is hang else 60}")
        assert (status, outcome(fleet)) == (2, [("untested", reason)])


def test_a_node_whose_clock_is_wrong_is_signed_off(token):
    report = healthy("gpu0") | {"probed_at": "2001-01-01T00:00:00Z"}
    for figure in figures(report):
        figure["measured_at"] = "2001-01-01T00:00:03Z"
    with MockDaemons([report]) as mocks:
        result = run("fleet", "--sweep", *mocks.addresses, env={"DMAREADY_TOKEN_FILE": token})
    assert (result.returncode, result.stdout.splitlines()[0]) == (0, "SIGNED OFF: of 1 node, 1 ready.")
    assert ["Bearer" in request.head for request in mocks.requests] == [False, True]


@pytest.mark.parametrize(
    ("answer", "status", "state"), [("no", "fail", "not_ready"), ("unknown", "warn", "untested")]
)
def test_a_fabric_that_is_configured_must_pass(token, answer, status, state):
    report = healthy("gpu0")
    report["capabilities"]["gpu_rdma_fabric"] = answer
    finding = {key: report["pairs"][2][key] for key in ("gpu", "nic", "port")}
    finding |= {
        "name": "fabric",
        "status": status,
        "reason": "completion_error",
        "blame": "fabric",
        "leaf": "l3",
    }
    report["checks"].append(finding)
    with MockDaemons([report]) as mocks:
        read_status, read = report_of("fleet", *mocks.addresses)
        _, swept = sweep(token, *mocks.addresses)
    assert (read_status, read["causes"][0]["state"]) == (0, "warning")
    assert (outcome(swept), swept["causes"][0]["by_leaf"]) == (
        [(state, "completion_error")],
        {"l3": ["gpu0"]},
    )


def test_a_large_report_does_not_cause_a_second_retest(token):
    with MockDaemons([healthy("gpu0") | {"padding": "x" * 500_000}]) as mocks:
        assert sweep(token, *mocks.addresses)[0] == 0
    assert [request.method for request in mocks.requests].count("POST") == 1


def test_parallel_limits_how_many_test_at_once(token):
    testing, most = 0, 0

    async def slowly(_request, writer):
        nonlocal testing, most
        testing += 1
        most = max(most, testing)
        await asyncio.sleep(0.1)
        testing -= 1
        writer.write(response(healthy("gpu0")))

    with MockDaemons([retests_as(slowly)] * 5) as mocks:
        assert (sweep(token, *mocks.addresses, "--parallel=2")[0], most <= 2) == (0, True)


def test_a_terminal_shows_a_progress_bar(token):
    screen, terminal = pty.openpty()
    with MockDaemons([healthy("gpu1"), retests_as(hang)]) as mocks:
        command = [DMAREADY, "fleet", "--sweep", "--token-file", token, "--timeout=60", *mocks.addresses]
        with subprocess.Popen(command, env=environment(), stderr=terminal) as process:
            os.close(terminal)
            shown = b""
            while b"\rTesting [############------------] 1 of 2 nodes, 1 ready" not in shown:
                shown += os.read(screen, 4096)
            process.kill()
    os.close(screen)
