"""Builds modules/ for the guests' kernel."""

import hashlib
import shutil
import tempfile
from pathlib import Path

from rigs.guest import get_kernel_release, output_of, tool
from rigs.tools import CACHE, fills_cache

SOURCES = Path(__file__).parent / "modules"
# Soft-RoCE's private headers are in the source package alone.
EXTRACT_RXE_HEADERS = """dpkg-deb --fsys-tarfile linux-source-*.deb | tar -xO --wildcards '*.tar.xz' |
  xz -d -T0 | tar -x -C root/rxe --strip-components=5 --wildcards '*/drivers/infiniband/sw/rxe/*.h'"""


def unpack_headers(release):
    root = CACHE / f"guest/headers-{release}"
    if not root.exists():
        root.parent.mkdir(parents=True, exist_ok=True)
        version = release.removesuffix("-amd64")
        packages = (f"linux-headers-{release}", f"linux-headers-{version}-common", f"linux-kbuild-{version}")
        with tempfile.TemporaryDirectory(dir=root.parent) as work:
            output_of("apt-get", "-qq", "download", "linux-source-6.12", *packages, cwd=work)
            Path(work, "root/rxe").mkdir(parents=True)
            for name in packages:
                output_of("dpkg-deb", "-x", next(Path(work).glob(f"{name}_*.deb")), "root", cwd=work)
            output_of("bash", "-o", "pipefail", "-c", EXTRACT_RXE_HEADERS, cwd=work)
            Path(work, "root").rename(root)
    return root


@fills_cache
def build_modules():
    """Returns the directory of the .ko files."""
    release = get_kernel_release()
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in sorted(SOURCES.iterdir()))).hexdigest()
    output_directory = CACHE / f"guest/modules-{release}-{digest[:16]}"
    if not output_directory.exists():
        root = unpack_headers(release)
        (makefile,) = root.glob("usr/src/linux-headers-*-common/Makefile")
        with tempfile.TemporaryDirectory(dir=root.parent) as work:
            build_directory = shutil.copytree(SOURCES, Path(work, "build"))
            variables = (
                f"M={build_directory}",
                f"KCFLAGS=-I{root}/rxe -Werror",
                "CONFIG_DEBUG_INFO_BTF_MODULES=",
            )
            headers = root / f"usr/src/linux-headers-{release}"
            output_of(tool("make"), "-s", "-C", headers, "-f", makefile, *variables, "modules")
            build_directory.rename(output_directory)
    return output_directory
