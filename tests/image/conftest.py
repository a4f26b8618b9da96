import functools
import http.server
import shutil
import threading

import pytest
from rigs.image import build_image, run
from rigs.standins import LIBRARIES

# AMD's names and layout, with the stand-ins for libraries. The newer runtime has no hipFile yet.
PACKAGES = {
    "runtime9.0": ["libamdhip64.so.7"],
    "hipfile9.0": ["libhipfile.so.0"],
    "runtime10.1": ["libamdhip64.so.7", "libhsa-runtime64.so.1", "libamd_comgr.so.3", "llvm/bin/clang"],
    "hipfile10.1": ["libhipfile.so.0"],
    "runtime10.2": ["libamdhip64.so.7"],
}


def write_package(repository, name, files):
    version = name.lstrip("abcdefghijklmnopqrstuvwxyz")
    root = repository.parent / name
    for folder in ("DEBIAN", f"opt/rocm/core-{version}/share", f"opt/rocm/core-{version}/lib/llvm/bin"):
        (root / folder).mkdir(parents=True)
    for file in files:
        source = LIBRARIES / file if (LIBRARIES / file).exists() else LIBRARIES / "libstandin.so"
        shutil.copy(source, root / f"opt/rocm/core-{version}/lib" / file)
    fields = f"Package: amdrocm-{name}\nVersion: {version}\nArchitecture: amd64\n"
    (root / "DEBIAN/control").write_text(f"{fields}Maintainer: Tests\nDescription: A stand-in\n")
    run("dpkg-deb", "-Znone", "--build", root, repository)


SIGN = """cd "$0"
export GNUPGHOME="$1"
trap 'gpgconf --kill gpg-agent' EXIT
mkdir -p dists/stable/main/binary-amd64
dpkg-scanpackages . >dists/stable/main/binary-amd64/Packages
gpg --batch --passphrase '' --quick-generate-key Tests ed25519
gpg --armor --export >key.gpg
cd dists/stable
index=main/binary-amd64/Packages
printf 'Suite: stable\\nComponents: main\\nArchitectures: amd64\\nDate: %s\\nSHA256:\\n %s %s %s\\n' \\
  "$(date -Ru)" "$(sha256sum <$index | cut -d' ' -f1)" "$(wc -c <$index)" $index | gpg --clearsign >InRelease
"""


@pytest.fixture(scope="session")
def default_image(tmp_path_factory):
    """The default target. The tests cannot count on reaching AMD, so a signed repository here plays AMD's."""
    repository = tmp_path_factory.mktemp("amd") / "repository"
    repository.mkdir()
    for name, files in PACKAGES.items():
        write_package(repository, name, files)
    run("sh", "-ec", SIGN, repository, tmp_path_factory.mktemp("keys"))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=repository)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        try:
            # The stand-ins find each other by the build's path.
            options = [f"--build-arg=ROCM_REPOSITORY={url}", f"--build-arg=ROCM_KEY={url}/key.gpg"]
            return build_image("", *options, f"--volume={LIBRARIES}:{LIBRARIES}:ro")
        finally:
            server.shutdown()
