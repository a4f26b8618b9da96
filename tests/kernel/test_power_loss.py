"""The state file on ext4, when the filesystem stops without writing back its journal."""

import json

import pytest
from rigs.debian_guest import make_disk

pytestmark = pytest.mark.rig

# EXT4_IOC_SHUTDOWN with EXT4_GOING_FLAGS_NOLOGFLUSH discards what a power loss would.
CUT_POWER = "import fcntl, os; fcntl.ioctl(os.open('/run/volume', 0), 0x8004587D, (2).to_bytes(4, 'little'))"


def test_a_change_that_the_daemon_has_confirmed_survives_a_power_loss(pcie_guest):
    disk = pcie_guest.directory / "volume.disk"
    make_disk(disk, "32M")
    state = pcie_guest.run(f"""set -e
        cp {disk} /run/volume.disk
        mount --mkdir -o loop,commit=600 /run/volume.disk /run/volume
        systemd-run --quiet --collect --unit power-loss dmaready serve --state-dir /run/volume
        until dmaready pause --state-dir /run/volume --for 1h &>/dev/null; do sleep 0.5; done
        dmaready pause --state-dir /run/volume --for 9h >/dev/null
        python3 -c "{CUT_POWER}"
        systemctl stop power-loss
        umount /run/volume
        mount -o loop /run/volume.disk /run/volume
        cat /run/volume/state.json""").stdout
    assert json.loads(state)["pause_length"] == 9 * 3600
