"""What AMD's real runtime costs a worker, on the emulated driver with a stand-in NIC and whole MI300Xs.

    PYTHONPATH=tests python3 tests/compare/runtime.py

Needs Debian's patchelf, and downloads Debian experimental's ROCm 7. Exits 1 if a target is missed.
"""

import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rigs.daemon import environment
from rigs.node import Node
from rigs.rocm import RocmNode, rocm7_build, rocm7_libraries
from rigs.tools import DMAREADY

RUNS = 11
MIB = 1 << 20
CHECK = ("check", "--only", "rdma")
NO_HOME = {"HOME": "/nonexistent", "XDG_CACHE_HOME": "/nonexistent"}


def seconds(program, node, arguments=CHECK):
    start = time.perf_counter()
    subprocess.run(
        [program, *arguments], env=environment(node.env | NO_HOME), check=True, capture_output=True
    )
    return time.perf_counter() - start


def medians(*runs):
    """Interleaved, after a first run of each, which fills the caches."""
    rounds = [[seconds(*run) for run in runs] for _ in range(RUNS + 1)]
    return [statistics.median(column) for column in zip(*rounds[1:], strict=True)]


def resident_mib(program, node):
    """The peak of its largest process."""
    process = subprocess.Popen([program, *CHECK], env=environment(node.env), stdout=subprocess.DEVNULL)
    return os.wait4(process.pid, 0)[2].ru_maxrss >> 10


def numbers(node, event):
    return [int(value) for value in node.workers()[-1].values(event)]


def meets(what, figure, most, unit):
    print(f"{what}: {figure:.3g} {unit} (target: at most {most}{'' if figure <= most else '; MISSED'})")
    return figure <= most


def main(work):
    folders = (work / str(number) for number in itertools.count())
    on_rocm7 = rocm7_build() / "bin/dmaready"
    runtimes = {"6.3.3": (DMAREADY, None), "7": (on_rocm7, rocm7_libraries())}
    met = []
    for name, (program, libraries) in runtimes.items():
        node = RocmNode(next(folders), libraries=libraries)
        seconds(program, node)
        # At the peak it holds one buffer of each size: the timed one, and the one that is verified.
        beyond = max(numbers(node, "vram_held")) - sum(set(numbers(node, "dmabuf")))
        met.append(meets(f"ROCm {name}, VRAM beyond the buffers", beyond / MIB, 16, "MiB"))
        met.append(meets(f"ROCm {name}, save areas", sum(numbers(node, "save_area")) / MIB, 400, "MiB"))
        seconds(program, node, ("bench", "storage", "--dir", node.directory, "--size", "4m"))
        print(f"ROCm {name}, save areas with timed copies: {sum(numbers(node, 'save_area')) // MIB} MiB")
        node.standins.set("free_vram", bytes=16 * MIB)  # emulated VRAM is resident too
        print(f"ROCm {name}, resident memory: {resident_mib(program, node)} MiB")

    for pairs in (1, 8):
        real = [
            (program, RocmNode(next(folders), pairs, libraries=found)) for program, found in runtimes.values()
        ]
        stand_ins, six, seven = medians((DMAREADY, Node(next(folders), pairs)), *real)
        print(f"{pairs} GPU: stand-ins {stand_ins:.3f} s, ROCm 6.3.3 {six:.3f} s, ROCm 7 {seven:.3f} s")
        if pairs == 1:
            met.append(meets("ROCm 7 beside the stand-ins", seven / stand_ins, 1.3, "times as long"))
    return 0 if all(met) else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        sys.exit(main(Path(directory)))
