"""Each way of installing, unpacked into a temporary folder."""

import json
import os
import re
import shlex
import subprocess

import pytest
from rigs.daemon import environment, findings, run
from rigs.node import Node
from rigs.packages import package, unpack_rpm
from rigs.tools import BUILD, SOURCE, hold_lock

pytestmark = pytest.mark.rig

UNIT = "lib/systemd/system/dmaready.service"
INSTALLED = [
    "bin/dmaready-acceptance",
    "bin/dmaready-pod-resources",
    "share/man/man1/dmaready.1",
    "share/bash-completion/completions/dmaready",
    "share/zsh/site-functions/_dmaready",
    "share/fish/vendor_completions.d/dmaready.fish",
    "share/dmaready/dmaready.conf",
    "share/dmaready/slurm/health-check",
    "share/dmaready/slurm/prolog",
    "share/doc/dmaready/LICENSE",
    "share/doc/dmaready/docs/install.md",
]


def output_of(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def started_by(unit):
    (line,) = re.findall(r"^ExecStart=(.*)", unit.read_text(), re.MULTILINE)
    program, command = shlex.split(line.replace("%%", "%"))
    assert command == "serve"
    return program


def assert_does_its_job(program, directory, **variables):
    env = environment(Node(directory / "node").env | variables)
    report = json.loads(output_of(program, "check", "--json", env=env, cwd="/"))
    assert report["ready"]
    assert findings(report, mode="dmabuf", direction="to_gpu")[0]["gigabytes_per_second"] > 0


def assert_whole(prefix, directory):
    assert [name for name in INSTALLED if not (prefix / name).is_file()] == []
    assert_does_its_job(prefix / "bin/dmaready", directory)


def assert_system_package(root):
    assert_whole(root / "usr", root.parent)
    assert started_by(root / "usr" / UNIT) == "/usr/bin/dmaready"
    assert "#listen = 127.0.0.1:9840" in (root / "etc/dmaready.conf").read_text()


def test_the_deb(tmp_path):
    deb = package("DEB")
    depends = {item.split()[0] for item in output_of("dpkg-deb", "--field", deb, "Depends").split(",")}
    assert {"libibverbs1", "ibverbs-providers", "libnuma1"} <= depends
    assert output_of("dpkg-deb", "--info", deb, "conffiles") == "/etc/dmaready.conf\n"
    output_of("dpkg-deb", "--extract", deb, tmp_path / "root")
    assert_system_package(tmp_path / "root")


def test_the_rpm(tmp_path):
    rpm = package("RPM")
    query = ("rpm", "--dbpath", tmp_path / "database", "--query", "--package", rpm)
    assert {"libibverbs", "libibverbs.so.1()(64bit)"} <= set(output_of(*query, "-R").split())
    flags = output_of(*query, "--queryformat", "[%{FILENAMES} %{FILEFLAGS:fflags}\n]").splitlines()
    assert "/etc/dmaready.conf cn" in flags  # a config file, not replaced
    assert "/usr/lib/systemd/system " not in flags
    unpack_rpm(tmp_path / "root")
    assert_system_package(tmp_path / "root")


def test_the_tarball(tmp_path):
    tarball = package("TGZ")
    (tmp_path / "root").mkdir()
    output_of("tar", "-xf", tarball, "--strip-components=1", "-C", tmp_path / "root")
    assert_whole(tmp_path / "root", tmp_path)
    assert started_by(tmp_path / "root" / UNIT) == "dmaready"


def test_a_prefix_given_at_install_time(prefix, tmp_path):
    assert_whole(prefix, tmp_path)
    assert started_by(prefix / UNIT) == str(prefix / "bin/dmaready")
    # It fails if the program that the unit names is not there.
    output_of("systemd-analyze", "verify", "--man=no", UNIT, cwd=prefix)


def test_through_a_link_on_the_path(prefix, tmp_path):
    (tmp_path / "dmaready").symlink_to(prefix / "bin/dmaready")
    assert_does_its_job("dmaready", tmp_path, PATH=tmp_path)


def install_under(stage, prefix):
    """Returns the files that CMake says it installed."""
    with hold_lock("install_manifest"):
        output_of("cmake", "--install", BUILD, "--prefix", prefix, env=os.environ | {"DESTDIR": str(stage)})
        return (BUILD / "install_manifest.txt").read_text().splitlines()


@pytest.mark.parametrize("where", ["/opt/private", "/usr/local"])
def test_nothing_is_written_outside_the_prefix(tmp_path, where):
    manifest = install_under(tmp_path, where)
    written = {f"/{file.relative_to(tmp_path)}" for file in tmp_path.rglob("*") if file.is_file()}
    assert all(name.startswith(f"{where}/") for name in written)
    assert written == set(manifest)
    assert started_by(tmp_path / where[1:] / UNIT) == f"{where}/bin/dmaready"


def test_installing_again_keeps_the_settings(tmp_path):
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/dmaready.conf").write_text("expected-gpus = 8\n")
    install_under(tmp_path, "/usr")
    assert (tmp_path / "etc/dmaready.conf").read_text() == "expected-gpus = 8\n"


def test_the_example_config_works_as_it_is_and_with_every_default_turned_on(prefix, tmp_path):
    example = (prefix / "share/dmaready/dmaready.conf").read_text()
    settings = re.findall(r"^  --([\w-]+)", run("serve", "--help").stdout, re.MULTILINE)
    assert set(re.findall(r"^#([\w-]+) =", example, re.MULTILINE)) == set(settings) - {"config"}
    node = Node(tmp_path)
    for text in (example, re.sub(r"^#(?=\w)", "", example, flags=re.MULTILINE)):
        (tmp_path / "config").write_text(text)
        result = node.run("check", "--only", "kernel", "--config", tmp_path / "config")
        assert (result.returncode, result.stderr) == (0, "")


def test_the_build_needs_no_grpc_when_told_so(tmp_path):
    (tmp_path / "pkg-config").write_text(
        '#!/bin/sh\ncase "$*" in *grpc*) exit 1 ;; esac\nexec pkg-config "$@"\n'
    )
    (tmp_path / "pkg-config").chmod(0o755)
    configure = [
        "cmake",
        "--preset=release",
        "-B",
        tmp_path,
        f"-DPKG_CONFIG_EXECUTABLE={tmp_path}/pkg-config",
    ]
    assert subprocess.run(configure, cwd=SOURCE, capture_output=True).returncode != 0
    output_of(*configure, "-DDMAREADY_GRPC=OFF", cwd=SOURCE)
    commands = output_of("ninja", "-C", tmp_path, "-t", "commands", "all")
    assert "bin/dmaready-worker" in commands
    assert not re.search(r"grpc\+\+|protoc |protobuf", commands)
