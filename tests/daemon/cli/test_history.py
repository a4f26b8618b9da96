"""`dmaready history`."""

import json
import re

from rigs.daemon import wait_until
from rigs.node import has_reason, is_ready


def test_it_dates_faults_changes_and_figures_and_outlives_the_daemon(node):
    host, nic = node.host, node.host.nics[0]
    with node.daemon() as daemon:
        daemon.wait_for(is_ready)
        host.set_port(nic, up=False)
        daemon.wait_for(has_reason("port_down"))
        node.standins.set("slow", rate=2e9)
        host.write("sys/module/amdgpu/version", "6.17.0")
        host.set_port(nic, up=True)
        wait_until(
            lambda: re.search(r"dmabuf to_gpu [\d.]+ -> [012]\.\d\d GB/s", daemon.control("history").stdout)
        )
        text = daemon.control("history").stdout
        served = json.loads(daemon.request("/v1/history")[1])
        assert json.loads(daemon.control("history", "--json").stdout)["results"] == served["results"]
    events = re.findall(r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d  (.*)", text, re.MULTILINE)
    for event in ("port_down began (fail)", "port_down ended"):
        assert events.count(f"GPU 0 with bnxt_re0: {event}") == 1
    assert {"NOT READY", "READY", "GPU 0: driver 6.16.6 -> 6.17.0"} <= set(events)
    assert re.search(
        r"^ *0 +bnxt_re0 +dmabuf to_gpu +\d+ +[\d.]+ +[\d.]+ +[012]\.\d\d +\d{4}-", text, re.MULTILINE
    )
    assert "driver 6.16.6 -> 6.17.0" in daemon.control("history").stdout


def test_with_no_daemon_and_no_state_it_says_so(node):
    result = node.run("history", "--state-dir", node.state_dir)
    assert (result.returncode, result.stdout, "no daemon answers" in result.stderr) == (2, "", True)
