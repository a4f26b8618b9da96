"""Packages from other Debian suites, taken from this machine's own mirror and unpacked, never installed."""

import re
import tempfile
from pathlib import Path

from rigs.guest import output_of
from rigs.tools import CACHE, fills_cache

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


@fills_cache
def unpacked(name, suites, packages, with_dependencies=False):
    """The root of their files. The first of `suites` is preferred."""
    root = CACHE / name
    if root.exists():
        return root
    mirrors = output_of("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian", text=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as work:
        sources = (f"deb [signed-by={KEYRING}] {mirrors.split()[0]} {suite} main\n" for suite in suites)
        Path(work, "sources.list").write_text("".join(sources))
        Path(work, "lists").mkdir()
        places = {"Etc::SourceList": f"{work}/sources.list", "Etc::SourceParts": "/dev/null"}
        places |= {"State::Lists": f"{work}/lists", "State::status": "/dev/null", "Cache": work}
        apt = ["apt-get", "-qq", *(f"-oDir::{key}={place}" for key, place in places.items())]
        output_of(*apt, "-oAcquire::Languages=none", "update")
        if with_dependencies:
            plan = output_of(
                *apt, "install", "-st", suites[0], "--no-install-recommends", *packages, text=True
            )
            packages = ["=".join(found) for found in re.findall(r"^Inst (\S+) \((\S+)", plan, re.MULTILINE)]
        output_of(*apt, "download", *packages, cwd=work)
        for package in Path(work).glob("*.deb"):
            output_of("dpkg-deb", "-x", package, "root", cwd=work)
        Path(work, "root").rename(root)
    return root
