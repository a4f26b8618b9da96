"""A real Prometheus scrapes real daemons, and answers the dashboard and the alerts."""

import contextlib
import itertools
import json
import re
import subprocess
import urllib.parse
import urllib.request

import pytest
import yaml
from rigs.alerts import Fleet
from rigs.daemon import Daemon, findings, wait_until
from rigs.host import Host
from rigs.ports import reserve_ports
from rigs.relay import relay
from rigs.standins import Standins
from rigs.tools import SOURCE

pytestmark = pytest.mark.rig
ALERTS = SOURCE / "deploy/monitoring/alerts.yaml"
DASHBOARD = json.loads((SOURCE / "deploy/monitoring/dashboard.json").read_text())
QUERIES = [
    (panel["title"], target["expr"]) for panel in DASHBOARD["panels"] for target in panel.get("targets", [])
]
FAULTS = {
    "good": None,
    "corrupt": "corrupt",
    "staged": "moved_to_gtt",
    "busy": None,
    "cpu": None,
    "cut-off": None,
}

FABRIC = """
dmaready_fabric_bandwidth_bytes_per_second{nic="bnxt_re0",mode="dmabuf",direction="to_peer"} 4e10
dmaready_check_status{check="fabric",status="fail",reason="no_answer",nic="re1",leaf="a",blame="fabric"} 1
"""


@pytest.fixture(scope="module")
def daemons(tmp_path_factory):
    with contextlib.ExitStack() as running:
        started = {}
        for name, fault in FAULTS.items():
            directory = tmp_path_factory.mktemp(name)
            host = Host.with_pairs(directory / "host", 0 if name == "cpu" else 1)
            standins = Standins(directory / "standins", host)
            if fault:
                standins.set(fault)
            if name == "busy":
                host.start_job(host.gpus[0])
            flags = [f"--host-root={host.root}", "--floor-warn=0", "--floor-fail=0"]
            flags += [f"--storage-dir={directory}"] if name in ("good", "cpu") else []
            if name == "cut-off":
                flags += [f"--pod-resources-socket={directory}/absent.sock"]
                flags += ["--publish=nfd", f"--nfd-file={directory}/absent/file"]
            started[name] = running.enter_context(Daemon(directory / "state", *flags, env=standins.env))
            started[name].wait_for(lambda report: not findings(report, reason="not_tested_yet"), 60)
        yield started


@pytest.fixture(scope="module")
def addresses(daemons):
    """One node also has results of the fabric, and a counter that rises."""
    scrapes = itertools.count()

    def add(text):
        return text + FABRIC + f'dmaready_device_events_total{{counter="crc_errors"}} {next(scrapes)}\n'

    with relay(daemons["staged"], {"/metrics": add}) as address:
        yield {name: daemon.address for name, daemon in daemons.items()} | {"staged": address}


@pytest.fixture(scope="module")
def query(addresses, tmp_path_factory):
    directory, (port,) = tmp_path_factory.mktemp("prometheus"), reserve_ports(1)
    targets = [{"targets": [address], "labels": {"instance": name}} for name, address in addresses.items()]
    config = {"global": {"scrape_interval": "1s", "evaluation_interval": "1s"}, "rule_files": [str(ALERTS)]}
    config["scrape_configs"] = [{"job_name": "dmaready", "static_configs": targets}]
    (directory / "prometheus.yml").write_text(yaml.safe_dump(config))
    command = [
        "prometheus",
        f"--config.file={directory}/prometheus.yml",
        f"--storage.tsdb.path={directory}/data",
    ]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(expression):
        with opener.open(
            f"http://127.0.0.1:{port}/api/v1/query?query={urllib.parse.quote(expression)}"
        ) as reply:
            return json.load(reply)["data"]["result"]

    def all_scraped():
        with contextlib.suppress(OSError):
            return len(ask("dmaready_build_info")) == len(addresses) and ask(
                "rate(dmaready_device_events_total[1m]) > 0"
            )

    with subprocess.Popen([*command, f"--web.listen-address=127.0.0.1:{port}", "--log.level=warn"]) as server:
        try:
            wait_until(all_scraped, 90)
            yield ask
        finally:
            server.kill()


@pytest.mark.parametrize("name", FAULTS)
def test_promtool_finds_nothing_to_say(daemons, name):
    text = daemons[name].request("/metrics")[1]
    result = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True, text=True)
    assert (result.returncode, result.stdout + result.stderr) == (0, "")


def test_every_dashboard_query_has_an_answer(query):
    assert len(QUERIES) > 15
    for title, expression in QUERIES:
        # A healthy node has nothing for the table of findings, and a corrupt one no bandwidth.
        expression = expression.replace("$component", "NIC firmware")
        assert any(query(expression.replace("$node", node)) for node in ("good", "corrupt", "staged")), title
    choices = {}
    for variable in DASHBOARD["templating"]["list"][1:]:
        metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
        choices[variable["name"]] = {series["metric"][label] for series in query(metric)}
    assert choices["node"] == FAULTS.keys() and "NIC firmware" in choices["component"]


def test_the_dashboard_does_not_call_a_busy_node_not_ready(query):
    def value(title, node=""):
        (answer,) = query(dict(QUERIES)[title].replace("$node", node))
        return answer["value"][1]

    counts = {
        title: value(title) for title in ("Ready nodes", "Not ready", "Busy or untested", "Cannot tell")
    }
    assert counts == {"Ready nodes": "2", "Not ready": "1", "Busy or untested": "1", "Cannot tell": "1"}
    (panel,) = (panel for panel in DASHBOARD["panels"] if panel["title"] == "Verdict")
    shown = panel["fieldConfig"]["defaults"]["mappings"][0]["options"]
    verdicts = [shown[value("Verdict", node)]["text"] for node in ("good", "corrupt", "busy", "cut-off")]
    assert verdicts == ["ready", "not ready", "untested", "cannot tell"]


def test_only_the_faulty_nodes_raise_alerts(query):
    def raised():
        return {
            (series["metric"]["alertname"], series["metric"].get("instance")) for series in query("ALERTS")
        }

    expected = {("DataCorruption", "corrupt"), ("StagedPath", "staged"), ("NodeUntested", "busy")}
    expected |= {("OwnFault", "cut-off"), ("PublishFailing", "cut-off"), ("FabricFault", None)}
    wait_until(lambda: raised() == {(f"Dmaready{name}", node) for name, node in expected}, what=raised)


def test_a_quarter_of_an_hour_later_the_pages_name_reason_and_device(daemons, tmp_path):
    fleet = Fleet(tmp_path, 20, step=5)
    for name in ("good", "corrupt", "busy", "cpu"):
        fleet.replay(name, daemons[name].request("/metrics")[1])
    gpu = daemons["corrupt"].health()["gpus"][0]["address"]
    cause = {"instance": "corrupt", "reason": "data_mismatch", "gpu": gpu, "nic": "bnxt_re0"}
    fleet.fires(20, ("DmareadyNodeNotReady", cause), ("DmareadyDataCorruption", cause | {"check": "rdma"}))
    fleet.check()


def test_every_metric_that_the_rules_use_exists(query):
    text = ALERTS.read_text()
    records = re.compile(r"\w+:dmaready_\w+:\w+")
    assert set(records.findall(text)) == set(re.findall(r"record: (.*)", text))
    assert [name for name in set(re.findall(r"dmaready_\w+", records.sub("", text))) if not query(name)] == []
