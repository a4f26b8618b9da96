"""The folders' order and size."""

import graphlib
import re
from collections import Counter, defaultdict

import pytest
from rigs.tools import SOURCE

PARTS = ("core", "probes", "benchmarks", "daemon")
SOURCES = [
    file.relative_to(SOURCE)
    for part in PARTS
    for file in (SOURCE / part).rglob("*")
    if file.suffix in (".h", ".cpp")
]


def includes():
    """The folders that each folder includes. A program's main.cpp is above them all."""
    graph = defaultdict(set)
    for file in SOURCES:
        for folder in re.findall(r'^#include "(.+)/', (SOURCE / file).read_text(), re.MULTILINE):
            graph[str(file.parent) if file.name != "main.cpp" else str(file)].add(folder)
    return {folder: used - {folder} for folder, used in graph.items()}


def test_no_folders_include_each_other():
    assert len(list(graphlib.TopologicalSorter(includes()).static_order())) > 30


def test_the_parts_include_only_those_below_them():
    below = {
        "core": set(),
        "probes": {"core"},
        "benchmarks": {"core", "probes"},
        "daemon": {"core", "probes"},
    }
    for folder, used in includes().items():
        if folder.startswith("daemon/acceptance"):
            continue  # a program of its own, which sets up other tools as a worker would be
        part = folder.split("/")[0]
        assert {name.split("/")[0] for name in used} <= below[part] | {part}, folder
        assert "daemon/acceptance" not in used, folder


def test_no_folder_has_over_thirty_source_files():
    assert {folder: count for folder, count in Counter(f.parent for f in SOURCES).items() if count > 30} == {}


def test_the_tests_mirror_the_source():
    for part in PARTS:
        for file in (SOURCE / "tests" / part).rglob("*"):
            if file.suffix in (".py", ".cpp"):
                assert (SOURCE / file.parent.relative_to(SOURCE / "tests")).is_dir(), file


@pytest.mark.parametrize(
    "folder", ["plan", "schedule", "state", "verdict", "workers", "run", "output", "kubernetes"]
)
def test_shared_code_names_no_kind_of_test(folder):
    kind = re.compile(
        r"\b(Rdma|Storage)[A-Z]|Check::(rdma|storage)|Capability::gpu_|include .daemon/transfers/"
    )
    files = [file for file in SOURCES if file.is_relative_to(f"daemon/{folder}")]
    assert files
    assert [str(file) for file in files if kind.search((SOURCE / file).read_text())] == []
