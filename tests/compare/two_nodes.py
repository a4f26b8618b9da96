"""Measures bench rdma between two guests, and exits with 1 if a target is missed. After ./dev build:

    PYTHONPATH=tests /usr/bin/python3 tests/compare/two_nodes.py [PART...]

The parts are bandwidth, time and faults. Runs are interleaved, and each figure is a median. Times are the
client's, by its guest's clock, with its server already listening. It needs perftest, and a machine with
nothing else to do.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from compare.rdma import judge, medians
from rigs.bench import bench_command, between_guests
from rigs.fabric import Fabric

# Message size and iterations, for runs of a few seconds.
SHAPES = [(4096, 20000), (65536, 1500), (8 << 20, 12)]
FAULTS = {"no_answer": {}, "long_packets_dropped": {"longer_than": 1500}}
MOST_SECONDS_TO_NAME = 5
PATIENT = ("--worker-timeout", "5m")


def on_the_guest_itself(_node):
    """Neither tool gets the pretend host or its stand-ins."""
    return {}


def seconds_of(client):
    return float(client.log.split()[-1])


def perftest(fabric, flags="", rail=0, reverse=False):
    """Messages a second, and seconds."""
    command = f"ib_write_bw -d rxe{rail} -x 1 -F {flags}"
    nodes = fabric.nodes[:: -1 if reverse else 1]
    client, _ = between_guests(fabric, f"{command} {nodes[1].address}", command, on_the_guest_itself, nodes)
    return float(client.output.splitlines()[-2].split()[-1]) * 1e6, seconds_of(client)


def bench(fabric, *flags):
    command = bench_command(fabric.nodes[1].address, "--memory", "host", *PATIENT, *flags)
    return between_guests(fabric, command, bench_command("--server", *PATIENT), on_the_guest_itself)[0]


def compare_bandwidth(fabric, rounds, size, iterations):
    flags = f"-s {size} -n {iterations}"

    def ours():
        (finding,) = bench(fabric, "-d", "rxe0", "--direction", "to_peer", *flags.split()).findings
        return [finding["details"]["messages_per_second"]]

    (mine,), (theirs, _) = medians(rounds, ours, lambda: perftest(fabric, flags))
    return judge(f"bandwidth at {size} B", mine * size / 1e6, theirs * size / 1e6, "MB/s", 0.95, 1.5)


def compare_time(fabric, rounds):
    def ours():
        client = bench(fabric)
        assert (client.status, len(client.figures)) == (0, 4), client.output
        return [seconds_of(client)]

    def theirs():
        return [sum(perftest(fabric, "", rail, reverse)[1] for rail in (0, 1) for reverse in (False, True))]

    (mine,), (four_runs,) = medians(rounds, ours, theirs)
    return judge("two rails, both directions", mine, four_runs, "s", 0, 0.2)


def time_to_name(fabric, rounds, reason, knows_neighbour):
    def named():
        fabric.clear()
        if knows_neighbour:
            bench(fabric, "-d", "rxe0", "-n", 1)
        else:
            fabric.each(lambda node: node.run("ip neighbour flush dev rail0"))
        fabric.drop(rail=0, node=fabric.nodes[1], **FAULTS[reason])
        client = bench(fabric, "-d", "rxe0")
        assert client.problems == {("fail", reason)}, client.output
        return seconds_of(client)

    slowest = max(named() for _ in range(rounds))
    fabric.clear()
    what = f"{reason}, neighbour {'known' if knows_neighbour else 'unknown'}, slowest"
    return judge(what, slowest, MOST_SECONDS_TO_NAME, "s", 0, 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    every_part = ["bandwidth", "time", "faults"]
    parser.add_argument("parts", nargs="*", default=every_part)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    parts, rounds, met = set(arguments.parts), arguments.rounds, []
    if not parts <= set(every_part):
        parser.error(f"the parts are {', '.join(every_part)}")
    with tempfile.TemporaryDirectory() as name, Fabric(Path(name), nodes=2) as fabric:
        # Brings both programs into the guests' page caches.
        bench(fabric, "-n", 5)
        perftest(fabric, "-n 5")
        if "faults" in parts:
            cases = [("no_answer", True), ("no_answer", False), ("long_packets_dropped", False)]
            met += [time_to_name(fabric, rounds, *case) for case in cases]
        if "time" in parts:
            met.append(compare_time(fabric, rounds))
        if "bandwidth" in parts:
            met += [compare_bandwidth(fabric, rounds, *shape) for shape in SHAPES]
    print("load average over 1, 5 and 15 minutes: {:.1f}, {:.1f}, {:.1f}".format(*os.getloadavg()))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
