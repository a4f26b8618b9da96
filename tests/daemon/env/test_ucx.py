"""Real UCX, with the variables that `dmaready env` prints, between two Soft-RoCE guests."""

import re
import shutil

import pytest
from rigs.daemon import wait_until
from rigs.tools import missing

pytestmark = pytest.mark.rig
MESSAGES, MESSAGE_BYTES, MTU = 10, 262144, 4096
PATIENT = {"UCX_UD_VERBS_TIMEOUT": "5m"}  # for emulated guests on a loaded machine


def printed_variables(node):
    """The first GPU is busy, so only the second rail is measured, and UCX would not pick it alone."""
    node.host.start_job(node.host.gpus[0])
    with node.daemon("--traffic-class=104", "--worker-timeout=5m") as daemon:
        daemon.wait_for(lambda report: any(gpu["ready"] for gpu in report["gpus"]), 600)
        return daemon.control("env", "--for=ucx").stdout


def packets(node, rail):
    return int(node.run(f"echo $(</sys/class/infiniband/rxe{rail}/ports/1/hw_counters/rcvd_pkts)").stdout)


def test_ucx_moves_data_over_rc_verbs_on_the_measured_rail(fabric):
    if not shutil.which("ucx_perftest"):
        missing("ucx_perftest, from ucx-utils")
    client, server = fabric.nodes[:2]
    printed = {"PRINTED": printed_variables(client)}  # the nodes are alike
    assert "export UCX_NET_DEVICES='rxe1:1'" in printed["PRINTED"]
    before = [packets(server, rail) for rail in (0, 1)]

    output = client.directory / "ucx"
    output.write_text("")
    listening = "until grep -q ':3419 [0:]* 0A' /proc/net/tcp*; do sleep 0.2; done"
    server.run(f'eval "$PRINTED"; ucx_perftest & {listening}', env=printed | PATIENT)
    test = f"ucx_perftest {server.address} -t tag_bw -s {MESSAGE_BYTES} -n {MESSAGES} -w 1"
    script = f'eval "$PRINTED"; (UCX_LOG_LEVEL=info {test}; echo status $?) &>{output} &'
    client.run(script, env=printed | PATIENT)
    status = wait_until(lambda: re.search(r"status (\d+)", output.read_text()), 300, output.read_text)
    text = output.read_text()
    assert status[1] == "0", text
    assert re.search(rf"^Final: +{MESSAGES} ", text, re.MULTILINE), text
    assert set(re.findall(r"\w+/rxe\d:1|tcp/\w+", text)) == {"rc_verbs/rxe1:1"}, text
    assert re.search(r"UCX_\* env variables:.* UCX_IB_TRAFFIC_CLASS=104", text), text
    assert packets(server, 0) == before[0]
    assert packets(server, 1) - before[1] >= MESSAGES * MESSAGE_BYTES // MTU
