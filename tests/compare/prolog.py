#!/usr/bin/env python3
"""Times the Slurm prolog for a job of eight GPUs, beside Debian's real slurmd.

    tests/compare/prolog.py

Needs root, and the stand-ins in the build. Exits 1 if the 99th percentile is over 100 ms.
"""

import re
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from rigs.daemon import Daemon
from rigs.node import Node, is_ready
from rigs.slurm import SCRIPTS, Slurm

RUNS, LIMIT_MS = 200, 100
# One shell stands in for slurmd, since the prolog keeps its list of GPUs for one parent.
LOOP = f"""for ((run = 0; run <= {RUNS}; run++)); do
  began=$EPOCHREALTIME
  {SCRIPTS}/prolog || exit
  echo "$began $EPOCHREALTIME"
done
times"""


def main() -> int:
    with tempfile.TemporaryDirectory() as directory:
        node = Node(directory, pairs=8)
        gres_conf = "Name=gpu File={dri}/renderD[128-135]"
        with (
            Daemon(node.state_dir, env=node.env) as daemon,
            Slurm(Path(directory, "slurm"), node, "gpu:8", gres_conf) as slurm,
        ):
            daemon.wait_for(is_ready, 300)
            env = slurm.script_env | {"SLURM_JOB_GPUS": "0,1,2,3,4,5,6,7", "LC_ALL": "C"}
            *lines, _, spent = slurm.run("bash", "-c", LOOP, env=env).stdout.splitlines()
    first, *rest = [1000 * (float(end) - float(began)) for began, end in map(str.split, lines)]
    worst = statistics.quantiles(rest, n=100)[-1]
    cpu = sum(
        60 * int(minutes) + float(seconds) for minutes, seconds in re.findall(r"(\d+)m([\d.]+)s", spent)
    )
    print(f"CPU time of the script and its programs: {1000 * cpu / len(lines):.1f} ms a run")
    print(f"first run, which asks slurmd for its GPUs: {first:.0f} ms")
    print(f"{RUNS} later runs: median {statistics.median(rest):.1f} ms, 99th percentile {worst:.1f} ms")
    return int(worst > LIMIT_MS)


if __name__ == "__main__":
    sys.exit(main())
