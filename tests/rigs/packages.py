"""The packages, made once per process from the build that the tests use."""

import functools
import os
import shutil

from rigs.image import run
from rigs.tools import BUILD, hold_lock, missing

PATTERNS = {"DEB": "dmaready_*.deb", "RPM": "dmaready-*.rpm", "TGZ": "dmaready-*.tar.gz"}


@functools.cache
def package(kind):
    directory = BUILD / "tested-packages" / os.environ.get("PYTEST_XDIST_WORKER", "main") / kind
    shutil.rmtree(directory, ignore_errors=True)
    with hold_lock("install_manifest"):  # which cpack rewrites
        run("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", kind, "-B", directory)
    (made,) = directory.glob(PATTERNS[kind])
    return made


def need_portable_build():
    if "DMAREADY_PORTABLE:BOOL=ON" not in (BUILD / "CMakeCache.txt").read_text():
        missing("the portable build, which `./dev test` makes on Debian 12")


def unpack_rpm(root):
    root.mkdir(exist_ok=True)
    run("sh", "-c", 'rpm2cpio "$0" | cpio --quiet -id -D "$1"', package("RPM"), root)
