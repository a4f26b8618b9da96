#!/usr/bin/python3
"""Times `dmaready fleet` on mock daemons that serve a real eight-GPU report. One in a hundred hangs.

usage: tests/compare/fleet.py [DAEMONS]     (default 5000)

The target is 10 s and 200 MiB for 5,000, under the usual limit of 1,024 descriptors.
"""

import json
import random
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from rigs.daemon import environment
from rigs.mock_daemons import MockDaemons, figures, hang, healthy, real_report, response
from rigs.tools import DMAREADY


def daemons(count):
    chance, report = random.Random(1), healthy("")
    for index in range(count):
        report["node"] = f"gpu{index}"
        for figure in figures(report):
            figure["gigabytes_per_second"] = chance.gauss(49, 0.1)
        # The very last one hangs too, which is the worst place for it.
        yield hang if index % 100 == 99 else response(json.dumps(report, separators=(",", ":")).encode())


def measure(directory, count, *flags):
    # A child of this large process would start with its peak memory, so `time` stands between.
    command = ["prlimit", "--nofile=1024", "/usr/bin/time", "--format=%e %U %S %M"]
    command += [DMAREADY, "fleet", "--hosts=hosts", *flags]
    result = subprocess.run(command, cwd=directory, env=environment(), capture_output=True, text=True)
    assert f"{count // 100} unreachable, {count - count // 100} ready" in result.stdout, result.stdout[:2000]
    wall, user, system, peak = map(float, result.stderr.split()[-4:])
    print(
        f"| `{' '.join(['fleet', *flags])}` | {wall:.1f} s | {user + system:.1f} s | {peak / 1024:.0f} MiB |"
    )


def main(count):
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))  # for the mocks
    size = len(json.dumps(real_report(), separators=(",", ":")))
    with tempfile.TemporaryDirectory() as directory, MockDaemons(daemons(count)) as mocks:
        Path(directory, "hosts").write_text("\n".join(mocks.addresses))
        print(f"| {count} daemons, {size / 1000:.0f} kB each | Time | CPU | Peak memory |\n|---|---|---|---|")
        measure(directory, count)
        measure(directory, count, "--save=before.json")
        measure(directory, count, "--compare=before.json", "--save=after.json", "--html=fleet.html")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 5000)
