"""One build's packages, on systems other than the one that built them."""

import re
import shutil

import pytest
from rigs.daemon import findings
from rigs.image import Container, base_image, libraries_of, main_job, run, without
from rigs.node import Node
from rigs.packages import need_portable_build, package, unpack_rpm
from rigs.rocm import RocmNode, rocm_libraries
from rigs.tools import conda_prefix

pytestmark = pytest.mark.rig

# Every supported system has these, under these names.
HOST_LIBRARIES = {"ld-linux-x86-64.so.2", "libc.so.6", "libm.so.6", "libgcc_s.so.1", "libstdc++.so.6"}
HOST_LIBRARIES |= {"libcrypto.so.3", "libssl.so.3", "libz.so.1", "libmount.so.1", "libnuma.so.1"}
HOST_LIBRARIES |= {"libibverbs.so.1"}
# RHEL 9.0 has glibc 2.34, GCC 11, OpenSSL 3.0, zlib 1.2.11, util-linux 2.37, numactl 2.0.14 and rdma-core 37.
NEWEST = {"GLIBC": "2.34", "GLIBCXX": "3.4.29", "CXXABI": "1.3.13", "GCC": "7.0.0", "OPENSSL": "3.0.0"}
NEWEST |= {"ZLIB": "1.2.9", "MOUNT": "2.37", "libnuma": "1.4", "IBVERBS": "1.12"}


@pytest.fixture(autouse=True)
def portable():
    need_portable_build()


@pytest.fixture
def unpacked(tmp_path):
    unpack_rpm(tmp_path / "root")
    return tmp_path / "root"


def too_new(versions):
    def numbers(version):
        return [int(part) for part in version.split(".")]

    named = (version.rpartition("_") for version in versions)
    return {
        f"{name}_{at}" for name, _, at in named if name not in NEWEST or numbers(at) > numbers(NEWEST[name])
    }


def test_nothing_shipped_needs_what_rhel_9_lacks(unpacked):
    binaries = [f for f in unpacked.rglob("*") if f.is_file() and f.read_bytes().startswith(b"\x7fELF")]
    ours = {file.name for file in binaries if file.parent == unpacked / "usr/lib/dmaready"}
    assert len(binaries) > len(ours) > 0
    assert ours & HOST_LIBRARIES == set()
    for file in binaries:
        headers = run("objdump", "-p", file).stdout
        assert set(re.findall(r"NEEDED +(\S+)", headers)) <= HOST_LIBRARIES | ours, file
        versions = re.findall(r"0x\w+ 0x00 \d+ (\S+)", headers.partition("Version References:")[2])
        assert versions and too_new(versions) == set(), file
        assert set(re.findall(r"R(?:UN)?PATH +(\S+)", headers)) <= {"$ORIGIN/../lib/dmaready"}, file


def test_the_worker_exports_no_cxx_runtime_symbol_for_rocm_to_bind_to(unpacked):
    worker = unpacked / "usr/bin/dmaready-worker"
    symbols = run("nm", "--dynamic", "--just-symbols", worker).stdout.split()
    assert any(symbol.startswith("ibv_") for symbol in symbols)
    assert [symbol for symbol in symbols if re.match(r"_Z|__cxa_throw|__gxx_|_Unwind_", symbol)] == []


def test_the_daemon_keeps_the_workers_libraries_out_of_its_memory(unpacked):
    headers = run("objdump", "-p", unpacked / "usr/bin/dmaready").stdout
    assert re.findall(r"NEEDED +lib(mount|ibverbs|numa)", headers) == []


def test_the_rpm_asks_only_for_what_rhel_9_has(tmp_path):
    query = ("rpm", "--dbpath", tmp_path, "--query", "--package", package("RPM"))
    asked = [line for line in run(*query, "--requires").stdout.splitlines() if not line.startswith("rpmlib(")]
    libraries = [found for line in asked if (found := re.fullmatch(r"(\S+\.so\.\d+)\((.*)\)\(64bit\)", line))]
    assert {found[1] for found in libraries} <= HOST_LIBRARIES
    assert too_new(found[2] for found in libraries if found[2]) == set()
    others = {line.split()[0] for line in asked} - {found[0] for found in libraries}
    assert others <= {"/bin/sh", "/bin/bash", "config(dmaready)", "libibverbs", "rtld(GNU_HASH)"}
    assert ".so" not in run(*query, "--provides").stdout


def assert_tests_nics_and_drives(container, directory):
    node = Node(directory / "node")
    report = main_job(container, node, "--storage-dir", node.directory)
    assert any("gigabytes_per_second" in item for item in findings(report, name="storage")), report
    asked = container.run("dmaready-pod-resources", "/absent.sock", check=False)
    assert "cannot ask the kubelet" in asked.stderr


@pytest.mark.parametrize("release", [12, 13])
def test_the_deb_installs_works_and_goes(tmp_path, release):
    deb = package("DEB")
    with Container(base_image(f"debian:{release}-slim")) as system:
        install = 'apt-get update -qq && apt-get install -qqy --no-install-recommends "$0"'
        system.run("sh", "-c", install, deb, volumes=[deb.parent], env={"DEBIAN_FRONTEND": "noninteractive"})
        assert_tests_nics_and_drives(system, tmp_path)
        node, rocm = RocmNode(tmp_path / "rocm"), rocm_libraries().parent
        system.volumes.append(rocm)
        env = without(node.env, "LD_LIBRARY_PATH") | {"ROCM_PATH": rocm}
        assert libraries_of(main_job(system, node, env=env))["HIP"].startswith(str(rocm))
        (system.root / "var/lib/dmaready").mkdir(exist_ok=True)
        system.run("dpkg", "--purge", "dmaready")
        assert system.run("find", "/etc", "/usr", "/var/lib", "-name", "dmaready*").stdout == ""


def test_the_rpm_works_on_the_c_and_cxx_libraries_of_rhel_9(tmp_path, unpacked):
    """The root has no other C library. The rest that the programs ask of a host are this machine's."""
    rhel, libraries = conda_prefix("rhel9"), unpacked / "usr/lib64"
    libraries.mkdir()
    (unpacked / "lib64").symlink_to("usr/lib64")
    programs = [*(unpacked / "usr/bin").glob("dmaready*"), shutil.which("env")]
    listing = run("ldd", *programs, check=False).stdout
    for name, path in set(re.findall(r"(\S+) => (/(?:usr/)?lib\S+)", listing)):
        shutil.copy(path, libraries / name)
    glibc = rhel / "x86_64-conda-linux-gnu/sysroot/lib64"
    for name in (
        "ld-linux-x86-64.so.2",
        "libc.so.6",
        "libm.so.6",
        "libdl.so.2",
        "libpthread.so.0",
        "librt.so.1",
    ):
        shutil.copy(glibc / name, libraries)
    for name in ("libstdc++.so.6", "libgcc_s.so.1"):
        shutil.copy(rhel / "lib" / name, libraries)
    shutil.copy(shutil.which("env"), unpacked / "usr/bin")
    assert b"GLIBCXX_3.4.30" not in (libraries / "libstdc++.so.6").read_bytes()
    with Container("scratch") as system:
        shutil.copytree(unpacked, system.root, symlinks=True, dirs_exist_ok=True)
        assert "version 2.34" in system.run("/lib64/ld-linux-x86-64.so.2", "--version").stdout
        assert_tests_nics_and_drives(system, tmp_path)
