"""Which of several installed ROCms a worker loads. Each is a copy of the stand-ins, under a private /opt."""

import os
import shutil

import pytest
from rigs.node import Node
from rigs.rocm import check_after
from rigs.standins import LIBRARIES

pytestmark = pytest.mark.rig

INSTALLED = {"rocm": "6.4.1", "rocm-7.2.0": "7.2.70200", "rocm/core-7.14": "7.14.1", "rocm-7.9.0": "7.9.0"}


def install(folder, version):
    folder.mkdir(parents=True)
    for name, major, full in (("libamdhip64", version[0], version), ("libhsa-runtime64", 1, "1.18.0")):
        shutil.copy(LIBRARIES / f"{name}.so", folder / f"{name}.so.{full}")
        (folder / f"{name}.so.{major}").symlink_to(f"{name}.so.{full}")


@pytest.mark.parametrize(
    ("variables", "folder", "version"),
    [
        ({}, "/opt/rocm/core-7.14/lib", "7.14.1"),
        ({"ROCM_PATH": "/opt/rocm"}, "/opt/rocm/lib", "6.4.1"),
        ({"ROCM_PATH": "/opt/absent"}, "/opt/rocm/core-7.14/lib", "7.14.1"),
        (
            {"ROCM_PATH": "/opt/rocm-7.2.0", "LD_LIBRARY_PATH": "/none:/opt/rocm/lib"},
            "/opt/rocm/lib",
            "6.4.1",
        ),
    ],
)
def test_the_newest_wins_unless_one_is_chosen(tmp_path, variables, folder, version):
    for prefix, installed in INSTALLED.items():
        install(tmp_path / "opt" / prefix / "lib", installed)
    node = Node(tmp_path)
    node.env |= {"LD_LIBRARY_PATH": "", "ROCM_PATH": ""} | variables
    status, report = check_after(node, f"mount --bind {tmp_path}/opt /opt", "--only", "rdma")
    assert status == 0, report
    loaded = {library["name"]: library for library in report["libraries"]}
    assert (os.path.dirname(loaded["HIP"]["path"]), loaded["HIP"]["version"]) == (folder, version)
    assert (os.path.dirname(loaded["HSA"]["path"]), loaded["HSA"]["version"]) == (folder, "1.18.0")
    assert loaded["libibverbs"]["version"].startswith("1.")
