"""The chart takes the values of a setting that the daemon takes, and no others."""

import json
import re
import subprocess

import pytest
import yaml
from rigs.cluster import CHART, tool
from rigs.daemon import run

SETTINGS = json.loads((CHART / "values.schema.json").read_text())["properties"]["settings"]["properties"]
NUMBERS = [0, 8, -1, 101, 5000, 20_000_000_000, "8", "37.5", "80%", "120%", "0x8012", "0x8000"]
QUANTITIES = ["0s", "90s", "15m", "15m1s", "1h30m", "1h30", "5min", "400d", "10GiB", "1.5 GB", "400G", "lots"]
NAMES = [
    "debug",
    "json",
    "gpu-rdma",
    "gpu_rdma,gpu_rdma_direct",
    "0000:05:00.0",
    "0000:zz:00.0",
    "mlx5_0:1",
    "0000:0[45]:*",
    "05:00.0=mlx5_0:1",
]


# At and past the limits of each setting's own grammar, as text.
EDGES = {
    "log-level": ["INFO", "warning"],
    "require": ["GPU_RDMA_FABRIC", "gpu-rdma , kernel_dmabuf,", "gpu_rdma gpu_rdma_direct", ","],
    "pair": [
        "05:00.0=a:255",
        "05:00.0=a:256",
        "05:20.0=a",
        "05:00.0=a,0000:05:00.0=b",
        "05:00.0=a, 06:00.0=a",
    ],
    "exclude": ["mlx5_0:255", "mlx5_0:256", "05:00", "05:20.0", "eth0, eth1"],
    "ignore-process": ["a,b", "/usr/bin/a", "a/"],
    "leaf": ["a=x, b=y", "a=x,a=y", "=x", "x y", "x" * 64, "x,a=y"],
    "rail-rate": ["1200G", "6400.5", "0.5", "400 gbps", "400GB", "400GbE"],
    "expected-gpus": ["4096", "4097", "1.5"],
    "floor-warn": ["100.0", "100.1", ".5%", "80 %"],
    "storage-floor": ["1000000", "1000001", ".5"],
    "traffic-class": ["255", "256", "007"],
    "pkey": ["32786", "32768", "65536", "0", "0x10000", "0xFFFF"],
    "write-budget": ["1.5KiB", "0.1KiB", "0.1kb", "1.5", "8192T", "8193T"],
    "rdma-interval": ["1H", "1h 30m", ".5s", "366d", "366d1s", "0.5ms"],
    "heartbeat-interval": ["900", "901", "1H", "15M"],
}


def variable(name):
    return "DMAREADY_" + name.upper().replace("-", "_")


def daemon_takes(name, value, directory):
    return run("status", "--state-dir", directory, env={variable(name): value}).returncode != 64


def rendered_with(settings):
    """Those of these settings that the chart takes, each with the text that the pod gets."""
    names = set(settings)
    while True:
        values = json.dumps({"settings": {name: settings[name] for name in names}})
        command = [tool("helm"), "template", CHART, "--values=-", "--show-only=templates/daemonset.yaml"]
        result = subprocess.run(command, input=values, capture_output=True, text=True)
        if result.returncode == 0:
            (container,) = yaml.safe_load(result.stdout)["spec"]["template"]["spec"]["containers"]
            env = {entry["name"]: entry.get("value") for entry in container["env"]}
            return {name: env[variable(name)] for name in names}
        refused = names & set(re.findall(r"[\w-]+", result.stderr))
        assert refused, result.stderr
        names -= refused


@pytest.mark.parametrize("value", NUMBERS + QUANTITIES + NAMES, ids=repr)
def test_the_chart_and_the_daemon_agree(value, tmp_path):
    rendered = rendered_with(dict.fromkeys(SETTINGS, value))
    assert set(rendered.values()) <= {str(value)}
    for name, schema in SETTINGS.items():
        taken = daemon_takes(name, value, tmp_path)
        # To the daemon a number can be a name; to the chart it is a mistake.
        is_name = isinstance(value, int) and ("anyOf" in schema or name in ("ignore-process", "leaf-label"))
        assert (name in rendered) == (taken and not is_name), name


@pytest.mark.parametrize("column", range(max(map(len, EDGES.values()))))
def test_they_agree_at_the_limits(column, tmp_path):
    settings = {name: values[column] for name, values in EDGES.items() if column < len(values)}
    taken = {name: value for name, value in settings.items() if daemon_takes(name, value, tmp_path)}
    assert rendered_with(settings) == taken
