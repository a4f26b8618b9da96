"""Plays a fleet's series to the alert rules, under `promtool test rules`."""

import json
import subprocess

from rigs.tools import SOURCE

RULES = SOURCE / "deploy/monitoring/alerts.yaml"
ALWAYS, NEVER = (lambda _: True), (lambda _: False)


def selector(name, labels):
    return name + "{" + ",".join(f'{key}="{value}"' for key, value in labels.items()) + "}"


class Fleet:
    """Series as the daemon serves them. Times are minutes, and values are functions of the minute."""

    def __init__(self, directory, length, step=1):
        self.file, self.step = directory / "story.json", step
        self.minutes = range(0, length + 1, step)
        self.series, self.queries, self.alerts = [], [], []

    def add(self, name, value=lambda _: 1, when=ALWAYS, **labels):
        values = " ".join(str(int(value(minute))) if when(minute) else "stale" for minute in self.minutes)
        self.series.append({"series": selector(name, labels), "values": values})

    def finding(self, instance, when=ALWAYS, status="fail", check="rdma", **labels):
        self.add("dmaready_check_status", when=when, instance=instance, status=status, check=check, **labels)

    def node(self, instance, when=NEVER, verdict="no", status="fail", **cause):
        """It is ready, except `when` it has this verdict for this cause."""
        self.add("dmaready_gpus", lambda _: 8, instance=instance)
        self.add("dmaready_ready", lambda minute: not when(minute), instance=instance)
        self.add(
            "dmaready_verdict_info", when=lambda minute: not when(minute), instance=instance, verdict="yes"
        )
        if cause:
            named = {key: value for key, value in cause.items() if key not in ("check", "blame", "leaf")}
            self.add("dmaready_verdict_info", when=when, instance=instance, verdict=verdict, **named)
            self.add("dmaready_capability", when, instance=instance, capability="gpu_rdma", state=verdict)
            self.finding(instance, when, status, **cause)

    def replay(self, instance, metrics):
        """A real daemon's series, standing still."""
        for line in metrics.splitlines():
            if not line.startswith("#"):
                series, value = line.rsplit(" ", 1)
                name, _, labels = series.rstrip("}").partition("{")
                series = f'{name}{{instance="{instance}",{labels}}}'
                self.series.append({"series": series, "values": f"{float(value):.0f}x{len(self.minutes)}"})

    def cordon(self, node, when=ALWAYS):
        self.add("kube_node_spec_unschedulable", when, instance="kube-state-metrics:8080", node=node)

    def pair(self, instance, rate, **hardware):
        pair = {"instance": instance, "gpu": "g0", "nic": "n0"}
        self.add("dmaready_pair_info", **pair, **{"gpu_model": "G", "nic_model": "N"} | hardware)
        self.add("dmaready_rdma_bandwidth_bytes_per_second", rate, mode="dmabuf", **pair)

    def fires(self, minute, *alerts):
        """Exactly these fire then. Each is a name and all of its labels but the severity."""
        samples = [{"labels": selector("", {"alertname": name} | own), "value": 1} for name, own in alerts]
        query = 'group without (alertstate, severity) (ALERTS{alertstate="firing"})'
        self.queries.append({"expr": query, "eval_time": f"{minute}m", "exp_samples": samples})

    def pages(self, minute, name, labels, summary, description, anchor):
        notes = {"summary": summary, "description": description, "runbook_url": f"docs/runbook.md#{anchor}"}
        alert = {"exp_labels": labels | {"severity": "critical"}, "exp_annotations": notes}
        self.alerts.append({"alertname": name, "eval_time": f"{minute}m", "exp_alerts": [alert]})

    def check(self):
        case = {"interval": f"{self.step}m", "input_series": self.series}
        case |= {"promql_expr_test": self.queries, "alert_rule_test": self.alerts}
        story = {"rule_files": [str(RULES)], "evaluation_interval": f"{self.step}m", "tests": [case]}
        self.file.write_text(json.dumps(story))
        result = subprocess.run(["promtool", "test", "rules", self.file], capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
