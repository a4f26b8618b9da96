"""Workers under a real cgroup's memory limit, in the guest."""

import itertools
import json

import pytest
from rigs.guest import Guest
from rigs.node import Node
from rigs.tools import DMAREADY

pytestmark = pytest.mark.rig


def most_at_once(workers):
    changes = sorted([(one.start, 1) for one in workers] + [(one.end, -1) for one in workers])
    return max(itertools.accumulate(change for _, change in changes))


def test_workers_take_turns_when_they_do_not_fit_together_and_one_that_is_killed_blames_no_gpu(tmp_path):
    node = Node(tmp_path, 3)
    node.standins.set("delay", at="hipInit", seconds=3)
    # The limit is on the parent of the group that the program is in, and has room for two.
    script = f"""set -e; mount -t cgroup2 none /sys/fs/cgroup; cd /sys/fs/cgroup
        echo +memory >cgroup.subtree_control; mkdir -p pod/container; echo 1500M >pod/memory.max
        echo 0 >pod/container/cgroup.procs
        {DMAREADY} check --only rdma --worker-timeout 2m --host-root /run/host"""
    with Guest(tmp_path) as guest:
        guest.run(f"cp -r {node.host.root} /run/host")  # the shared directory is slow to walk
        guest.run(script, env=node.env)
        assert most_at_once(node.workers()) == 2
        node.standins.clear()
        node.standins.set("hog", bytes=256 << 20)
        script = f"""cd /sys/fs/cgroup; echo 128M >pod/memory.max; echo 0 >pod/container/cgroup.procs
            {DMAREADY} check --only rdma --worker-timeout 2m --host-root /run/host --json"""
        report = json.loads(guest.run(script, env=node.env, check=False).stdout)
    assert (report["verdict"], report["reason"]) == ("unknown", "test_killed")
