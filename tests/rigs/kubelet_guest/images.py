"""The images that the guest has. There is no registry, so they are put into containerd's store beforehand."""

import shutil
import subprocess

from rigs import cluster
from rigs.guest import output_of, tool
from rigs.image import Container, buildah, debian_rocm_image

REPOSITORY = "localhost/dmaready"
GOOD_TAG, BAD_TAG = "good", "without-worker"
PAUSE = "localhost/pause:1"
KUBECTL = "localhost/kubectl:1"  # a test that wants it gives it the name that the chart asks for


def export(image, layout, name):
    buildah("push", "--disable-compression", image, f"oci:{layout}:{name}")


def export_container(container, layout, name):
    buildah("commit", "--disable-compression", container.name, f"oci:{layout}:{name}")


def add_images(root):
    layout = root.with_name("images")
    export(debian_rocm_image(), layout, f"{REPOSITORY}:{GOOD_TAG}")
    with Container(debian_rocm_image()) as bad:
        (bad.root / "usr/bin/dmaready-worker").unlink()
        export_container(bad, layout, f"{REPOSITORY}:{BAD_TAG}")
    with Container("scratch") as pause:
        shutil.copy(tool("busybox"), pause.root)
        buildah("config", '--entrypoint=["/busybox", "sleep", "inf"]', pause.name)
        export_container(pause, layout, PAUSE)
    with Container("scratch") as kubectl:
        shutil.copy(cluster.tool("kubectl"), kubectl.root)
        output_of("cp", "--parents", "/lib64/ld-linux-x86-64.so.2", kubectl.root)  # all that it needs
        buildah("config", '--entrypoint=["/kubectl"]', kubectl.name)
        export_container(kubectl, layout, KUBECTL)

    apart = ("unshare", "--mount-proc", "--net", "--pid", "--kill-child", f"--root={root}")
    with subprocess.Popen(["tar", "-cC", layout, "."], stdout=subprocess.PIPE) as archive:
        output_of(*apart, "/usr/libexec/import-images", stdin=archive.stdout)
    shutil.rmtree(layout)
