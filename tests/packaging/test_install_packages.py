"""What `./dev` does to the machine of whoever tries it."""

import pytest
from rigs.image import Container, base_image
from rigs.tools import SOURCE

pytestmark = pytest.mark.rig


def test_a_packages_service_is_neither_started_nor_enabled():
    with Container(base_image("debian:12-slim")) as system:
        policy, own = system.root / "usr/sbin/policy-rc.d", "#!/bin/sh\nexit 104\n"
        policy.write_text(own)
        policy.chmod(0o755)
        starts = ("find", "/etc", "-path", "*.wants/*", "-o", "-path", "/etc/rc?.d/S*")
        before = sorted(system.run(*starts).stdout.split())
        install, scripts = SOURCE / "packaging/install-packages", [SOURCE / "packaging"]

        assert "policy-rc.d denied execution of start" in system.run(install, "munge", volumes=scripts).stdout
        assert (system.root / "usr/sbin/munged").exists()
        assert sorted(system.run(*starts).stdout.split()) == before
        assert policy.read_text() == own

        policy.unlink()
        assert system.run(install, "no-such-package", volumes=scripts, check=False).returncode != 0
        assert not policy.exists()
