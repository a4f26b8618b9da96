"""The Dockerfile's targets."""

import json
import re
import shutil
from pathlib import Path

import pytest
from rigs.guest import Guest
from rigs.host import Host
from rigs.image import (
    Container,
    buildah,
    compile_in_image,
    debian_rocm_image,
    libraries_of,
    main_job,
    without,
)
from rigs.node import Node
from rigs.packages import PATTERNS
from rigs.rocm import RocmNode
from rigs.standins import LIBRARIES, Standins
from rigs.tools import SOURCE

pytestmark = pytest.mark.rig


def test_debians_rocm_tests_every_gpu_on_the_emulated_driver(tmp_path):
    node = RocmNode(tmp_path, pairs=2, libraries="none")
    with Container(debian_rocm_image()) as container:
        loaded = libraries_of(main_job(container, node, env=without(node.env, "LD_LIBRARY_PATH")))
        assert all(loaded[name].startswith(("/usr/lib/", "/lib/")) for name in ("HIP", "HSA", "comgr"))
        (ionic,) = container.root.glob("usr/lib/libionic-rdmav*.so")
        assert "/libionic.so" in str(ionic.readlink())


def test_the_default_takes_amds_newest_rocm_that_has_hipfile(default_image, tmp_path):
    node = Node(tmp_path)
    with Container(default_image) as container:
        report = main_job(
            container, node, "--storage-dir", tmp_path, env=without(node.env, "LD_LIBRARY_PATH")
        )
        assert all(libraries_of(report)[name].startswith("/opt/rocm/lib/") for name in ("HIP", "hipFile"))
        assert (container.root / "opt/rocm/lib/libamd_comgr.so.3").exists()
        assert not (container.root / "opt/rocm/lib/llvm/bin").exists()


def test_each_image_serves_by_default_and_has_the_tools_but_no_compiler(default_image):
    page = (SOURCE / "docs/install.md").read_text()
    inside, on_host = (
        set(re.findall(r"`([\w-]+)`", re.search(rf"^\| {row} \|(.*)", page, re.MULTILINE)[1]))
        for row in ("In the image", "On the host")
    )
    confirming = re.findall(r"\*\*Confirm:\*\*(.*?)\n- ", (SOURCE / "docs/runbook.md").read_text(), re.DOTALL)
    spans = (span for text in confirming for span in re.findall(r"`([^`]+)`", text))
    named = {found for span in spans for found in re.findall(r"(?:^|\| )([a-z][\w-]*) ", span)}
    assert len(named) > 8
    inside |= named - on_host
    for image in (default_image, debian_rocm_image()):
        config = json.loads(buildah("inspect", "--type=image", image).stdout)["OCIv1"]["config"]
        assert config["Entrypoint"] + config["Cmd"] == ["dmaready", "serve"]
        with Container(image) as container:
            absent = 'for tool; do command -v "$tool" >/dev/null || echo "$tool"; done'
            assert container.run("sh", "-c", absent, "-", *inside, "cc", "c++").stdout.split() == [
                "cc",
                "c++",
            ]
            assert "fio-" in container.run("fio", "--version").stdout
            container.run("dmaready", "cleanup", "--help", options=["--user=65534"])


def test_a_provider_mounted_from_the_host_wins_on_real_verbs(default_image, tmp_path):
    """This machine's Soft-RoCE provider, from another rdma-core, plays a vendor's."""
    (provider,) = Path("/usr/lib").glob("*/libibverbs/librxe-rdmav34.so")
    host = Host(tmp_path / "host")
    host.add_gpu()
    host.add_nic("rxe0", software=True)
    env = Standins(tmp_path / "standins", host, real_verbs=True).env
    (tmp_path / "plain").mkdir()
    shutil.copy(provider, tmp_path / "plain")
    (tmp_path / "linked/libibverbs").mkdir(parents=True)
    shutil.copy(provider, tmp_path / "linked/libionic.so.1")
    (tmp_path / "linked/libibverbs/libionic-rdmav34.so").symlink_to("../libionic.so.1")

    with Container(default_image) as container:
        root = container.root
        for shared in ("/proc", "/sys", "/dev", "/run", tmp_path, LIBRARIES):
            Path(f"{root}{shared}").mkdir(parents=True, exist_ok=True)
        with Guest(tmp_path) as guest:
            for shared in ("/proc", "/sys", "/dev", "/run", tmp_path, LIBRARIES):
                guest.run(["mount", "--rbind", shared, f"{root}{shared}"])

            def inside(*command, **options):
                return guest.run(["chroot", root, *command], **options)

            assert inside("ibv_devinfo").stderr == ""
            guest.run(f"cp -r {host.root} /run/host; mount --bind {tmp_path}/plain {root}/host-verbs")
            flags = ("--json", "--only=rdma", "--host-root=/run/host", "--worker-timeout=5m")
            check = inside("dmaready", "check", *flags, env=env, timeout=400)
            used = libraries_of(json.loads(check.stdout))["librxe"]
            assert inside("realpath", used).stdout == "/host-verbs/librxe-rdmav34.so\n"

            # The image has no provider for this NIC, and the host's is a link to the folder above.
            guest.run(f"umount {root}/host-verbs; mount --bind /dev/null {root}/usr/lib/{provider.name}")
            assert inside("ibv_devinfo", check=False).returncode != 0
            guest.run(f"mount --bind {tmp_path}/linked {root}/host-verbs")
            assert "PORT_ACTIVE" in inside("ibv_devinfo").stdout


@pytest.mark.extended
def test_the_build_stage_compiles_a_working_image_and_one_package_of_each_format(tmp_path):
    with Container(compile_in_image("debian-rocm")) as container:
        node = RocmNode(tmp_path, libraries="none")
        main_job(container, node, env=without(node.env, "LD_LIBRARY_PATH"))
    with Container(compile_in_image("packages")) as container:
        assert [len(list(container.root.glob(pattern))) for pattern in PATTERNS.values()] == [1, 1, 1]
