"""The Dockerfile's images, built by buildah with no engine and no image registry.

    with Container(build_image("debian-rocm")) as container:
        container.run("dmaready", "--version")

mmdebstrap makes each base under the name that the Dockerfile asks for, so its defaults hold. The programs
under test replace the build stage, which compiles the source only for compile_in_image(). Layers are kept in
the cache directory, so a later build repeats only what has changed.
"""

import functools
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from rigs.daemon import findings
from rigs.standins import LIBRARIES
from rigs.tools import BUILD, CACHE, SOURCE, hold_lock, missing

STORE = CACHE / "images"
BASES = {"debian:12-slim": "bookworm", "debian:13-slim": "trixie", "debian:forky-slim": "forky"}
# What Debian's own slim images do.
SLIM = ("path-exclude=/usr/share/doc/*", "path-include=/usr/share/doc/*/copyright", "force-unsafe-io")
SLIM += ("path-exclude=/usr/share/man/*", "path-exclude=/usr/share/locale/*")
CA_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"


def run(*command, check=True):
    result = subprocess.run(list(map(str, command)), stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert result.returncode == 0 or not check, f"{command}\n{result.stdout[-4000:]}{result.stderr[-4000:]}"
    return result


def buildah(*arguments, check=True):
    if os.geteuid() != 0 or not shutil.which("buildah") or not shutil.which("mmdebstrap"):
        missing("root, buildah and mmdebstrap, to build images")
    store = ("--root", STORE / "layers", "--runroot", STORE / "run", "--storage-driver", "overlay")
    return run("env", "BUILDAH_ISOLATION=chroot", "buildah", *store, *arguments, check=check)


class Container:
    """A context manager: a throwaway copy of an image, on the host's network. Its files are under `root`."""

    def __init__(self, image):
        self.image, self.volumes = image, []

    def __enter__(self):
        self.name = buildah("from", "--pull-never", self.image).stdout.strip()
        self.root = Path(buildah("mount", self.name).stdout.strip())
        return self

    def __exit__(self, *_):
        buildah("rm", self.name)

    def run(self, *command, env=None, volumes=(), options=(), check=True):
        """Each of `volumes` appears at its own path."""
        variables = [f"--env={name}={value}" for name, value in (env or {}).items()]
        mounts = [f"--volume={path}:{path}" for path in (*self.volumes, *volumes)]
        return buildah("run", *variables, *mounts, *options, self.name, "--", *command, check=check)


def ways_to_the_mirror():
    """This machine's apt settings for proxies and dates, without which a base may not reach Debian either."""
    wanted = ("Acquire::http", "Acquire::https", "Acquire::Check-Valid-Until", "Acquire::Check-Date")
    return [
        f"--aptopt={line}" for line in run("apt-config", "dump", "--no-empty", *wanted).stdout.splitlines()
    ]


def base_image(name):
    tag = f"docker.io/library/{name}"
    with hold_lock("images"):
        if buildah("inspect", "--type=image", tag, check=False).returncode != 0:
            with tempfile.TemporaryDirectory(dir=CACHE) as work, Container("scratch") as empty:
                options = [f"--dpkgopt={option}" for option in SLIM] + ways_to_the_mirror()
                run("mmdebstrap", "--quiet", "--variant=apt", *options, BASES[name], f"{work}/root")
                buildah("add", empty.name, f"{work}/root", "/")
                buildah("config", "--env=PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin", empty.name)
                buildah("commit", empty.name, tag)
    return tag


def stage_programs(root):
    """Installs what the build stage would, and the libraries that a build which is not portable needs."""
    run("cmake", "--install", BUILD, "--strip", "--component=programs", "--prefix", root / "usr")
    libraries = root / "usr/lib/x86_64-linux-gnu"
    libraries.mkdir(parents=True, exist_ok=True)
    listing = run("ldd", *(root / "usr/bin").iterdir()).stdout
    versioned = "prometheus|grpc|gpr|absl|protobuf|upb|re2|cares|address_sorting"
    for name, path in set(re.findall(rf"(lib(?:{versioned})\S*) => ((?:/usr)?/lib/\S+)", listing)):
        shutil.copy(path, libraries / name)


def build_target(target, *options):
    """Returns the image's ID. An empty `target` is the default one."""
    for name in BASES:
        base_image(name)
    with hold_lock("images"), tempfile.NamedTemporaryFile("r") as id_file:
        options += (
            f"--target={target}",
            f"--tag=dmaready:{target or 'default'}",
            f"--iidfile={id_file.name}",
        )
        buildah("build", "--layers", "--pull-never", "--force-rm", *options, SOURCE)
        return Path(id_file.name).read_text().removeprefix("sha256:")


def build_image(target, *options):
    """The target, with the programs under test."""
    with tempfile.TemporaryDirectory() as programs:
        stage_programs(Path(programs))
        return build_target(target, f"--build-context=programs={programs}", *options)


def compile_in_image(target):
    """The target as `docker build` makes it, but with this machine's micromamba and trusted certificates."""
    with tempfile.TemporaryDirectory() as micromamba_image:
        Path(micromamba_image, "bin").mkdir()
        shutil.copy(shutil.which("micromamba") or missing("micromamba"), Path(micromamba_image, "bin"))
        context = f"--build-context=mambaorg/micromamba:2={micromamba_image}"
        trust = (f"--volume={CA_BUNDLE}:/run/trusted.crt:ro", "--env=MAMBA_SSL_VERIFY=/run/trusted.crt")
        return build_target(target, context, *trust)


@functools.cache
def debian_rocm_image():
    stale = buildah("images", "--quiet", "--filter=dangling=true", "--filter=until=24h").stdout.split()
    buildah("rmi", *stale, check=False)
    return build_image("debian-rocm")


def main_job(container, node, *arguments, env=None):
    """The report of a `dmaready check` in the container, which must have reached every GPU of the node."""
    env = (env or node.env) | {"TMPDIR": node.directory}
    command = ["env", *(f"{name}={value}" for name, value in env.items()), "dmaready", "check", "--json"]
    volumes = [node.directory, LIBRARIES]
    report = json.loads(container.run(*command, "--worker-timeout=2m", *arguments, volumes=volumes).stdout)
    assert report["ready"]
    measured = findings(report, mode="dmabuf", direction="to_gpu", status="pass", direct="yes")
    assert {item["gpu"] for item in measured} == {gpu.address for gpu in node.host.gpus}
    assert all(item["gigabytes_per_second"] > 0 for item in measured)
    return report


def libraries_of(report):
    return {library["name"]: library["path"] for library in report["libraries"]}


def without(env, name):
    return {key: value for key, value in env.items() if key != name}
