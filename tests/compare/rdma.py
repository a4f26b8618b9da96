"""Measures the RDMA speed targets, and exits with 1 if one is missed. After ./dev build:

    PYTHONPATH=tests /usr/bin/python3 tests/compare/rdma.py [PART...]

The parts are bandwidth, time, pairs, pattern, catch and added.
Runs are interleaved, and each figure is a median. It needs perftest, and a machine with nothing else to do.
"""

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from rigs.daemon import findings, report_of
from rigs.guest import Guest
from rigs.host import Host
from rigs.rdma import RdmaNode, problems
from rigs.standins import Standins
from rigs.tools import BUILD, DMAREADY

# Message size and iterations, for runs of about a second.
SHAPES = [(2, 20000), (4096, 10000), (65536, 2000), (8 << 20, 20)]
PERFTEST = "ib_write_bw -d rxe0 -x 1 -F"
PERFTEST_PORT = 18515
CATCH_ROUNDS = 100
# One mode's seconds that the stand-ins do not spend: allocating, exporting and copying out 256 MiB, as
# gpu_readback.py times them on an H200; and an allowance for the NIC's registration, which is not measured.
REAL_GPU_SECONDS, REGISTRATION_SECONDS = 0.0147, 0.010


def timed_in(guest, command, before=""):
    """The output of a command, and its seconds by the guest's clock."""
    script = f"set -e\n{before}\nstart=$EPOCHREALTIME\n{command}\necho $start $EPOCHREALTIME\nwait"
    *output, times = guest.run(script).stdout.splitlines()
    start, end = map(float, times.split())
    return output, end - start


def perftest(guest, flags=""):
    """Messages a second, and the client's seconds with its server already listening."""
    server = f"{PERFTEST} {flags} >/dev/null &\n"
    server += f"until grep -qs ':{PERFTEST_PORT:04X} [0:]* 0A' /proc/net/tcp*; do sleep 0.05; done"
    output, seconds = timed_in(guest, f"{PERFTEST} {flags} 127.0.0.1", server)
    return float(output[-2].split()[-1]) * 1e6, seconds


def bench(guest, flags):
    output, seconds = timed_in(guest, f"{DMAREADY} bench rdma --memory host --json {flags}")
    (finding,) = findings(json.loads("\n".join(output)), name="rdma", status="pass")
    return finding["details"]["messages_per_second"], seconds


def medians(rounds, *runs):
    """Each run returns some figures; this returns their medians. The order alternates."""
    results = {run: [] for run in runs}
    for turn in range(rounds):
        for run in runs[:: -1 if turn % 2 else 1]:
            results[run].append(run())
    return [[median(column) for column in zip(*results[run], strict=True)] for run in runs]


def judge(what, ours, theirs, unit, least, most):
    met = least <= ours / theirs <= most
    figures = f"{ours:.4g} beside {theirs:.4g} {unit}, ratio {ours / theirs:.2f}"
    print(f"{what}: {figures} (target {least} to {most}){'' if met else ' MISSED'}", flush=True)
    return met


def compare_bandwidth(guest, rounds, size, iterations):
    flags = f"-s {size} -n {iterations} -t 128 -q 1"
    (ours, _), (theirs, _) = medians(rounds, lambda: bench(guest, flags), lambda: perftest(guest, flags))
    return judge(f"bandwidth at {size} B", ours * size / 1e6, theirs * size / 1e6, "MB/s", 0.95, 1.5)


def compare_time(guest, rounds):
    ours, theirs = medians(rounds, lambda: bench(guest, "--size 65536"), lambda: perftest(guest))
    rates = (rate * 65536 / 1e6 for rate in (ours[0], theirs[0]))
    same_figure = judge("bandwidth of the default runs", *rates, "MB/s", 0.95, 1.5)
    return judge("start to result", ours[1], theirs[1], "s", 0, 0.25) and same_figure


def compare_pairs(directory, rounds):
    def checker(count):
        host = Host.with_pairs(directory / f"host{count}", count)
        standins = Standins(directory / f"standins{count}", host, rate=50e9)
        # The stand-ins move data with the processor, so eight whole passes would only queue for cores.
        standins.set("free_vram", bytes=4 << 20)

        def check():
            start = time.monotonic()
            status, report = report_of("check", "--only", "rdma", "--host-root", host.root, env=standins.env)
            seconds = time.monotonic() - start
            figures = sum("gigabytes_per_second" in item for item in findings(report, name="rdma"))
            assert status == 0 and figures == 5 * count, report["summary"]
            return [seconds]

        return check

    (eight,), (one,) = medians(rounds, checker(8), checker(1))
    return judge("eight pairs beside one", eight, one, "s", 0, 1.5)


def catch_rate(directory, direction):
    """One mode alone has the fault, so each round has one pass in which to see it."""
    node = RdmaNode(directory / f"catch-{direction}")
    node.set("corrupt", mode="dmabuf", direction=direction, one_in=1000)
    caught = sum(("fail", "data_mismatch") in problems(node.test({})).values() for _ in range(CATCH_ROUNDS))
    return judge(f"one corrupt message in 1,000, {direction}", caught, CATCH_ROUNDS, "rounds", 0.9, 1)


def added_time(directory, rounds):
    node = RdmaNode(directory / "added")

    def one_pass():
        """Posting, 400 Gb/s each way and both comparisons: from its allocation to the next mode's."""
        found = node.test({})
        assert found["dmabuf", "from_gpu"]["details"]["verified_bytes"] >= 256 << 20
        _, start, end, _ = (at for name, _, at in node.worker.events if name == "vram")
        return [end - start]

    ((measured,),) = medians(rounds, one_pass)
    print(f"one mode's verification on the stand-ins: {measured * 1e3:.1f} ms")
    pair = 2 * (measured + REAL_GPU_SECONDS + REGISTRATION_SECONDS)
    return judge("time that verification adds to a pair", pair, 0.2, "s", 0, 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    every_part = ["bandwidth", "time", "pairs", "pattern", "catch", "added"]
    parser.add_argument("parts", nargs="*", default=every_part)
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    parts, rounds, met = set(arguments.parts), arguments.rounds, []
    if not parts <= set(every_part):
        parser.error(f"the parts are {', '.join(every_part)}")
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        if "pattern" in parts:
            met.append(subprocess.run([BUILD / "tests/pattern_speed"]).returncode == 0)
        if "pairs" in parts:
            met.append(compare_pairs(Path(name), rounds))
        if "catch" in parts:
            met += [catch_rate(Path(name), way) for way in ("to_gpu,from_gpu", "to_gpu", "from_gpu")]
        if "added" in parts:
            met.append(added_time(Path(name), rounds))
        if parts & {"bandwidth", "time"}:
            guest = stack.enter_context(Guest(Path(name, "guest")))
            # Brings both programs into the guest's page cache.
            bench(guest, "-n 5")
            perftest(guest, "-n 5")
        if "time" in parts:
            met.append(compare_time(guest, rounds))
        if "bandwidth" in parts:
            met += [compare_bandwidth(guest, rounds, *shape) for shape in SHAPES]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
