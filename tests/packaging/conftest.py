import subprocess

import pytest
from rigs.tools import BUILD, hold_lock


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """An installation whose prefix was given at install time: relative, and awkward for a unit file."""
    parent = tmp_path_factory.mktemp("installed")
    with hold_lock("install_manifest"):
        subprocess.run(["cmake", "--install", BUILD, "--prefix", "my 100%"], cwd=parent, check=True)
    return parent / "my 100%"
