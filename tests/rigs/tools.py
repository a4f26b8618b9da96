"""Where the build's programs and the outside tools are."""

import contextlib
import fcntl
import os
import shutil
import subprocess
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TEST_BUILD_DIR", SOURCE / "build/release"))
DMAREADY = BUILD / "bin/dmaready"
WORKER = BUILD / "bin/dmaready-worker"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "dmaready"


def missing(what):
    """Skips the test, saying why; in CI a missing rig is a failure."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def public_data():
    """The folder of public kernel configs and topologies, which is not part of the project."""
    if not os.environ.get("TEST_DATA_DIR"):
        pytest.skip("needs TEST_DATA_DIR, a folder of public kernel configs and topologies")
    return Path(os.environ["TEST_DATA_DIR"])


@contextlib.contextmanager
def hold_lock(name):
    """Excludes every other process of the tests that asks for `name`."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def fills_cache(function):
    """Tests run in parallel, and must not fill one part of the cache at once."""
    return hold_lock(function.__name__)(function)


@fills_cache
def conda_prefix(name):
    """The conda-forge packages listed in tests/needs/NAME.conda, installed on first use."""
    wanted = (SOURCE / f"tests/needs/{name}.conda").read_text()
    prefix = CACHE / "conda" / name
    receipt = prefix / "wanted"
    if not receipt.exists() or receipt.read_text() != wanted:
        if not shutil.which("micromamba"):
            missing(f"micromamba, to install {' '.join(wanted.split())}")
        shutil.rmtree(prefix, ignore_errors=True)
        create = ["micromamba", "create", "-qy", "-p", prefix, "--override-channels", "-c", "conda-forge"]
        subprocess.run([*create, *wanted.split()], check=True)
        receipt.write_text(wanted)
    return prefix
