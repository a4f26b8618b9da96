"""One boot for all these tests. They run in file order, and the last in test_pcie.py unplugs the GPU."""

import pytest
from rigs.pcie_guest.machine import PcieGuest


@pytest.fixture(scope="session")
def pcie_guest(tmp_path_factory):
    with PcieGuest(tmp_path_factory.mktemp("pcie")) as guest:
        yield guest
