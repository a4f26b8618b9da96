"""The units and examples under deploy/, as far as they can run without their hosts."""

import json
import os
import subprocess

import pytest
from rigs.daemon import Daemon, environment
from rigs.host import Host
from rigs.standins import Standins
from rigs.tools import DMAREADY, SOURCE

EXAMPLES = SOURCE / "deploy/examples"


@pytest.fixture(scope="module")
def state_dirs(tmp_path_factory):
    """Those of a daemon that is ready, one that is not, and one that is not running."""
    top = tmp_path_factory.mktemp("examples")
    good, bare = Host.with_pairs(top / "good"), Host(top / "bare")
    env = Standins(top / "standins", good).env
    with (
        Daemon(top / "ready", f"--host-root={good.root}", "--floor-fail=0", env=env) as ready,
        Daemon(top / "broken", f"--host-root={bare.root}") as broken,
    ):
        ready.wait_for(lambda report: report["ready"])
        broken.wait_for(lambda report: report["capabilities"]["gpu_rdma"] == "no")
        yield top


def run_example(command, state_dir):
    env = {"DMAREADY_STATE_DIR": state_dir}
    env["PATH"] = f"{DMAREADY.parent}:{os.environ['PATH']}"
    return subprocess.run(command, env=environment(env), capture_output=True, text=True)


@pytest.mark.parametrize(
    ("state", "status", "said"), [("ready", 0, ": READY"), ("broken", 1, "no_gpu"), ("off", 2, "sock")]
)
def test_the_node_problem_detector_rule(state_dirs, state, status, said):
    (rule,) = json.loads((EXAMPLES / "node-problem-detector.json").read_text())["rules"]
    result = run_example([rule["path"], *rule["args"]], state_dirs / state)
    assert result.returncode == status and said in result.stdout
